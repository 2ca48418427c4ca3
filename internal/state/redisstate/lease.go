package redisstate

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"mirapi/internal/seal"
	"mirapi/internal/state"
)

// lease is a lock in Redis, and the local one behind which this node's duplicates wait.
type lease struct {
	store *Store
	local state.Lease
	// mine is the key's value while this lease holds it.
	key, mine    string
	claim        state.Claim
	inherited    *state.Unsettled
	stopRenewing func()
}

func (l *lease) keys() []string {
	return []string{l.key, l.key + waitersSuffix, l.key + checkpointSuffix}
}

// Inherited also knows what was left on this node while Redis was away.
func (l *lease) Inherited() *state.Unsettled { return cmp.Or(l.inherited, l.local.Inherited()) }

func (l *lease) Awaited(ctx context.Context) bool {
	if here := l.local.Awaited(ctx); here || l.store.Away() {
		return here
	}
	nodes, err := countWaiters.Run(context.WithoutCancel(ctx), l.store.piped, l.keys()[1:2]).Int()
	return !l.store.failed(err) && nodes > 0
}

func (l *lease) Checkpoint(ctx context.Context, checkpoint state.IdempotencyRecord) error {
	value, err := l.encode(checkpoint)
	if err != nil {
		return err
	}
	stored, err := storeCheckpoint.Run(context.WithoutCancel(ctx), l.store.piped, l.keys(), l.mine, value, checkpoint.Keep.Milliseconds()).Bool()
	if l.store.failed(err) || !stored {
		return state.ErrUnavailable
	}
	return nil
}

func (l *lease) Release(ctx context.Context, left state.IdempotencyRecord) error {
	s := l.store
	l.stopRenewing()
	defer l.local.Release(ctx, state.IdempotencyRecord{Shared: left.Shared}) //nolint:errcheck // a keyless local release cannot fail
	if left.Once && left.Unsettled == nil && l.local.Awaited(ctx) {
		left.Keep = 0
	}
	if !s.Away() && !s.failed(l.unlock(context.WithoutCancel(ctx), left)) {
		return nil
	}
	until := time.Now().Add(left.Keep)
	s.owe(func(ctx context.Context) error {
		late := left
		late.Keep = time.Until(until)
		return l.unlock(ctx, late)
	})
	if left.Outlasts() {
		return fmt.Errorf("%w: the reply will be stored when it is back", state.ErrUnavailable)
	}
	return nil
}

// unlock may be repeated.
func (l *lease) unlock(ctx context.Context, left state.IdempotencyRecord) error {
	s := l.store
	var keep int64
	if left.Outlasts() {
		keep = (left.Keep + time.Millisecond).Milliseconds()
	} else if done, err := unlockUnawaited.Run(ctx, s.via(0), l.keys(), l.mine).Bool(); done || err != nil {
		return err
	}
	value, err := l.encode(left)
	if err != nil {
		return err
	}
	stored, err := storeAndUnlock.Run(ctx, s.via(len(value)), append(l.keys(), outcomeKey(l.key, l.mine)), l.mine, value, keep).Bool()
	if stored && keep > 0 && left.EvictableAfter > 0 {
		s.retention.add(l.claim.Tenant, l.key, value, left)
	}
	return err
}

// encode returns the lock's value for what is left, or nothing.
func (l *lease) encode(left state.IdempotencyRecord) ([]byte, error) {
	kind := kindShared
	switch {
	case left.Unsettled != nil:
		kind = kindUnsettled
	case left.Shared == nil:
		return []byte{}, nil
	case left.Once:
		kind = kindOnce
	}
	sealed, err := seal.Value(l.store.box, &state.Kept{Shared: left.Shared, Unsettled: left.Unsettled}, []byte(l.key))
	return append([]byte(kind+l.mine[1:valueHead]), sealed...), err
}
