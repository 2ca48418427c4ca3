package job

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/rescue"
)

// Outcome is what came of one step of the engine.
type Outcome struct {
	// Host, Status and Cause describe the attempt. Host is empty if the step made none.
	Host   string
	Status int
	Cause  events.Cause
	// Reply is nil unless a whole one came. Final is true if it is not a failure that the policy could retry.
	Reply    *call.Reply
	Final    bool
	Progress rescue.Progress
	// Interrupted is true if the executor was lost during the attempt.
	Interrupted bool
	// Shared is true if a synchronous request with the same idempotency key has completed the operation.
	Shared bool

	// Again says that the run goes on at NextHost, after Wait.
	Again        bool
	NextHost     string
	NextEndpoint int
	Wait         time.Duration
	// Otherwise it has failed for the reason that Message explains or, without a Failure, been answered.
	Failure events.Job_Failure
	Message string
	Rescue  events.Rescue
}

// OutcomeOf reads the result of a step that began with that progress.
func OutcomeOf(c *call.Call, before rescue.Progress, result *call.Result) *Outcome {
	o := &Outcome{
		Host: c.Targets[before.Target].URL.Host, Cause: result.Cause, Progress: result.Progress, Rescue: result.Rescue,
		Final: result.Answered, Interrupted: result.Interrupted,
	}
	if reply := result.Reply; reply != nil {
		if o.Status = reply.Status; reply.Rest == nil {
			o.Reply = reply
		}
	}
	switch {
	case result.Interrupted:
		o.Again, o.NextHost, o.Progress.Attempts = true, o.Host, before.Attempts
		return o
	case result.Again:
		next := c.Plan().Targets[o.Progress.Target]
		o.Again, o.NextHost, o.NextEndpoint, o.Wait = true, next.Host, next.Endpoint, result.Wait
	case o.Status == http.StatusUnauthorized && before.Target == 0:
		o.Failure, o.Message = events.Job_UNAUTHORIZED, "The upstream rejected the job's credentials with status 401."
	case !result.Answered:
		o.Failure, o.Message = classifyFailure(result.Reason), explain(o, result)
	case o.Status >= http.StatusBadRequest && len(o.Progress.Indeterminate) > 0:
		o.Failure = events.Job_NOT_RETRYABLE
		o.Message = fmt.Sprintf("The last attempt got status %d, but an earlier one may have been applied.", o.Status)
	}
	if o.Progress.Attempts == before.Attempts && o.Failure != events.Job_NOT_SENDABLE {
		o.Host = ""
	}
	return o
}

func classifyFailure(reason events.Reason) events.Job_Failure {
	switch {
	case rescue.IsResendDenied(reason):
		return events.Job_UNSAFE_TO_REPEAT
	case reason == events.Reason_RETRIES_SPENT:
		return events.Job_RETRIES_SPENT
	case reason == events.Reason_OUT_OF_TIME:
		return events.Job_EXPIRED
	case reason == events.Reason_HELD_BACK:
		return events.Job_NOT_SENDABLE
	}
	return events.Job_NOT_RETRYABLE
}

func explain(o *Outcome, result *call.Result) string {
	what := fmt.Sprintf("The last attempt got status %d.", o.Status)
	if result.Problem != nil {
		what = strings.ToValidUTF8(result.Problem.Detail, "?")
	}
	if o.Cause == events.Cause_NOT_SENDABLE || o.Cause == events.Cause_RESEND_DENIED { // the problem has the reason
		return what
	}
	return fmt.Sprintf("%s The job was given up because %s.", what, result.Reason.Explain())
}

// Unreadable is the outcome of a job whose stored request does not open.
func Unreadable(j *events.Job) *Outcome {
	return &Outcome{Progress: Progress(j), Failure: events.Job_UNREADABLE, Message: "The job's stored request is damaged."}
}

// RefuseReply turns an answer whose body was above the limit into a failure. A write has then been applied.
func (o *Outcome) RefuseReply(c *call.Call, limit int, began time.Time) {
	o.Reply, o.Failure = nil, events.Job_RESULT_TOO_LARGE
	o.Message = fmt.Sprintf("The upstream answered with status %d and a body above %d MiB, which a job cannot keep. "+
		"The call did happen, and was not tried again.", o.Status, limit>>20)
	if c.IsWrite() {
		o.Progress = o.Progress.WithLostAttempts(c.Plan().Targets[o.Progress.Target:][:1], events.Cause_CANCELLED, began)
	}
}

// Answered reports whether the outcome is an upstream's answer.
func (o *Outcome) Answered() bool { return !o.Again && o.Failure == events.Job_NO_FAILURE }

// KeepsReply reports whether the outcome's reply becomes the job's result. That is the answer or, as for a waiting
// caller, the last failed reply of the first target that ended with one.
func KeepsReply(j *events.Job, o *Outcome) bool {
	leavesTarget := !o.Again || o.Progress.Target != int(j.GetTarget())
	return o.Reply != nil && (o.Final || leavesTarget && j.GetResult() == nil)
}

// FailedStatus returns the upstream's status or, if none replied, the one that a waiting caller would have got.
func FailedStatus(j *events.Job) int {
	switch {
	case j.GetStatus() != 0:
		return int(j.GetStatus())
	case j.GetCause() == events.Cause_TIMEOUT, j.GetFailure() == events.Job_EXPIRED:
		return http.StatusGatewayTimeout
	}
	return http.StatusBadGateway
}
