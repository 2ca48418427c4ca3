package operate

import (
	"context"
	"encoding/hex"
	"time"

	"mirapi/events"
	"mirapi/internal/journal"
	"mirapi/internal/refusal"
	"mirapi/services/admin/filter"
)

// Request is how a request, or one run of a job, ended.
type Request struct {
	ID           string    `json:"id"`
	At           time.Time `json:"at" doc:"When it finished"`
	Tenant       string    `json:"tenant"`
	Method       string    `json:"method"`
	Host         string    `json:"host,omitempty"`
	Route        string    `json:"route,omitempty"`
	Outcome      string    `json:"outcome" enum:"answered,rescued,replayed,failed,refused,queued,abandoned"`
	Status       int       `json:"status,omitempty"`
	Code         string    `json:"code,omitempty" doc:"The gateway's error code, when it made the reply"`
	Rescue       string    `json:"rescue,omitempty"`
	Attempts     int       `json:"attempts"`
	Duration     Millis    `json:"duration_ms"`
	Run          int       `json:"run,omitempty" doc:"The run of the job that ended"`
	TraceID      string    `json:"trace_id,omitempty"`
	MaybeApplied []string  `json:"maybe_applied,omitempty" doc:"Hosts where the write may have been applied"`
}

func requestView(event *events.Event) Request {
	end := event.GetFinished()
	return Request{
		ID: events.IDOf(event.GetRequestId()).String(), At: event.At().UTC(), Tenant: event.GetTenant(),
		Method: end.GetMethod(), Host: end.GetHost(), Route: end.GetRoute(),
		Outcome: events.Label(end.GetOutcome()), Status: int(end.GetStatus()), Code: end.GetCode(), Rescue: labelOf(end.GetRescue()),
		Attempts: int(end.GetAttempts()), Duration: millis(end.GetDurationNanos()), Run: int(end.GetRun()),
		TraceID: hex.EncodeToString(end.GetTraceId()), MaybeApplied: end.GetMaybeApplied(),
	}
}

// Requests searches the journal.
func (o *Operations) Requests(ctx context.Context, f filter.Filter, paging Paging) (Page[Request], error) {
	query, err := o.requestQuery(f)
	if err != nil {
		return Page[Request]{}, err
	}
	from, err := paging.position()
	if err != nil {
		return Page[Request]{}, err
	}
	query.Limit, query.From = paging.limit(), journal.Cursor(from)
	found, next, err := o.journal.Search(ctx, query)
	return Page[Request]{Items: views(found, requestView), Next: cursorAt(uint64(next))}, err
}

// Follower passes each request to see as it finishes, until ctx ends or see returns an error.
type Follower func(ctx context.Context, see func(Request) error) error

// Tail checks the filter, and returns a follower of the requests that it picks.
func (o *Operations) Tail(f filter.Filter) (Follower, error) {
	if f.Since != "" || f.Until != "" {
		return nil, refusal.Invalid("a tail starts now and has no end; `mirapi requests list` takes since and until")
	}
	query, err := o.requestQuery(f)
	return func(ctx context.Context, see func(Request) error) error {
		return o.journal.Follow(ctx, query, func(event *events.Event) error { return see(requestView(event)) })
	}, err
}

func (o *Operations) requestQuery(f filter.Filter) (journal.Query, error) {
	if err := o.checkTenant(f.Tenant); err != nil {
		return journal.Query{}, err
	}
	return f.Requests(o.cipher)
}
