package redisstate

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"mirapi/internal/call"
	"mirapi/internal/pause"
	"mirapi/internal/seal"
	"mirapi/internal/state"
)

// Acquire implements state.Locks.
func (s *Store) Acquire(ctx context.Context, claim state.Claim) (state.Lease, *state.Shared, error) {
	// Only true duplicates meet at the local lock. Whether other content may have the key is for Redis to say.
	here := state.Claim{NoSharing: claim.NoSharing}
	key, content := claim.Key[:state.DigestBytes], claim.Content[:state.DigestBytes]
	copy(here.Key[:], key)
	copy(here.Key[len(key):], content)
	for {
		local, shared, err := s.local.Acquire(ctx, here)
		if local == nil {
			return nil, shared, err
		}
		l := &lease{store: s, local: local, key: s.name(lockKind, key), claim: claim}
		l.mine = kindHeld + string(s.box.Hash(content)) + rand.Text()
		met, err := l.take(context.WithoutCancel(ctx))
		switch {
		case err != nil && !claim.Keyed:
			return local, nil, nil
		case err == nil && met == "":
			return l, nil, nil
		}
		_ = local.Release(ctx, state.IdempotencyRecord{}) // a keyless local release cannot fail
		switch {
		case err != nil:
			return nil, nil, state.ErrUnavailable
		case claim.NoSharing:
			return nil, nil, nil
		}
		switch held, sameContent := strings.HasPrefix(met, kindHeld), met[1:valueHead] == l.mine[1:valueHead]; {
		case held && !sameContent:
			return nil, nil, state.ErrKeyReused
		case !sameContent:
			return nil, nil, &state.CompletedError{Operation: s.openKept(l.key, met).Shared.Operation}
		case !held:
			return nil, s.openKept(l.key, met).Shared, nil
		}
		if shared, err := s.await(ctx, l.key, met); shared != nil || err != nil {
			return nil, shared, err
		}
	}
}

// take tries for the lock. It returns "" if it got it, and otherwise the value that is in the way.
func (l *lease) take(ctx context.Context) (met string, err error) {
	s := l.store
	if s.Away() {
		return "", state.ErrUnavailable
	}
	met = l.mine
	if l.claim.Keyed {
		met, err = takeFree.Run(ctx, s.piped, l.keys(), l.mine, s.lockLease.Milliseconds()).Text()
	} else {
		err = s.piped.Do(ctx, "set", l.key, l.mine, "nx", "px", s.lockLease.Milliseconds()).Err()
	}
	if errors.Is(err, redis.Nil) {
		if l.claim.NoSharing {
			return kindHeld, nil
		}
		met, err = contend.Run(ctx, s.client, l.keys(), l.mine, s.lockLease.Milliseconds(), s.node).Text()
	}
	switch {
	case s.failed(err):
		s.owe(func(ctx context.Context) error { return abandonLock.Run(ctx, s.client, []string{l.key}, l.mine).Err() }) // it may have been taken
		return "", err
	case len(met) < valueHead:
		return "", errors.New("a lock holds a value that mirapi did not write")
	case strings.HasPrefix(met, kindUnsettled):
		l.inherited = s.openKept(l.key, met).Unsettled
	case met != l.mine:
		return met, nil
	}
	l.stopRenewing = s.renewing(s.lockLease, func(ctx context.Context) error {
		return renewLock.Run(ctx, s.piped, []string{l.key}, l.mine, s.lockLease.Milliseconds()).Err()
	})
	return "", nil
}

// Lookup implements state.Locks.
func (s *Store) Lookup(ctx context.Context, key call.Digest) (state.Entry, error) {
	if s.Away() {
		return state.Entry{}, state.ErrUnavailable
	}
	name := s.name(lockKind, key[:state.DigestBytes])
	value, err := readLock.Run(context.WithoutCancel(ctx), s.piped, []string{name, name + checkpointSuffix}).Text()
	switch {
	case s.failed(err):
		return state.Entry{}, state.ErrUnavailable
	case value == "" || strings.HasPrefix(value, kindHeld):
		return state.Entry{Locked: value != ""}, nil
	case strings.HasPrefix(value, kindUnsettled): // it also holds the failure that was shared with the waiters
		return state.Entry{Unsettled: s.openKept(name, value).Unsettled}, nil
	}
	return state.Entry{Kept: *s.openKept(name, value)}, nil
}

// openKept opens a lock's value. One that is damaged is shared without its result, since the work must not run again.
func (s *Store) openKept(key, value string) *state.Kept {
	kept, err := seal.OpenValue[state.Kept](s.box, []byte(value[min(valueHead, len(value)):]), []byte(key))
	if err != nil {
		s.log.Warn("a kept reply cannot be read", "error", err)
		return &state.Kept{Shared: &state.Shared{}}
	}
	return kept
}

// await returns what a holder on another node shares, or nil if the key has to be claimed again.
// Of this node's waiters for that holder, one asks Redis for all.
func (s *Store) await(ctx context.Context, key, holder string) (*state.Shared, error) {
	asker, shared, err := s.local.Acquire(ctx, state.Claim{Key: sha256.Sum256([]byte(holder))})
	if asker == nil {
		return shared, err
	}
	shared, err = s.pollUntilReleased(ctx, key, holder)
	if err != nil && !asker.Awaited(ctx) && !s.Away() {
		s.failed(s.piped.Do(ctx, "zrem", key+waitersSuffix, s.node).Err())
	}
	_ = asker.Release(ctx, state.IdempotencyRecord{Shared: shared}) // a keyless local release cannot fail
	return shared, err
}

// pollUntilReleased polls rather than subscribes: that cannot miss a release, and it shows that this node still waits.
func (s *Store) pollUntilReleased(ctx context.Context, key, holder string) (*state.Shared, error) {
	const working, leftOutcome = 1, 2
	keys, steady := []string{key, key + waitersSuffix, outcomeKey(key, holder)}, context.WithoutCancel(ctx)
	for start := time.Now(); !s.Away(); {
		if !pause.For(ctx, min(time.Millisecond+time.Since(start)/20, 100*time.Millisecond)) {
			return nil, ctx.Err()
		}
		status, err := poll.Run(steady, s.piped, keys, holder, s.node).Int()
		if !s.failed(err) && status == working {
			continue
		}
		if status == leftOutcome {
			if value, err := s.client.Get(steady, keys[2]).Result(); !s.failed(err) && !errors.Is(err, redis.Nil) {
				return s.openKept(key, value).Shared, nil
			}
		}
		break
	}
	return nil, nil
}

func outcomeKey(key, holder string) string { return key + outcomeSuffix + holder[valueHead:] }
