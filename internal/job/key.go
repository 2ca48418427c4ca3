package job

import (
	"slices"
	"time"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/rescue"
)

// HoldsKey reports whether a request with the job's deduplication key, which arrived then, is its duplicate.
func HoldsKey(j *events.Job, arrived time.Time) bool {
	ttl := time.Duration(j.GetDedup().GetTtlNanos())
	switch {
	case !j.GetDedup().GetNamed():
		return arrived.Before(ID(j).Time().Add(ttl))
	case !Ended(j):
		return true
	case IsCompleted(j):
		return arrived.Before(keyRetentionEnd(j))
	case j.GetState() == events.Job_ANSWERED, j.GetFailure() == events.Job_UNAUTHORIZED: // 401, 403, 408 or 425
		return false
	}
	return arrived.Before(time.Unix(0, j.GetEndedUnixNano()).Add(ttl))
}

// IsCompleted reports whether the job's run has completed the operation that its idempotency key names.
func IsCompleted(j *events.Job) bool {
	return j.GetState() == events.Job_ANSWERED && rescue.ClassifyStatus(int(j.GetStatus())) == rescue.Final ||
		j.GetFailure() == events.Job_KEY_ANSWERED
}

// InheritedWrites returns the indeterminate writes that a request with the job's key, which arrived then, takes over.
func InheritedWrites(j *events.Job, arrived time.Time) []rescue.IndeterminateWrite {
	if !j.GetDedup().GetNamed() || IsCompleted(j) || Ended(j) && !arrived.Before(keyRetentionEnd(j)) {
		return nil
	}
	return rescue.GrantConsent(Progress(j).Indeterminate, events.Consent_CLIENT_REPEAT, j.GetKeyReplaced())
}

// Inherit adds the writes of an earlier request with the same key to a job that has not been stored yet.
func Inherit(j *events.Job, writes []rescue.IndeterminateWrite) {
	setProgress(j, Progress(j).WithIndeterminate(writes...))
}

func keyRetentionEnd(j *events.Job) time.Time {
	return time.Unix(0, j.GetEndedUnixNano()+max(j.GetDedup().GetTtlNanos(), j.GetDedup().GetRetentionNanos()))
}

// MissingWrites returns those of a synchronous request's writes that the job must add before its next attempt.
func MissingWrites(j *events.Job, writes []rescue.IndeterminateWrite) []rescue.IndeterminateWrite {
	writes = slices.Clone(writes)
	for i := range writes {
		write := &writes[i]
		write.Consent, write.KeyReplaced = events.Consent_NO_CONSENT, write.KeyReplaced || j.GetKeyReplaced()
		if j.GetForced() && write.At.UnixNano() < j.GetStartedUnixNano() {
			write.Consent = events.Consent_OVERRIDE
		}
	}
	return Progress(j).MissingWrites(writes)
}

// Postpone returns the outcome of a step that sends nothing and is due again after wait. writes are added to the job's.
func Postpone(j *events.Job, writes []rescue.IndeterminateWrite, wait time.Duration) *Outcome {
	return &Outcome{Progress: Progress(j).WithIndeterminate(writes...), Again: true, NextHost: TargetHost(j), NextEndpoint: int(j.GetTargetEndpoint()), Wait: wait}
}

// ShareResult returns the outcome of a job whose operation a synchronous request has completed. result is nil if the
// response was not stored. A response to other credentials is not shared.
func ShareResult(j *events.Job, result *call.Result, sameCredentials bool) *Outcome {
	o := &Outcome{Progress: Progress(j), Shared: true}
	if result == nil || !sameCredentials {
		o.Failure = events.Job_KEY_ANSWERED
		o.Message = "A synchronous request with the same idempotency key has completed this operation, so the job was not sent again."
		return o
	}
	// That request had inherited the job's indeterminate writes, and has resolved those that it could.
	o.Progress.Indeterminate = result.Progress.Indeterminate
	o.Status, o.Reply, o.Final = result.Reply.Status, result.Reply.Detached(), true
	return o
}
