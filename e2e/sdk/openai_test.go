package sdk_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

var (
	question = openai.ChatCompletionNewParams{Model: "first-model", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hi")}}

	completion  = rig.Respond(200, `{"object":"chat.completion","choices":[{"message":{"role":"assistant","content":"Hello"}}]}`, jsonType)
	rateLimited = rig.Respond(429, `{"error":{"type":"requests","code":"rate_limit_exceeded","message":"Slow down."}}`, jsonType, "Retry-After: 60")
	storedFile  = rig.Respond(200, `{"id":"file-1","object":"file"}`, jsonType)
)

// tokens streams "Hel", and "lo" only once the gate is open.
func tokens(gate *rig.Gate) http.HandlerFunc {
	chunk := func(text string) http.HandlerFunc {
		return rig.Chunk(`data: {"object":"chat.completion.chunk","choices":[{"delta":{"content":"`+text+`"}}]}`+"\n\n", sseType)
	}
	return rig.Steps(chunk("Hel"), gate.Then(chunk("lo")), rig.Chunk("data: [DONE]\n\n"))
}

func openAIThrough(c *rig.Tenant, upstream *rig.Upstream) openai.Client {
	return newOpenAI(c.Gateway.URL(), c.Key, upstream.URL, "sk-first")
}

func TestOpenAICascadesToASecondProviderOn429(t *testing.T) {
	t.Parallel()
	c, first, second := rig.NewTenant(t), rig.NewUpstream(t, rateLimited), rig.NewOtherUpstream(t, completion)
	const passphrase = "correct horse battery"
	c.Gateway.CLI(t, "credentials", "add", "second", "--tenant", c.Name, "--host", "127.0.0.2",
		"--secret-file", rig.WriteFile(t, "key", "sk-second"), "--passphrase-file", rig.WriteFile(t, "passphrase", passphrase))
	c.Gateway.CLI(t, "routes", "apply", "-f", rig.WriteFile(t, "routes.yaml", `
tenant: `+c.Name+`
routes:
  - route_key: chat
    targets:
      - target_url: `+first.URL+`
      - target_url: `+second.URL+`/openai/*
        credential_id: second
        set_body: {model: second-model}
`))
	var response *http.Response

	answer, err := new(openAIThrough(c, first)).Chat.Completions.New(t.Context(), question, option.WithResponseInto(&response),
		option.WithHeaderDel("X-Target-URL"), option.WithHeader("X-Route-Key", "chat"), option.WithHeader("X-Proxy-Master-Key", passphrase))

	require.NoError(t, err)
	assert.Equal(t, "Hello", answer.Choices[0].Message.Content)
	assert.Equal(t, "cascade_fallback", response.Header.Get("X-Rescued"))
	assert.Equal(t, "Bearer sk-first", first.Only(t).Header.Get("Authorization"))
	seen := second.Only(t)
	assert.Equal(t, "/openai/v1/chat/completions", seen.URI)
	assert.Equal(t, "Bearer sk-second", seen.Header.Get("Authorization"))
	assert.JSONEq(t, `{"model":"second-model","messages":[{"role":"user","content":"Hi"}]}`, seen.Body)
}

func TestOpenAIStreamsTokensAsTheyCome(t *testing.T) {
	t.Parallel()
	gate := rig.NewGate()
	client := openAIThrough(rig.NewTenant(t), rig.NewUpstream(t, unavailable, tokens(gate)))

	stream := client.Chat.Completions.NewStreaming(t.Context(), question, option.WithRequestTimeout(rig.Patience))
	var got []string
	for stream.Next() {
		got = append(got, stream.Current().Choices[0].Delta.Content)
		gate.Open()
	}

	require.NoError(t, stream.Err())
	assert.Equal(t, []string{"Hel", "lo"}, got)
}

func TestOpenAIUploadSurvivesARetry(t *testing.T) {
	t.Parallel()
	upstream := rig.NewUpstream(t, unavailable, storedFile)
	client := openAIThrough(rig.NewTenant(t), upstream)

	file, err := client.Files.New(t.Context(), openai.FileNewParams{
		File: openai.File(strings.NewReader(upload), "data.bin", "application/octet-stream"), Purpose: openai.FilePurposeUserData,
	})

	require.NoError(t, err)
	assert.Equal(t, "file-1", file.ID)
	assertUploadedTwice(t, upstream)
}

func TestOpenAIReadsTheGatewaysErrorAndAddsNoRetries(t *testing.T) {
	t.Parallel()
	upstream := rig.NewUpstream(t, rig.Drop)
	client := openAIThrough(rig.NewTenant(t), upstream)

	_, err := client.Chat.Completions.New(t.Context(), question, option.WithMaxRetries(2))

	var failure *openai.Error
	require.ErrorAs(t, err, &failure)
	assert.Equal(t, 502, failure.StatusCode)
	assert.Equal(t, "upstream_reset", failure.Code)
	assert.Contains(t, failure.Message, "may have")
	assert.Equal(t, 3, upstream.Count())
}

func TestOpenAI_DoesNotRetryTimeout(t *testing.T) {
	t.Parallel()
	upstream := rig.NewUpstream(t, rig.Hang, completion)

	_, err := new(openAIThrough(rig.NewTenant(t), upstream)).Chat.Completions.New(t.Context(), question, option.WithHeader("X-Proxy-Timeout", "3s"))

	var failure *openai.Error
	require.ErrorAs(t, err, &failure)
	assert.Equal(t, "upstream_timeout", failure.Code)
	upstream.Only(t)
}

func TestOpenAI_ParallelCompletionsAreNotShared(t *testing.T) {
	t.Parallel()
	const sampleCount = 5
	gate := rig.NewGate()
	upstream := rig.NewUpstream(t, gate.Then(completion))
	client := openAIThrough(rig.NewTenant(t), upstream)
	var samples sync.WaitGroup
	for range sampleCount {
		samples.Go(func() {
			_, err := client.Chat.Completions.New(t.Context(), question)
			assert.NoError(t, err)
		})
	}
	upstream.Await(t, sampleCount)
	gate.Open()
	samples.Wait()
}
