package executor

import (
	"net/http"
	"time"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/problem"
	"mirapi/internal/rescue"
)

// outcome is where one try, or several in a row, left a call.
type outcome struct {
	shown
	decision  rescue.Decision
	progress  rescue.Progress
	elsewhere time.Duration
	// held is how long a job that breaker or flow limit held back should wait before it asks again.
	held time.Duration
	// unclaimed is the error of a job's BeforeSend.
	unclaimed error
}

// shown is what the caller would get of one try: a reply or a problem.
type shown struct {
	target         int
	cause          events.Cause
	mayHaveArrived bool
	reply          *call.Reply
	problem        *problem.Problem
}

// weight orders failures by how much they tell the caller.
func (s *shown) weight() int {
	switch {
	case s.reply != nil:
		return 5
	case s.mayHaveArrived:
		return 4
	case s.cause == events.Cause_CONNECT, s.cause == events.Cause_REDIRECT:
		return 3
	case s.problem != nil && s.cause != events.Cause_RESEND_DENIED:
		return 2
	case s.problem != nil:
		return 1
	}
	return 0
}

// follow moves on to a later try. Unless that one was answered, what is shown stays the first target's last failed
// reply, else a later target's, else the most telling problem.
func (o *outcome) follow(next outcome) {
	earlier := o.shown
	next.elsewhere += o.elsewhere
	*o = next
	if next.decision.Action == events.Action_FINISH || next.weight() > earlier.weight() ||
		next.weight() == earlier.weight() && next.target == earlier.target {
		earlier.reply.Close()
		return
	}
	next.reply.Close()
	o.shown = earlier
}

// result is what the caller gets of a final outcome.
func (r *run) result(o *outcome) *call.Result {
	result := &call.Result{
		Reply:     o.reply,
		Problem:   o.problem,
		Answered:  o.decision.Action == events.Action_FINISH,
		Progress:  o.progress,
		Abandoned: o.decision.Reason == events.Reason_NOBODY_WAITS,
		Elsewhere: o.elsewhere,
		Again:     o.decision.GoesOn(),
		Wait:      o.decision.Wait,
		Cause:     o.cause,
		Reason:    o.decision.Reason,
	}
	if !result.Answered || o.reply.Status >= http.StatusBadRequest {
		return result
	}
	switch {
	case r.call.Targets[o.target].Failover:
		result.Rescue = events.Rescue_FAILOVER
	case o.target > 0:
		result.Rescue = events.Rescue_CASCADE_FALLBACK
	case o.progress.Tries > 1:
		result.Rescue = events.Rescue_RETRY
	}
	return result
}
