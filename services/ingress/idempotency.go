package ingress

import (
	"context"
	"errors"
	"time"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/jobstore"
	"mirapi/internal/problem"
	"mirapi/internal/rescue"
	"mirapi/internal/state"
)

// once runs the call through execute and replies, unless a duplicate is running or has left its reply.
func (s *Service) once(r *request, execute func(context.Context, *call.Call) *call.Result) error {
	var lease state.Lease
	if !r.controls.Solo {
		var shared *state.Shared
		var err error
		switch lease, shared, err = s.Locks.Acquire(r.ctx, r.claim); {
		case err != nil:
			return r.describeLockError(err)
		case shared != nil && (shared.Result != nil || r.claim.Keyed):
			return s.replayStored(r, shared)
		}
	}
	if lease == nil { // sharing is off, or the first one's reply was not one to share
		result := execute(r.ctx, r.call)
		defer result.Close()
		s.reply(r, result)
		return nil
	}

	r.inherit(lease.Inherited())
	// Unless the call ends with a result, the key is unlocked with this record. That includes a panic.
	released, fallbackRecord := false, r.buildUnsettledRecord(r.call.Indeterminate)
	release := func(record state.IdempotencyRecord) {
		if !released {
			released = true
			s.release(r, lease, record)
		}
	}
	defer func() { release(fallbackRecord) }()

	keyedJob, shared, err := s.joinKeyedJob(r)
	if err == nil && shared == nil && r.claim.Keyed && r.call.IsWrite() {
		fallbackRecord, err = s.checkpoint(r, lease)
	}
	if err != nil || shared != nil {
		if release(fallbackRecord); shared != nil {
			return s.replayStored(r, shared)
		}
		return err
	}
	work := &awaited{caller: r.ctx, lease: lease}
	defer work.end()
	result := execute(work, r.call)
	defer result.Close()
	s.shareWithJob(r, keyedJob, result)

	// The lock is released before the caller has the whole reply, so that its next request is never a duplicate.
	if r.worthCapturing(result, lease) {
		released = true
		defer s.capture(r, result, lease).finish()
	} else {
		release(r.buildIdempotencyRecord(result))
	}
	s.reply(r, result)
	return nil
}

func (s *Service) replayStored(r *request, shared *state.Shared) error {
	if shared.Result == nil {
		return problem.New(problem.ReplyNotKept, "A request with this X-Proxy-Idempotency-Key has already run, and its reply "+
			"could not be kept: it was a stream, or above 8 MiB. It was not run again. A new key would run it a second time.")
	}
	s.replay(r, shared)
	return nil
}

// checkpoint stores the write as indeterminate before it is sent, so that a repeat after a crash knows of it.
// It returns the record for a call that ends without a result.
func (s *Service) checkpoint(r *request, lease state.Lease) (state.IdempotencyRecord, error) {
	plan := r.call.Plan()
	destinations := plan.Targets
	if r.controls.Job != nil { // X-Proxy-Async: fallback makes one attempt
		destinations = destinations[:1]
	}
	lost := rescue.Progress{Indeterminate: r.call.Indeterminate}.WithLostAttempts(destinations, events.Cause_RESET, time.Now())
	record := r.buildUnsettledRecord(lost.Indeterminate)
	if err := lease.Checkpoint(r.ctx, record); err != nil && !plan.IsProtectedByKey() {
		return r.buildUnsettledRecord(r.call.Indeterminate), r.describeLockError(err)
	}
	return record, nil
}

func (r *request) describeLockError(err error) error {
	if completed, ok := errors.AsType[*state.CompletedError](err); ok && completed.Operation == r.operation {
		return describeKeyReuse(jobstore.ErrKeyCompleted)
	}
	switch {
	case errors.Is(err, state.ErrKeyReused):
		return describeKeyReuse(err)
	case errors.Is(err, state.ErrUnavailable):
		return problem.New(problem.Unavailable, "The store of idempotency keys cannot be reached, so nothing was sent. "+
			"Try again with the same key.").After(time.Second)
	}
	return err
}

func describeKeyReuse(err error) *problem.Problem {
	if errors.Is(err, jobstore.ErrKeyCompleted) {
		return problem.New(problem.KeyReused, "The operation with this X-Proxy-Idempotency-Key has already completed, with another credential. "+
			"Nothing was sent, and it must not be sent under a new key. Repeat it with the original credential to get its response.")
	}
	return problem.New(problem.KeyReused, "This X-Proxy-Idempotency-Key is in use for a request with another method, target, "+
		"body or credential. Nothing was sent. Only a different operation may have a different key.")
}

func (s *Service) release(r *request, lease state.Lease, left state.IdempotencyRecord) {
	// The caller still gets its reply. A repeat would go upstream under the same upstream key.
	if err := lease.Release(r.ctx, left); err != nil {
		s.Log.ErrorContext(r.ctx, "a reply was not stored for replay", "request_id", r.id, "error", err)
	}
}
