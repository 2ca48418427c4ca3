package localstate

import (
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/internal/broker/brokertest"
	"mirapi/internal/state"
	"mirapi/internal/state/statetest"
)

func storeEvictable(t *testing.T, s *Store, bodyBytes int) (state.Claim, *state.Shared) {
	claim, shared := statetest.NewClaim(true), statetest.NewShared(bodyBytes)
	claim.Tenant = "acme"
	statetest.Leave(t, s, claim, state.IdempotencyRecord{Shared: shared, Keep: 24 * time.Hour, EvictableAfter: time.Minute})
	return claim, shared
}

// sweepAfter runs the two sweeps that move, evict and purge, as of that long from now.
func sweepAfter(t *testing.T, s *Store, elapsed time.Duration) {
	for range 2 {
		require.NoError(t, s.sweep(t.Context(), time.Now().Add(elapsed)))
	}
}

func TestRetention(t *testing.T) {
	t.Parallel()
	t.Run("EvictionFreesDiskAndKeepsLaterParts", func(t *testing.T) {
		b := brokertest.New(t)
		s := open(t, b)
		oldest, _ := storeEvictable(t, s, 3<<20)
		newest, shared := storeEvictable(t, s, 300<<10)
		sweepAfter(t, s, 2*time.Minute)

		assert.Less(t, stored(t, b).Bytes, uint64(400<<10))
		for _, s := range []*Store{s, open(t, b)} {
			statetest.Hold(t, s, oldest)
			assert.True(t, assert.ObjectsAreEqual(shared, statetest.Replay(t, s, newest)))
		}
	})

	t.Run("ExpiresAfter24Hours", func(t *testing.T) {
		b := brokertest.New(t)
		s := open(t, b)
		claim, shared := storeEvictable(t, s, 100)
		sweepAfter(t, s, 23*time.Hour)
		assert.Equal(t, shared, statetest.Replay(t, s, claim))
		sweepAfter(t, s, 25*time.Hour)
		assert.Zero(t, stored(t, b).Msgs)
		assert.Zero(t, s.RetentionStats().EvictionCount)
	})

	t.Run("LatestRecordSurvivesConcurrentSweepsAndRestart", func(t *testing.T) {
		b := brokertest.New(t)
		s := openSweeping(t, b, time.Millisecond)
		const keyCount, roundCount = 32, 20
		claims, results := make([]state.Claim, keyCount), make([]*state.Shared, keyCount)
		var clients sync.WaitGroup
		for i := range claims {
			claims[i], results[i] = statetest.NewClaim(true), statetest.NewShared(100)
			claims[i].Tenant = "tenant" + strconv.Itoa(i%4)
			clients.Go(func() {
				record := state.IdempotencyRecord{Unsettled: &state.Unsettled{}, Keep: time.Hour, EvictableAfter: time.Minute}
				for range roundCount {
					statetest.Leave(t, s, claims[i], record)
				}
				if record.Unsettled = nil; i%2 == 0 {
					record.Shared = results[i]
				}
				statetest.Leave(t, s, claims[i], record)
			})
		}
		clients.Wait()
		statetest.WaitUntil(t, func() bool {
			info, err := b.StreamInfo(t.Context(), LedgerStream, jetstream.WithSubjectFilter(framePrefix+stagingToken))
			return err == nil && len(info.State.Subjects) == 0
		}, "the staging subject is empty")

		restarted := open(t, b)
		for i, claim := range claims {
			if i%2 == 0 {
				assert.Equal(t, results[i], statetest.Replay(t, restarted, claim))
			} else {
				assert.Nil(t, statetest.Hold(t, restarted, claim).Inherited())
			}
		}
	})

	t.Run("NeverRefusesAKey", func(t *testing.T) {
		s := open(t, brokertest.New(t))
		s.maxMarkers = 2
		for range 5 {
			storeEvictable(t, s, 100)
		}
		statetest.Hold(t, s, statetest.NewClaim(true))
	})
}

func TestCheckpoint_SurvivesCrash(t *testing.T) {
	t.Parallel()
	directory, crashed := t.TempDir(), t.TempDir()
	s, claim, released := open(t, brokertest.In(t, directory)), statetest.NewClaim(true), statetest.NewClaim(true)
	checkpoint := state.IdempotencyRecord{Unsettled: &state.Unsettled{UpstreamKey: "order_789"}, Keep: time.Hour, EvictableAfter: time.Minute}
	require.NoError(t, statetest.Hold(t, s, claim).Checkpoint(t.Context(), checkpoint))
	lease := statetest.Hold(t, s, released)
	require.NoError(t, lease.Checkpoint(t.Context(), checkpoint))
	require.NoError(t, lease.Release(t.Context(), state.IdempotencyRecord{}))

	require.NoError(t, os.CopyFS(crashed, os.DirFS(directory)))
	s = open(t, brokertest.In(t, crashed))
	assert.Equal(t, checkpoint.Unsettled, statetest.Hold(t, s, claim).Inherited())
	assert.Nil(t, statetest.Hold(t, s, released).Inherited())
}
