package rescue

import (
	"net/http"
	"slices"
	"time"

	"mirapi/events"
	"mirapi/internal/upstream"
)

// WriteOutcome is what an attempt proves about a POST or PATCH.
type WriteOutcome uint8

const (
	// Indeterminate means that the upstream may have applied the write.
	Indeterminate WriteOutcome = iota
	// NotApplied means that the upstream did not receive the write, or rejected it before processing it.
	NotApplied
	// Final means that the upstream processed the write, and that the response is its result.
	Final
)

// statusOverloaded is Anthropic's and Cloudflare's equivalent of 503.
const statusOverloaded = 529

// ClassifyStatus returns the outcome of a write that got a response with this status.
func ClassifyStatus(status int) WriteOutcome {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestTimeout, http.StatusTooEarly,
		http.StatusTooManyRequests, http.StatusServiceUnavailable, statusOverloaded:
		return NotApplied
	}
	if status < http.StatusOK || status >= http.StatusInternalServerError {
		return Indeterminate
	}
	return Final
}

// IsKeyResult reports whether a final response with this status completes the operation that its idempotency key
// names. An error response does not while an earlier attempt is indeterminate.
func IsKeyResult(status int, indeterminate bool) bool {
	return ClassifyStatus(status) == Final && (status < http.StatusBadRequest || !indeterminate)
}

// Outcome classifies the attempt of a write.
func (a *Attempt) Outcome() WriteOutcome {
	switch {
	case a.WriteRedirected && (a.Status == 0 || a.Status >= http.StatusBadRequest):
		return Indeterminate
	case !a.Sent:
		return NotApplied
	}
	return ClassifyStatus(a.Status)
}

// IndeterminateWrite records that a POST or PATCH may have been applied at a host.
type IndeterminateWrite struct {
	Host string `cbor:"1,keyasint"`
	// Cause is TIMEOUT, RESET, CANCELLED, STATUS, REDIRECT or RESTORED. A lost executor counts as RESET.
	Cause events.Cause `cbor:"2,keyasint"`
	// At is when the earliest such attempt began.
	At time.Time `cbor:"3,keyasint"`
	// Status is set if Cause is STATUS.
	Status int `cbor:"4,keyasint,omitempty"`
	// Endpoint is the Destination's.
	Endpoint int            `cbor:"5,keyasint,omitempty"`
	Consent  events.Consent `cbor:"6,keyasint,omitempty"`
	// KeyReplaced is true if later attempts carry another upstream idempotency key.
	KeyReplaced bool `cbor:"7,keyasint,omitempty"`
}

// IsAt reports whether the attempt went to the destination.
func (w IndeterminateWrite) IsAt(destination Destination) bool {
	return w.Host == destination.Host && w.Endpoint == destination.Endpoint
}

func (w IndeterminateWrite) sameFailure(other IndeterminateWrite) bool {
	return w.Host == other.Host && w.Endpoint == other.Endpoint && w.Cause == other.Cause && w.Status == other.Status
}

// WithIndeterminate returns the progress with the writes on record. Those that differ only in At share one entry.
func (p Progress) WithIndeterminate(writes ...IndeterminateWrite) Progress {
	for _, write := range writes {
		index := slices.IndexFunc(p.Indeterminate, func(w IndeterminateWrite) bool {
			return w.sameFailure(write) && w.Consent == write.Consent && w.KeyReplaced == write.KeyReplaced
		})
		if index < 0 {
			p.Indeterminate = append(slices.Clip(p.Indeterminate), write)
		} else if write.At.Before(p.Indeterminate[index].At) {
			p.Indeterminate = slices.Clone(p.Indeterminate)
			p.Indeterminate[index] = write
		}
	}
	return p
}

// WithLostAttempts records an attempt with an unknown outcome, begun at or after since, at each destination.
func (p Progress) WithLostAttempts(destinations []Destination, cause events.Cause, since time.Time) Progress {
	for _, destination := range destinations {
		p = p.WithIndeterminate(IndeterminateWrite{Host: destination.Host, Endpoint: destination.Endpoint, Cause: cause, At: since})
	}
	return p
}

// MissingWrites returns those of another request's writes that the progress has no record of.
func (p Progress) MissingWrites(writes []IndeterminateWrite) (missing []IndeterminateWrite) {
	for _, write := range writes {
		// Consent to resend an earlier attempt does not extend to a later one.
		if !slices.ContainsFunc(p.Indeterminate, func(w IndeterminateWrite) bool {
			return w.sameFailure(write) && (w.At.Equal(write.At) || w.Consent == write.Consent && w.At.Before(write.At))
		}) {
			missing = append(missing, write)
		}
	}
	return missing
}

// GrantConsent returns the writes as a new request or run inherits them. newKey is true if it has another upstream key.
func GrantConsent(writes []IndeterminateWrite, consent events.Consent, newKey bool) []IndeterminateWrite {
	var p Progress
	for _, write := range writes {
		write.Consent, write.KeyReplaced = consent, write.KeyReplaced || newKey
		p = p.WithIndeterminate(write)
	}
	return p.Indeterminate
}

// MaybeApplied returns the hosts where a write may have been applied.
func (p Progress) MaybeApplied() []string {
	var hosts []string
	for _, write := range p.Indeterminate {
		if !slices.Contains(hosts, write.Host) {
			hosts = append(hosts, write.Host)
		}
	}
	return hosts
}

// recordOutcome adds an indeterminate attempt to the progress, or removes the writes that a final one resolves.
func (plan Plan) recordOutcome(p Progress, attempt *Attempt) Progress {
	destination := plan.Targets[p.Target]
	switch outcome := attempt.Outcome(); {
	case outcome == Indeterminate:
		write := IndeterminateWrite{Host: destination.Host, Endpoint: destination.Endpoint, Cause: attempt.Cause, At: attempt.Began}
		if attempt.WriteRedirected {
			write.Cause = events.Cause_REDIRECT
		} else if attempt.Status != 0 {
			write.Cause, write.Status = events.Cause_STATUS, attempt.Status
		}
		return p.WithIndeterminate(write)
	case outcome == Final && len(p.Indeterminate) > 0:
		p.Indeterminate = slices.DeleteFunc(slices.Clone(p.Indeterminate), func(write IndeterminateWrite) bool {
			return write.Host == destination.Host && !write.KeyReplaced && plan.resolves(write, attempt)
		})
	}
	return p
}

// resolves reports whether a final response from the same host is also the result of the earlier write.
func (plan Plan) resolves(write IndeterminateWrite, attempt *Attempt) bool {
	profile := upstream.Lookup(write.Host)
	if attempt.Status < http.StatusBadRequest {
		return profile.Keys != upstream.KeysUnsupported || profile.Generation
	}
	// Without a key that the upstream recognises, a 402 declines only the later attempt.
	return attempt.Status == http.StatusPaymentRequired && plan.SendsKey &&
		profile.Keys != upstream.KeysUnsupported && attempt.Began.Before(keyExpiry(write, profile))
}
