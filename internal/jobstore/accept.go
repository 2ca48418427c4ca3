package jobstore

import (
	"context"
	"errors"
	"syscall"
	"time"

	"go.opentelemetry.io/otel/trace"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/job"
	"mirapi/internal/seal"
)

// diskReserve is the free space at which new jobs stop. A write that fails for lack of space stops the embedded
// JetStream until a restart, and accepted jobs need room for their results.
const diskReserve = 128 << 20

// roomLasts is for how long a look at the disk is trusted. A disk that takes 5 GB a second loses 10 MB in that time.
const roomLasts = 2 * time.Millisecond

// The reasons for which a job is refused.
var (
	ErrFull      = errors.New("the job store is full")
	ErrDiskFull  = errors.New("the job store's disk is nearly full")
	ErrShareFull = errors.New("the tenant's share of the job store is full")
)

// Submission is a request that is to become a job.
type Submission struct {
	Call *call.Call
	// Callback is nil for a job without one.
	Callback *call.CallbackURL
	// Due is when the job is first tried, and Lifetime for how long after that it may be.
	Due      time.Time
	Lifetime time.Duration
	// KeyHash is the journal's hash of the caller's idempotency key, if there is one.
	KeyHash []byte
	// Dedup is nil for a job that has no duplicates.
	Dedup *Dedup
	// Share is the part of the store that the tenant's jobs may fill, from 0 to 1. 0 is no limit of its own.
	Share float64
	// Tried is the attempt that was made while the caller waited, if one was.
	Tried *job.Outcome
}

// Accept stores the job, and returns once that is durable. The id is the call's own, or that of the job which it is
// a duplicate of. The span in ctx becomes the parent of the job's attempts. The call's memory may be reused afterwards.
func (s *Store) Accept(ctx context.Context, sub *Submission) (events.ID, error) {
	if err := s.awaitReady(ctx); err != nil {
		return events.ID{}, err
	}
	r, parts, err := s.draft(ctx, sub)
	if err != nil {
		return events.ID{}, err
	}
	for err = errConflict; errors.Is(err, errConflict); {
		if _, stored := s.index.Get(sub.Call.ID); stored { // by a frame whose verdict this node missed
			break
		}
		p := &proposal{key: r.GetDedup().GetKey()}
		var holder keyHolder
		if holder, err = s.findKeyHolder(ctx, r.GetDedup(), time.Now()); holder.isDuplicate || err != nil {
			return holder.id, err
		}
		p.holder = holder.id
		job.Inherit(r.Job, holder.writes)
		if err = s.admits(sub.Call.Tenant, sub.Share); err == nil {
			err = s.save(ctx, r, p, parts)
		}
		if err != nil && !errors.Is(err, errConflict) {
			return events.ID{}, err
		}
	}
	s.journalEnd(r.Job)
	return sub.Call.ID, nil
}

// draft returns the submission as a job that is yet to be stored.
func (s *Store) draft(ctx context.Context, sub *Submission) (r *Record, parts blobs, err error) {
	now := time.Now()
	j := job.New(sub.Call, sub.Due, sub.Lifetime, now)
	j.KeyHash, j.Dedup, j.Trace = sub.KeyHash, s.hashed(sub.Dedup), job.TraceOf(trace.SpanContextFromContext(ctx))
	if sub.Callback != nil {
		url, err := seal.Value(s.callbacks, sub.Callback, j.GetId())
		if err != nil {
			return nil, parts, err
		}
		j.Callback = job.NewCallback(sub.Callback.Host, url)
	}
	if sub.Tried != nil {
		if parts.result, err = s.resultOf(j, sub.Tried); err != nil {
			return nil, parts, err
		}
		if err := job.Conclude(j, sub.Tried, now); err != nil {
			return nil, parts, err
		}
	}
	parts.request, err = s.sealRequest(sub.Call)
	return &Record{Job: j}, parts, err
}

// admits returns the reason for which a new job of the tenant would be refused, or nil.
func (s *Store) admits(tenant string, share float64) error {
	switch {
	case s.troubled.Load():
		return ErrUnavailable
	case s.storedBytes() >= s.cfg.MaxBytes/5*4:
		return ErrFull
	case share > 0 && float64(s.index.TenantBytes(tenant)) >= share*float64(s.cfg.MaxBytes):
		return ErrShareFull
	case s.alone() && !s.diskHasRoom():
		return ErrDiskFull
	}
	return nil
}

func (s *Store) diskHasRoom() bool {
	if seen := s.roomSeen.Load(); seen != nil && time.Since(*seen) < roomLasts {
		return true
	}
	var disk syscall.Statfs_t
	if syscall.Statfs(s.cfg.Dir, &disk) == nil && disk.Bavail*uint64(disk.Bsize) < diskReserve {
		return false
	}
	s.roomSeen.Store(new(time.Now()))
	return true
}

func (s *Store) storedBytes() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stored
}
