package localstate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"mirapi/internal/call"
	"mirapi/internal/seal"
	"mirapi/internal/state"
)

// maxMarkers bounds the memory of keys that cannot be evicted to about 200 MiB. Beyond it new keys are refused, since
// dropping one before its TTL could charge twice.
const maxMarkers = 2_000_000

type shortDigest [state.DigestBytes]byte

func shorten(d call.Digest) shortDigest { return shortDigest(d[:]) }

// marker is all that memory holds of a record. It has no pointers, so the garbage collector skips the markers.
type marker struct {
	content shortDigest
	until   int64
	// frame is where the ledger has the record, or 0 if it could not be written.
	frame uint64
	// log is 0 unless the record is evictable.
	log  logID
	kind kind
}

// mark makes r the key's current record.
func (s *Store) mark(r *record, frame uint64, log logID) {
	sh := s.shard(r.Key)
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if old, found := sh.markers[r.Key]; found && old.log == 0 {
		s.markers.Add(-1)
	}
	if r.Kind == kindFree {
		delete(sh.markers, r.Key)
		return
	}
	m := marker{content: r.Content, until: r.Until, frame: frame, log: log, kind: r.Kind}
	if m.log == 0 {
		s.markers.Add(1)
		if r.EvictableAt != 0 { // it could not be written, so no eviction would remove it
			m.until = r.EvictableAt
		}
	}
	sh.markers[r.Key] = m
}

// dropExpired removes the markers that have expired, and those before their log's cutoff.
func (sh *shard) dropExpired(s *Store, now time.Time, cutoffs []cutoff) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	maps.DeleteFunc(sh.markers, func(_ shortDigest, m marker) bool {
		expired := m.until <= now.UnixNano()
		evicted := !expired && m.log != 0 && m.log <= logID(len(cutoffs)) && m.frame < cutoffs[m.log-1].firstFrame
		if evicted {
			s.evictionCount.Add(1)
		} else if expired && m.log == 0 {
			s.markers.Add(-1)
		}
		return expired || evicted
	})
}

// acquireKeyed settles a claim on a key that nobody holds, and unlocks the shard.
func (s *Store) acquireKeyed(ctx context.Context, sh *shard, claim state.Claim) (state.Lease, *state.Shared, error) {
	m, found := sh.markers[shorten(claim.Key)]
	sameContent := m.content == shorten(claim.Content)
	switch {
	case !found && s.markers.Load() >= s.maxMarkers:
		sh.mu.Unlock()
		return nil, nil, fmt.Errorf("%w: it remembers %d keys, the most that one node can", state.ErrUnavailable, s.maxMarkers)
	case !found || m.until <= time.Now().UnixNano():
		defer sh.mu.Unlock()
		return s.take(sh, claim), nil, nil
	case m.kind == kindShared, m.kind == kindSharedOnce && !sameContent:
		sh.mu.Unlock()
		kept, err := s.readRecord(ctx, claim.Key, m)
		if err == nil && !sameContent {
			return nil, nil, &state.CompletedError{Operation: kept.Shared.Operation}
		}
		return nil, kept.Shared, err
	}

	// The record is for one taker, so the key is locked while it is read.
	l := s.take(sh, claim)
	l.replaces = m
	sh.mu.Unlock()
	kept, err := s.readRecord(ctx, claim.Key, m)
	if err != nil {
		sh.mu.Lock()
		defer sh.mu.Unlock()
		l.unlock(nil)
		return nil, nil, err
	}
	if m.kind == kindSharedOnce {
		if err := l.Release(ctx, state.IdempotencyRecord{}); err != nil {
			s.log.Warn("a reply may be replayed once more after a restart", "error", err)
		}
		return nil, kept.Shared, nil
	}
	l.inherited = kept.Unsettled
	return l, nil, nil
}

// readRecord reads a marker's record. A response that is lost for good is shared without its result, since the work
// must not run again. Any other failure is state.ErrUnavailable: JetStream also reports a failed read as "not found".
func (s *Store) readRecord(ctx context.Context, key call.Digest, m marker) (state.Kept, error) {
	kept, err := s.ledger.read(context.WithoutCancel(ctx), shorten(key), m.frame)
	if err == nil {
		return *kept, nil
	}
	s.log.Warn("idempotency record cannot be read", "frame", m.frame, "error", err)
	if m.kind != kindUnsettled && (errors.Is(err, errRecordLost) || errors.Is(err, seal.ErrUnreadable)) {
		return state.Kept{Shared: &state.Shared{}}, nil
	}
	return state.Kept{}, fmt.Errorf("%w: %w", state.ErrUnavailable, err)
}

// Lookup implements state.Locks.
func (s *Store) Lookup(ctx context.Context, key call.Digest) (state.Entry, error) {
	sh := s.shard(shorten(key))
	sh.mu.Lock()
	locked := sh.held[key] != nil
	m, found := sh.markers[shorten(key)]
	sh.mu.Unlock()
	if locked || !found || m.until <= time.Now().UnixNano() {
		return state.Entry{Locked: locked}, nil
	}
	kept, err := s.readRecord(ctx, key, m)
	return state.Entry{Kept: kept}, err
}

// Checkpoint implements state.Lease.
func (l *lease) Checkpoint(ctx context.Context, checkpoint state.IdempotencyRecord) error {
	err := l.writeRecord(context.WithoutCancel(ctx), checkpoint)
	// A write that timed out may still be stored, so the release must replace it in either case.
	if l.replaces.until = max(l.replaces.until, time.Now().Add(checkpoint.Keep).UnixNano()); checkpoint.EvictableAfter > 0 {
		l.replaces.log = stagingLog
	}
	if err != nil {
		return fmt.Errorf("%w: %w", state.ErrUnavailable, err)
	}
	return nil
}

// releaseKeyed writes to disk first, so that nobody learns an outcome that a crash could take back.
func (l *lease) releaseKeyed(ctx context.Context, left state.IdempotencyRecord) error {
	err := l.writeRecord(ctx, left)
	l.shard.mu.Lock()
	defer l.shard.mu.Unlock()
	l.unlock(left.Shared)
	return err
}

// writeRecord stores the key's next record, unless there is nothing to store or to replace.
func (l *lease) writeRecord(ctx context.Context, left state.IdempotencyRecord) error {
	now := time.Now()
	r := &record{Key: shorten(l.claim.Key), Content: shorten(l.claim.Content), Until: now.Add(left.Keep).UnixNano()}
	kept := state.Kept{Shared: left.Shared}
	switch {
	case !left.Outlasts():
		r.Kind, kept = kindFree, state.Kept{}
	case left.Unsettled != nil:
		r.Kind, kept = kindUnsettled, state.Kept{Unsettled: left.Unsettled}
	case left.Once:
		r.Kind = kindSharedOnce
	default:
		r.Kind = kindShared
	}
	// The record stays for as long as the one that it replaces, which a restart would otherwise bring back.
	switch {
	case r.Kind == kindFree && l.replaces.until == 0:
		return nil
	case r.Kind == kindFree && l.replaces.log != 0:
		r.Tenant, r.EvictableAt, r.Until = l.claim.Tenant, now.UnixNano(), l.replaces.until
	case r.Kind != kindFree && left.EvictableAfter > 0:
		r.Tenant, r.EvictableAt = l.claim.Tenant, now.Add(left.EvictableAfter).UnixNano()
	}
	return l.store.ledger.write(ctx, r, kept, slotAfter(max(r.Until, l.replaces.until)))
}
