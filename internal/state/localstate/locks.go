package localstate

import (
	"context"
	"fmt"
	"sync"

	"mirapi/internal/call"
	"mirapi/internal/state"
)

// shard holds a part of the keys, so that a sweep stops only that part.
type shard struct {
	mu      sync.Mutex
	held    map[call.Digest]*lease
	markers map[shortDigest]marker
}

func (s *Store) shard(key shortDigest) *shard { return &s.shards[int(key[0])%len(s.shards)] }

// lease is a held key. It needs no renewal: it cannot outlive the process that does the work.
type lease struct {
	store     *Store
	shard     *shard
	claim     state.Claim
	inherited *state.Unsettled
	// replaces is the record on disk that this lease has taken over. Its until is 0 if there is none.
	replaces marker

	// These are guarded by the shard. The first waiter makes released, and reads shared once it is closed.
	waiters  int
	released chan struct{}
	shared   *state.Shared
}

// Acquire implements state.Locks.
func (s *Store) Acquire(ctx context.Context, claim state.Claim) (state.Lease, *state.Shared, error) {
	if claim.Keyed && s.ledger == nil {
		return nil, nil, state.ErrUnavailable
	}
	sh := s.shard(shorten(claim.Key))
	for {
		sh.mu.Lock()
		holder := sh.held[claim.Key]
		switch {
		case holder == nil && claim.Keyed:
			return s.acquireKeyed(ctx, sh, claim)
		case holder == nil:
			return s.acquireKeyless(sh, claim)
		case claim.NoSharing:
			sh.mu.Unlock()
			return nil, nil, nil
		case holder.claim.Content != claim.Content:
			sh.mu.Unlock()
			return nil, nil, state.ErrKeyReused
		}
		if shared, err := holder.await(ctx); shared != nil || err != nil {
			return nil, shared, err
		}
	}
}

// take locks a free key. The shard is locked.
func (s *Store) take(sh *shard, claim state.Claim) *lease {
	l := &lease{store: s, shard: sh, claim: claim}
	sh.held[claim.Key] = l
	return l
}

// await unlocks the shard, and returns what the holder shares when it is done, if anything.
func (l *lease) await(ctx context.Context) (*state.Shared, error) {
	if l.released == nil {
		l.released = make(chan struct{})
	}
	l.waiters++
	l.shard.mu.Unlock()
	select {
	case <-l.released:
		return l.shared, nil
	case <-ctx.Done():
		l.shard.mu.Lock()
		defer l.shard.mu.Unlock()
		l.waiters--
		return nil, ctx.Err()
	}
}

func (l *lease) Inherited() *state.Unsettled { return l.inherited }

func (l *lease) Awaited(context.Context) bool {
	l.shard.mu.Lock()
	defer l.shard.mu.Unlock()
	return l.waiters > 0
}

func (l *lease) Release(ctx context.Context, left state.IdempotencyRecord) error {
	if !l.claim.Keyed {
		l.releaseKeyless(left)
		return nil
	}
	if left.Once && left.Unsettled == nil && l.Awaited(ctx) {
		left.Keep = 0
	}
	// The reply must be kept most of all when its caller has hung up.
	if err := l.releaseKeyed(context.WithoutCancel(ctx), left); err != nil {
		return fmt.Errorf("keep the reply under its key: %w", err)
	}
	return nil
}

// unlock frees the key and hands shared to the waiters. The shard is locked.
func (l *lease) unlock(shared *state.Shared) {
	delete(l.shard.held, l.claim.Key)
	if l.released != nil {
		l.shared = shared
		close(l.released)
	}
}
