package executor

import (
	"fmt"
	"time"

	"mirapi/events"
	"mirapi/internal/outbound"
	"mirapi/internal/problem"
)

// timeLimit is the limit on an attempt, and where it came from.
type timeLimit struct {
	length time.Duration
	// capped: the caller asked for more than --max-timeout. total: it is what was left of X-Proxy-Timeout.
	capped, total bool
}

// setDeadline gives the try its time, counted from when it began.
func (r *run) setDeadline(t *try) {
	t.limit = timeLimit{length: t.target.Timeout, capped: t.target.TimeoutCapped}
	if r.maxTimeout > 0 && t.limit.length > r.maxTimeout {
		t.limit = timeLimit{length: r.maxTimeout, capped: true}
	}
	t.deadline = t.Began.Add(t.limit.length)
	if r.job == nil && !r.plan.Deadline.IsZero() && r.plan.Deadline.Before(t.deadline) {
		t.deadline, t.limit = r.plan.Deadline, timeLimit{length: r.call.TotalTimeout, total: true}
	}
}

func (l timeLimit) String() string {
	switch {
	case l.total:
		return fmt.Sprintf("at %s, the X-Proxy-Timeout for all attempts together", l.length)
	case l.capped:
		return fmt.Sprintf("after %s, because the timeout is capped at the gateway's --max-timeout", l.length)
	}
	return "after " + l.length.String()
}

// describe returns the problem for a request to host that got no response.
func (t *try) describe(host string, failure *outbound.Error) *problem.Problem {
	if failure.Refusal != nil {
		return failure.Refusal
	}
	code, what := problem.UpstreamReset, failure.What
	switch {
	case failure.Cause == events.Cause_TIMEOUT:
		code, what = problem.UpstreamTimeout, what+" "+t.limit.String()
	case !failure.Sent && !time.Now().Before(t.deadline):
		code, what = problem.UpstreamTimeout, what+" "+t.limit.String()
	case !failure.Sent:
		code = problem.UpstreamUnreachable
	}
	fate := "Nothing was sent, so it is safe to try again."
	switch {
	case t.WriteRedirected:
		fate = writeRedirectedDetail
	case failure.Sent:
		fate = "It may have reached the upstream: repeat it only under the same idempotency key."
	case len(t.progress.Indeterminate) > 0:
		fate = "This attempt sent nothing, but an earlier one may have been applied: repeat it only under the same idempotency key."
	}
	p := problem.New(code, "The request to %s %s. %s", host, what, fate)
	p.MayHaveArrived = failure.Sent
	return p
}
