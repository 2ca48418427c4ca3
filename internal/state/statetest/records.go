package statetest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/internal/state"
)

var recordTests = map[string]func(*testing.T, Nodes){
	"EvictsOldestOfLargestTenant": func(t *testing.T, n Nodes) {
		const recordBytes = RetentionSize / 10
		storeRecords := func(tenant string, count int, evictableAfter time.Duration) (claims []state.Claim) {
			for range count {
				claim := NewClaim(true)
				claim.Tenant = tenant
				Leave(t, n.A, claim, state.IdempotencyRecord{Shared: NewShared(recordBytes), Keep: 2 * time.Hour, EvictableAfter: evictableAfter})
				claims = append(claims, claim)
			}
			return claims
		}
		small, explicit := storeRecords("small", 2, time.Millisecond), storeRecords("large", 12, 0)
		large := storeRecords("large", 12, time.Millisecond)
		guaranteed := storeRecords("large", 12, time.Hour)

		// Nine of the 14 evictable records fit, with their overhead.
		WaitUntil(t, func() bool { return n.countEvictions() == 5 }, "five records are evicted")
		for _, claim := range large[:5] {
			Hold(t, n.B, claim)
		}
		for _, claims := range [][]state.Claim{small, explicit, large[5:], guaranteed} {
			for _, claim := range claims {
				assert.NotNil(t, Replay(t, n.B, claim).Result)
			}
		}
	},

	"LookupDoesNotChangeKey": func(t *testing.T, n Nodes) {
		claim, shared, unsettled := NewClaim(true), NewShared(10), &state.Unsettled{UpstreamKey: "order_789"}
		assertEntry := func(expected state.Entry) {
			t.Helper()
			actual, err := n.B.Lookup(t.Context(), claim.Key)
			require.NoError(t, err)
			assert.Equal(t, expected, actual)
		}
		assertEntry(state.Entry{})
		lease := Hold(t, n.A, claim)
		assertEntry(state.Entry{Locked: true})
		require.NoError(t, lease.Release(t.Context(), state.IdempotencyRecord{Shared: shared, Unsettled: unsettled, Keep: time.Hour}))
		assertEntry(state.Entry{Unsettled: unsettled})
		Leave(t, n.A, claim, state.IdempotencyRecord{Shared: shared, Keep: time.Hour})
		assertEntry(state.Entry{Shared: shared})
	},

	"ReleaseReplacesCheckpoint": func(t *testing.T, n Nodes) {
		claim := NewClaim(true)
		lease := Hold(t, n.A, claim)
		require.NoError(t, lease.Checkpoint(t.Context(), state.IdempotencyRecord{Unsettled: &state.Unsettled{UpstreamKey: "order_789"}, Keep: time.Hour}))
		require.NoError(t, lease.Release(t.Context(), state.IdempotencyRecord{}))
		assert.Nil(t, Hold(t, n.B, claim).Inherited())
	},

	"OtherContentLearnsCompletedOperation": func(t *testing.T, n Nodes) {
		claim, shared := NewClaim(true), NewShared(10)
		shared.Operation = NewDigest()
		Leave(t, n.A, claim, state.IdempotencyRecord{Shared: shared, Keep: time.Hour})
		claim.Content = NewDigest()
		assert.Equal(t, &state.CompletedError{Operation: shared.Operation}, acquire(t.Context(), n.B, claim).err)
	},

	"NoSharingTakesOnlyFreeLock": func(t *testing.T, n Nodes) {
		claim, shared := NewClaim(false), NewShared(10)
		firstAttempt := claim
		firstAttempt.NoSharing = true
		lease := Hold(t, n.A, firstAttempt)
		for _, node := range []state.Store{n.A, n.B} {
			assert.Equal(t, outcome{}, acquire(t.Context(), node, firstAttempt))
		}
		require.NoError(t, lease.Release(t.Context(), state.IdempotencyRecord{Shared: shared, Keep: time.Hour, Once: true}))
		assert.Equal(t, outcome{}, acquire(t.Context(), n.B, firstAttempt))
		assert.Equal(t, shared, Replay(t, n.B, claim))
	},
}

func (n Nodes) countEvictions() int64 {
	count := n.A.RetentionStats().EvictionCount
	if n.B != n.A {
		count += n.B.RetentionStats().EvictionCount
	}
	return count
}
