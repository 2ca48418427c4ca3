// Package callback signs the outcome of each job that has a callback URL, and delivers it. It works from the stored
// result alone, so no failure here can make an upstream be called again.
package callback

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/trace"

	"mirapi/events"
	"mirapi/internal/budget"
	"mirapi/internal/job"
	"mirapi/internal/jobdispatch"
	"mirapi/internal/jobstore"
	"mirapi/internal/outbound"
	"mirapi/internal/registry"
	"mirapi/internal/span"
)

const (
	// timeout limits one try.
	timeout = 30 * time.Second
	// maxReply is how much of a receiver's reply is read, to keep its connection.
	maxReply = 16 << 10
)

// Tenants knows each tenant's webhook secrets.
type Tenants interface {
	Tenant(name string) (*registry.Tenant, bool)
}

// Config is what the service works with.
type Config struct {
	jobdispatch.Config
	Tenants Tenants
	Client  *outbound.Client
	Budget  *budget.Budget
	Journal jobstore.Journal
	Tracer  trace.Tracer
}

// Service delivers callbacks.
type Service struct{ Config }

// New returns the service.
func New(config Config) *Service { return &Service{config} }

// Run delivers until ctx ends. Tries under way then have the drain timeout to be recorded.
func (s *Service) Run(ctx context.Context) error {
	return jobdispatch.New(s.Config.Config, jobdispatch.Callbacks).Run(ctx, s.deliver, s.recordPanic)
}

// recordPanic counts a delivery that panicked as a failed attempt, so that it backs off and ends after a day.
func (s *Service) recordPanic(ctx context.Context, r *jobstore.Record) error {
	return s.Store.Advance(ctx, r, func(j *events.Job) error {
		return job.CallbackTried(j, 0, events.Cause_NOT_SENDABLE, rand.Float64(), time.Now())
	})
}

var clientSpan = []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindClient)}

// deliver makes one try. It is not claimed first: a crash repeats it, and the receiver knows it by its webhook-id.
func (s *Service) deliver(ctx context.Context, r *jobstore.Record, admitted func()) (held time.Duration, err error) {
	hold, fits := jobdispatch.Reserve(s.Budget, r.GetTenant(), r.GetResult().GetBodyBytes())
	if !fits {
		return jobdispatch.MemoryWait, nil
	}
	defer hold.Release()
	admitted()

	began := time.Now()
	req, err := s.request(ctx, r, began)
	if err != nil && !errors.Is(err, errUnsendable) {
		return 0, err
	}
	tried := &events.Callback{
		Run:      r.GetRun(),
		Number:   r.GetCallback().GetAttempts() + 1,
		Host:     r.GetCallback().GetHost(),
		Cause:    events.Cause_NOT_SENDABLE,
		LagNanos: began.UnixNano() - r.GetEndedUnixNano(),
	}
	ctx, client := s.Tracer.Start(trace.ContextWithSpanContext(ctx, job.ParentSpan(r.Job)), http.MethodPost, clientSpan...)
	if err == nil {
		if r.GetTraced() {
			propagate(ctx, req)
		}
		if tried.Status, tried.Cause = s.post(ctx, req); tried.GetCause() == events.Cause_OVERLOADED {
			return jobdispatch.MemoryWait, nil // a local error is not an attempt
		}
	}
	now, jitter := time.Now(), rand.Float64()
	tried.DurationNanos = int64(now.Sub(began))
	event := &events.Event{
		RequestId: r.GetId(), Tenant: r.GetTenant(), AtUnixNano: began.UnixNano(), Step: &events.Event_Callback{Callback: tried},
	}

	err = s.Store.Advance(ctx, r, func(j *events.Job) error {
		return job.CallbackTried(j, int(tried.GetStatus()), tried.GetCause(), jitter, now)
	})
	// The try is journalled even if a replay or a purge has overtaken it, since the receiver has seen it.
	switch {
	case tried.GetCause() == events.Cause_NO_FAILURE:
	case err == nil && job.CallbackDue(r.Job):
		tried.Action, tried.WaitNanos = events.Action_TRY_AGAIN, r.GetCallback().GetDueUnixNano()-now.UnixNano()
	default:
		tried.Action = events.Action_GIVE_UP
	}
	if err == nil && tried.GetAction() == events.Action_GIVE_UP {
		s.Log.WarnContext(ctx, "callback undelivered", "request_id", job.ID(r.Job).String(), "tenant", r.GetTenant(),
			"host", tried.GetHost(), "status", tried.GetStatus(), "cause", events.Label(tried.GetCause()))
	}
	span.EndCallback(client, tried)
	s.Journal.Record(event)
	return 0, err
}

// post returns the receiver's status, if it replied, and why the callback is not delivered, if it is not.
func (s *Service) post(ctx context.Context, req *outbound.Request) (int32, events.Cause) {
	resp, err := s.Client.Do(ctx, req)
	if err != nil {
		return 0, outbound.ErrorOf(err).Cause
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, io.LimitReader(resp.Body, maxReply)) // the status alone decides
	if resp.Status < http.StatusOK || resp.Status >= http.StatusMultipleChoices {
		return int32(resp.Status), events.Cause_STATUS
	}
	return int32(resp.Status), events.Cause_NO_FAILURE
}
