package job

import (
	"cmp"
	"time"

	"mirapi/events"
	"mirapi/internal/rescue"
)

// Upgrade adds the indeterminate writes that a job stored without RecordsServerErrors has only in its history.
func Upgrade(j *events.Job) {
	if j.GetRecordsServerErrors() {
		return
	}
	j.RecordsServerErrors = true
	if !isWrite(j) || j.GetState() == events.Job_ANSWERED {
		return
	}
	progress := Progress(j)
	for _, step := range j.GetHistory() {
		status := int(step.GetStatus())
		if step.GetKind() == events.JobStep_ATTEMPT && status != 0 && rescue.ClassifyStatus(status) == rescue.Indeterminate {
			progress = progress.WithIndeterminate(rescue.IndeterminateWrite{
				Host: cmp.Or(step.GetHost(), j.GetHost()), Cause: events.Cause_STATUS, Status: status, At: time.Unix(0, step.GetAtUnixNano()),
			})
		}
	}
	// An operator has already chosen to send a replayed job again.
	if j.GetRun() > 1 && !Ended(j) {
		progress.Indeterminate = rescue.GrantConsent(progress.Indeterminate, events.Consent_OVERRIDE, false)
	}
	setProgress(j, progress)
}
