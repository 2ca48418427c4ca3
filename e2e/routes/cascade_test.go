package routes_test

import (
	"bufio"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

// failures are the ways in which a target can fail. A slow one needs a timeout_ms or a faster rival.
var failures = map[string]http.HandlerFunc{
	"failing":      rig.Respond(503, "down"),
	"slow":         rig.Hang,
	"rate-limited": rig.Respond(429, "slow down", "Retry-After: 3600"),
	"reset":        rig.Drop,
	"soft":         rig.Respond(200, `{"status":"ERROR"}`),
}

const softFailure = "fallback_field: status, fallback_value: error"

func TestACascadePassesOverEachKindOfFailure(t *testing.T) {
	t.Parallel()
	for name, failure := range failures {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first, second, third := rig.NewUpstream(t, failure), rig.NewOtherUpstream(t, rig.Echo), rig.NewUpstream(t)
			c := withRoute(t, targets(to(first.URL, "timeout_ms: 1000", softFailure), to(rig.DeadURL(t)), to(second.URL), to(third.URL)))

			reply := c.Do(t, routed("n=1")).Expect(t, 200)
			assert.Equal(t, "n=1", reply.Body)
			assert.Equal(t, "cascade_fallback", reply.Rescued())
			assert.Equal(t, "3", reply.Header.Get("X-MirApi-Attempts"))
			assert.Equal(t, "r", c.Gateway.Timeline(t, reply.ID()).Route)

			result := jobResult(t, c, c.Do(t, routed("n=2", async, "X-Retry-Count: 0"))).Expect(t, 200)
			assert.Equal(t, "n=2", result.Body)
			assert.Zero(t, third.Count())
		})
	}
}

func TestAnAnswerEndsACascade(t *testing.T) {
	t.Parallel()
	first, second := rig.NewUpstream(t, rig.Respond(200, `{"status":"ok"}`), rig.Respond(402, "declined")), rig.NewUpstream(t)
	c := withRoute(t, targets(to(second.URL, "priority: 2"), to(first.URL+"/v2/*", "priority: 1", softFailure)))

	request := routed("")
	request.Path = "/a%2Fb?x=1"
	assert.Empty(t, c.Do(t, request).Expect(t, 200).Rescued())
	assert.Equal(t, "/v2/a%2Fb?x=1", first.Only(t).URI)
	assert.Equal(t, "declined", c.Do(t, routed("n=1")).Expect(t, 402).Body)
	assert.Zero(t, second.Count())
}

func TestEachTargetHasItsOwnRetriesAndTheRequestsHeadersWin(t *testing.T) {
	t.Parallel()
	first, second := rig.NewUpstream(t, rig.Respond(503, "first")), rig.NewUpstream(t, rig.Respond(401, "second"))
	third := rig.NewUpstream(t, rig.Respond(500, "third"))
	c := withRoute(t, "headers: {X-Retry-Count: 2, X-Retry-Delay: 1ms}", targets(to(first.URL), to(second.URL), to(third.URL)))

	assert.Equal(t, "first", c.Do(t, routed("")).Expect(t, 503).Body)
	assert.Equal(t, []int{3, 1, 3}, []int{first.Count(), second.Count(), third.Count()})
	c.Do(t, routed("", "X-Retry-Count: 0")).Expect(t, 503)
	assert.Equal(t, []int{4, 2, 4}, []int{first.Count(), second.Count(), third.Count()})
}

func TestATargetWithAnOpenBreakerIsSkipped(t *testing.T) {
	t.Parallel()
	first, second := rig.NewUpstream(t, rig.Respond(503, "")), rig.NewUpstream(t)
	c := withRoute(t, "headers: {X-Circuit-Breaker: on}", targets(to(first.URL), to(second.URL)))
	rig.WaitUntil(t, "a call that skips the first target", func() bool {
		before := first.Count()
		require.Equal(t, "cascade_fallback", c.Do(t, routed("")).Expect(t, 200).Rescued())
		return first.Count() == before
	})
	assert.False(t, c.Gateway.BreakerOpen(t, c.Name, second.Host))
}

func TestAKeyedWriteThatMayHaveArrivedStaysWithItsTarget(t *testing.T) {
	t.Parallel()
	first, second := rig.NewUpstream(t, rig.Drop), rig.NewOtherUpstream(t)
	c := withRoute(t, targets(to(first.URL), to(second.URL)))

	reply := c.Do(t, routed("amount=1", "X-Proxy-Idempotency-Key: a")).Expect(t, 502)
	assert.Equal(t, first.Host, reply.Header.Get("X-MirApi-Maybe-Applied"))
	assert.Zero(t, second.Count())
	c.Do(t, routed("amount=1", "X-Proxy-Idempotency-Key: b", "X-Failover-On: reset")).Expect(t, 200)
}

func TestAStreamFromALaterTargetComesAsItIsSent(t *testing.T) {
	t.Parallel()
	for _, strategy := range []string{"priority", "race"} {
		t.Run(strategy, func(t *testing.T) {
			t.Parallel()
			gate := rig.NewGate()
			first := rig.NewUpstream(t, rig.Respond(429, ""))
			second := rig.NewUpstream(t, rig.Steps(rig.Chunk("data: 1\n", "Content-Type: text/event-stream"), gate.Wait, rig.Chunk("data: 2\n")))
			c := withRoute(t, "strategy: "+strategy, targets(to(first.URL), to(second.URL, softFailure, "extract_map: a=>b")))

			response := c.Stream(t, routed(`{"stream":true}`))
			defer response.Body.Close()
			assert.Equal(t, "cascade_fallback", response.Header.Get("X-Rescued"))
			assert.Contains(t, response.Header.Get("X-MirApi-Extract-Error"), "stream")
			lines := bufio.NewScanner(response.Body)
			for _, want := range []string{"data: 1", "data: 2"} {
				require.True(t, lines.Scan(), lines.Err())
				assert.Equal(t, want, lines.Text())
				gate.Open()
			}
		})
	}
}
