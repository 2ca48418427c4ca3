// Package statetest is the behaviour that every state.Store must have.
package statetest

import (
	"context"
	"crypto/rand"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/state"
)

// CacheSize is the size of cache that the suite needs its stores to have.
const CacheSize = 1 << 20

// RetentionSize is the bound on evictable records that the suite needs its stores to have.
const RetentionSize = 1 << 20

// Patience is how long a test waits for what should happen at once. It is long for the sake of starved machines.
const Patience = 30 * time.Second

// Nodes is two nodes' views of the same state. A store that serves one node is both.
type Nodes struct{ A, B state.Store }

// Run tests a kind of store. open returns empty state for each test.
func Run(t *testing.T, open func(*testing.T) Nodes) {
	run := func(name string, test func(*testing.T, Nodes)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
	for name, test := range lockTests {
		run("keyed/"+name, func(t *testing.T, n Nodes) { test(t, n, NewClaim(true)) })
		run("keyless/"+name, func(t *testing.T, n Nodes) { test(t, n, NewClaim(false)) })
	}
	for name, test := range recordTests {
		run("records/"+name, test)
	}
	for name, test := range cacheTests {
		run("cache/"+name, test)
	}
	for name, test := range flowTests {
		run("flow/"+name, test)
	}
}

// Start runs the store until the test ends.
func Start(t testing.TB, store state.Store) {
	done := make(chan error, 1)
	go func() { done <- store.Run(t.Context()) }()
	t.Cleanup(func() { require.NoError(t, <-done) })
}

// NewDigest returns a random digest.
func NewDigest() (d call.Digest) {
	rand.Read(d[:])
	return d
}

// NewClaim returns a claim on a new key.
func NewClaim(keyed bool) state.Claim {
	return state.Claim{Key: NewDigest(), Content: NewDigest(), Keyed: keyed}
}

// NewShared returns an answer with a random body of size bytes, and headers that are easy to damage.
func NewShared(size int) *state.Shared {
	reply := &call.Reply{Status: http.StatusCreated, Body: make([]byte, size), Header: http.Header{
		"Set-Cookie": {"b=2; Expires=Wed, 21 Oct 2037 07:28:00 GMT", "a=1"},
		"X-Latin":    {"caf\xe9"},
	}}
	rand.Read(reply.Body)
	return &state.Shared{From: events.NewID(), Result: &call.Result{Reply: reply, Answered: true}}
}

// Hold acquires a key that must be free.
func Hold(t testing.TB, locks state.Locks, claim state.Claim) state.Lease {
	t.Helper()
	got := acquire(t.Context(), locks, claim)
	require.NoError(t, got.err)
	require.NotNil(t, got.lease, "the key is free")
	require.Nil(t, got.shared)
	return got.lease
}

// Leave acquires a key that must be free, and releases it with left.
func Leave(t testing.TB, locks state.Locks, claim state.Claim, left state.IdempotencyRecord) {
	t.Helper()
	require.NoError(t, Hold(t, locks, claim).Release(t.Context(), left))
}

// Replay returns what is kept under a key that must not be free.
func Replay(t testing.TB, locks state.Locks, claim state.Claim) *state.Shared {
	t.Helper()
	got := acquire(t.Context(), locks, claim)
	require.NoError(t, got.err)
	require.True(t, got.lease == nil, "the work would run again")
	return got.shared
}

// WaitUntil waits for a condition that gives no signal.
func WaitUntil(t testing.TB, condition func() bool, what string) {
	t.Helper()
	require.Eventually(t, condition, Patience, 5*time.Millisecond, what)
}

type outcome struct {
	lease  state.Lease
	shared *state.Shared
	err    error
}

func acquire(ctx context.Context, locks state.Locks, claim state.Claim) (o outcome) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	o.lease, o.shared, o.err = locks.Acquire(ctx, claim)
	return o
}

// duplicate starts a claim on holder's key, and returns once it waits.
func duplicate(ctx context.Context, t *testing.T, locks state.Locks, claim state.Claim, holder state.Lease) <-chan outcome {
	t.Helper()
	got := make(chan outcome, 1)
	go func() { got <- acquire(ctx, locks, claim) }()
	WaitUntil(t, func() bool { return holder.Awaited(t.Context()) }, "the duplicate waits")
	return got
}
