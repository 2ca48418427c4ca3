package executor

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"mirapi/events"
	"mirapi/internal/job"
	"mirapi/internal/jobdispatch"
	"mirapi/internal/jobstore"
	"mirapi/internal/pause"
	"mirapi/internal/span"
)

const (
	// tidyInterval is how often one executor removes expired jobs and looks whether the stream needs a trim.
	tidyInterval = 2 * time.Second
	// claimWithin is for how long a claim is tried again.
	claimWithin = 10 * time.Second
)

// Jobs runs stored jobs on an engine, one step at a time.
type Jobs struct {
	jobdispatch.Config
	engine     *Engine
	dispatcher *jobdispatch.Dispatcher
}

// NewJobs returns the part of an executor that runs jobs.
func NewJobs(engine *Engine, config jobdispatch.Config) *Jobs {
	return &Jobs{Config: config, engine: engine, dispatcher: jobdispatch.New(config, jobdispatch.Attempts)}
}

// Run works until ctx ends. Attempts under way then have the drain timeout to record their results.
func (s *Jobs) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var tidying sync.WaitGroup
	defer tidying.Wait()
	defer stop()
	tidying.Go(func() { s.tidy(ctx) })
	return s.dispatcher.Run(ctx, func(working context.Context, r *jobstore.Record, admitted func()) (time.Duration, error) {
		if r.GetState() == events.Job_RUNNING {
			admitted()
			return 0, s.Store.Advance(working, r, func(j *events.Job) error { return job.Interrupt(j, time.Now()) })
		}
		return s.step(working, r, func() error {
			admitted()
			return ctx.Err() // no attempt starts during a drain
		})
	}, s.failPanicked)
}

// failPanicked ends a job whose step panicked, so that it does not run and panic again.
func (s *Jobs) failPanicked(ctx context.Context, r *jobstore.Record) error {
	return s.Store.Advance(ctx, r, func(j *events.Job) error { return job.FailInternally(j, time.Now()) })
}

func (s *Jobs) tidy(ctx context.Context) {
	for pause.For(ctx, tidyInterval) {
		if !s.dispatcher.Leads() {
			continue
		}
		if err := s.Store.Tidy(ctx); err != nil && ctx.Err() == nil {
			s.Log.Warn("the job store was not tidied", "error", err)
		}
	}
}

// step makes the job's next attempt and records it, unless memory, breaker or flow limit hold the job back.
// mayStart is asked when none of them does.
func (s *Jobs) step(ctx context.Context, r *jobstore.Record, mayStart func() error) (held time.Duration, err error) {
	hold, fits := jobdispatch.Reserve(s.engine.Budget, r.GetTenant(), r.GetRequest().GetBodyBytes())
	if !fits {
		return jobdispatch.MemoryWait, nil
	}
	defer hold.Release()
	c, err := s.Store.Request(ctx, r)
	if errors.Is(err, jobstore.ErrUnreadable) {
		return 0, s.Store.Conclude(ctx, r, job.Unreadable(r.Job))
	} else if err != nil {
		return 0, err
	}

	ctx, process := span.StartProcess(trace.ContextWithSpanContext(ctx, job.ParentSpan(r.Job)), s.engine.Tracer, "job", c.ID)
	var keyOutcome *job.Outcome
	step, err := s.engine.Step(ctx, c, job.Progress(r.Job), JobTerms{
		Deadline: job.Deadline(r.Job),
		BeforeSend: func() error {
			if err := mayStart(); err != nil {
				return err
			}
			if err := s.claim(ctx, r, job.Racing(c)); err != nil {
				return err
			}
			if keyOutcome = s.checkKey(ctx, c, r.Job); keyOutcome != nil {
				return errKeyInUse
			}
			return nil
		},
	})
	if keyOutcome != nil {
		return 0, s.Store.Conclude(ctx, r, keyOutcome)
	}
	if err != nil || step.Held > 0 {
		return step.Held, err // the span is not ended, and so not exported: a job may be held back for days
	}
	defer process.End()
	defer step.Result.Close()
	if process.IsRecording() {
		process.SetAttributes(attribute.Int("mirapi.run", int(r.GetRun())))
	}
	// Only the write is tried again if the store is away, never the call. ctx has ended if the drain ran out of time.
	// Then nothing is written, and the next executor finds the job interrupted.
	outcome := job.OutcomeOf(c, job.Progress(r.Job), step.Result)
	if step.TooLarge {
		outcome.RefuseReply(c, MaxJobResult, time.Unix(0, r.GetDueUnixNano()))
	}
	return 0, s.Store.Conclude(ctx, r, outcome)
}

// claim records that an attempt begins. If the store has been away meanwhile, the job is left to be looked at afresh:
// its deadline may have passed, or its breaker opened.
func (s *Jobs) claim(ctx context.Context, r *jobstore.Record, racing []string) error {
	admitted := time.Now()
	return s.Store.Advance(ctx, r, func(j *events.Job) error {
		if time.Since(admitted) > claimWithin {
			return jobstore.ErrUnavailable
		}
		return job.Claim(j, s.dispatcher.Worker(), racing, time.Now())
	})
}
