package executor

import (
	"context"
	"slices"
	"sync"
	"time"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/rescue"
)

// MaxJobResult is the largest reply that a job keeps.
const MaxJobResult = 32 << 20

// JobTerms is what a job's step runs on.
type JobTerms struct {
	// Deadline is the time after which no attempt starts.
	Deadline time.Time
	// BeforeSend is called at most once, when breaker and flow limit have let the step through and before anything is
	// sent. If it fails, nothing is sent.
	BeforeSend func() error

	ctx context.Context
}

// Step is what one step of a job did.
type Step struct {
	// Held, when set, says that breaker or flow limit held the step back, and when to ask again. Nothing else is set.
	Held time.Duration
	// Result has the whole reply, or a problem if none came. It is set even if the job was too late for an attempt.
	Result *call.Result
	// TooLarge says that an answer came whose body is above MaxJobResult. Result has its status and header only.
	TooLarge bool
}

// Step makes a job's next attempt, or one round of its race, and decides what follows. Its error is BeforeSend's.
// When ctx ends, a write that has been sent is left to finish. The caller closes the result.
func (e *Engine) Step(ctx context.Context, c *call.Call, progress rescue.Progress, terms JobTerms) (Step, error) {
	terms.BeforeSend, terms.ctx = sync.OnceValue(terms.BeforeSend), ctx
	r := &run{Engine: e, call: c, plan: c.Plan(), job: &terms}
	r.plan.Job, r.plan.Deadline = true, terms.Deadline
	last := r.step(ctx, progress)
	if last.unclaimed != nil || last.held > 0 {
		return Step{Held: last.held}, last.unclaimed
	}
	step := Step{Result: r.result(&last)}
	if reply := last.reply; reply != nil && reply.Rest != nil {
		reply.Close()
		step.Result.Reply = &call.Reply{Status: reply.Status, Header: reply.Header}
		step.TooLarge = step.Result.Answered
		return step, nil
	}
	r.extract(step.Result)
	return step, nil
}

// TryOnce makes the first attempt of a call that goes on as a job unless it is answered.
func (e *Engine) TryOnce(ctx context.Context, c *call.Call) *call.Result {
	r := &run{Engine: e, call: c, plan: c.Plan(), maxTimeout: e.MaxTimeout}
	r.plan.Job = true
	last := r.step(ctx, rescue.Progress{Indeterminate: c.Indeterminate})
	result := r.result(&last)
	r.extract(result)
	return result
}

// step is one try or, in a race, one try at every target that is still in it.
func (r *run) step(ctx context.Context, progress rescue.Progress) outcome {
	r.attempts.Store(int32(progress.Attempts))
	if !r.call.Race {
		return r.try(ctx, progress)
	}

	var mu sync.Mutex
	var wait time.Duration
	out := slices.Clone(progress.OutOfRace)
	last := r.race(ctx, progress, func(ctx context.Context, own rescue.Progress) outcome {
		tried := r.try(ctx, own)
		mu.Lock()
		defer mu.Unlock()
		wait = max(wait, tried.decision.Wait)
		if !tried.decision.GoesOn() && tried.cause != events.Cause_CANCELLED {
			out = append(out, own.Target)
		}
		return tried
	})
	if last.decision.Action == events.Action_FINISH {
		return last
	}
	if last.progress.Attempts > progress.Attempts || len(out) > len(progress.OutOfRace) {
		last.held = 0
	}
	if last.progress.Attempts > progress.Attempts {
		last.progress.Tries++
	}
	last.progress.OutOfRace = out
	if len(out) < len(r.call.Targets) && ctx.Err() == nil {
		last.decision = rescue.Decision{Action: events.Action_TRY_AGAIN, Reason: events.Reason_RETRIES_LEFT, Wait: wait}
	}
	return last
}
