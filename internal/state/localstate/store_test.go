package localstate

import (
	"bytes"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/internal/broker"
	"mirapi/internal/broker/brokertest"
	"mirapi/internal/seal"
	"mirapi/internal/state"
	"mirapi/internal/state/statetest"
)

var secret = seal.NewSecret()

// open returns a store that sweeps only when the test says so.
func open(t testing.TB, b *broker.Broker) *Store { return openSweeping(t, b, time.Hour) }

func openSweeping(t testing.TB, b *broker.Broker, interval time.Duration) *Store {
	s, err := Open(t.Context(), Config{
		Broker: b, Secret: secret, Log: slog.New(slog.DiscardHandler), MaxCache: statetest.CacheSize,
		MaxRetained: statetest.RetentionSize, SweepInterval: interval,
	})
	require.NoError(t, err)
	statetest.Start(t, s)
	return s
}

func stored(t *testing.T, b *broker.Broker) jetstream.StreamState {
	stream, err := b.JS.Stream(t.Context(), LedgerStream)
	require.NoError(t, err)
	return stream.CachedInfo().State
}

func keep(shared *state.Shared) state.IdempotencyRecord {
	return state.IdempotencyRecord{Shared: shared, Keep: time.Hour}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	statetest.Run(t, func(t *testing.T) statetest.Nodes {
		s := openSweeping(t, brokertest.New(t), 100*time.Millisecond)
		return statetest.Nodes{A: s, B: s}
	})
}

func TestKeysSurviveACrash(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := open(t, brokertest.In(t, dir))
	small, large := statetest.NewShared(100), statetest.NewShared(3<<20)
	indeterminate := state.IdempotencyRecord{Unsettled: &state.Unsettled{UpstreamKey: "order_789"}, Keep: time.Hour}
	claims := make([]state.Claim, 5)
	for i, left := range []state.IdempotencyRecord{keep(small), keep(large), indeterminate, indeterminate, {Shared: small, Keep: time.Hour, Once: true}} {
		claims[i] = statetest.NewClaim(true)
		statetest.Leave(t, s, claims[i], left)
	}
	statetest.Leave(t, s, claims[3], state.IdempotencyRecord{})
	statetest.Replay(t, s, claims[4])

	// A copy of the files of a running server is what a crash leaves.
	crashed := t.TempDir()
	require.NoError(t, os.CopyFS(crashed, os.DirFS(dir)))
	s = open(t, brokertest.In(t, crashed))
	assert.Equal(t, small, statetest.Replay(t, s, claims[0]))
	assert.True(t, assert.ObjectsAreEqual(large, statetest.Replay(t, s, claims[1])))
	assert.Equal(t, indeterminate.Unsettled, statetest.Hold(t, s, claims[2]).Inherited())
	assert.Nil(t, statetest.Hold(t, s, claims[3]).Inherited(), "it was settled")
	statetest.Hold(t, s, claims[4])

	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		for _, plain := range [][]byte{small.Result.Reply.Body, large.Result.Reply.Body[:32], []byte("order_789"), claims[0].Key[:16]} {
			assert.False(t, bytes.Contains(data, plain), "%s holds clear text", path)
		}
		return err
	}))
}

func TestConcurrentReleasesShareASync(t *testing.T) {
	t.Parallel()
	b := brokertest.New(t)
	s := open(t, b)
	const releases = 100
	diskIsFree := make(chan struct{})
	var flushing atomic.Int32
	s.ledger.entries.Flush = func(entries []*entry) {
		flushing.Store(int32(len(entries)))
		<-diskIsFree
		s.ledger.flush(entries)
	}
	var all sync.WaitGroup
	for range releases {
		all.Go(func() {
			claim, shared := statetest.NewClaim(true), statetest.NewShared(100)
			statetest.Leave(t, s, claim, keep(shared))
			assert.Equal(t, shared, statetest.Replay(t, s, claim))
		})
	}
	statetest.WaitUntil(t, func() bool { return int(flushing.Load())+s.ledger.entries.Len() == releases }, "all wait for the disk")
	close(diskIsFree)
	all.Wait()
	assert.LessOrEqual(t, stored(t, b).Msgs, uint64(3), "one frame held the disk and one has the rest, and a slot may end in either")
}

func TestALostReplyNeverRunsAgain(t *testing.T) {
	t.Parallel()
	b := brokertest.New(t)
	s := open(t, b)
	written, unwritten := statetest.NewClaim(true), statetest.NewClaim(true)
	statetest.Leave(t, s, written, keep(statetest.NewShared(100)))
	b.Close()
	require.Error(t, statetest.Hold(t, s, unwritten).Release(t.Context(), keep(statetest.NewShared(100))))

	_, _, err := s.Acquire(t.Context(), written)
	require.ErrorIs(t, err, state.ErrUnavailable, "a failed read does not prove that the response is lost")
	assert.Nil(t, statetest.Replay(t, s, unwritten).Result)
}

func TestLimitsNeverForgetAKey(t *testing.T) {
	t.Parallel()
	b := brokertest.New(t)
	s := open(t, b)
	s.maxMarkers, s.ledger.maxBytes = 2, 1000
	first, second, shared := statetest.NewClaim(true), statetest.NewClaim(true), statetest.NewShared(2000)
	statetest.Leave(t, s, first, keep(shared))
	statetest.Leave(t, s, second, keep(shared))

	_, _, err := s.Acquire(t.Context(), statetest.NewClaim(true))
	require.ErrorIs(t, err, state.ErrUnavailable)
	statetest.Hold(t, s, statetest.NewClaim(false))
	for _, s := range []*Store{s, open(t, b)} {
		assert.Equal(t, shared, statetest.Replay(t, s, first))
		assert.Equal(t, &state.Shared{From: shared.From}, statetest.Replay(t, s, second))
	}
}

func TestExpiredRepliesLeaveMemoryAndDisk(t *testing.T) {
	t.Parallel()
	b := brokertest.New(t)
	s := open(t, b)
	lasting, shared := statetest.NewClaim(true), statetest.NewShared(100)
	statetest.Leave(t, s, lasting, keep(shared))
	for _, size := range []int{100, 2 << 20} {
		statetest.Leave(t, s, statetest.NewClaim(true), state.IdempotencyRecord{Shared: statetest.NewShared(size), Keep: time.Minute})
	}

	require.NoError(t, s.sweep(t.Context(), time.Now().Add(time.Minute+slotSpan)))
	assert.EqualValues(t, 1, s.markers.Load())
	assert.EqualValues(t, 1, stored(t, b).Msgs)
	assert.Less(t, s.ledger.bytes.Load(), int64(1000))
	assert.Equal(t, shared, statetest.Replay(t, s, lasting))
}

// It is not parallel, since it counts the whole process's allocations.
func TestAKeylessLockAllocatesOnce(t *testing.T) {
	s, claim, ctx := open(t, nil), statetest.NewClaim(false), t.Context()
	left := state.IdempotencyRecord{Shared: statetest.NewShared(100)}
	assert.LessOrEqual(t, testing.AllocsPerRun(1000, func() {
		lease, _, _ := s.Acquire(ctx, claim)
		_ = lease.Release(ctx, left)
	}), 1.0)
}
