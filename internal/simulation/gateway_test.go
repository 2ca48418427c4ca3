package simulation_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/job"
	"mirapi/internal/problem"
	"mirapi/internal/rescue"
)

const attemptTimeout = time.Second

var causesByFailure = map[string]events.Cause{
	"connect": events.Cause_CONNECT, "timeout": events.Cause_TIMEOUT, "reset": events.Cause_RESET,
}

// storage is what the gateway has stored about the history's one idempotency key.
type storage struct {
	// result and writes are the idempotency record.
	result *call.Result
	writes []rescue.IndeterminateWrite
	// job is the latest with the key, and upstreamKey the key that it sends.
	job         *events.Job
	upstreamKey string
}

func (s storage) clone() storage {
	s.job = proto.CloneOf(s.job)
	return s
}

// gateway connects the product's decisions, in packages rescue and job, as the ingress and the executor do. It stands
// in for their I/O, and has no rule of its own on resending.
type gateway struct {
	storage
	random    *rand.Rand
	now       time.Time
	call      call.Call
	providers []*provider
	oracle    *oracle
	// trace is nil unless the history is being run again to print it.
	trace *[]string
}

func (g *gateway) log(format string, args ...any) {
	if g.trace != nil {
		*g.trace = append(*g.trace, g.now.Format("Jan 2 15:04:05 ")+fmt.Sprintf(format, args...))
	}
}

// send makes one request. With crash, the gateway never learns how it went.
func (g *gateway) send(target int, key string, crash bool) observation {
	provider := g.providers[target]
	observed, applied := provider.handle(g.random, key, g.now)
	g.log("%s with key %s: %s, applied: %t, crash: %t", provider.host, key, observed, applied, crash)
	if crash {
		observed = observation{failure: "reset"}
	}
	if applied {
		g.oracle.recordApplication(&application{provider: provider, symptom: observed})
	}
	if g.now = g.now.Add(time.Millisecond); observed.failure == "timeout" {
		g.now = g.now.Add(attemptTimeout)
	}
	return observed
}

// step is one try of the engine. It returns nil if the gateway crashes during the attempt.
func (g *gateway) step(plan rescue.Plan, progress rescue.Progress, key string, beforeSend func()) *call.Result {
	decision, after, allowed := rescue.CheckAttempt(plan, progress, g.now)
	result := &call.Result{Problem: problem.New(problem.UpstreamReset, "No response."), Cause: events.Cause_RESEND_DENIED}
	if allowed {
		beforeSend()
		attempt, crash := rescue.Attempt{Began: g.now}, g.random.IntN(100) < 8
		observed := g.send(progress.Target, key, crash)
		if crash {
			return nil
		}
		attempt.Status, attempt.Cause = observed.status, causesByFailure[observed.failure]
		attempt.Sent, attempt.WriteRedirected = observed.failure != "connect", observed.redirected
		if observed.redirected {
			attempt.RedirectCount = 1
		}
		if observed.status != 0 {
			attempt.Cause = plan.Classify(progress, observed.status, rescue.Advice{})
			result.Reply, result.Problem = &call.Reply{Status: observed.status}, nil
		}
		decision, after = rescue.Decide(plan, progress, &attempt, g.now, g.random.Float64())
		result.Cause = attempt.Cause
		if observed.status == http.StatusConflict && after.Tries <= plan.Policy.Retries && decision.Action == events.Action_FINISH {
			g.oracle.fail("the provider's 409 for a write in progress ended the request, although retries were left")
		}
	}
	result.Answered, result.Again = decision.Action == events.Action_FINISH, decision.GoesOn()
	result.Progress, result.Wait, result.Reason = after, decision.Wait, decision.Reason
	return result
}

// callSynchronously is the client's request without a job header.
func (g *gateway) callSynchronously() {
	g.log("synchronous request")
	g.now = g.now.Add(time.Millisecond)
	switch {
	case g.result != nil:
		g.oracle.checkReport(report{status: g.result.Reply.Status, maybeApplied: g.result.Progress.MaybeApplied(), conclusive: true, replayed: true})
		return
	case g.job != nil && g.job.GetState() == events.Job_RUNNING: // the request waits for the job, and times out
		return
	case g.job != nil && job.IsCompleted(g.job) && job.HoldsKey(g.job, g.now):
		g.oracle.checkReport(report{status: int(g.job.GetStatus()), conclusive: true, replayed: true})
		return
	}
	progress := rescue.Progress{Indeterminate: rescue.GrantConsent(g.writes, events.Consent_CLIENT_REPEAT, false)}
	if g.job != nil {
		progress = progress.WithIndeterminate(job.InheritedWrites(g.job, g.now)...)
	}
	plan := g.call.Plan()
	g.writes = progress.WithLostAttempts(plan.Targets, events.Cause_RESET, g.now).Indeterminate
	result, earlierCount := &call.Result{Again: true, Progress: progress}, len(g.oracle.applications)
	for result.Again {
		g.now = g.now.Add(result.Wait)
		if result = g.step(plan, result.Progress, g.call.UpstreamKey, func() {}); result == nil {
			g.oracle.eraseSymptoms(earlierCount)
			return
		}
	}

	g.writes = result.Progress.Indeterminate
	if result.IsKeyResult() {
		g.result, g.writes = result, nil
		if g.job != nil && !job.Ended(g.job) {
			g.conclude(job.ShareResult(g.job, result, true))
		} else if g.job != nil {
			g.job.KeyAnswered = true
		}
	}
	response := report{maybeApplied: result.Progress.MaybeApplied()}
	if result.Reply != nil {
		response.status = result.Reply.Status
	}
	g.oracle.checkReport(response)
}

// submitJob is the client's request with X-Proxy-Async: on.
func (g *gateway) submitJob() {
	g.log("job submitted")
	if g.job != nil && job.HoldsKey(g.job, g.now) {
		return
	}
	next := job.New(&g.call, g.now, 48*time.Hour, g.now)
	next.Dedup = &events.JobDedup{Named: true, TtlNanos: int64(time.Minute), RetentionNanos: int64(24 * time.Hour)}
	if g.job != nil {
		job.Inherit(next, job.InheritedWrites(g.job, g.now))
	}
	g.job, g.upstreamKey = next, g.call.UpstreamKey
}

func (g *gateway) requireTransition(err error) {
	if err != nil {
		g.oracle.fail("transition refused: %v", err)
	}
	if j := g.job; job.Ended(j) {
		view := job.ViewOf(j)
		g.log("job %s: %s %d", view.State, view.Reason, view.Status)
		ended := report{maybeApplied: view.MaybeApplied, conclusive: j.GetState() == events.Job_ANSWERED}
		if ended.conclusive {
			ended.status = view.Status
		}
		// A job that shares its key with a request is not that request's report.
		if j.GetState() == events.Job_ANSWERED || g.result == nil && len(job.Progress(j).MissingWrites(g.writes)) == 0 {
			g.oracle.checkReport(ended)
		}
	}
}

func (g *gateway) conclude(outcome *job.Outcome) {
	g.requireTransition(job.Conclude(g.job, outcome, g.now))
}

// runJobStep is one turn of an executor's worker.
func (g *gateway) runJobStep() {
	j := g.job
	if j == nil || job.Ended(j) {
		return
	}
	if j.GetState() == events.Job_RUNNING {
		g.requireTransition(job.Interrupt(j, g.now))
		return
	}
	g.now = slices.MaxFunc([]time.Time{g.now, time.Unix(0, j.GetDueUnixNano())}, time.Time.Compare)
	if missing := job.MissingWrites(j, g.writes); !j.GetForced() && g.result != nil {
		g.conclude(job.ShareResult(j, g.result, true))
		return
	} else if len(missing) > 0 {
		g.conclude(job.Postpone(j, missing, 0))
		return
	}
	plan, before := g.call.Plan(), job.Progress(j)
	plan.Job, plan.Deadline = true, job.Deadline(j)
	if result := g.step(plan, before, g.upstreamKey, func() { g.requireTransition(job.Claim(j, 1, nil, g.now)) }); result != nil {
		g.conclude(job.OutcomeOf(&g.call, before, result))
	}
}

// replayJob is an operator's `mirapi jobs replay`. To force a job whose key has been answered would start a second
// operation, which a history does not have.
func (g *gateway) replayJob(options job.ReplayOptions) {
	j := g.job
	if j.GetState() != events.Job_FAILED || j.GetKeyAnswered() {
		return
	}
	if options.Forced {
		g.oracle.acceptDuplicates(func(*application) bool { return true })
	} else if !job.CheckBulkReplay(j).Allows(g.now) || options.NewKey && len(j.GetIndeterminateWrites()) > 0 {
		return
	}
	g.log("replay with %+v", options)
	if options.NewKey {
		g.upstreamKey += "-new"
	}
	g.requireTransition(job.Replay(j, options, g.now))
}
