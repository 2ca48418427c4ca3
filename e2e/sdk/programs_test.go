package sdk_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

// environment points a program at the gateway, as a new tenant, and at the upstream.
func environment(t *testing.T, upstream *rig.Upstream) []string {
	c := rig.NewTenant(t)
	return []string{"MIRAPI_URL=" + c.Gateway.URL(), "MIRAPI_KEY=" + c.Key, "TARGET=" + upstream.URL, "OPENAI_API_KEY=sk-first"}
}

func script(name string) string { return filepath.Join(rig.Root(), "e2e", "sdk", "testdata", name) }

func node(t *testing.T, upstream *rig.Upstream, stdin string, args ...string) string {
	t.Helper()
	result := rig.Run(t, rig.Command{
		Path: rig.Need(t, "node"), Args: append([]string{script("openai.mjs")}, args...), Env: environment(t, upstream), Stdin: stdin,
	})
	require.Zero(t, result.ExitCode, result.Stderr)
	return result.Stdout
}

func TestNodeFailsOverOn429(t *testing.T) {
	t.Parallel()
	second := rig.NewOtherUpstream(t, completion)

	assert.Equal(t, "Hello failover\n", node(t, rig.NewUpstream(t, rateLimited), "", "failover", second.URL))

	assert.Equal(t, "/v1/chat/completions", second.Only(t).URI)
	assert.Equal(t, "Bearer sk-second", second.Only(t).Header.Get("Authorization"))
}

func TestNodeStreamsTokensAsTheyCome(t *testing.T) {
	t.Parallel()
	gate := rig.NewGate()
	opener := rig.NewUpstream(t, func(http.ResponseWriter, *http.Request) { gate.Open() })

	assert.Equal(t, "Hel\nlo\n", node(t, rig.NewUpstream(t, unavailable, tokens(gate)), "", "stream", opener.URL))
}

func TestNodeUploadSurvivesARetry(t *testing.T) {
	t.Parallel()
	upstream := rig.NewUpstream(t, unavailable, storedFile)

	assert.Equal(t, "file-1\n", node(t, upstream, upload, "upload"))

	assertUploadedTwice(t, upstream)
}

func TestNodeReadsTheGatewaysErrorAndAddsNoRetries(t *testing.T) {
	t.Parallel()
	upstream := rig.NewUpstream(t, rig.Drop)

	assert.Regexp(t, `^upstream_reset 502 .*may have`, node(t, upstream, "", "fail"))

	assert.Equal(t, 3, upstream.Count())
}

const curlLine = `curl -sS "$MIRAPI_URL" -H "X-MirApi-Key: $MIRAPI_KEY" -H "X-Target-URL: $TARGET" -H "X-Retry-Count: 2" `

func curl(t *testing.T, upstream *rig.Upstream, flags string) rig.Command {
	rig.Need(t, "curl")
	return rig.Command{Path: rig.Need(t, "sh"), Args: []string{"-c", "exec " + curlLine + flags}, Env: environment(t, upstream)}
}

// posters are programs that post their standard input, and print the reply as it comes.
var posters = map[string]func(*testing.T, *rig.Upstream) rig.Command{
	"curl": func(t *testing.T, upstream *rig.Upstream) rig.Command {
		return curl(t, upstream, "-N --data-binary @-")
	},
	"python": func(t *testing.T, upstream *rig.Upstream) rig.Command {
		return rig.Command{Path: rig.Need(t, "python3"), Args: []string{script("call.py")}, Env: environment(t, upstream)}
	},
}

func TestCurlAndPythonAreRescuedAndRefused(t *testing.T) {
	t.Parallel()
	for name, poster := range posters {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			upstream := rig.NewUpstream(t, rig.Drop, rig.Echo)
			command := poster(t, upstream)

			command.Stdin = `{"amount":2000}`
			assert.Equal(t, rig.Result{Stdout: command.Stdin}, rig.Run(t, command))
			key := upstream.Await(t, 1).Header.Get("Idempotency-Key")
			assert.NotEmpty(t, key)
			assert.Equal(t, key, upstream.Await(t, 2).Header.Get("Idempotency-Key"))

			for stdin, words := range map[string]string{
				`{"number":"` + card + `"}`: "Clear-text payment data detected",
				strings.Repeat("x", 33<<20): "--max-body",
			} {
				command.Stdin = stdin
				result := rig.Run(t, command)
				assert.Contains(t, result.Stdout+result.Stderr, words)
			}
			assert.Equal(t, 2, upstream.Count())
		})
	}
}

func TestCurlAndPythonStream(t *testing.T) {
	t.Parallel()
	for name, poster := range posters {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gate := rig.NewGate()
			command := poster(t, rig.NewUpstream(t, tokens(gate)))
			program := &rig.Process{Path: command.Path, Args: command.Args, Env: command.Env}
			require.NoError(t, program.Start())
			defer program.Kill()

			rig.WaitUntil(t, "the first token", func() bool { return strings.Contains(program.Stdout(), `"Hel"`) })
			gate.Open()

			require.NoError(t, program.Wait())
			assert.Contains(t, program.Stdout(), "[DONE]")
		})
	}
}

func TestCurlUploadSurvivesARetry(t *testing.T) {
	t.Parallel()
	upstream := rig.NewUpstream(t, unavailable, storedFile)

	result := rig.Run(t, curl(t, upstream, `-H "Expect: 100-continue" -F "file=@`+rig.WriteFile(t, "data.bin", upload)+`"`))

	assert.Contains(t, result.Stdout, "file-1")
	assertUploadedTwice(t, upstream)
}

// Java's HttpClient makes the same offer on every plain connection, without being asked to.
func TestAnOfferOfHTTP2IsNoReasonToRefuse(t *testing.T) {
	t.Parallel()
	upstream := rig.NewUpstream(t)

	assert.Equal(t, rig.Result{Stdout: "ok"}, rig.Run(t, curl(t, upstream, "--http2")))

	assert.Empty(t, upstream.Only(t).Header.Get("Http2-Settings"))
}
