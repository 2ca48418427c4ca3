package admin_test

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
	"mirapi/services/admin/operate"
)

func TestShowTellsTheStory(t *testing.T) {
	t.Parallel()
	c, primary, failover := rig.NewTenant(t), rig.NewUpstream(t, rig.Respond(http.StatusServiceUnavailable, "")), rig.NewUpstream(t)
	// U+009B starts a terminal's control sequence, and is allowed in a path.
	id := c.Post(t, primary.URL+"/v1/\u009b2J?token=hidden", "n=1", "X-Retry-Count: 1", "X-Retry-Delay: 1ms", "X-Failover-URL: "+failover.URL).ID()
	c.Gateway.Timeline(t, id)

	story := c.Gateway.CLI(t, "requests", "show", strings.ToUpper(id))
	assert.Regexp(t, "(?s)"+strings.ReplaceAll(regexp.QuoteMeta(strings.Join([]string{
		"POST " + primary.Host + `/v1/\u009b2J` + "\n",
		"Received POST for " + primary.Host + ", with a body of 3 B.",
		"Attempt 1 at " + primary.Host + " failed with 503 in …. Trying again in …, because retries were left.",
		"Attempt 2 at " + primary.Host + " failed with 503 in …. Moving to the next target, because no retries were left.",
		"Attempt 3 at " + failover.Host + " was answered with 200",
		"Rescued by the failover: the caller got 200 after … and 3 attempts.",
	}, "…")), "…", ".*"), story)
	assert.NotContains(t, story, "hidden")

	fails(t, run(t, c.Gateway, "requests", "show", "01a2b3c4-d5e6-7f80-9a1b-2c3d4e5f6071"), "the journal has no request")
	fails(t, run(t, c.Gateway, "requests", "show", "order_789"), "is not a request id")
}

func TestListSearchesAndPages(t *testing.T) {
	t.Parallel()
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	c, up, down := rig.NewTenant(t), rig.NewUpstream(t), rig.NewUpstream(t, rig.Respond(http.StatusBadGateway, ""))
	keyed := c.Post(t, up.URL, "n=1", "X-Proxy-Idempotency-Key: order_789").ID()
	traced := c.Get(t, up.URL, "traceparent: 00-"+trace+"-00f067aa0ba902b7-01").ID()
	failed := c.Get(t, down.URL).ID()
	refused := c.Post(t, up.URL, "4242 4242 4242 4242").ID()
	c.Gateway.Timeline(t, refused)

	list := func(flags ...string) (ids []string, remarks string) {
		// People keep their gateway key in MIRAPI_KEY, which must not be taken for --key.
		result := c.Gateway.Run(t, rig.Command{
			Args: append([]string{"requests", "list", "--json", "--tenant", c.Name}, flags...), Env: []string{"MIRAPI_KEY=" + c.Key},
		})
		for _, request := range rig.Decode[[]operate.Request](t, succeeds(t, result)) {
			ids = append(ids, request.ID)
		}
		return ids, result.Stderr
	}
	for flags, want := range map[string][]string{
		"--since 1h": {refused, failed, traced, keyed}, "--until 1h": nil, "--key order_789": {keyed}, "--trace " + trace: {traced},
		"--host " + down.Host: {failed}, "--outcome refused,failed": {refused, failed}, "--state failed": {failed}, "--status 400": {refused},
	} {
		got, _ := list(strings.Fields(flags)...)
		assert.Equal(t, want, got, flags)
	}

	page, remarks := list("--limit", "3")
	cursor := regexp.MustCompile(`--cursor (\d+)`).FindStringSubmatch(remarks)
	require.NotNil(t, cursor, remarks)
	rest, _ := list("--cursor", cursor[1])
	assert.Equal(t, []string{refused, failed, traced, keyed}, append(page, rest...))
	fails(t, run(t, c.Gateway, "requests", "list", "--outcome", "bad"), "is not one of answered, rescued")
}

func TestTailFollowsUntilEitherSideStops(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Config{})
	c, up, down := g.NewTenant(t), rig.NewUpstream(t), rig.NewUpstream(t, rig.Respond(http.StatusBadGateway, ""))
	interrupted, outlived := start(t, g, "requests", "tail", "--outcome", "failed"), start(t, g, "requests", "tail", "--json")
	rig.WaitUntil(t, "both tails to print a failure", func() bool {
		c.Get(t, up.URL)
		c.Get(t, down.URL)
		return strings.Contains(interrupted.Stdout(), down.Host) && strings.Contains(outlived.Stdout(), `"outcome":"failed"`)
	})
	assert.NotContains(t, interrupted.Stdout(), up.Host)

	interrupted.Signal(os.Interrupt)
	assert.NoError(t, interrupted.Wait())
	g.Stop(t)
	assert.Error(t, outlived.Wait())
	assert.Contains(t, outlived.Logs(), "the gateway ended the tail")
}
