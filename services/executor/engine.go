// Package executor makes the attempts: breaker, flow limit, retries, failover, races and the cache.
// Waiting calls and jobs share one Engine. A call sleeps between its steps; a job stores each and frees its worker.
package executor

import (
	"context"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"mirapi/internal/budget"
	"mirapi/internal/call"
	"mirapi/internal/circuit"
	"mirapi/internal/credential"
	"mirapi/internal/journal"
	"mirapi/internal/outbound"
	"mirapi/internal/pause"
	"mirapi/internal/rescue"
	"mirapi/internal/state"
)

// Credentials finds a tenant's stored credentials as they are now.
type Credentials interface {
	Credentials(tenant string) credential.Set
}

// Config is what an Engine works with.
type Config struct {
	Client      *outbound.Client
	Circuits    *circuit.Circuits
	Journal     *journal.Writer
	Cache       state.Cache
	Flow        state.Flow
	Locks       state.Locks
	Budget      *budget.Budget
	Credentials Credentials
	Tracer      trace.Tracer
	// MaxTimeout caps the attempt that a caller waits for before its call becomes a job.
	MaxTimeout time.Duration
	// MaxBody bounds a request body that is decoded to be mapped.
	MaxBody int64
}

// Engine runs calls. It is a call.Executor.
type Engine struct{ Config }

// New returns an engine.
func New(config Config) *Engine { return &Engine{config} }

// run is one call's passage through the engine, and the terms that it runs on.
type run struct {
	*Engine
	call *call.Call
	// plan.Deadline also cuts a synchronous request's attempt short. plan.Job is true if waits are stored, not slept.
	plan rescue.Plan
	// maxTimeout, when set, caps the targets' own timeouts.
	maxTimeout time.Duration
	// job is set for a step of a stored job.
	job *JobTerms
	// lost is set in a race, and ends when another target has answered. It cancels even a write that has been sent.
	lost context.Context
	// attempts numbers the attempts, which a race makes at the same time.
	attempts atomic.Int32
}

// Execute runs a waiting call to its end: retries, then the next target, then the cache.
func (e *Engine) Execute(ctx context.Context, c *call.Call) *call.Result {
	plan := c.Plan()
	if c.TotalTimeout > 0 {
		plan.Deadline = time.Now().Add(c.TotalTimeout)
	}
	newRun := func() *run { return &run{Engine: e, call: c, plan: plan} }
	r := newRun()
	start := rescue.Progress{Indeterminate: c.Indeterminate}
	var last outcome
	if c.Race {
		shared := newRun() // its goroutines would put every call's run on the heap
		last = shared.race(ctx, start, shared.pursue)
	} else {
		last = r.pursue(ctx, start)
	}
	result := r.result(&last)
	if c.CacheAge > 0 {
		r.keepOrRescue(ctx, result)
	}
	r.extract(result)
	return result
}

// newHold returns an empty share of the memory budget. That of a job waits for memory.
func (r *run) newHold() budget.Hold {
	if r.job != nil {
		return r.Budget.BlockingHold(r.job.ctx, r.call.Tenant, r.call.ID)
	}
	return r.Budget.Hold(r.call.Tenant)
}

// pursue makes attempts, and sleeps between them, until there is an answer or nothing is left to try.
func (r *run) pursue(ctx context.Context, progress rescue.Progress) outcome {
	var best outcome
	for {
		best.follow(r.try(ctx, progress))
		if !best.decision.GoesOn() {
			return best
		}
		slept := time.Now()
		if !pause.For(ctx, best.decision.Wait) {
			best.decision = nobodyWaits
			return best
		}
		best.elsewhere += time.Since(slept)
		progress = best.progress
	}
}
