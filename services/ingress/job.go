package ingress

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/control"
	"mirapi/internal/job"
	"mirapi/internal/jobstore"
	"mirapi/internal/problem"
	"mirapi/internal/rescue"
)

const (
	// storeTimeout is how long a caller waits for the job store, and a second more for each storeRate bytes.
	storeTimeout = 10 * time.Second
	storeRate    = 1 << 20
)

// acceptJob stores the call as a job and answers 202, or with X-Proxy-Async: fallback tries it once before that.
func (s *Service) acceptJob(r *request) error {
	if err := s.vetJob(r); err != nil {
		return err
	}
	if r.claim.Keyed && r.call.IsWrite() {
		r.call.Key = new(r.keyDigests())
	}
	var id events.ID
	execute := func(ctx context.Context, _ *call.Call) (result *call.Result) {
		if r.controls.Job.Fallback {
			id, result = s.tryThenStore(ctx, r)
		} else {
			id, result = s.storeJob(ctx, r, nil)
		}
		return result
	}
	// The store keeps a job's key, so a job needs no lock for it. The lock is for duplicates that come while the
	// first is being accepted, and for the attempt that a caller waits for.
	if r.claim.Keyed && !r.controls.Job.Fallback {
		r.controls.Solo = true
	}
	err := s.once(r, execute)
	switch f := r.finished(); {
	case id == r.call.ID:
		f.Outcome = events.Outcome_QUEUED
	case !id.IsZero():
		f.Outcome, f.SharedFrom = events.Outcome_REPLAYED, id[:]
	}
	return err
}

// vetJob refuses now the addresses that the job would be refused later, when no caller is there to hear it.
func (s *Service) vetJob(r *request) error {
	for _, target := range r.call.Targets {
		if refusal := s.Client.Check(r.ctx, target.URL); refusal != nil {
			return refusal
		}
	}
	if callback := r.controls.Job.Callback; callback.Host != "" {
		if refusal := s.Client.Check(r.ctx, callback.URL); refusal != nil {
			return problem.New(refusal.Code, "X-Webhook-Callback: %s", refusal.Detail)
		}
	}
	return nil
}

// tryThenStore makes one attempt. Unless that is answered or refused, the rest of the work becomes a job.
func (s *Service) tryThenStore(ctx context.Context, r *request) (events.ID, *call.Result) {
	if dedup := r.dedup(); dedup != nil {
		if id, err := s.Jobs.Duplicated(ctx, dedup); err != nil || !id.IsZero() {
			id, result := r.accepted(id, err)
			result.Progress.Indeterminate = r.call.Indeterminate
			return id, result
		}
	}
	result := s.Executor.TryOnce(ctx, r.call)
	tried := result.Progress.Attempts > 0
	if result.Answered || ctx.Err() != nil || !tried && !result.Again {
		return events.ID{}, result
	}
	defer result.Close()
	var outcome *job.Outcome
	if tried {
		outcome = job.OutcomeOf(r.call, rescue.Progress{}, result)
	}
	id, stored := s.storeJob(ctx, r, outcome)
	stored.Progress, stored.Elsewhere = result.Progress, result.Elsewhere
	return id, stored
}

// storeJob goes on when the caller hangs up, so that the journal can tell whether the job exists.
func (s *Service) storeJob(ctx context.Context, r *request, tried *job.Outcome) (events.ID, *call.Result) {
	asked := r.controls.Job
	sub := &jobstore.Submission{
		Call:     r.call,
		Due:      time.Now().Add(asked.Delay),
		Lifetime: asked.Deadline,
		KeyHash:  s.cipher.HashKey(cmp.Or(r.values[control.IdempotencyKey], r.ownKey())),
		Dedup:    r.dedup(),
		Share:    r.tenant.StoreShare,
		Tried:    tried,
	}
	if asked.Callback.Host != "" {
		sub.Callback = &asked.Callback
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout+time.Duration(len(r.call.Body)/storeRate)*time.Second)
	defer cancel()
	return r.accepted(s.Jobs.Accept(ctx, sub))
}

// dedup says how later duplicates find the job. It is nil if they are not to.
func (r *request) dedup() *jobstore.Dedup {
	if !r.claim.Keyed && r.controls.ReplayFor == 0 {
		return nil
	}
	dedup := &jobstore.Dedup{KeyDigests: r.keyDigests(), Named: r.claim.Keyed, TTL: r.controls.ReplayFor}
	if r.hasDefaultRetention() {
		dedup.Retention = writeRetention
	}
	return dedup
}

// accepted returns the 202 for a job or, with an error, the problem and no id.
func (r *request) accepted(id events.ID, err error) (events.ID, *call.Result) {
	if err != nil {
		return events.ID{}, call.Failed(jobProblem(err, r.id))
	}
	text := id.String()
	header := http.Header{"Content-Type": {"application/json"}, "Location": {jobsPath + text}, "X-MirApi-Job-Id": {text}}
	if id != r.call.ID {
		header["Idempotent-Replayed"] = []string{"true"}
	}
	body := `{"status":"Accepted","job_id":"` + text + `"}`
	return id, &call.Result{Reply: &call.Reply{Status: http.StatusAccepted, Header: header, Body: []byte(body)}}
}

// jobProblem words an error of the store about a job.
func jobProblem(err error, id string) *problem.Problem {
	full := func(what string) *problem.Problem {
		return problem.New(problem.StoreFull, "%s, so the job was not accepted. Jobs that were accepted still finish.", what).After(time.Minute)
	}
	switch {
	case errors.Is(err, jobstore.ErrKeyReused):
		return describeKeyReuse(err)
	case errors.Is(err, jobstore.ErrFull):
		return full("The job store is at 80% of --max-store")
	case errors.Is(err, jobstore.ErrDiskFull):
		return full("The gateway's disk is nearly full")
	case errors.Is(err, jobstore.ErrShareFull):
		return full("This tenant's share of the job store is full")
	case errors.Is(err, jobstore.ErrUncertain):
		return problem.New(problem.Unavailable, "The job store did not confirm the write in time. The job may exist: "+
			"look at %s%s, or repeat the request under the same X-Proxy-Idempotency-Key.", jobsPath, id).After(time.Second)
	case errors.Is(err, jobstore.ErrUnavailable), errors.Is(err, jobstore.ErrMovedOn):
		return problem.New(problem.Unavailable, "The job store cannot be reached. Nothing was stored; try again.").After(time.Second)
	case errors.Is(err, jobstore.ErrNotFound):
		return problem.New(problem.NotFound, "There is no such job. A job is removed 24 hours after it ends, or 14 days if it failed.")
	case errors.Is(err, job.ErrEnded):
		return problem.New(problem.JobAlreadyFinished, "The job has already ended, so it cannot be cancelled.")
	case errors.Is(err, jobstore.ErrNoResult):
		return problem.New(problem.ResultGone, "The job ended without a reply to keep. %s%s says why.", jobsPath, id)
	case errors.Is(err, jobstore.ErrUnreadable):
		return problem.New(problem.ResultGone, "The job's stored result is damaged.")
	}
	return problem.From(err)
}
