package job

import (
	"time"

	"mirapi/events"
	"mirapi/internal/rescue"
)

// ReplayOptions are an operator's choices for a replay.
type ReplayOptions struct {
	// Forced resends a write even if an earlier attempt or request may have applied it, and no key protects it.
	Forced bool
	// NewKey is true if the run has another upstream idempotency key than the earlier ones.
	NewKey bool
}

// Replay starts a new run of a job that has ended, with a fresh count and deadline. The old run's callback stops.
func Replay(j *events.Job, options ReplayOptions, now time.Time) error {
	if !Ended(j) {
		return ErrNotEnded
	}
	j.Run++
	note(j, &events.JobStep{Kind: events.JobStep_REPLAYED}, now)
	consent := events.Consent_BULK_REPLAY
	if options.Forced {
		consent = events.Consent_OVERRIDE
	}
	setProgress(j, rescue.Progress{Indeterminate: rescue.GrantConsent(Progress(j).Indeterminate, consent, options.NewKey)})
	j.TargetHost, j.TargetEndpoint, j.InterruptionCount, j.Forced = "", 0, 0, options.Forced
	j.KeyReplaced = j.GetKeyReplaced() || options.NewKey
	j.Status, j.Cause, j.Failure, j.Message, j.Rescue = 0, 0, 0, "", 0
	j.Result, j.KeyAnswered = nil, false
	j.StartedUnixNano, j.EndedUnixNano = now.UnixNano(), 0
	j.DeadlineUnixNano = now.UnixNano() + j.GetLifetimeNanos()
	if old := j.GetCallback(); old != nil {
		j.Callback = NewCallback(old.GetHost(), old.GetSealedUrl())
	}
	wait(j, now)
	return nil
}

// CheckBulkReplay returns until when a replay by filter may send the job again under its upstream key. The run asks
// again before each attempt.
func CheckBulkReplay(j *events.Job) rescue.ResendVerdict {
	if len(j.GetIndeterminateWrites()) == 0 {
		return rescue.ResendVerdict{}
	}
	writes := rescue.GrantConsent(Progress(j).Indeterminate, events.Consent_BULK_REPLAY, false)
	plan := rescue.Plan{Policy: &rescue.Policy{}, Targets: []rescue.Destination{{Host: writes[0].Host, Endpoint: writes[0].Endpoint}}}
	return plan.CheckResend(writes, 0)
}
