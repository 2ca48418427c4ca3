package ingress

import (
	"slices"
	"time"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/rescue"
	"mirapi/internal/socket"
	"mirapi/internal/state"
)

const (
	// unsettledFor is how long the retry of a write whose caller never learned its outcome is known as one, at least.
	unsettledFor = time.Minute
	// writeRetention is how long the record of a keyed write is stored without X-Proxy-Idempotency-TTL, unless evicted.
	writeRetention = 24 * time.Hour
)

// inherit makes the call a continuation of an earlier write that may have been applied.
func (r *request) inherit(earlier *state.Unsettled) {
	if earlier == nil {
		return
	}
	if !r.claim.Keyed && earlier.UpstreamKey != "" {
		r.call.UpstreamKey = earlier.UpstreamKey
	}
	if r.call.CallerKeyed {
		r.call.Indeterminate = rescue.GrantConsent(earlier.Indeterminate, events.Consent_CLIENT_REPEAT, false)
		return
	}
	// Without a key the request may be a deliberate second write, so the earlier one never stops it.
	r.call.Indeterminate = slices.DeleteFunc(rescue.GrantConsent(earlier.Indeterminate, events.Consent_OVERRIDE, false), func(w rescue.IndeterminateWrite) bool {
		return !slices.ContainsFunc(r.call.Targets, func(t call.Target) bool { return t.URL.Host == w.Host })
	})
}

// hasDefaultRetention reports whether the request's record is stored for writeRetention.
func (r *request) hasDefaultRetention() bool { return r.controls.DefaultTTL && r.call.IsWrite() }

// withRetention returns the record with its lifetime, of which the first guaranteed part cannot be evicted.
func (r *request) withRetention(record state.IdempotencyRecord, guaranteed time.Duration) state.IdempotencyRecord {
	if record.Keep = guaranteed; r.hasDefaultRetention() {
		record.Keep, record.EvictableAfter = writeRetention, guaranteed
	}
	return record
}

// buildUnsettledRecord returns the record that passes writes on to the next request with the key, if there are any.
func (r *request) buildUnsettledRecord(writes []rescue.IndeterminateWrite) state.IdempotencyRecord {
	if len(writes) == 0 {
		return state.IdempotencyRecord{}
	}
	unsettled := &state.Unsettled{UpstreamKey: r.call.UpstreamKey, Indeterminate: writes, Operation: r.operation}
	return r.withRetention(state.IdempotencyRecord{Unsettled: unsettled}, max(unsettledFor, r.controls.ReplayFor))
}

// buildIdempotencyRecord returns what the request leaves to its duplicates: those that are waiting, and later ones.
func (r *request) buildIdempotencyRecord(result *call.Result) state.IdempotencyRecord {
	var shared *state.Shared
	if !result.Abandoned { // one that joined at the last moment must run, not share a cancellation
		shared = &state.Shared{From: r.call.ID, Result: r.shareable(result), Operation: r.operation, Content: r.claim.Content}
	}
	completed, stored := result.IsKeyResult(), shared != nil && shared.Result != nil
	if completed && r.controls.ReplayFor > 0 && (stored || r.claim.Keyed) {
		return r.withRetention(state.IdempotencyRecord{Shared: shared}, r.controls.ReplayFor)
	}
	record := state.IdempotencyRecord{}
	switch disconnected := r.call.IsWrite() && !r.claim.Keyed && socket.HungUp(r.ctx); {
	case completed && disconnected && stored:
		record.Keep, record.Once = unsettledFor, true
	case !completed && len(result.Progress.Indeterminate) > 0:
		record = r.buildUnsettledRecord(result.Progress.Indeterminate)
	case disconnected:
		record.Keep = max(unsettledFor, r.controls.ReplayFor)
		record.Unsettled = &state.Unsettled{UpstreamKey: r.call.UpstreamKey, Indeterminate: result.Progress.Indeterminate}
	}
	record.Shared = shared
	return record
}

// shareable returns the result if duplicates may have it, and otherwise nil.
func (r *request) shareable(result *call.Result) *call.Result {
	// Only a key says that two requests are one user's. A cookie for one of two strangers must not reach both.
	if reply := result.Reply; reply != nil && (reply.Rest != nil || !r.claim.Keyed && len(reply.Header["Set-Cookie"]) > 0) {
		return nil
	}
	return result
}
