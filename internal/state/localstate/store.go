// Package localstate keeps locks, the cache and flow limits in the process. What is left under a caller's key is
// also written to JetStream, so that it survives a restart.
package localstate

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"mirapi/internal/broker"
	"mirapi/internal/call"
	"mirapi/internal/seal"
	"mirapi/internal/state"
)

// Config is what a Store needs.
type Config struct {
	// Broker keeps what keyed claims leave. Without one they get state.ErrUnavailable, which suits a store that
	// only stands in for Redis.
	Broker *broker.Broker
	Secret seal.Secret
	Log    *slog.Logger
	// MaxCache is the size of the cache in bytes.
	MaxCache int64
	// MaxRetained bounds the bytes of evictable idempotency records.
	MaxRetained int64
	// SweepInterval is how often records are expired and evicted. Zero is 15 s.
	SweepInterval time.Duration
}

// Store is one node's state.Store.
type Store struct {
	Flow

	log     *slog.Logger
	cache   *otter.Cache[call.Digest, *state.Cached]
	keyless *otter.Cache[call.Digest, *keylessRecord]
	ledger  *ledger
	shards  [64]shard

	// markers counts those that cannot be evicted.
	markers       atomic.Int64
	maxMarkers    int64
	evictionCount atomic.Int64
	sweepInterval time.Duration
}

var _ state.Store = (*Store)(nil)

// Open returns a store that knows every key whose reply was still being replayed when the process last stopped.
func Open(ctx context.Context, config Config) (*Store, error) {
	s := &Store{
		log: config.Log, cache: newCache(config.MaxCache), keyless: newKeyless(), maxMarkers: maxMarkers,
		sweepInterval: cmp.Or(config.SweepInterval, slotSpan),
	}
	for i := range s.shards {
		s.shards[i].held = map[call.Digest]*lease{}
		s.shards[i].markers = map[shortDigest]marker{}
	}
	if config.Broker == nil {
		return s, nil
	}
	var err error
	if s.ledger, err = openLedger(ctx, config); err != nil {
		return nil, err
	}
	s.ledger.onWritten = s.mark
	err = s.ledger.scan(ctx, "*", 1, func(f storedFrame) bool {
		s.ledger.applyFrame(f.token, f.records, f.seq, f.bytes)
		return true
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// RetentionStats implements state.Store.
func (s *Store) RetentionStats() state.RetentionStats {
	retention := s.ledger.retention
	return state.RetentionStats{Bytes: retention.evictableBytes.Load(), MaxBytes: retention.maxBytes, EvictionCount: s.evictionCount.Load()}
}

// Run frees the memory and disk of what has expired, until ctx ends.
func (s *Store) Run(ctx context.Context) error {
	defer s.cache.StopAllGoroutines()
	defer s.keyless.StopAllGoroutines()
	tick := time.NewTicker(s.sweepInterval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case now := <-tick.C:
			if err := s.sweep(ctx, now); err != nil && ctx.Err() == nil {
				s.log.Warn("expired replies stay on disk for now", "error", err)
			}
		}
	}
}

func (s *Store) sweep(ctx context.Context, now time.Time) error {
	if s.ledger == nil {
		return nil
	}
	// A failed move, as on a full disk, must not stop what frees space.
	promoteErr := s.promote(ctx)
	cutoffs := s.ledger.retention.evict(now, s.ledger.stagingPurged)
	for i := range s.shards {
		s.shards[i].dropExpired(s, now, cutoffs)
	}
	return errors.Join(promoteErr, s.ledger.trim(ctx, now, cutoffs))
}
