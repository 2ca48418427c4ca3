package operate

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"mirapi/events"
)

func tellAccepted(a *events.Accepted) string {
	description := "Received " + a.GetMethod()
	if a.GetHost() != "" {
		description += " for " + a.GetHost()
	}
	if a.GetRoute() != "" {
		description += fmt.Sprintf(" by the route %q", a.GetRoute())
	}
	if size := a.GetBodyBytes(); size > 0 {
		description += ", with a body of " + humanize.IBytes(uint64(size))
	}
	return description + "."
}

func tellAttempt(a *events.Attempt) string {
	description := fmt.Sprintf("Attempt %d at %s", a.GetNumber(), a.GetHost())
	if a.GetNumber() == 0 {
		description = "The try at " + a.GetHost()
	}
	if a.GetProbe() {
		description += ", the open breaker's probe,"
	}
	description += " " + tellTry(a.GetCause(), a.GetStatus(), millis(a.GetDurationNanos()))
	if count := int(a.GetRedirectCount()); count > 0 {
		description += ", after " + english.Plural(count, "redirect", "")
	}
	if a.GetMayHaveArrived() && a.GetStatus() != 0 {
		description += ", and may have been applied"
	} else if a.GetMayHaveArrived() {
		description += ", and may have arrived"
	}
	if id := a.GetUpstreamRequestId(); id != "" {
		description += " (the upstream's id: " + id + ")"
	}
	if a.GetAction() == events.Action_FINISH {
		return description + "."
	}
	return fmt.Sprintf("%s. %s, because %s.", description, tellAction(a.GetAction(), millis(a.GetWaitNanos())), a.GetReason().Explain())
}

func tellTry(cause events.Cause, status int32, took Millis) string {
	switch cause {
	case events.Cause_NO_FAILURE:
		return fmt.Sprintf("was answered with %d in %s", status, took)
	case events.Cause_CONNECT:
		return "could not connect, so nothing was sent"
	case events.Cause_TIMEOUT:
		return fmt.Sprintf("timed out after %s", took)
	case events.Cause_RESET:
		return fmt.Sprintf("lost its connection after %s", took)
	case events.Cause_SOFT_FAILURE:
		return fmt.Sprintf("got %d in %s, with a body that the route counts as a failure", status, took)
	case events.Cause_TRANSIENT:
		return fmt.Sprintf("got %d in %s, which the upstream asked to have retried", status, took)
	case events.Cause_IN_PROGRESS:
		return fmt.Sprintf("got %d in %s, since the upstream was still processing an earlier attempt", status, took)
	case events.Cause_REDIRECT:
		return "got a redirect that could not be followed"
	case events.Cause_OVERLOADED:
		return "was not sent, since the gateway lacked memory or a file descriptor"
	case events.Cause_RESEND_DENIED:
		return "was not sent, since it could have applied the write twice"
	case events.Cause_CANCELLED:
		return fmt.Sprintf("was cancelled after %s", took)
	case events.Cause_CIRCUIT_OPEN:
		return "was held back by the open breaker"
	case events.Cause_FLOW_LIMITED:
		return "was held back by the rate or concurrency limit"
	case events.Cause_NOT_SENDABLE:
		return "was not sent, since its address, credential or body was refused"
	default:
		return fmt.Sprintf("failed with %d in %s", status, took)
	}
}

func tellAction(action events.Action, wait Millis) string {
	switch action {
	case events.Action_TRY_AGAIN:
		return fmt.Sprintf("Trying again in %s", wait)
	case events.Action_NEXT_TARGET:
		return "Moving to the next target"
	default:
		return "Giving up"
	}
}

var rescuers = map[events.Rescue]string{
	events.Rescue_RETRY:            "a retry",
	events.Rescue_FAILOVER:         "the failover",
	events.Rescue_CACHE:            "the cache",
	events.Rescue_CASCADE_FALLBACK: "a later target of the route",
}

func tellFinished(f *events.Finished) string {
	verdict := ""
	switch f.GetOutcome() {
	case events.Outcome_ANSWERED:
		verdict = "Answered"
	case events.Outcome_RESCUED:
		verdict = "Rescued by " + rescuers[f.GetRescue()]
	case events.Outcome_REPLAYED:
		verdict = "Shared from an earlier request"
		if from := events.IDOf(f.GetSharedFrom()); !from.IsZero() {
			verdict = "Shared from the request " + from.String()
		}
	case events.Outcome_FAILED:
		verdict = "Failed"
	case events.Outcome_REFUSED:
		verdict = "Refused before anything was sent"
	case events.Outcome_QUEUED:
		verdict = "Stored as a job"
	case events.Outcome_ABANDONED:
		verdict = "Abandoned"
	}
	description := fmt.Sprintf("%s: %s after %s", verdict, tellEnding(f), millis(f.GetDurationNanos()))
	if attempts := int(f.GetAttempts()); attempts > 0 {
		description += " and " + english.Plural(attempts, "attempt", "")
	}
	if hosts := f.GetMaybeApplied(); len(hosts) > 0 {
		description += ". The write may have been applied at " + strings.Join(hosts, " and ")
	}
	return description + "."
}

func tellEnding(f *events.Finished) string {
	ending := ""
	switch run, status := f.GetRun(), f.GetStatus(); {
	case run == 0 && status == 0:
		ending = "the caller hung up"
	case run == 0:
		ending = fmt.Sprintf("the caller got %d", status)
	case f.GetOutcome() == events.Outcome_ABANDONED:
		ending = fmt.Sprintf("run %d of the job was cancelled", run)
	case status == 0:
		ending = fmt.Sprintf("run %d of the job ended without a reply", run)
	default:
		ending = fmt.Sprintf("run %d of the job ended with %d", run, status)
	}
	if f.GetCode() != "" {
		ending += " (" + f.GetCode() + ")"
	}
	return ending
}

func tellCallback(c *events.Callback) string {
	description := fmt.Sprintf("Callback try %d at %s %s.", c.GetNumber(), c.GetHost(), tellTry(c.GetCause(), c.GetStatus(), millis(c.GetDurationNanos())))
	if c.GetAction() == events.Action_FINISH {
		return description + " It is delivered."
	}
	return description + " " + tellAction(c.GetAction(), millis(c.GetWaitNanos())) + "."
}
