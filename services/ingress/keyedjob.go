package ingress

import (
	"context"
	"errors"
	"time"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/job"
	"mirapi/internal/jobstore"
	"mirapi/internal/pause"
	"mirapi/internal/problem"
	"mirapi/internal/rescue"
	"mirapi/internal/state"
)

// runningJobPollInterval is how often a request checks whether the job with its key has finished an attempt.
const runningJobPollInterval = 50 * time.Millisecond

func (r *request) keyDigests() call.KeyDigests {
	return call.KeyDigests{Key: r.claim.Key, Operation: r.operation, Content: r.claim.Content}
}

// joinKeyedJob makes a keyed write and a job with the same key and operation one operation. It returns that job's
// result if it has completed. Otherwise the request inherits the job's indeterminate writes, and an unfinished job is
// returned for shareWithJob. The request holds the key's lock, which keeps the job from starting another attempt.
func (s *Service) joinKeyedJob(r *request) (*jobstore.KeyedJob, *state.Shared, error) {
	if !r.claim.Keyed || !r.call.IsWrite() {
		return nil, nil, nil
	}
	ctx, cancel := context.WithTimeout(r.ctx, max(storeTimeout, r.call.Targets[0].Timeout))
	defer cancel()
	// With X-Proxy-Async: fallback the request is itself a job, and gets the id of one that holds the key.
	isJob := r.controls.Job != nil
	keyed, err := s.Jobs.FindKeyedJob(ctx, r.keyDigests())
	for keyed != nil && keyed.GetState() == events.Job_RUNNING && !isJob {
		if !pause.For(ctx, runningJobPollInterval) {
			return nil, nil, problem.New(problem.Unavailable, "The job %s has the same X-Proxy-Idempotency-Key and is running, so nothing was sent. "+
				"Try again with the same key.", job.ID(keyed.Job)).After(time.Second)
		}
		keyed, err = s.Jobs.FindKeyedJob(ctx, r.keyDigests())
	}
	now := time.Now()
	switch {
	case err != nil:
		return nil, nil, r.describeLockError(state.ErrUnavailable)
	case keyed == nil:
		return nil, nil, nil
	case job.IsCompleted(keyed.Job) && job.HoldsKey(keyed.Job, now):
		if r.call.Indeterminate = job.Progress(keyed.Job).Indeterminate; isJob { // the job has resolved what it could
			return nil, nil, nil
		}
		shared, err := s.loadSharedResult(ctx, r, keyed)
		return nil, shared, err
	}
	r.call.Indeterminate = rescue.Progress{Indeterminate: r.call.Indeterminate}.WithIndeterminate(job.InheritedWrites(keyed.Job, now)...).Indeterminate
	if job.Ended(keyed.Job) {
		return nil, nil, nil
	}
	return keyed, nil, nil
}

func (s *Service) loadSharedResult(ctx context.Context, r *request, keyed *jobstore.KeyedJob) (*state.Shared, error) {
	if !keyed.SameCredentials {
		return nil, describeKeyReuse(jobstore.ErrKeyCompleted)
	}
	shared := &state.Shared{From: job.ID(keyed.Job)}
	if keyed.GetState() != events.Job_ANSWERED {
		return shared, nil
	}
	var err error
	if shared.Result, err = s.loadJobResult(ctx, r, keyed.Record); err != nil && !errors.Is(err, jobstore.ErrUnreadable) {
		return nil, jobProblem(err, shared.From.String())
	}
	return shared, nil
}

// shareWithJob ends the unfinished job, if there is one, when the request has completed their operation.
func (s *Service) shareWithJob(r *request, keyed *jobstore.KeyedJob, result *call.Result) {
	if keyed == nil || !result.IsKeyResult() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), storeTimeout)
	defer cancel()
	// After an error the job still finds the idempotency record, for as long as that is stored.
	if err := s.Jobs.ShareResult(ctx, keyed, r.shareable(result)); err != nil {
		s.Log.ErrorContext(r.ctx, "job with the same idempotency key was not ended", "request_id", r.id, "job_id", job.ID(keyed.Job).String(), "error", err)
	}
}
