package jobstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/job"
	"mirapi/internal/rescue"
)

var (
	// ErrKeyReused means that a job with other content holds the idempotency key.
	ErrKeyReused = errors.New("the idempotency key belongs to another request")
	// ErrKeyCompleted is ErrKeyReused where that job has completed the same operation with other credentials.
	ErrKeyCompleted = fmt.Errorf("%w, which has completed", ErrKeyReused)
)

// Dedup makes duplicates share one job.
type Dedup struct {
	call.KeyDigests
	// Named says that the caller gave the key. It is then held until TTL after the job ends, and otherwise until TTL
	// after it was accepted.
	Named bool
	TTL   time.Duration
	// Retention, if longer than TTL, is how long after its end the job's result or indeterminate writes are used.
	Retention time.Duration
}

// hashed hides the digests, from which a short body or key could be guessed.
func (s *Store) hashed(d *Dedup) *events.JobDedup {
	if d == nil {
		return nil
	}
	hashed := &events.JobDedup{
		Key: s.keys.Hash(d.Key[:]), Content: s.keys.Hash(d.Content[:]), Named: d.Named, TtlNanos: int64(d.TTL), RetentionNanos: int64(d.Retention),
	}
	if d.Named {
		hashed.Operation = s.keys.Hash(d.Operation[:])
	}
	return hashed
}

// Duplicated returns the job that a request would be a duplicate of, or the zero id.
func (s *Store) Duplicated(ctx context.Context, d *Dedup) (events.ID, error) {
	if err := s.CatchUp(ctx); err != nil {
		return events.ID{}, err
	}
	holder, err := s.findKeyHolder(ctx, s.hashed(d), time.Now())
	if !holder.isDuplicate {
		return events.ID{}, err
	}
	return holder.id, nil
}

// keyHolder is the last job to have taken a key, as a new request with that key sees it.
type keyHolder struct {
	id events.ID
	// isDuplicate is true if the request shares that job. Otherwise it inherits writes.
	isDuplicate bool
	writes      []rescue.IndeterminateWrite
}

func (s *Store) findKeyHolder(ctx context.Context, d *events.JobDedup, arrived time.Time) (holder keyHolder, err error) {
	if d == nil {
		return holder, nil
	}
	holder.id = s.index.Holder(d.GetKey())
	r, err := s.loadByKey(ctx, holder.id, d.GetKey())
	switch {
	case r == nil:
		return holder, err
	case !job.HoldsKey(r.Job, arrived):
	case bytes.Equal(r.GetDedup().GetContent(), d.GetContent()):
		holder.isDuplicate = true
	case job.IsCompleted(r.Job) && isSameOperation(r.GetDedup(), d):
		return holder, ErrKeyCompleted
	case job.IsCompleted(r.Job), !job.Ended(r.Job): // a failed or cancelled job frees the key for a corrected request
		return holder, ErrKeyReused
	}
	holder.writes = job.InheritedWrites(r.Job, arrived)
	return holder, nil
}

// loadByKey returns nil if the job does not exist, or if its key only starts like this one.
func (s *Store) loadByKey(ctx context.Context, id events.ID, key []byte) (*Record, error) {
	r, err := s.load(ctx, id)
	if errors.Is(err, ErrNotFound) || err == nil && !bytes.Equal(r.GetDedup().GetKey(), key) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return r, nil
}

func isSameOperation(stored, d *events.JobDedup) bool {
	return bytes.Equal(stored.GetContent(), d.GetContent()) || len(d.GetOperation()) > 0 && bytes.Equal(stored.GetOperation(), d.GetOperation())
}

// KeyedJob is a job that has the idempotency key and the operation of a synchronous request.
type KeyedJob struct {
	*Record
	SameCredentials bool
}

// FindKeyedJob returns the latest job with the key, if it is for the same operation, and otherwise nil.
func (s *Store) FindKeyedJob(ctx context.Context, digests call.KeyDigests) (*KeyedJob, error) {
	if err := s.awaitReady(ctx); err != nil {
		return nil, err
	}
	key := s.keys.Hash(digests.Key[:])
	if s.index.Holder(key).IsZero() {
		return nil, nil
	}
	if !s.alone() {
		if err := s.CatchUp(ctx); err != nil {
			return nil, err
		}
	}
	d := s.hashed(&Dedup{KeyDigests: digests, Named: true})
	r, err := s.loadByKey(ctx, s.index.Holder(key), key)
	if r == nil || !isSameOperation(r.GetDedup(), d) {
		return nil, err
	}
	return &KeyedJob{Record: r, SameCredentials: bytes.Equal(r.GetDedup().GetContent(), d.GetContent())}, nil
}

// ShareResult ends an unfinished job whose operation a synchronous request has completed. result is nil if its
// response cannot be shared.
func (s *Store) ShareResult(ctx context.Context, keyed *KeyedJob, result *call.Result) error {
	_, err := s.update(ctx, job.ID(keyed.Job), func(r *Record) error {
		return s.Conclude(ctx, r, job.ShareResult(r.Job, result, keyed.SameCredentials))
	})
	if errors.Is(err, job.ErrEnded) || errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// NoteAnswer is a journal observer. When a call or job completes an operation, it marks the failed jobs that had the
// same idempotency key: their caller has tried again, and a replay would do the work twice.
func (s *Store) NoteAnswer(event *events.Event) {
	finished := event.GetFinished()
	if !completesOperation(finished) || finished.GetKeyHash() == nil {
		return
	}
	for _, id := range s.index.Unanswered(finished.GetKeyHash()) {
		s.background(func(ctx context.Context) {
			_, err := s.update(ctx, id, func(r *Record) error {
				if r.GetState() != events.Job_FAILED || r.GetTenant() != event.GetTenant() ||
					!bytes.Equal(r.GetKeyHash(), finished.GetKeyHash()) || r.GetMethod() != finished.GetMethod() {
					return nil
				}
				r.KeyAnswered = true
				return s.save(ctx, r, &proposal{}, blobs{})
			})
			if err != nil && !errors.Is(err, ErrNotFound) {
				s.cfg.Log.Warn("a failed job was not marked as answered since", "request_id", id.String(), "error", err)
			}
		})
	}
}

// completesOperation requires an attempt and a status, because the zero Outcome is ANSWERED.
func completesOperation(finished *events.Finished) bool {
	answered := finished.GetOutcome() == events.Outcome_ANSWERED ||
		finished.GetOutcome() == events.Outcome_RESCUED && finished.GetRescue() != events.Rescue_CACHE
	return answered && finished.GetAttempts() > 0 && rescue.IsKeyResult(int(finished.GetStatus()), len(finished.GetMaybeApplied()) > 0)
}
