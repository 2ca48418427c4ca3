package calls_test

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"mirapi/e2e/rig"
)

func TestAnAnswerIsReplayedUnderItsKey(t *testing.T) {
	t.Parallel()
	cases(t, map[string]int{"a success": 201, "a refusal": 402}, func(t *testing.T, c *rig.Tenant, status int) {
		upstream := rig.NewUpstream(t, rig.Respond(status, "first", "X-Charge: ch_1"), ok)

		first, replay := c.Post(t, upstream.URL, "n=1", keyed), c.Post(t, upstream.URL, "n=1", keyed)

		assert.False(t, first.Replayed())
		assert.True(t, replay.Replayed())
		assert.Equal(t, "first", replay.Expect(t, status).Body)
		assert.Equal(t, "ch_1", replay.Header.Get("X-Charge"))
		assert.NotEqual(t, first.ID(), replay.ID())
		assert.Equal(t, "order_789", upstream.Only(t).Header.Get("Idempotency-Key"))
		assertStory(t, c, first, strconv.Itoa(status)+" finish", "answered")
		assert.Equal(t, first.ID(), assertStory(t, c, replay, "replayed").Finished().SharedFrom)
	})
}

func TestAReplayEndsWithItsTTL(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t)
	call := rig.Request{Target: upstream.URL, Body: "n=1", Header: []string{keyed, "X-Proxy-Idempotency-TTL: 4s"}}
	c.Do(t, call)
	assert.True(t, c.Do(t, call).Replayed())

	rig.WaitUntil(t, "the key to expire", func() bool { return !c.Do(t, call).Replayed() })

	kept := upstream.Await(t, 2).At.Sub(upstream.Await(t, 1).At).Seconds()
	assert.GreaterOrEqual(t, kept, 4.0)
	assert.Less(t, kept, 60.0, "the default applied")
}

func TestAFailureFreesTheKey(t *testing.T) {
	t.Parallel()
	cases(t, map[string]http.HandlerFunc{"503": busy, "429": rig.Respond(429, ""), "a reset": rig.Drop},
		func(t *testing.T, c *rig.Tenant, failure http.HandlerFunc) {
			upstream := rig.NewUpstream(t, failure, failure, ok)
			c.Post(t, upstream.URL, "n=1", keyed)

			assert.False(t, c.Post(t, upstream.URL, "n=1", keyed).Replayed())
			assert.False(t, c.Post(t, upstream.URL, "n=2", keyed).Expect(t, 200).Replayed())
			assert.Equal(t, 3, upstream.Count())
		})
}

func TestAKeyBelongsToOneRequest(t *testing.T) {
	t.Parallel()
	c, gate := rig.NewTenant(t), rig.NewGate()
	upstream := rig.NewUpstream(t, gate.Then(ok))
	header := []string{keyed, "X-Identity-Key: Bearer a"}
	first := c.Go(t, rig.Request{Target: upstream.URL, Body: "amount=1", Header: header})
	upstream.Await(t, 1)
	var refused []*rig.Reply
	refuseOthers := func() {
		for _, other := range []rig.Request{
			{Target: upstream.URL, Body: "amount=2", Header: header},
			{Target: upstream.URL, Body: "amount=1", Header: header, Method: "PUT"},
			{Target: upstream.URL + "/other", Body: "amount=1", Header: header},
			{Target: upstream.URL, Body: "amount=1", Header: header, Path: "/?other"},
			{Target: upstream.URL, Body: "amount=1", Header: []string{keyed, "X-Identity-Key: Bearer b"}},
			{Target: upstream.URL, Body: "amount=1", Header: append([]string{"X-Api-Key: b"}, header...)},
		} {
			reply := c.Do(t, other)
			reply.ExpectProblem(t, 422, "idempotency_key_reused")
			refused = append(refused, reply)
		}
	}

	refuseOthers()
	gate.Open()
	first.Reply(t).Expect(t, 200)
	refuseOthers()

	assert.Equal(t, 1, upstream.Count())
	for _, reply := range refused {
		assertStory(t, c, reply, "refused")
	}
}

func TestWhatChangesPerCallDoesNotMakeAnotherRequest(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t)
	send := func(n string) *rig.Reply {
		call := multipart("boundary"+n, "file", "content")
		call.Target = upstream.URL
		call.Header = append(call.Header, keyed, "X-Retry-Count: "+n, "Idempotency-Key: sdk_"+n,
			"Traceparent: 00-0af7651916cd43dd8448eb211c80319c-b7ad6b716920333"+n+"-01", "Tracestate: a="+n, "Baggage: a="+n,
			"Sentry-Trace: "+n, "X-Request-Id: "+n, "X-Stripe-Client-Telemetry: "+n, "X-Stainless-Retry-Count: "+n, "User-Agent: sdk/"+n)
		return c.Do(t, call).Expect(t, 200)
	}

	send("1")

	assert.True(t, send("2").Replayed())
	assert.Equal(t, 1, upstream.Count())
}

func TestAStreamUnderAKeyIsNeverRunTwice(t *testing.T) {
	t.Parallel()
	c, gate := rig.NewTenant(t), rig.NewGate()
	upstream := rig.NewUpstream(t, rig.Steps(rig.Chunk("data: 1\n\n", sse), gate.Wait))
	call := rig.Request{Target: upstream.URL, Body: "prompt", Header: []string{keyed}}
	first := c.Go(t, call)
	upstream.Await(t, 1)
	meanwhile := c.Go(t, call)
	settle(t, c)
	gate.Open()

	assert.Equal(t, "data: 1\n\n", first.Reply(t).Body)
	meanwhile.Reply(t).ExpectProblem(t, 409, "idempotent_reply_not_kept")
	c.Do(t, call).ExpectProblem(t, 409, "idempotent_reply_not_kept")
	assert.Equal(t, 1, upstream.Count())
}

func TestKeysAreOnlyText(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t, rig.Echo)
	keys := []string{"a.b", "a.*", "a.>", "a b", "A.B", "../a", "{a}", "schlüssel"}
	for _, replayed := range []bool{false, true} {
		for _, key := range keys {
			reply := c.Post(t, upstream.URL, key, "X-Proxy-Idempotency-Key: "+key)
			assert.Equal(t, key, reply.Body)
			assert.Equal(t, replayed, reply.Replayed())
		}
	}
	assert.Equal(t, keys, headerValues("Idempotency-Key", upstream))
}
