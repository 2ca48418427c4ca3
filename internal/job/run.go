package job

import (
	"fmt"
	"time"

	"mirapi/events"
	"mirapi/internal/rescue"
)

// maxInterruptions is how often one run is resumed after its executor was lost. The job itself may be what ends them.
const maxInterruptions = 5

// Claim starts an attempt. racing names the hosts of a race, and is nil for an attempt at one target.
func Claim(j *events.Job, worker uint64, racing []string, now time.Time) error {
	if Ended(j) {
		return ErrEnded
	}
	if j.GetState() == events.Job_RUNNING {
		return ErrRunning
	}
	j.State, j.Worker, j.Racing, j.DueUnixNano = events.Job_RUNNING, worker, racing, now.UnixNano()
	j.Turn++
	return nil
}

// Conclude records a step. A step that sent nothing needs no claim before it.
func Conclude(j *events.Job, o *Outcome, now time.Time) error {
	if Ended(j) {
		return ErrEnded
	}
	switch {
	case o.Interrupted:
		noteInterruption(j, now)
	case o.Shared:
		note(j, &events.JobStep{Kind: events.JobStep_SHARED, Status: int32(o.Status)}, now)
		j.KeyAnswered = true
	case o.Host != "":
		note(j, &events.JobStep{Host: o.Host, Status: int32(o.Status), Cause: o.Cause}, now)
	case !o.Again:
		note(j, &events.JobStep{Kind: events.JobStep_GAVE_UP}, now)
	case o.Progress.Target != int(j.GetTarget()):
		note(j, &events.JobStep{Kind: events.JobStep_SKIPPED, Host: TargetHost(j)}, now)
	default: // a postponement can recur every second, and would displace the attempts from the history
		j.Turn++
	}
	if o.Final || o.Host != "" && j.GetResult() == nil {
		j.Status, j.Cause = int32(o.Status), o.Cause
	}
	setProgress(j, o.Progress)
	switch {
	case o.Again:
		if j.TargetHost = o.NextHost; o.NextHost == j.GetHost() {
			j.TargetHost = ""
		}
		j.TargetEndpoint = int32(o.NextEndpoint)
		wait(j, now.Add(o.Wait))
	case o.Answered():
		j.Rescue = o.Rescue
		end(j, events.Job_ANSWERED, now)
	default:
		j.Failure, j.Message = o.Failure, o.Message
		end(j, events.Job_FAILED, now)
	}
	return nil
}

// Interrupt takes a running job back from an executor that has gone. The attempt counts as a reset but uses no retry.
// The job is due at once, and its next step decides whether it may be sent again.
func Interrupt(j *events.Job, now time.Time) error {
	if j.GetState() != events.Job_RUNNING {
		return ErrNotRunning
	}
	noteInterruption(j, now)
	recordLostAttempt(j, events.Cause_RESET)
	if j.GetResult() == nil {
		j.Status, j.Cause = 0, events.Cause_RESET
	}
	if j.GetInterruptionCount() <= maxInterruptions {
		wait(j, now)
		return nil
	}
	j.Failure = events.Job_RETRIES_SPENT
	j.Message = fmt.Sprintf("The job's executor was lost during %d attempts, so it was not sent again.", j.GetInterruptionCount())
	end(j, events.Job_FAILED, now)
	return nil
}

func noteInterruption(j *events.Job, now time.Time) {
	note(j, &events.JobStep{Kind: events.JobStep_INTERRUPTED, Host: TargetHost(j), Cause: events.Cause_RESET}, now)
	j.InterruptionCount++
}

// FailInternally ends a job whose worker panicked.
func FailInternally(j *events.Job, now time.Time) error {
	if err := recordAbort(j, events.JobStep_GAVE_UP, events.Cause_RESET, now); err != nil {
		return err
	}
	j.Failure, j.Message = events.Job_INTERNAL_ERROR, "The gateway failed unexpectedly. Its log has the cause under this job's id."
	end(j, events.Job_FAILED, now)
	return nil
}

// Cancel ends an unfinished job, which then gets no callback. An attempt under way may still arrive.
func Cancel(j *events.Job, now time.Time) error {
	if err := recordAbort(j, events.JobStep_CANCELLED, events.Cause_CANCELLED, now); err != nil {
		return err
	}
	end(j, events.Job_CANCELLED, now)
	return nil
}

// recordAbort adds a step of this kind to an unfinished job's history, and records a running attempt as lost.
func recordAbort(j *events.Job, kind events.JobStep_Kind, cause events.Cause, now time.Time) error {
	if Ended(j) {
		return ErrEnded
	}
	note(j, &events.JobStep{Kind: kind}, now)
	if j.GetState() == events.Job_RUNNING {
		recordLostAttempt(j, cause)
	}
	return nil
}

// recordLostAttempt records that the running attempt, whose outcome will never be known, may have been applied.
func recordLostAttempt(j *events.Job, cause events.Cause) {
	if !isWrite(j) {
		return
	}
	destinations := []rescue.Destination{{Host: TargetHost(j), Endpoint: int(j.GetTargetEndpoint())}}
	if len(j.GetRacing()) > 0 {
		destinations = nil
		for _, host := range j.GetRacing() {
			destinations = rescue.AppendDestination(destinations, host, false)
		}
	}
	setProgress(j, Progress(j).WithLostAttempts(destinations, cause, time.Unix(0, j.GetDueUnixNano())))
}

func wait(j *events.Job, due time.Time) {
	j.State, j.Worker, j.Racing, j.DueUnixNano = events.Job_WAITING, 0, nil, due.UnixNano()
}

func end(j *events.Job, state events.Job_State, now time.Time) {
	j.State, j.Worker, j.Racing, j.DueUnixNano, j.EndedUnixNano = state, 0, nil, 0, now.UnixNano()
	switch callback := j.GetCallback(); {
	case callback == nil:
	case state == events.Job_CANCELLED:
		callback.State = events.JobCallback_CANCELLED
	default:
		startCallback(callback, now)
	}
}
