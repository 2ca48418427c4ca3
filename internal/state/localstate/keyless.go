package localstate

import (
	"time"

	"github.com/maypok86/otter/v2"

	"mirapi/internal/call"
	"mirapi/internal/state"
)

// maxKeyless is the memory for what claims without a caller's key leave. Beyond it they are forgotten early.
const maxKeyless = 64 << 20

type keylessRecord struct {
	state.IdempotencyRecord
	content call.Digest
}

func newKeyless() *otter.Cache[call.Digest, *keylessRecord] {
	return otter.Must(&otter.Options[call.Digest, *keylessRecord]{
		MaximumWeight: maxKeyless,
		Weigher: func(_ call.Digest, stored *keylessRecord) uint32 {
			if stored.Shared == nil || stored.Shared.Result == nil {
				return weigh(nil)
			}
			return weigh(stored.Shared.Result.Reply)
		},
		ExpiryCalculator: otter.ExpiryWritingFunc(func(e otter.Entry[call.Digest, *keylessRecord]) time.Duration {
			return e.Value.Keep
		}),
	})
}

// acquireKeyless settles a claim on a key that nobody holds, and unlocks the shard.
func (s *Store) acquireKeyless(sh *shard, claim state.Claim) (state.Lease, *state.Shared, error) {
	defer sh.mu.Unlock()
	stored, found := s.keyless.GetIfPresent(claim.Key)
	switch {
	case !found:
		return s.take(sh, claim), nil, nil
	case claim.NoSharing:
		return nil, nil, nil
	case stored.Unsettled != nil:
		s.keyless.Invalidate(claim.Key)
		l := s.take(sh, claim)
		l.inherited = stored.Unsettled
		return l, nil, nil
	case stored.content != claim.Content:
		return nil, nil, state.ErrKeyReused
	case stored.Once:
		s.keyless.Invalidate(claim.Key)
	}
	return nil, stored.Shared, nil
}

func (l *lease) releaseKeyless(stored state.IdempotencyRecord) {
	l.shard.mu.Lock()
	defer l.shard.mu.Unlock()
	spent := stored.Once && stored.Unsettled == nil && l.waiters > 0
	if stored.Outlasts() && !spent {
		l.store.keyless.Set(l.claim.Key, &keylessRecord{IdempotencyRecord: stored, content: l.claim.Content})
	}
	l.unlock(stored.Shared)
}
