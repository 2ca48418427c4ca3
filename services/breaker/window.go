package breaker

import "time"

// A circuit opens when at least minFailures attempts failed, and they make up at least half of the last
// windowAttempts attempts within windowSpan.
const (
	minFailures    = 5
	minSuccesses   = 5
	windowAttempts = 100
	windowSpan     = time.Minute
)

// window is a host's latest attempts, oldest first, as runs of like outcomes.
type window struct {
	runs               []run
	attempts, failures int
}

type run struct {
	at     time.Time
	count  int
	failed bool
}

// add takes in count like attempts, and reports whether they leave the host due to be opened.
func (w *window) add(at time.Time, count int, failed bool) bool {
	for len(w.runs) > 0 && at.Sub(w.runs[0].at) > windowSpan {
		w.drop(w.runs[0].count)
	}
	w.runs = append(w.runs, run{at: at, count: count, failed: failed})
	w.attempts += count
	if failed {
		w.failures += count
	}
	for w.attempts > windowAttempts {
		w.drop(min(w.attempts-windowAttempts, w.runs[0].count))
	}
	return failed && w.failures >= minFailures && 2*w.failures >= w.attempts
}

// isHealthy reports whether the attempts close an open circuit. It asks for more than the half that keeps a circuit
// closed, so that a host near that threshold does not flap.
func (w *window) isHealthy() bool {
	successes := w.attempts - w.failures
	return successes >= minSuccesses && 4*successes >= 3*w.attempts
}

// drop forgets n attempts of the oldest run.
func (w *window) drop(n int) {
	oldest := &w.runs[0]
	w.attempts -= n
	if oldest.failed {
		w.failures -= n
	}
	if oldest.count -= n; oldest.count == 0 {
		w.runs = w.runs[1:]
	}
}

// stale reports whether every attempt has left the window by now.
func (w *window) stale(now time.Time) bool {
	return len(w.runs) == 0 || now.Sub(w.runs[len(w.runs)-1].at) > windowSpan
}
