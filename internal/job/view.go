package job

import (
	"cmp"
	"encoding/hex"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"mirapi/events"
)

// View is a job as its tenant and its operator see it.
type View struct {
	ID     string `json:"id"`
	Tenant string `json:"tenant"`
	State  string `json:"state" enum:"waiting,running,answered,failed,cancelled"`
	Method string `json:"method"`
	Host   string `json:"host" doc:"The first target's host and port"`
	Route  string `json:"route,omitempty"`

	Run      int `json:"run" doc:"Counts from 1; each replay starts the next"`
	Attempts int `json:"attempts" doc:"Attempts of this run"`

	AcceptedAt    time.Time `json:"accepted_at"`
	NextAttemptAt time.Time `json:"next_attempt_at,omitzero" required:"false"`
	Deadline      time.Time `json:"deadline"`
	EndedAt       time.Time `json:"ended_at,omitzero" required:"false"`

	Status       int      `json:"status,omitempty" doc:"The upstream's status"`
	Rescued      string   `json:"rescued,omitempty"`
	Cause        string   `json:"cause,omitempty" doc:"Why the try gave no answer"`
	Reason       string   `json:"reason,omitempty" doc:"Why the job failed"`
	Message      string   `json:"message,omitempty"`
	MaybeApplied []string `json:"maybe_applied,omitempty" doc:"Hosts where the write may have been applied"`
	KeyAnswered  bool     `json:"key_answered,omitempty" doc:"Another request with its idempotency key has been answered since"`
	TraceID      string   `json:"trace_id,omitempty"`

	Callback     *CallbackView `json:"callback,omitempty"`
	History      []StepView    `json:"history,omitempty" doc:"The latest steps, oldest first"`
	EarlierSteps int           `json:"earlier_steps,omitempty" doc:"Steps before those of the history"`
}

// CallbackView is the delivery of a job's outcome.
type CallbackView struct {
	State         string    `json:"state" enum:"pending,delivered,undelivered,cancelled"`
	Host          string    `json:"host"`
	Attempts      int       `json:"attempts"`
	Status        int       `json:"status,omitempty"`
	NextAttemptAt time.Time `json:"next_attempt_at,omitzero" required:"false"`
}

// StepView is one line of a job's history.
type StepView struct {
	At     time.Time `json:"at"`
	Run    int       `json:"run"`
	Kind   string    `json:"kind" enum:"attempt,interrupted,gave_up,cancelled,callback,replayed,callback_replayed,skipped,shared,restored"`
	Host   string    `json:"host,omitempty"`
	Status int       `json:"status,omitempty"`
	Cause  string    `json:"cause,omitempty"`
}

// ViewOf describes the job.
func ViewOf(j *events.Job) View {
	view := View{
		ID:           ID(j).String(),
		Tenant:       j.GetTenant(),
		State:        events.Label(j.GetState()),
		Method:       j.GetMethod(),
		Host:         j.GetHost(),
		Route:        j.GetRoute(),
		Run:          int(j.GetRun()),
		Attempts:     int(j.GetAttempts()),
		AcceptedAt:   ID(j).Time().UTC(),
		Deadline:     timeOf(j.GetDeadlineUnixNano()),
		EndedAt:      timeOf(j.GetEndedUnixNano()),
		Status:       int(j.GetStatus()),
		Rescued:      labelOf(j.GetRescue()),
		Cause:        labelOf(j.GetCause()),
		Reason:       labelOf(j.GetFailure()),
		Message:      j.GetMessage(),
		MaybeApplied: Progress(j).MaybeApplied(),
		KeyAnswered:  j.GetKeyAnswered(),
		TraceID:      hex.EncodeToString(j.GetTrace().GetTraceId()),
		EarlierSteps: int(j.GetEarlierSteps()),
	}
	if j.GetState() == events.Job_WAITING {
		view.NextAttemptAt = timeOf(j.GetDueUnixNano())
	}
	if c := j.GetCallback(); c != nil {
		view.Callback = &CallbackView{
			State:         events.Label(c.GetState()),
			Host:          c.GetHost(),
			Attempts:      int(c.GetAttempts()),
			Status:        int(c.GetStatus()),
			NextAttemptAt: timeOf(c.GetDueUnixNano()),
		}
	}
	for _, step := range j.GetHistory() {
		view.History = append(view.History, stepView(j, step))
	}
	return view
}

func stepView(j *events.Job, step *events.JobStep) StepView {
	view := StepView{
		At:     timeOf(step.GetAtUnixNano()),
		Run:    int(step.GetRun()),
		Kind:   events.Label(step.GetKind()),
		Status: int(step.GetStatus()),
		Cause:  labelOf(step.GetCause()),
	}
	switch step.GetKind() {
	case events.JobStep_ATTEMPT, events.JobStep_INTERRUPTED, events.JobStep_SKIPPED:
		view.Host = cmp.Or(step.GetHost(), j.GetHost())
	case events.JobStep_CALLBACK:
		view.Host = j.GetCallback().GetHost()
	}
	return view
}

func timeOf(unixNano int64) time.Time {
	if unixNano == 0 {
		return time.Time{}
	}
	return time.Unix(0, unixNano).UTC().Truncate(time.Millisecond)
}

// labelOf is empty for an enum's first value, which stands for none.
func labelOf(value protoreflect.Enum) string {
	if value.Number() == 0 {
		return ""
	}
	return events.Label(value)
}
