package calls_test

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

const openFor = 15 * time.Second

// fail makes count attempts fail at an upstream that is down, without the switch: every attempt counts.
func fail(t *testing.T, c *rig.Tenant, upstream *rig.Upstream, count int) {
	t.Helper()
	c.Get(t, upstream.URL, retries(count-1), "X-Retry-Max-Delay: 1ms").Expect(t, 503)
}

func awaitOpen(t *testing.T, c *rig.Tenant, upstream *rig.Upstream) {
	t.Helper()
	rig.WaitUntil(t, "the breaker to open", func() bool { return c.Gateway.BreakerOpen(t, c.Name, upstream.Host) })
	settle(t, c)
}

func trip(t *testing.T, c *rig.Tenant, upstream *rig.Upstream) {
	t.Helper()
	fail(t, c, upstream, 5)
	awaitOpen(t, c, upstream)
}

// assertClosed first opens another breaker, which shows that all earlier attempts have been counted.
func assertClosed(t *testing.T, c *rig.Tenant, upstream *rig.Upstream) {
	t.Helper()
	trip(t, c, rig.NewUpstream(t, busy))
	upstream.Script(ok)
	c.Get(t, upstream.URL, breakerOn).Expect(t, 200)
}

func TestAnOpenBreakerHoldsBackOnlyThoseWhoAsk(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t, busy)
	trip(t, c, upstream)

	held := c.Post(t, upstream.URL+"/any/path", "n=1", breakerOn, retries(3))

	held.ExpectProblem(t, 503, "circuit_open")
	seconds, err := strconv.Atoi(held.Header.Get("Retry-After"))
	require.NoError(t, err)
	assert.InDelta(t, 8, seconds, 7)
	assert.Equal(t, 5, upstream.Count())
	assert.Equal(t, []string{"circuit_open give_up"}, story(c.Gateway.Timeline(t, held.ID()))[:1])

	assert.Equal(t, "busy", c.Get(t, upstream.URL).Body)
	assert.Equal(t, "busy", c.Get(t, upstream.URL, "X-Circuit-Breaker: off").Body)
	assert.Equal(t, "busy", rig.NewTenant(t).Get(t, upstream.URL, breakerOn).Body)
}

func TestAnOpenBreakerGoesToFailoverAndThenCache(t *testing.T) {
	t.Parallel()
	c, upstream, failover := rig.NewTenant(t), rig.NewUpstream(t, ok, busy), rig.NewOtherUpstream(t, rig.Respond(200, "spare"), rig.Respond(500, "broken"))
	c.Get(t, upstream.URL, cacheOn)
	trip(t, c, upstream)

	moved := c.Post(t, upstream.URL, "n=1", breakerOn, keyed, retries(3), failoverTo(failover))
	cached := c.Get(t, upstream.URL, breakerOn, cacheOn)
	both := c.Get(t, upstream.URL, breakerOn, cacheOn, failoverTo(failover))

	assert.Equal(t, []string{"failover", "cache", "cache"}, []string{moved.Rescued(), cached.Rescued(), both.Rescued()})
	assertStory(t, c, moved, "circuit_open next_target", "200 finish", "rescued")
	assertStory(t, c, cached, "circuit_open give_up", "rescued")
	assertStory(t, c, both, "circuit_open next_target", "500 give_up", "rescued")
	assert.Equal(t, 6, upstream.Count())
}

func TestABreakerThatOpensEndsTheRetries(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t, busy)

	reply := c.Get(t, upstream.URL, breakerOn, retries(20), "X-Retry-Delay: 10ms").Expect(t, 503)

	attempts := c.Gateway.Timeline(t, reply.ID()).Attempts()
	assert.Equal(t, "circuit_open", attempts[len(attempts)-1].Cause)
	assert.GreaterOrEqual(t, upstream.Count(), 5)
}

func TestTheBreakerNeedsFiveFailuresAndHalfOfTheAttempts(t *testing.T) {
	t.Parallel()
	type row struct {
		successes, failures int
		opens               bool
	}
	cases(t, map[string]row{
		"four failures": {0, 4, false},
		"under half":    {8, 7, false},
		"half":          {8, 8, true},
	}, func(t *testing.T, c *rig.Tenant, row row) {
		upstream := rig.NewUpstream(t)
		for range row.successes {
			c.Get(t, upstream.URL).Expect(t, 200)
		}
		upstream.Script(busy)
		fail(t, c, upstream, row.failures)

		if row.opens {
			awaitOpen(t, c, upstream)
			c.Get(t, upstream.URL, breakerOn).ExpectProblem(t, 503, "circuit_open")
		} else {
			assertClosed(t, c, upstream)
		}
	})
}

func TestWhatDoesNotCountAgainstAHost(t *testing.T) {
	t.Parallel()
	distinct := func(upstream *rig.Upstream, n int, header ...string) rig.Request {
		return rig.Request{Target: upstream.URL + "/" + strconv.Itoa(n), Header: append(header, breakerOn)}
	}
	replies := func(status int) func(*testing.T, *rig.Tenant, *rig.Upstream) {
		return func(t *testing.T, c *rig.Tenant, upstream *rig.Upstream) {
			upstream.Script(rig.Respond(status, ""))
			for n := range 20 {
				c.Do(t, distinct(upstream, n)).Expect(t, status)
			}
		}
	}
	cases(t, map[string]func(*testing.T, *rig.Tenant, *rig.Upstream){
		"401": replies(401),
		"429": replies(429),
		"cancelled calls": func(t *testing.T, c *rig.Tenant, upstream *rig.Upstream) {
			for n := range 20 {
				call := c.Go(t, distinct(upstream, n))
				seen := upstream.Await(t, n+1)
				call.HangUp()
				rig.Receive(t, "the attempt's end", seen.Ended)
			}
		},
		"the gateway's refusals": func(t *testing.T, c *rig.Tenant, upstream *rig.Upstream) {
			for n := range 20 {
				c.Do(t, distinct(upstream, n, "X-Smart-Cache: 300")).Expect(t, 400)
			}
		},
		"another tenant's timeouts": func(t *testing.T, _ *rig.Tenant, upstream *rig.Upstream) {
			other := rig.NewTenant(t)
			other.Get(t, upstream.URL, retries(19), "X-Retry-Max-Delay: 1ms", "X-Proxy-Timeout: 100ms").Expect(t, 504)
			awaitOpen(t, other, upstream)
		},
	}, func(t *testing.T, c *rig.Tenant, load func(*testing.T, *rig.Tenant, *rig.Upstream)) {
		upstream := rig.NewUpstream(t, rig.Hang)
		load(t, c, upstream)
		assertClosed(t, c, upstream)
	})
}

// probe trips a breaker, waits out its time, and sends 50 calls at once to an upstream that holds them.
// It checks that all but one are turned away meanwhile, and returns the reply that the one gets from step.
func probe(t *testing.T, c *rig.Tenant, upstream *rig.Upstream, step http.HandlerFunc) *rig.Reply {
	t.Helper()
	trip(t, c, upstream)
	gate, replies := rig.NewGate(), make(chan *rig.Pending, 50)
	upstream.Script(gate.Then(step))
	time.Sleep(openFor)
	for n := range cap(replies) {
		call := c.Go(t, rig.Request{Target: upstream.URL + "/" + strconv.Itoa(n), Header: []string{breakerOn}})
		go func() {
			<-call.Done()
			replies <- call
		}()
	}
	for range cap(replies) - 1 {
		rig.Receive(t, "a refusal", replies).Reply(t).ExpectProblem(t, 503, "circuit_open")
	}
	gate.Open()
	reply := rig.Receive(t, "the probe's reply", replies).Reply(t)
	assert.Equal(t, 6, upstream.Count())
	assert.True(t, c.Gateway.Timeline(t, reply.ID()).Attempts()[0].Probe)
	return reply
}

func TestAProbeThatSucceedsClosesTheBreakerAndClearsItsCount(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t, busy)

	probe(t, c, upstream, ok).Expect(t, 200)

	rig.WaitUntil(t, "the breaker to close", func() bool { return c.Get(t, upstream.URL, breakerOn).Status == 200 })
	upstream.Script(busy)
	fail(t, c, upstream, 4)
	assertClosed(t, c, upstream)
}

func TestAProbeThatFailsOpensTheBreakerAgain(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t, busy)

	assert.Equal(t, "busy", probe(t, c, upstream, busy).Body)

	upstream.Script(ok)
	rig.WaitUntil(t, "the next probe", func() bool { return c.Get(t, upstream.URL, breakerOn).Status == 200 })
	assert.GreaterOrEqual(t, upstream.Await(t, 7).At.Sub(upstream.Await(t, 6).At), openFor)
}

func TestABreakerThatAnOperatorOpensHoldsEverything(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t)
	c.Gateway.CLI(t, "breakers", "hold", upstream.Host, "--tenant", c.Name)
	settle(t, c)

	c.Get(t, upstream.URL).ExpectProblem(t, 503, "circuit_open")
	time.Sleep(openFor)
	c.Get(t, upstream.URL, breakerOn).ExpectProblem(t, 503, "circuit_open")
	assert.Zero(t, upstream.Count())

	c.Gateway.CLI(t, "breakers", "release", upstream.Host, "--tenant", c.Name)
	rig.WaitUntil(t, "the breaker to close", func() bool { return c.Get(t, upstream.URL, breakerOn).Status == 200 })
}
