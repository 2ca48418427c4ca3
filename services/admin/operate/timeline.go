package operate

import (
	"cmp"
	"context"
	"encoding/hex"
	"strings"
	"time"

	"mirapi/events"
	"mirapi/internal/refusal"
	"mirapi/services/admin/filter"
)

// Timeline is everything that the journal has of one request, and of the job that it may have become.
type Timeline struct {
	ID        string    `json:"id"`
	Tenant    string    `json:"tenant"`
	ArrivedAt time.Time `json:"arrived_at"`
	Method    string    `json:"method,omitempty"`
	Host      string    `json:"host,omitempty"`
	Route     string    `json:"route,omitempty"`
	Path      string    `json:"path,omitempty" doc:"The first target's path, without the query"`
	TraceID   string    `json:"trace_id,omitempty"`
	Outcome   string    `json:"outcome,omitempty" doc:"That of the last finished step"`
	Steps     []Step    `json:"steps" nullable:"false"`
}

// Step is one event of a timeline. Which fields it has depends on its kind.
type Step struct {
	Kind   string    `json:"kind" enum:"accepted,attempt,finished,callback"`
	At     time.Time `json:"at" doc:"When an attempt or a callback's try began, or when another step happened"`
	Offset Millis    `json:"offset_ms" doc:"From the request's arrival to then"`
	Story  string    `json:"story" doc:"The step in plain words"`

	Host     string `json:"host,omitempty"`
	Status   int    `json:"status,omitempty"`
	Duration Millis `json:"duration_ms,omitempty"`
	Run      int    `json:"run,omitempty"`

	Number            int    `json:"number,omitempty" doc:"Of the attempt or the callback's try. Absent when it was held back"`
	Target            int    `json:"target,omitempty" doc:"The target's position, from 0"`
	Cause             string `json:"cause,omitempty" doc:"Why the try gave no answer"`
	MayHaveArrived    bool   `json:"may_have_arrived,omitempty"`
	RedirectCount     int    `json:"redirect_count,omitempty" doc:"Redirect responses that the attempt received"`
	Action            string `json:"action,omitempty" enum:"finish,try_again,next_target,give_up"`
	Reason            string `json:"reason,omitempty" doc:"Why that action was chosen"`
	Wait              Millis `json:"wait_ms,omitempty" doc:"The wait that follows"`
	Probe             bool   `json:"probe,omitempty"`
	UpstreamRequestID string `json:"upstream_request_id,omitempty"`

	Outcome      string   `json:"outcome,omitempty"`
	Code         string   `json:"code,omitempty"`
	Rescue       string   `json:"rescue,omitempty"`
	Attempts     int      `json:"attempts,omitempty"`
	SharedFrom   string   `json:"shared_from,omitempty" doc:"The request whose reply or job this one shared"`
	MaybeApplied []string `json:"maybe_applied,omitempty"`
}

// Timeline returns a request's steps in order.
func (o *Operations) Timeline(ctx context.Context, requestID string) (Timeline, error) {
	id, err := filter.ParseID(requestID)
	if err != nil {
		return Timeline{}, err
	}
	found, err := o.journal.Timeline(ctx, id)
	if err != nil {
		return Timeline{}, err
	}
	if len(found) == 0 {
		return Timeline{}, refusal.NotFound("the journal has no request %s: it keeps authenticated requests, for 7 days at most", id)
	}
	t := Timeline{ID: id.String(), Tenant: found[0].GetTenant(), ArrivedAt: id.Time().UTC()}
	for _, event := range found {
		if start := event.GetAccepted(); start != nil {
			t.ArrivedAt = event.At().UTC()
			t.Method, t.Host, t.Route = start.GetMethod(), start.GetHost(), start.GetRoute()
			t.Path = strings.ToValidUTF8(o.cipher.Path(event), "\ufffd")
		}
		if end := event.GetFinished(); end != nil {
			t.Method, t.Host, t.Route = cmp.Or(t.Method, end.GetMethod()), cmp.Or(t.Host, end.GetHost()), cmp.Or(t.Route, end.GetRoute())
			t.Outcome, t.TraceID = events.Label(end.GetOutcome()), cmp.Or(t.TraceID, hex.EncodeToString(end.GetTraceId()))
		}
		if step, known := stepView(event); known {
			step.At, step.Offset = event.At().UTC(), millis(int64(event.At().Sub(t.ArrivedAt)))
			t.Steps = append(t.Steps, step)
		}
	}
	return t, nil
}

// stepView does not know the kinds of step that a later version may write.
func stepView(event *events.Event) (step Step, known bool) {
	switch step := event.GetStep().(type) {
	case *events.Event_Accepted:
		return Step{Kind: "accepted", Story: tellAccepted(step.Accepted), Host: step.Accepted.GetHost()}, true
	case *events.Event_Attempt:
		a := step.Attempt
		return Step{
			Kind: "attempt", Story: tellAttempt(a), Host: a.GetHost(), Status: int(a.GetStatus()), Duration: millis(a.GetDurationNanos()),
			Number: int(a.GetNumber()), Target: int(a.GetTarget()), Cause: labelOf(a.GetCause()), MayHaveArrived: a.GetMayHaveArrived(),
			Action: events.Label(a.GetAction()), Reason: events.Label(a.GetReason()), Wait: millis(a.GetWaitNanos()),
			Probe: a.GetProbe(), RedirectCount: int(a.GetRedirectCount()), UpstreamRequestID: a.GetUpstreamRequestId(),
		}, true
	case *events.Event_Finished:
		f := step.Finished
		view := Step{
			Kind: "finished", Story: tellFinished(f), Status: int(f.GetStatus()), Duration: millis(f.GetDurationNanos()), Run: int(f.GetRun()),
			Outcome: events.Label(f.GetOutcome()), Code: f.GetCode(), Rescue: labelOf(f.GetRescue()), Attempts: int(f.GetAttempts()),
			MaybeApplied: f.GetMaybeApplied(),
		}
		if from := events.IDOf(f.GetSharedFrom()); !from.IsZero() {
			view.SharedFrom = from.String()
		}
		return view, true
	case *events.Event_Callback:
		c := step.Callback
		return Step{
			Kind: "callback", Story: tellCallback(c), Host: c.GetHost(), Status: int(c.GetStatus()), Duration: millis(c.GetDurationNanos()),
			Run: int(c.GetRun()), Number: int(c.GetNumber()), Cause: labelOf(c.GetCause()), Action: events.Label(c.GetAction()),
			Wait: millis(c.GetWaitNanos()),
		}, true
	}
	return Step{}, false
}
