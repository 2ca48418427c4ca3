package localstate

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"mirapi/internal/broker"
	"mirapi/internal/seal"
	"mirapi/internal/state"
)

// HandOver moves what keyed claims left in JetStream to another store, so that a gateway that moves to Redis does not
// run a repeat again. It can be repeated after an error, and several nodes can run it at once.
func HandOver(ctx context.Context, b *broker.Broker, secret seal.Secret, to state.Locks) error {
	stream, err := b.JS.Stream(ctx, LedgerStream)
	if err == nil {
		err = (&ledger{broker: b, stream: stream, box: secret.Box(ledgerPurpose)}).copyTo(ctx, to)
	}
	if err == nil {
		err = b.JS.DeleteStream(ctx, LedgerStream)
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	return err
}

func (l *ledger) copyTo(ctx context.Context, to state.Locks) error {
	latest := map[shortDigest]uint64{}
	err := l.scan(ctx, "*", 1, func(f storedFrame) bool {
		for _, r := range f.records {
			latest[r.Key] = f.seq
		}
		return true
	})
	if err != nil {
		return err
	}
	copies, copying := errgroup.WithContext(ctx)
	copies.SetLimit(32)
	err = l.scan(copying, "*", 1, func(f storedFrame) bool {
		for _, r := range f.records {
			if latest[r.Key] == f.seq && r.Kind != kindFree && r.Until > time.Now().UnixNano() {
				copies.Go(func() error { return l.copyRecord(copying, r, to) })
			}
		}
		return true
	})
	return errors.Join(copies.Wait(), err)
}

func (l *ledger) copyRecord(ctx context.Context, r *record, to state.Locks) error {
	kept, err := l.open(ctx, r)
	if errors.Is(err, seal.ErrUnreadable) { // its key still must not run again
		kept = &state.Kept{Shared: &state.Shared{}}
	} else if err != nil {
		return err
	}
	claim := state.Claim{Tenant: r.Tenant, Keyed: true}
	copy(claim.Key[:], r.Key[:])
	copy(claim.Content[:], r.Content[:])
	lease, _, err := to.Acquire(ctx, claim)
	if lease == nil {
		if errors.Is(err, state.ErrKeyReused) {
			return nil
		}
		return err // without one, another node has moved it
	}
	moved := state.IdempotencyRecord{
		Shared: kept.Shared, Unsettled: kept.Unsettled, Once: r.Kind == kindSharedOnce, Keep: time.Until(time.Unix(0, r.Until)),
	}
	if r.EvictableAt != 0 {
		moved.EvictableAfter = max(time.Until(time.Unix(0, r.EvictableAt)), time.Millisecond)
	}
	return lease.Release(ctx, moved)
}
