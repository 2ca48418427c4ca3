package rescue

import (
	"slices"
	"time"

	"mirapi/events"
)

// maxInProgressWait caps the minimum wait after an in-progress status, which is ten times X-Retry-Delay. The default
// backoff alone would exhaust three retries in under a second, while the first attempt is still being processed.
const maxInProgressWait = time.Second

// overloadWait is how long a job waits after the gateway lacked a local resource. That uses none of its retries.
const overloadWait = time.Second

// Plan is what a decision needs to know of the call.
type Plan struct {
	Policy  *Policy
	Targets []Destination
	// Write is true for POST and PATCH. CallerKeyed is true if the client gave an idempotency key, and SendsKey if the
	// upstream gets one.
	Write, CallerKeyed, SendsKey bool
	// Race is true if the targets run concurrently, each with its own Progress.
	Race bool
	// Job is true when no caller waits, so that any Retry-After can be waited out.
	Job bool
	// Deadline, when set, is the time after which no attempt starts.
	Deadline time.Time
}

// Destination is one target of a Plan.
type Destination struct {
	Host string
	// Endpoint is the index among the plan's targets on Host. A provider may scope its keys by path.
	Endpoint int
	// Failover marks X-Failover-URL, which gets one attempt.
	Failover bool
}

// AppendDestination appends the next target of a call, and numbers its endpoint.
func AppendDestination(destinations []Destination, host string, failover bool) []Destination {
	next := Destination{Host: host, Failover: failover}
	for _, earlier := range destinations {
		if earlier.Host == host {
			next.Endpoint++
		}
	}
	return append(destinations, next)
}

// Attempt is how one try went.
type Attempt struct {
	Began time.Time
	Cause events.Cause
	// Status is 0 unless a whole reply came.
	Status int
	Advice Advice
	// Sent is true if the upstream may have read the request.
	Sent bool
	// WriteRedirected is true if a write got 301, 302 or 303. The other fields then describe the last request.
	WriteRedirected bool
	// RedirectCount is the number of redirect responses that were received.
	RedirectCount int
}

// Made reports whether the try was an attempt, rather than one that the gateway held back.
func (a *Attempt) Made() bool {
	return a.Sent || a.Cause == events.Cause_CONNECT || a.RedirectCount > 0
}

// MayHaveArrived reports whether the upstream may have the request although no reply says so.
func (a *Attempt) MayHaveArrived() bool { return a.Sent && a.Status == 0 }

// Decision is what to do next, and why.
type Decision struct {
	Action events.Action
	Reason events.Reason
	// Wait comes before a TRY_AGAIN.
	Wait time.Duration
}

// GoesOn reports whether another try follows.
func (d Decision) GoesOn() bool {
	return d.Action == events.Action_TRY_AGAIN || d.Action == events.Action_NEXT_TARGET
}

// CheckAttempt reports whether an attempt at the current target may start now. If not, it returns what happens
// instead, and the progress after that.
func CheckAttempt(plan Plan, p Progress, now time.Time) (instead Decision, after Progress, allowed bool) {
	verdict := plan.CheckResend(p.Indeterminate, p.Target)
	switch {
	case !verdict.Allows(now):
		instead, after = plan.advance(p, now, verdict.Reason)
		if !instead.GoesOn() {
			instead.Reason = verdict.Reason
		}
		return instead, after, false
	case plan.expired(now):
		return giveUp(events.Reason_OUT_OF_TIME), p, false
	}
	return Decision{}, p, true
}

// Decide returns what follows an attempt, and the progress after it. jitter is a random number in [0, 1).
func Decide(plan Plan, before Progress, attempt *Attempt, now time.Time, jitter float64) (Decision, Progress) {
	p := before
	if attempt.Made() {
		p.Tries++
		p.Attempts++
	}
	if plan.Write {
		p = plan.recordOutcome(p, attempt)
	}

	reason := events.Reason_HELD_BACK
	switch attempt.Cause {
	case events.Cause_NO_FAILURE:
		return Decision{Action: events.Action_FINISH}, p
	case events.Cause_CANCELLED:
		return giveUp(events.Reason_NOBODY_WAITS), p
	case events.Cause_OVERLOADED: // another target needs the same local resources
		if plan.Job && !attempt.WriteRedirected {
			return Decision{Action: events.Action_TRY_AGAIN, Reason: reason, Wait: overloadWait}, before
		}
		return giveUp(reason), p
	case events.Cause_NOT_SENDABLE:
		if p.Target == 0 { // the request is at fault, not the upstream, and a rescue would hide that
			return giveUp(reason), p
		}
	case events.Cause_CIRCUIT_OPEN, events.Cause_FLOW_LIMITED:
	default:
		retry := plan.retry(p, attempt, now, jitter)
		if retry.Action == events.Action_TRY_AGAIN {
			return retry, p
		}
		reason = retry.Reason
	}

	// The upstream may be processing the write, which is no reason to send it elsewhere.
	if attempt.Cause == events.Cause_TRANSIENT || attempt.Cause == events.Cause_IN_PROGRESS {
		return giveUp(reason), p
	}
	next, after := plan.advance(p, now, reason)
	// A soft failure has no name in X-Failover-On: the route's own rule asks for the next target.
	if on := plan.Policy.FailoverOn; next.GoesOn() && attempt.Made() && attempt.Cause != events.Cause_SOFT_FAILURE &&
		!on.IsZero() && !on.names(attempt.Cause, attempt.Status) {
		return giveUp(events.Reason_NOT_IN_FAILOVER_ON), p
	}
	return next, after
}

func giveUp(reason events.Reason) Decision {
	return Decision{Action: events.Action_GIVE_UP, Reason: reason}
}

// retry decides whether the same target gets another attempt.
func (plan Plan) retry(p Progress, attempt *Attempt, now time.Time, jitter float64) Decision {
	policy, inProgress := plan.Policy, attempt.Cause == events.Cause_IN_PROGRESS
	// The failover gets one attempt, but a write that is in progress there can be resolved nowhere else.
	switch {
	case plan.Targets[p.Target].Failover && !inProgress, p.Tries > policy.Retries:
		return giveUp(events.Reason_RETRIES_SPENT)
	case attempt.Advice.DoNotRetry:
		return giveUp(events.Reason_UPSTREAM_FORBADE_RETRY)
	case p.Target > 0 && isMisconfigured(attempt.Status), attempt.Cause == events.Cause_REDIRECT,
		!policy.RetryOn.IsZero() && !policy.RetryOn.names(attempt.Cause, attempt.Status) && !inProgress:
		return giveUp(events.Reason_NOT_RETRYABLE)
	}

	again := Decision{
		Action: events.Action_TRY_AGAIN,
		Reason: events.Reason_RETRIES_LEFT,
		Wait:   Backoff(policy.Delay, policy.MaxDelay, p.Tries-1, jitter),
	}
	if inProgress {
		again.Wait = max(again.Wait, Backoff(10*min(policy.Delay, maxInProgressWait/10), policy.MaxDelay, 0, jitter))
	}
	if attempt.Advice.Wait > again.Wait {
		again.Reason, again.Wait = events.Reason_UPSTREAM_SET_WAIT, attempt.Advice.Wait
	}
	start := now.Add(again.Wait)
	switch verdict := plan.CheckResend(p.Indeterminate, p.Target); {
	case again.Wait > policy.MaxDelay && !plan.Job:
		return giveUp(events.Reason_WAIT_TOO_LONG)
	case !verdict.Allows(start):
		return giveUp(verdict.Reason)
	case plan.expired(start):
		return giveUp(events.Reason_OUT_OF_TIME)
	}
	return again
}

func (plan Plan) expired(at time.Time) bool {
	return !plan.Deadline.IsZero() && !at.Before(plan.Deadline)
}

// advance moves to the next target that may get the request. reason is why the current one gets no further attempt.
func (plan Plan) advance(p Progress, now time.Time, reason events.Reason) (Decision, Progress) {
	abort := giveUp(reason)
	for target := p.Target + 1; target < len(plan.Targets) && !plan.Race; target++ {
		switch verdict := plan.CheckResend(p.Indeterminate, target); {
		case !verdict.Allows(now):
			abort.Reason = verdict.Reason
		case plan.expired(now):
			return giveUp(events.Reason_OUT_OF_TIME), p
		default:
			p.Target, p.Tries = target, 0
			return Decision{Action: events.Action_NEXT_TARGET, Reason: reason}, p
		}
	}
	return abort, p
}

// IsResendDenied reports whether the reason is one of CheckResend's.
func IsResendDenied(reason events.Reason) bool {
	return slices.Contains([]events.Reason{
		events.Reason_COULD_APPLY_TWICE, events.Reason_KEY_MAY_BE_FORGOTTEN, events.Reason_NOT_IN_RETRY_ON,
		events.Reason_NO_KEY_PROTECTION, events.Reason_WRITE_REDIRECTED,
	}, reason)
}
