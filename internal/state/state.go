// Package state names what requests share with each other: locks with replayable replies, the cache, and flow limits.
// localstate keeps them in the process, redisstate in Redis, and statetest holds both to the same behaviour.
package state

import (
	"context"
	"errors"
	"time"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/rescue"
)

var (
	// ErrKeyReused means that the key is held, or its reply kept, for other content.
	ErrKeyReused = errors.New("the idempotency key belongs to another request")
	// ErrUnavailable means that the store cannot be reached, so a key cannot be honoured.
	ErrUnavailable = errors.New("the state store is unavailable")
)

// CompletedError is ErrKeyReused for a key whose result is stored.
type CompletedError struct {
	// Operation is that of the stored result.
	Operation call.Digest
}

func (e *CompletedError) Error() string { return ErrKeyReused.Error() + ", which has completed" }
func (e *CompletedError) Unwrap() error { return ErrKeyReused }

// Store is all of the shared state.
type Store interface {
	Locks
	Cache
	Flow
	// Run does the store's upkeep until ctx ends.
	Run(ctx context.Context) error
	// RetentionStats describes the evictable idempotency records, as of the last upkeep.
	RetentionStats() RetentionStats
}

// RetentionStats describes the idempotency records that are past their guaranteed time.
type RetentionStats struct {
	Bytes, MaxBytes int64
	// EvictionCount is the number of records that this node has evicted.
	EvictionCount int64
}

// Locks lets duplicates share one execution.
type Locks interface {
	// Acquire returns the lease, if the claim's key is free. Otherwise it returns what the holder leaves, waiting for
	// as long as the holder works or until ctx ends. With a nil error, exactly one of the two is set,
	// except as Claim.NoSharing describes.
	Acquire(ctx context.Context, claim Claim) (Lease, *Shared, error)
	// Lookup returns the state of a keyed claim's key, without waiting or changing it.
	Lookup(ctx context.Context, key call.Digest) (Entry, error)
}

// Entry is the state of a key. Kept is empty while the key is locked, and if it has no record.
type Entry struct {
	Locked bool
	Kept
}

// DigestBytes is how much of a claim's digests the stores keep. Half still cannot be made to collide with a given one.
const DigestBytes = 16

// Claim is a request's bid for a key.
type Claim struct {
	// Tenant is charged for an evictable record.
	Tenant string
	Key    call.Digest
	// Content tells a duplicate from another request under the same key, which gets ErrKeyReused. It may be zero
	// where Key is made from the content.
	Content call.Digest
	// Keyed says that the caller named the key. Such a claim fails with ErrUnavailable rather than fall back on one
	// node's state, and its record survives a restart and is not evicted before IdempotencyRecord.EvictableAfter.
	Keyed bool
	// NoSharing marks a keyless request that is not a duplicate, although a later one may be its duplicate. If the key
	// is locked or has a record, Acquire returns neither a lease nor a result.
	NoSharing bool
}

// Lease is the right to run a key's work. It renews itself until it is released.
type Lease interface {
	// Inherited returns what an earlier holder left unsettled, or nil.
	Inherited() *Unsettled
	// Awaited reports whether a duplicate is waiting now, on any node.
	Awaited(ctx context.Context) bool
	// Checkpoint stores record.Unsettled for the next holder of a keyed claim, in case this one never calls Release.
	Checkpoint(ctx context.Context, record IdempotencyRecord) error
	// Release stores what the holder leaves and unlocks, as one step. It is called once.
	Release(ctx context.Context, left IdempotencyRecord) error
}

// IdempotencyRecord is what Lease.Release stores for duplicate requests. The zero value stores nothing, and blocked
// Acquire calls retry.
type IdempotencyRecord struct {
	// Shared goes to the duplicates that are waiting.
	Shared *Shared
	// Keep is how long later requests get Shared too or, if it is set, inherit Unsettled instead.
	Keep time.Duration
	// EvictableAfter, when set, is the part of Keep that is guaranteed for a keyed claim. Beyond it the store is
	// bounded, and evicts the oldest records of the tenant that has most bytes.
	EvictableAfter time.Duration
	// Once stops keeping Shared when one duplicate has had it, be that a waiting or a later one.
	Once bool
	// Unsettled goes to the next holder, whatever its content.
	Unsettled *Unsettled
}

// Outlasts reports whether anything is left for requests that come after the release.
func (r IdempotencyRecord) Outlasts() bool {
	return r.Keep > 0 && (r.Shared != nil || r.Unsettled != nil)
}

// Kept is the part of an IdempotencyRecord that a store encrypts.
type Kept struct {
	Shared    *Shared    `cbor:"1,keyasint,omitempty"`
	Unsettled *Unsettled `cbor:"2,keyasint,omitempty"`
}

// Shared is one request's outcome, for its duplicates. They only read it.
type Shared struct {
	From events.ID `cbor:"1,keyasint"`
	// Result is nil when the reply could not be kept. Its reply, if any, is detached.
	Result *call.Result `cbor:"2,keyasint,omitempty"`
	// Operation and Content are those of the request's call.KeyDigests, if it had a key.
	Operation call.Digest `cbor:"3,keyasint,omitzero"`
	Content   call.Digest `cbor:"4,keyasint,omitzero"`
}

// Unsettled describes a write whose caller never learned its outcome.
type Unsettled struct {
	UpstreamKey   string                      `cbor:"1,keyasint,omitempty"`
	Indeterminate []rescue.IndeterminateWrite `cbor:"2,keyasint,omitempty"`
	// Operation is that of the request's call.KeyDigests, if it had a key.
	Operation call.Digest `cbor:"3,keyasint,omitzero"`
}

// MaxCacheAge is the most that X-Smart-Cache can ask for, and so how long an entry lives unless it is evicted.
const MaxCacheAge = 168 * time.Hour

// Cache keeps replies that may rescue later calls. It is best effort: a fault is a miss.
type Cache interface {
	Put(ctx context.Context, key call.Digest, entry *Cached)
	// Get returns nil on a miss.
	Get(ctx context.Context, key call.Digest) *Cached
}

// Cached is a detached reply, and when it came.
type Cached struct {
	Reply *call.Reply `cbor:"1,keyasint"`
	At    time.Time   `cbor:"2,keyasint"`
}

// Flow holds attempts to a rate and a concurrency for each tenant and host.
type Flow interface {
	// Enter waits for a turn, for up to patience or until ctx ends. Given one, it returns leave, to be called once
	// when the attempt is over. Otherwise leave is nil, and retryIn estimates when a turn will be free.
	Enter(ctx context.Context, tenant, host string, limit call.FlowLimit, patience time.Duration) (leave func(), retryIn time.Duration)
}

// Pace spreads a limit's attempts evenly: one is due each gap. One that starts late, by up to slack, does not delay
// the next, since timers always fire late. The gap pays for that slack, so that no span of limit.Per ever holds more
// than limit.Rate starts: 100/1s has a gap of 10.2 ms and a slack of 20 ms, and runs at 98 a second.
func Pace(limit call.FlowLimit) (gap, slack time.Duration) {
	if limit.Rate == 0 {
		return 0, 0
	}
	slack = min(limit.Per/50, 20*time.Millisecond)
	rate := time.Duration(limit.Rate)
	return (limit.Per + slack + rate - 1) / rate, slack
}
