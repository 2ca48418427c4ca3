package calls_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"mirapi/e2e/rig"
)

func TestWaitingDuplicatesGetTheFirstReplyWhateverItIs(t *testing.T) {
	t.Parallel()
	type row struct {
		call   rig.Request
		status int
	}
	cases(t, map[string]row{
		"a GET under a key":     {rig.Request{Header: []string{keyed}}, 200},
		"a POST":                {rig.Request{Body: "n=1"}, 201},
		"a failure":             {rig.Request{Body: "n=1"}, 503},
		"a failure under a key": {rig.Request{Body: "n=1", Header: []string{keyed}}, 503},
	}, func(t *testing.T, c *rig.Tenant, row row) {
		gate := rig.NewGate()
		upstream := rig.NewUpstream(t, gate.Then(rig.Respond(row.status, "first")), ok)
		row.call.Target = upstream.URL
		calls := crowd(t, c, 5, row.call)
		settle(t, c)
		gate.Open()

		assertOneReply(t, calls, row.status, "first")
		assert.Equal(t, 1, upstream.Count())
	})
}

func TestWithoutAKeyAFinishedReplyIsNotReplayed(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t)
	for range 25 {
		assert.False(t, c.Get(t, upstream.URL).Replayed())
	}
	for range 25 {
		assert.False(t, c.Post(t, upstream.URL, "n=1").Replayed())
	}
	assert.Equal(t, 50, upstream.Count())
}

func TestWithoutAKeyATTLReplays(t *testing.T) {
	t.Parallel()
	const ttl = "X-Proxy-Idempotency-TTL: 10m"
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t, rig.Echo)
	c.Post(t, upstream.URL, "n=1", ttl)

	assert.True(t, c.Post(t, upstream.URL, "n=1", ttl).Replayed())
	assert.Equal(t, "n=2", c.Post(t, upstream.URL, "n=2", ttl).Body)
	assert.Equal(t, 2, upstream.Count())
}

func TestRequestsThatDifferAreNotShared(t *testing.T) {
	t.Parallel()
	c, gate := rig.NewTenant(t), rig.NewGate()
	upstream := rig.NewUpstream(t, gate.Then(ok))
	table := []rig.Request{
		{},
		{Method: "DELETE"},
		{Path: "/other"},
		{Path: "/?other"},
		{Body: "n=1"},
		{Body: "n=2"},
		{Header: []string{"X-Identity-Key: Bearer a"}},
		{Header: []string{"X-Identity-Key: Bearer b"}},
		{Header: []string{"Cookie: session=a"}},
		{Header: []string{"Cookie: session=b"}},
		{Header: []string{"Stripe-Account: acct_1"}},
		{Header: []string{"X-A: bc"}},
		{Header: []string{"X-Ab: c"}},
		{Header: []string{"Idempotency-Key: a"}},
		{Header: []string{"Idempotency-Key: b"}},
		{Header: []string{retries(1)}},
		{Header: []string{"X-Proxy-Idempotency-TTL: 0"}},
		{Header: []string{"X-Proxy-Idempotency-TTL: 0"}},
	}
	var calls []*rig.Pending
	for _, call := range table {
		call.Target = upstream.URL
		calls = append(calls, c.Go(t, call))
	}
	calls = append(calls, rig.NewTenant(t).Go(t, rig.Request{Target: upstream.URL}))

	upstream.Await(t, len(calls))
	gate.Open()

	for _, call := range calls {
		assert.False(t, call.Reply(t).Expect(t, 200).Replayed())
	}
}

func TestWaitersRunOnTheirOwnWhenTheReplyCannotBeShared(t *testing.T) {
	t.Parallel()
	cases(t, map[string]http.HandlerFunc{
		"a cookie": rig.Respond(200, "first", "Set-Cookie: session=1"),
		"a stream": rig.Chunk("first", sse),
	}, func(t *testing.T, c *rig.Tenant, private http.HandlerFunc) {
		gate := rig.NewGate()
		upstream := rig.NewUpstream(t, gate.Then(private), rig.Respond(200, "own", "Set-Cookie: session=2"))
		first := c.Go(t, rig.Request{Target: upstream.URL})
		upstream.Await(t, 1)
		waiters := crowd(t, c, 3, rig.Request{Target: upstream.URL})
		settle(t, c)
		gate.Open()

		assert.Equal(t, "first", first.Reply(t).Body)
		for _, waiter := range waiters {
			assert.Equal(t, "own", waiter.Reply(t).Body)
		}
		assert.Equal(t, 4, upstream.Count())
	})
}

func TestACallerThatHungUpGetsTheAnswerOnItsRetry(t *testing.T) {
	t.Parallel()
	cases(t, map[string][]string{"without a key": nil, "with one": {keyed}}, func(t *testing.T, c *rig.Tenant, header []string) {
		gate := rig.NewGate()
		upstream := rig.NewUpstream(t, gate.Then(rig.Respond(201, "charged")), ok)
		call := rig.Request{Target: upstream.URL, Body: "n=1", Header: header}
		first := c.Go(t, call)
		upstream.Await(t, 1)
		first.HangUp()
		settle(t, c)
		gate.Open()
		settle(t, c)

		retry := c.Do(t, call)

		assert.Equal(t, "charged", retry.Expect(t, 201).Body)
		assert.True(t, retry.Replayed())
		assert.Equal(t, 1, upstream.Count())
	})
}

func TestARetryAfterAnUnknownOutcomeKeepsTheUpstreamKey(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t, rig.Drop, rig.Drop, rig.Drop, rig.Drop, ok)
	call := rig.Request{Target: upstream.URL, Body: "n=1", Header: []string{retries(1), quick}}

	first := c.Do(t, call).Expect(t, 502)
	c.Do(t, call).Expect(t, 502)
	c.Do(t, call).Expect(t, 200)
	deliberate := c.Do(t, call).Expect(t, 200)

	id := first.ID()
	assert.Equal(t, []string{id, id, id, id, id, deliberate.ID()}, headerValues("Idempotency-Key", upstream))
}

func TestAWaitingDuplicateKeepsTheWorkAlive(t *testing.T) {
	t.Parallel()
	c, gate := rig.NewTenant(t), rig.NewGate()
	upstream := rig.NewUpstream(t, gate.Then(busy), ok)
	call := rig.Request{Target: upstream.URL, Body: "n=1", Header: []string{retries(1), quick}}
	first := c.Go(t, call)
	upstream.Await(t, 1)
	duplicate := c.Go(t, call)
	settle(t, c)
	first.HangUp()
	settle(t, c)
	gate.Open()

	assert.True(t, duplicate.Reply(t).Expect(t, 200).Replayed())
	assert.Equal(t, 2, upstream.Count())
}

func TestAnAnswerThatTheRetryHeardIsNotReplayedAgain(t *testing.T) {
	t.Parallel()
	cases(t, map[string]bool{"a retry while it runs": true, "a retry after it": false}, func(t *testing.T, c *rig.Tenant, early bool) {
		gate := rig.NewGate()
		upstream := rig.NewUpstream(t, gate.Then(rig.Respond(200, "first")), rig.Respond(200, "second"))
		call := rig.Request{Target: upstream.URL, Body: "n=1"}
		first := c.Go(t, call)
		upstream.Await(t, 1)
		first.HangUp()
		settle(t, c)
		if !early {
			gate.Open()
			settle(t, c)
		}
		retry := c.Go(t, call)
		settle(t, c)
		gate.Open()

		assert.Equal(t, "first", retry.Reply(t).Body)
		assert.Equal(t, "second", c.Do(t, call).Body)
	})
}
