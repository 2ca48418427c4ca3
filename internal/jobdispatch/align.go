package jobdispatch

import (
	"time"

	"mirapi/internal/jobindex"
)

const (
	// largeBacklog is the number of tasks from which their jobs no longer fit the store's caches.
	largeBacklog = 20_000
	// longWait is the wait from which a second more does not matter.
	longWait = 10 * time.Second
)

// aligned returns when to start a job of a large backlog: after a long wait, on the next whole second. The scheduler
// then has many start together, in the order of the stream. One by one, each would have a block of 8 MB loaded for it.
func aligned(e *jobindex.Entry, now time.Time) int64 {
	start := wholeSecond(e.Due)
	nearDeadline := e.Until != 0 && e.Until-start < int64(longWait)
	if e.Due-now.UnixNano() < int64(longWait) || nearDeadline {
		return e.Due
	}
	return start
}

func wholeSecond(nanos int64) int64 {
	return time.Unix(0, nanos-1).Truncate(time.Second).Add(time.Second).UnixNano()
}
