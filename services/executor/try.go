package executor

import (
	"context"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/circuit"
	"mirapi/internal/problem"
	"mirapi/internal/rescue"
	"mirapi/internal/span"
)

var nobodyWaits = rescue.Decision{Action: events.Action_GIVE_UP, Reason: events.Reason_NOBODY_WAITS}

// try is one turn at one target.
type try struct {
	rescue.Attempt
	// progress is the call's before this attempt. Its Target is the index of target.
	progress rescue.Progress
	target   *call.Target
	// Host is the target's, also after a redirect.
	Host string
	// deadline ends the attempt. limit says which setting gave it, for a 504 to name.
	deadline time.Time
	limit    timeLimit
	pass     circuit.Pass
	reply    *call.Reply
	problem  *problem.Problem
	// upstreamID is the upstream's own id for the request.
	upstreamID string
	// span is nil for a try that was held back.
	span trace.Span
}

// try takes the call's next turn: breaker and flow limit, the attempt, and the decision after it.
func (r *run) try(ctx context.Context, progress rescue.Progress) outcome {
	t := &try{progress: progress, target: &r.call.Targets[progress.Target]}
	t.Host, t.Began = t.target.URL.Host, time.Now()
	if instead, after, allowed := rescue.CheckAttempt(r.plan, progress, t.Began); !allowed {
		return r.skipAttempt(t, instead, after)
	}

	asked := t.Began
	leave, wait := r.admit(ctx, t)
	if leave != nil {
		defer leave()
		if err := r.claim(); err != nil {
			r.report(ctx, t)
			return outcome{unclaimed: err}
		}
		if r.job != nil || r.call.Flow != (call.FlowLimit{}) || t.pass.Probe { // time has passed
			t.Began = time.Now()
		}
		r.send(ctx, t)
		r.report(ctx, t)
	} else if r.plan.Job && t.Cause != events.Cause_CANCELLED {
		// A job waits without spending attempts, and writes nothing while it does.
		again := rescue.Decision{Action: events.Action_TRY_AGAIN, Reason: events.Reason_HELD_BACK}
		return outcome{shown: t.shown(), decision: again, progress: progress, held: wait}
	}

	now := asked.Add(time.Since(asked))
	decision, after := rescue.Decide(r.plan, progress, &t.Attempt, now, rand.Float64())
	if decision.GoesOn() && r.job == nil && ctx.Err() != nil {
		decision = nobodyWaits
	}
	r.record(t, decision, now)
	return outcome{shown: t.shown(), decision: decision, progress: after, elsewhere: now.Sub(asked)}
}

// skipAttempt records a try that sends nothing, because its deadline has passed or the resend is denied.
func (r *run) skipAttempt(t *try, decision rescue.Decision, after rescue.Progress) outcome {
	if rescue.IsResendDenied(decision.Reason) {
		t.fail(events.Cause_RESEND_DENIED, problem.New(problem.UnsafeToRepeat,
			"The request was not sent to %s again, because %s. Check at %s whether the earlier attempt was applied.",
			t.Host, decision.Reason.Explain(), strings.Join(after.MaybeApplied(), " and ")))
	} else {
		t.fail(events.Cause_NOT_SENDABLE, problem.New(problem.UpstreamTimeout, "Nothing more was sent to %s, because %s.", t.Host, decision.Reason.Explain()))
	}
	r.record(t, decision, t.Began)
	return outcome{shown: t.shown(), decision: decision, progress: after}
}

func (r *run) claim() error {
	if r.job == nil {
		return nil
	}
	return r.job.BeforeSend()
}

func (t *try) fail(cause events.Cause, p *problem.Problem) { t.Cause, t.problem = cause, p }

func (t *try) shown() shown {
	return shown{target: t.progress.Target, cause: t.Cause, mayHaveArrived: t.MayHaveArrived(), reply: t.reply, problem: t.problem}
}

// attemptEvent holds an event and its parts.
type attemptEvent struct {
	event   events.Event
	id      events.ID
	step    events.Event_Attempt
	attempt events.Attempt
}

var attemptEvents = sync.Pool{New: func() any { return new(attemptEvent) }}

// record puts the try and its decision in the journal and its span.
func (r *run) record(t *try, decision rescue.Decision, now time.Time) {
	e := attemptEvents.Get().(*attemptEvent)
	defer attemptEvents.Put(e)
	a := &e.attempt
	a.Reset()
	if t.Made() {
		a.Number = r.attempts.Add(1)
	}
	a.Target, a.Host, a.Status = int32(t.progress.Target), t.Host, int32(t.Status)
	a.Cause, a.DurationNanos, a.RedirectCount = t.Cause, int64(now.Sub(t.Began)), int32(t.RedirectCount)
	a.MayHaveArrived = t.MayHaveArrived() || r.plan.Write && t.Outcome() == rescue.Indeterminate
	a.Action, a.Reason, a.WaitNanos = decision.Action, decision.Reason, int64(decision.Wait)
	a.Probe, a.UpstreamRequestId = t.pass.Probe, t.upstreamID
	e.id, e.step.Attempt = r.call.ID, a
	e.event.RequestId, e.event.Tenant, e.event.AtUnixNano, e.event.Step = e.id[:], r.call.Tenant, t.Began.UnixNano(), &e.step
	if t.span != nil {
		span.EndAttempt(t.span, r.call.Method, a)
	}
	r.Journal.Record(&e.event)
}
