// Package rescue decides what follows an attempt: finish, try again, go to the next target or give up.
// It is pure. A waiting call sleeps between its decisions; a job stores its Progress and frees its worker.
package rescue

import "time"

// Policy is what a request asked for by its X-Retry-* and X-Failover-On headers.
type Policy struct {
	// Retries is the number of extra attempts at each target.
	Retries int `cbor:"1,keyasint,omitempty"`
	// Delay is the base of the backoff, and MaxDelay the cap on one wait.
	Delay    time.Duration `cbor:"2,keyasint,omitempty"`
	MaxDelay time.Duration `cbor:"3,keyasint,omitempty"`
	// RetryOn and FailoverOn narrow which failures are retried and passed on. Empty means all of them.
	RetryOn    Failures `cbor:"4,keyasint,omitzero"`
	FailoverOn Failures `cbor:"5,keyasint,omitzero"`
}

// Progress is all that a call remembers between attempts. The zero value is a call that has not begun.
// It holds nothing secret, so a job's events carry it in the clear.
type Progress struct {
	// Target is the position of the target whose turn it is, and Tries the attempts made there.
	Target int `cbor:"1,keyasint,omitempty"`
	Tries  int `cbor:"2,keyasint,omitempty"`
	// Attempts counts the attempts at all targets.
	Attempts int `cbor:"3,keyasint,omitempty"`
	// Indeterminate lists the attempts of a write that may have been applied and that no response has resolved.
	Indeterminate []IndeterminateWrite `cbor:"4,keyasint,omitempty"`
	// OutOfRace lists the targets that a racing job has given up.
	OutOfRace []int `cbor:"5,keyasint,omitempty"`
}
