package statetest

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/rescue"
	"mirapi/internal/state"
)

var lockTests = map[string]func(*testing.T, Nodes, state.Claim){
	"a release that keeps nothing frees the key": func(t *testing.T, n Nodes, claim state.Claim) {
		Leave(t, n.A, claim, state.IdempotencyRecord{})
		Leave(t, n.B, claim, state.IdempotencyRecord{Shared: NewShared(10)})
		claim.Content = NewDigest()
		lease := Hold(t, n.A, claim)
		assert.Nil(t, lease.Inherited())
		assert.False(t, lease.Awaited(t.Context()))
	},

	"a waiter gets what is not kept": func(t *testing.T, n Nodes, claim state.Claim) {
		for _, node := range []state.Store{n.A, n.B} {
			lease, shared := Hold(t, n.A, claim), NewShared(10)
			waiter := duplicate(t.Context(), t, node, claim, lease)
			require.NoError(t, lease.Release(t.Context(), state.IdempotencyRecord{Shared: shared}))
			assert.Equal(t, outcome{shared: shared}, <-waiter)
		}
		Hold(t, n.B, claim)
	},

	"a waiter takes over when nothing is shared": func(t *testing.T, n Nodes, claim state.Claim) {
		lease := Hold(t, n.A, claim)
		waiter := duplicate(t.Context(), t, n.B, claim, lease)
		require.NoError(t, lease.Release(t.Context(), state.IdempotencyRecord{}))
		next := (<-waiter).lease
		require.NotNil(t, next)
		assert.False(t, next.Awaited(t.Context()))
	},

	"a waiter that gives up no longer counts": func(t *testing.T, n Nodes, claim state.Claim) {
		lease := Hold(t, n.A, claim)
		ctx, hangUp := context.WithCancel(t.Context())
		waiter := duplicate(ctx, t, n.B, claim, lease)
		hangUp()
		require.ErrorIs(t, (<-waiter).err, context.Canceled)
		WaitUntil(t, func() bool { return !lease.Awaited(t.Context()) }, "nobody waits")
	},

	"other content is refused while held and while kept": func(t *testing.T, n Nodes, claim state.Claim) {
		lease, other := Hold(t, n.A, claim), claim
		other.Content = NewDigest()
		require.ErrorIs(t, acquire(t.Context(), n.B, other).err, state.ErrKeyReused)
		require.NoError(t, lease.Release(t.Context(), state.IdempotencyRecord{Shared: NewShared(10), Keep: time.Hour}))
		require.ErrorIs(t, acquire(t.Context(), n.B, other).err, state.ErrKeyReused)
	},

	"a kept reply of any size is replayed": func(t *testing.T, n Nodes, claim state.Claim) {
		for _, shared := range []*state.Shared{{From: events.NewID()}, NewShared(1), NewShared(300 << 10), NewShared(call.MaxKeptReply)} {
			claim.Key = NewDigest()
			Leave(t, n.A, claim, state.IdempotencyRecord{Shared: shared, Keep: time.Hour})
			assert.True(t, assert.ObjectsAreEqual(shared, Replay(t, n.B, claim)))
			assert.Equal(t, shared.From, Replay(t, n.A, claim).From)
		}
	},

	"a reply is kept though its caller has gone": func(t *testing.T, n Nodes, claim state.Claim) {
		ctx, hangUp := context.WithCancel(t.Context())
		hangUp()
		shared := NewShared(10)
		require.NoError(t, Hold(t, n.A, claim).Release(ctx, state.IdempotencyRecord{Shared: shared, Keep: time.Hour}))
		assert.Equal(t, shared, Replay(t, n.B, claim))
	},

	"a kept reply expires": func(t *testing.T, n Nodes, claim state.Claim) {
		const keep = 200 * time.Millisecond
		start := time.Now()
		Leave(t, n.A, claim, state.IdempotencyRecord{Shared: NewShared(10), Keep: keep})
		WaitUntil(t, func() bool { return acquire(t.Context(), n.B, claim).lease != nil }, "the key is free")
		assert.GreaterOrEqual(t, time.Since(start), keep)
	},

	"once means one later duplicate": func(t *testing.T, n Nodes, claim state.Claim) {
		shared := NewShared(10)
		Leave(t, n.A, claim, state.IdempotencyRecord{Shared: shared, Keep: time.Hour, Once: true})
		assert.Equal(t, shared, Replay(t, n.B, claim))
		Hold(t, n.A, claim)
	},

	"once is spent by a waiter": func(t *testing.T, n Nodes, claim state.Claim) {
		lease, shared := Hold(t, n.A, claim), NewShared(10)
		waiter := duplicate(t.Context(), t, n.B, claim, lease)
		require.NoError(t, lease.Release(t.Context(), state.IdempotencyRecord{Shared: shared, Keep: time.Hour, Once: true}))
		assert.Equal(t, outcome{shared: shared}, <-waiter)
		Hold(t, n.A, claim)
	},

	"only the next holder inherits, whatever its content": func(t *testing.T, n Nodes, claim state.Claim) {
		unsettled := &state.Unsettled{UpstreamKey: "order_789", Indeterminate: []rescue.IndeterminateWrite{
			{Host: "api.example.com:443", Cause: events.Cause_TIMEOUT, At: time.Date(2027, 1, 2, 3, 4, 5, 6, time.UTC)},
		}}
		lease, shared := Hold(t, n.A, claim), NewShared(10)
		waiter := duplicate(t.Context(), t, n.B, claim, lease)
		require.NoError(t, lease.Release(t.Context(), state.IdempotencyRecord{Shared: shared, Keep: time.Hour, Unsettled: unsettled}))
		assert.Equal(t, outcome{shared: shared}, <-waiter)

		claim.Content = NewDigest()
		heir := Hold(t, n.B, claim)
		assert.Equal(t, unsettled, heir.Inherited())
		require.NoError(t, heir.Release(t.Context(), state.IdempotencyRecord{}))
		assert.Nil(t, Hold(t, n.A, claim).Inherited())
	},

	"duplicates around the release share one execution": func(t *testing.T, n Nodes, claim state.Claim) {
		shared := NewShared(10)
		var executions atomic.Int32
		var all sync.WaitGroup
		for i := range 60 {
			all.Go(func() {
				time.Sleep(time.Duration(i) * 100 * time.Microsecond)
				got := acquire(t.Context(), n.pick(i), claim)
				if got.lease == nil {
					assert.Equal(t, outcome{shared: shared}, got)
					return
				}
				executions.Add(1)
				assert.NoError(t, got.lease.Release(t.Context(), state.IdempotencyRecord{Shared: shared, Keep: time.Hour}))
			})
		}
		all.Wait()
		assert.EqualValues(t, 1, executions.Load())
	},

	"holders take turns": func(t *testing.T, n Nodes, claim state.Claim) {
		var holders atomic.Int32
		var all sync.WaitGroup
		for i := range 20 {
			all.Go(func() {
				got := acquire(t.Context(), n.pick(i), claim)
				if assert.NoError(t, got.err) {
					assert.EqualValues(t, 1, holders.Add(1))
					time.Sleep(time.Millisecond)
					holders.Add(-1)
					assert.NoError(t, got.lease.Release(t.Context(), state.IdempotencyRecord{}))
				}
			})
		}
		all.Wait()
	},
}

func (n Nodes) pick(i int) state.Store { return []state.Store{n.A, n.B}[i%2] }
