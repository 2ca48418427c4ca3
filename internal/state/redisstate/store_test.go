package redisstate

import (
	"context"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/internal/call"
	"mirapi/internal/state"
	"mirapi/internal/state/statetest"
)

var oneAtATime = call.FlowLimit{Concurrency: 1}

func keep(shared *state.Shared) state.IdempotencyRecord {
	return state.IdempotencyRecord{Shared: shared, Keep: time.Hour}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	statetest.Run(t, func(t *testing.T) statetest.Nodes {
		a, b := nodes(t, newServer(t).start(t).url())
		return statetest.Nodes{A: a, B: b}
	})
}

func TestRedisHoldsNoClearTextAndEverythingExpires(t *testing.T) {
	t.Parallel()
	server := newServer(t, "rdbcompression no").start(t)
	s, claim, shared := open(t, config(server.url())), statetest.NewClaim(true), statetest.NewShared(40)
	statetest.Leave(t, s, claim, keep(shared))
	evictable := statetest.NewClaim(true)
	evictable.Tenant = "acme"
	statetest.Leave(t, s, evictable, state.IdempotencyRecord{Shared: shared, Keep: time.Hour, EvictableAfter: time.Millisecond})
	statetest.WaitUntil(t, func() bool { return s.RetentionStats().Bytes > 0 }, "the record is accounted for")
	s.Put(t.Context(), claim.Key, &state.Cached{Reply: shared.Result.Reply})
	defer statetest.Enter(t, s, oneAtATime)()

	keys := server.Keys(t.Context(), "*").Val()
	assert.GreaterOrEqual(t, len(keys), 6)
	for _, key := range keys {
		assert.Regexp(t, `^mirapi:1:`, key)
		assert.NotEqualValues(t, -1, server.PTTL(t.Context(), key).Val(), key)
		stored := key + server.Dump(t.Context(), key).Val()
		for _, plain := range []string{"acme", "example.com", "Set-Cookie", string(shared.Result.Reply.Body), string(claim.Content[:16])} {
			assert.NotContains(t, stored, plain)
		}
	}
}

func TestLeasesAreRenewedUntilTheirNodeDies(t *testing.T) {
	t.Parallel()
	server := newServer(t).start(t)
	a, b := nodes(t, server.url())
	assert.Equal(t, time.Minute, a.lockLease)
	a.lockLease, a.turnLease = 3*time.Second, 3*time.Second
	claim := statetest.NewClaim(true)
	held := statetest.Hold(t, a, claim).(*lease)
	leave := statetest.Enter(t, a, oneAtATime)

	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
	defer cancel()
	_, _, err := b.Acquire(ctx, claim)
	require.ErrorIs(t, err, context.DeadlineExceeded, "the lock outlasts its lease")
	statetest.Refused(t, b, oneAtATime, 0)

	// To Redis a dead node is one that neither renews nor releases.
	held.stopRenewing()
	dead, err := Open(t.Context(), config(server.url()))
	require.NoError(t, err)
	dead.turnLease = time.Second
	leave()
	defer statetest.Enter(t, dead, oneAtATime)()
	require.NoError(t, dead.client.Close())
	statetest.Enter(t, b, oneAtATime)()
	heir, shared := statetest.Hold(t, b, claim), statetest.NewShared(10)

	require.NoError(t, held.unlock(t.Context(), keep(statetest.NewShared(10))))
	require.NoError(t, heir.Release(t.Context(), keep(shared)))
	assert.Equal(t, shared, statetest.Replay(t, b, claim), "the first holder came back too late to store")
}

func TestOutage(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct{ begin, end func(*testing.T, *server) }{
		"down": {func(_ *testing.T, s *server) { s.kill() }, func(t *testing.T, s *server) { s.start(t) }},
		"hanging": {
			func(t *testing.T, s *server) { require.NoError(t, s.cmd.Process.Signal(syscall.SIGSTOP)) },
			func(t *testing.T, s *server) { require.NoError(t, s.cmd.Process.Signal(syscall.SIGCONT)) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := newServer(t).start(t)
			a, b := nodes(t, server.url())
			working, refused, shared := statetest.NewClaim(true), statetest.NewClaim(true), statetest.NewShared(10)
			lease := statetest.Hold(t, a, working)

			fault.begin(t, server)
			_, _, err := a.Acquire(t.Context(), refused)
			require.ErrorIs(t, err, state.ErrUnavailable)
			require.True(t, a.Away(), "later requests do not wait for Redis")
			require.ErrorIs(t, lease.Release(t.Context(), keep(shared)), state.ErrUnavailable)

			keyless, cached := statetest.NewClaim(false), statetest.NewCached(10)
			statetest.Leave(t, a, keyless, keep(shared))
			assert.Equal(t, shared, statetest.Replay(t, a, keyless))
			a.Put(t.Context(), keyless.Key, cached)
			assert.Equal(t, cached, a.Get(t.Context(), keyless.Key))
			leave := statetest.Enter(t, a, oneAtATime)
			statetest.Refused(t, a, oneAtATime, 0)
			leave()

			fault.end(t, server)
			awaitAway(t, false, a, b)
			assert.Equal(t, shared, statetest.Replay(t, b, working), "the reply was stored late")
			statetest.Hold(t, b, refused)
		})
	}
}

func TestRedisMayStartLater(t *testing.T) {
	t.Parallel()
	server := newServer(t)
	s := open(t, config(server.url()))
	require.True(t, s.Away())
	server.start(t)
	awaitAway(t, false, s)
	statetest.Hold(t, s, statetest.NewClaim(true))
}

func TestCheckpoint_OutlastsLostLock(t *testing.T) {
	t.Parallel()
	server := newServer(t).start(t)
	claim, unsettled := statetest.NewClaim(true), &state.Unsettled{UpstreamKey: "order_789"}
	// takeOver acquires the key on a new node, which then dies with the lock.
	takeOver := func(use func(*lease)) {
		held := statetest.Hold(t, open(t, config(server.url())), claim).(*lease)
		use(held)
		held.stopRenewing()
		require.NoError(t, server.Del(t.Context(), held.key).Err())
	}
	takeOver(func(l *lease) {
		require.NoError(t, l.Checkpoint(t.Context(), state.IdempotencyRecord{Unsettled: unsettled, Keep: time.Hour}))
	})
	takeOver(func(l *lease) { assert.Equal(t, unsettled, l.Inherited()) })

	released := &state.Unsettled{UpstreamKey: "order_790"}
	statetest.Leave(t, open(t, config(server.url())), claim, state.IdempotencyRecord{Unsettled: released, Keep: time.Hour})
	for range 2 {
		takeOver(func(l *lease) { assert.Equal(t, released, l.Inherited()) })
	}
}
