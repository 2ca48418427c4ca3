package job

import (
	"time"

	"mirapi/events"
	"mirapi/internal/rescue"
)

// MayHaveRunSinceBackup reports whether the gateway that a backup is from could have sent the job's write between
// the backup and now: by itself, or in a replay.
func MayHaveRunSinceBackup(j *events.Job, now time.Time) bool {
	return isWrite(j) && j.GetState() != events.Job_ANSWERED && j.GetDueUnixNano() <= now.UnixNano()
}

// Restore records that a job of a backup may have been applied at any of its targets since backupTime. That counts as
// a reset, so the job's next step decides whether it may be sent again.
func Restore(j *events.Job, plan rescue.Plan, backupTime, now time.Time) {
	note(j, &events.JobStep{Kind: events.JobStep_RESTORED}, now)
	progress, since := Progress(j), backupTime
	if due := time.Unix(0, j.GetDueUnixNano()); j.GetState() == events.Job_WAITING && due.After(since) {
		since = due
	}
	cause := events.Cause_RESET
	if Ended(j) && plan.CheckResend(rescue.Progress{}.WithLostAttempts(plan.Targets, cause, since).Indeterminate, 0).Allows(now) {
		cause = events.Cause_RESTORED
	}
	setProgress(j, progress.WithLostAttempts(plan.Targets, cause, since))
}
