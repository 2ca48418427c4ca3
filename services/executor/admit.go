package executor

import (
	"context"
	"net/http"
	"time"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/circuit"
	"mirapi/internal/problem"
)

const (
	// jobPatience is how long a job's worker waits for a turn. A longer wait parks the job's queue instead.
	jobPatience = time.Second
	// jobRecheck is how soon a parked queue notices that an operator or another node has closed its circuit.
	jobRecheck = time.Second
)

// admit asks breaker and flow limit for a turn. Given one, it returns the function that ends it.
// Otherwise it fails the try, and returns how long a job should wait.
func (r *run) admit(ctx context.Context, t *try) (leave func(), wait time.Duration) {
	c := r.call
	leave = func() {}
	// An open circuit answers at once, and takes no turn from the flow limit.
	if c.Flow != (call.FlowLimit{}) && r.Circuits.Look(c.Tenant, t.Host, c.Breaker).Wait == 0 {
		r.setDeadline(t)
		patience := time.Until(t.deadline)
		if r.plan.Job {
			patience = min(patience, jobPatience)
		}
		if leave, wait = r.Flow.Enter(ctx, c.Tenant, t.Host, c.Flow, patience); leave == nil {
			t.fail(events.Cause_FLOW_LIMITED, problem.New(problem.RateLimited,
				"No turn at %s came in time under X-Proxy-Rate-Limit and X-Proxy-Concurrency. Nothing was sent.", t.Host).After(wait))
			if ctx.Err() != nil {
				t.Cause = events.Cause_CANCELLED
			}
			return nil, max(wait, time.Millisecond)
		}
	}
	if t.pass = r.Circuits.Admit(ctx, c.Tenant, t.Host, c.Breaker, t.target.Timeout); t.pass.Wait > 0 {
		leave()
		why := "too many attempts there failed"
		if t.pass.ByOperator {
			why = "an operator holds it open"
		}
		t.fail(events.Cause_CIRCUIT_OPEN, problem.New(problem.CircuitOpen,
			"The circuit for %s is open, because %s. Nothing was sent.", t.Host, why).After(t.pass.Wait))
		return nil, min(t.pass.Wait, jobRecheck)
	}
	return leave, 0
}

// report tells the breaker how the host did. Any reply below 500 is its success, a 429 too.
func (r *run) report(ctx context.Context, t *try) {
	verdict := circuit.Failing
	switch {
	case !t.Made(), t.Cause == events.Cause_CANCELLED, t.Cause == events.Cause_REDIRECT, t.Cause == events.Cause_OVERLOADED:
		verdict = circuit.NoVerdict
	case t.Status > 0 && t.Status < http.StatusInternalServerError:
		verdict = circuit.Healthy
	}
	if t.pass.Probe {
		r.Circuits.Settle(ctx, r.call.Tenant, t.Host, t.pass, verdict)
	} else if verdict != circuit.NoVerdict {
		r.Journal.CountAttempt(r.call.Tenant, t.Host, t.pass.Epoch, verdict == circuit.Failing)
	}
}
