package rescue

import (
	"slices"
	"time"

	"mirapi/events"
	"mirapi/internal/upstream"
)

// keyExpiryMargin covers the time between the decision to resend and the request's arrival, and clock skew.
const keyExpiryMargin = time.Minute

// ResendVerdict says until when a write may be sent.
type ResendVerdict struct {
	// Reason is why the write may not be sent from Until on. It is unset if there is no limit.
	Reason events.Reason
	// Until is zero if the write may not be sent at all.
	Until time.Time
}

// Allows reports whether an attempt may start at that time.
func (v ResendVerdict) Allows(start time.Time) bool { return !v.IsLimited() || start.Before(v.Until) }

// IsLimited reports whether the write is denied now or at some later time.
func (v ResendVerdict) IsLimited() bool { return v.Reason != events.Reason_GOT_ANSWER }

// CheckResend decides whether a write with these indeterminate attempts may be sent to plan.Targets[target].
// It is the only rule on resending: retries, failover, crash recovery, restore, replay and clients' repeats all use it.
func (plan Plan) CheckResend(writes []IndeterminateWrite, target int) ResendVerdict {
	var strictest ResendVerdict
	destination := plan.Targets[target]
	attemptedHere := slices.ContainsFunc(writes, func(write IndeterminateWrite) bool { return write.IsAt(destination) })
	for _, write := range writes {
		var verdict ResendVerdict
		switch {
		case write.Consent == events.Consent_OVERRIDE && attemptedHere:
		case write.IsAt(destination):
			verdict = plan.checkSameTarget(write)
		default:
			verdict = plan.checkOtherTarget(write)
		}
		if verdict.IsLimited() && (!strictest.IsLimited() || verdict.Until.Before(strictest.Until)) {
			strictest = verdict
		}
	}
	return strictest
}

func (plan Plan) checkSameTarget(write IndeterminateWrite) ResendVerdict {
	profile, retryOn := upstream.Lookup(write.Host), plan.Policy.RetryOn
	named := retryOn.names(write.Cause, write.Status)
	switch {
	case write.Cause == events.Cause_REDIRECT:
		return ResendVerdict{Reason: events.Reason_WRITE_REDIRECTED}
	case write.Consent == events.Consent_NO_CONSENT && !retryOn.IsZero() && !named:
		return ResendVerdict{Reason: events.Reason_NOT_IN_RETRY_ON}
	case write.KeyReplaced:
		return ResendVerdict{Reason: events.Reason_NO_KEY_PROTECTION}
	// A filter selects many jobs, so support for keys must be known. A restore alone does not make a job less safe.
	case write.Consent == events.Consent_BULK_REPLAY && profile.Keys == upstream.KeysAssumed && write.Cause != events.Cause_RESTORED:
		return ResendVerdict{Reason: events.Reason_NO_KEY_PROTECTION}
	case profile.Keys != upstream.KeysUnsupported:
		return ResendVerdict{Reason: events.Reason_KEY_MAY_BE_FORGOTTEN, Until: keyExpiry(write, profile)}
	case write.Consent != events.Consent_BULK_REPLAY && (named || profile.Generation):
		return ResendVerdict{}
	}
	return ResendVerdict{Reason: events.Reason_NO_KEY_PROTECTION}
}

func (plan Plan) checkOtherTarget(write IndeterminateWrite) ResendVerdict {
	failoverOn := plan.Policy.FailoverOn
	switch {
	case plan.Race:
	case write.Cause == events.Cause_REDIRECT:
		return ResendVerdict{Reason: events.Reason_WRITE_REDIRECTED}
	case write.Consent == events.Consent_BULK_REPLAY:
		return ResendVerdict{Reason: events.Reason_COULD_APPLY_TWICE}
	case failoverOn.names(write.Cause, write.Status):
	case write.Cause == events.Cause_STATUS && upstream.Lookup(write.Host).Generation:
	case plan.CallerKeyed, !failoverOn.IsZero():
		return ResendVerdict{Reason: events.Reason_COULD_APPLY_TWICE}
	}
	return ResendVerdict{}
}

func keyExpiry(write IndeterminateWrite, profile *upstream.Profile) time.Time {
	return write.At.Add(profile.KeyTTL - keyExpiryMargin)
}

// IsProtectedByKey reports whether the upstream's idempotency key makes a repeat of this write safe even if the
// gateway has no record of the first attempt.
func (plan Plan) IsProtectedByKey() bool {
	profile := upstream.Lookup(plan.Targets[0].Host)
	return len(plan.Targets) == 1 && (profile.Keys != upstream.KeysUnsupported || profile.Generation)
}
