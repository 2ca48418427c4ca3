package calls_test

import (
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

func TestEveryAttemptOfAWriteCarriesOneUpstreamKey(t *testing.T) {
	t.Parallel()
	const requestID, own = "the request id", "Idempotency-Key: sdk_random"
	type row struct {
		method string
		header []string
		want   string
	}
	cases(t, map[string]row{
		"the proxy key first":  {"POST", []string{keyed, own}, "order_789"},
		"then the caller's":    {"POST", []string{own}, "sdk_random"},
		"then the request id":  {"POST", nil, requestID},
		"a PATCH too":          {"PATCH", nil, requestID},
		"64 characters as are": {"POST", []string{"X-Proxy-Idempotency-Key: " + strings.Repeat("k", 64)}, strings.Repeat("k", 64)},
		"none for a GET":       {"GET", []string{keyed}, ""},
		"none for a PUT":       {"PUT", nil, ""},
	}, func(t *testing.T, c *rig.Tenant, row row) {
		upstream, failover := rig.NewUpstream(t, busy), rig.NewUpstream(t)

		reply := c.Do(t, rig.Request{
			Method: row.method, Target: upstream.URL, Body: "n=1",
			Header: append(row.header, retries(2), quick, failoverTo(failover)),
		})

		want := strings.Replace(row.want, requestID, reply.ID(), 1)
		assert.Equal(t, slices.Repeat([]string{want}, 4), headerValues("Idempotency-Key", upstream, failover))
		for _, seen := range append(upstream.Seen(), failover.Seen()...) {
			assert.Equal(t, "n=1", seen.Body)
			assert.LessOrEqual(t, len(seen.Header["Idempotency-Key"]), 1)
		}
	})
}

func TestALongKeyGoesUpstreamAsAUUID(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t, busy)
	for _, last := range []string{"a", "a", "b"} {
		c.Post(t, upstream.URL, "n=1", "X-Proxy-Idempotency-Key: "+strings.Repeat("k", 64)+last).Expect(t, 503)
	}

	keys := headerValues("Idempotency-Key", upstream)
	require.Len(t, keys, 3)
	require.NoError(t, uuid.Validate(keys[0]))
	assert.Equal(t, keys[0], keys[1])
	assert.NotEqual(t, keys[0], keys[2])
}

func TestAWriteOnAWarmConnectionIsNotSentAgain(t *testing.T) {
	t.Parallel()
	cases(t, map[string]string{"with a body": "n=1", "without": ""}, func(t *testing.T, c *rig.Tenant, body string) {
		upstream := rig.NewUpstream(t, ok, rig.Drop, ok)
		c.Get(t, upstream.URL).Expect(t, 200)

		c.Post(t, upstream.URL, body, "Idempotency-Key: k").ExpectProblem(t, 502, "upstream_reset")

		assert.Equal(t, 2, upstream.Count())
	})
}

func TestConnectionsAreReused(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t)
	connections := map[string]bool{}
	for n := range 20 {
		c.Post(t, upstream.URL, "n=1").Expect(t, 200)
		connections[upstream.Await(t, n+1).Remote] = true
	}
	assert.Less(t, len(connections), 10)
}

func TestAConnectionThatTheUpstreamClosedIsNotUsed(t *testing.T) {
	t.Parallel()
	c, connections := rig.NewTenant(t), make(chan net.Conn, 2)
	upstream := rig.NewRawUpstream(t, func(conn net.Conn) {
		connections <- conn
		keepOpen(rig.Head("HTTP/1.1 204 No Content"))(conn)
	})
	c.Post(t, upstream, "").Expect(t, 204)
	require.NoError(t, (<-connections).Close())
	settle(t, c)

	assertStory(t, c, c.Post(t, upstream, ""), "204 finish", "answered")
}

func TestAChargeThatTimesOutIsMadeOnce(t *testing.T) {
	t.Parallel()
	var charges sync.Map
	c := rig.NewTenant(t)
	upstream := rig.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if _, known := charges.LoadOrStore(r.Header.Get("Idempotency-Key"), true); !known {
			rig.Hang(w, r)
		}
		ok(w, r)
	})

	reply := c.Post(t, upstream.URL, "amount=1", retries(2), quick, impatient).Expect(t, 200)

	assert.Equal(t, []string{reply.ID(), reply.ID()}, headerValues("Idempotency-Key", upstream))
	assert.Empty(t, reply.Header.Get("X-MirApi-Maybe-Applied"))
	assertStory(t, c, reply, "timeout try_again", "200 finish", "rescued")
}

// crowd starts count copies of a call.
func crowd(t *testing.T, c *rig.Tenant, count int, call rig.Request) (calls []*rig.Pending) {
	for range count {
		calls = append(calls, c.Go(t, call))
	}
	return calls
}

// assertOneReply checks that all calls got this reply, and all but one of them as a replay.
func assertOneReply(t *testing.T, calls []*rig.Pending, status int, body string) {
	t.Helper()
	originals := 0
	for _, call := range calls {
		reply := call.Reply(t).Expect(t, status)
		assert.Equal(t, body, reply.Body)
		if !reply.Replayed() {
			originals++
		}
	}
	assert.Equal(t, 1, originals)
}

func TestDuplicatesAroundTheEndOfTheFirstRunOnce(t *testing.T) {
	t.Parallel()
	c := rig.NewTenant(t)
	for round := range 5 {
		gate := rig.NewGate()
		upstream := rig.NewUpstream(t, gate.Then(ok))
		call := rig.Request{Target: upstream.URL, Body: "n=1", Header: []string{keyed + strings.Repeat("0", round)}}
		calls := crowd(t, c, 10, call)
		upstream.Await(t, 1)
		calls = append(calls, crowd(t, c, 10, call)...)
		gate.Open()
		calls = append(calls, crowd(t, c, 10, call)...)

		assertOneReply(t, calls, 200, "ok")
		assert.Equal(t, 1, upstream.Count())
	}
}

// This waits out the real lease and replay window of 60 s each, side by side.
func TestTheLockOutlastsItsLeaseAndTheReplyItsMinuteDoesNot(t *testing.T) {
	t.Parallel()
	c, gate := rig.Start(t, rig.Config{Flags: []string{"--max-timeout=5m"}}).NewTenant(t), rig.NewGate()
	slow, prompt := rig.NewUpstream(t, gate.Then(ok)), rig.NewUpstream(t)
	call := rig.Request{Target: slow.URL, Body: "n=1", Header: []string{keyed}}
	calls := crowd(t, c, 15, call)
	slow.Await(t, 1)
	repeat := func() bool { return c.Get(t, prompt.URL, "X-Proxy-Idempotency-Key: read").Expect(t, 200).Replayed() }
	repeatWrite := func() bool {
		return c.Post(t, prompt.URL, "n=1", "X-Proxy-Idempotency-Key: write").Expect(t, 200).Replayed()
	}
	require.False(t, repeat())
	require.False(t, repeatWrite())
	leaseEnd := time.After(62 * time.Second)

	time.Sleep(35 * time.Second)
	assert.True(t, repeat())
	<-leaseEnd
	assert.False(t, repeat())
	assert.True(t, repeatWrite(), "a write is replayed for 24 hours")

	calls = append(calls, crowd(t, c, 15, call)...)
	settle(t, c)
	gate.Open()
	assertOneReply(t, calls, 200, "ok")
	assert.Equal(t, 1, slow.Count())
}
