// Package late watches for cancellation only once work has turned out to be slow.
//
// Setting up and ending a watch costs more than parsing a request's headers, and most calls end before it could
// matter. Work that is cancelled in its first moments is stopped when the grace is over.
package late

import (
	"context"
	"math"
	"time"
)

// Grace is how long work may go unwatched. It is about what a busy process takes to notice a closed socket anyway.
const Grace = 5 * time.Millisecond

// Task runs a function in its own goroutine, Grace after each Start, unless Stop comes first.
type Task[T any] struct {
	timer  *time.Timer
	result chan T
}

// NewTask returns a task that has not been started.
func NewTask[T any](run func() T) *Task[T] {
	t := &Task[T]{result: make(chan T, 1)}
	t.timer = time.AfterFunc(math.MaxInt64, func() { t.result <- run() })
	t.timer.Stop()
	return t
}

// Start begins the grace.
func (t *Task[T]) Start() { t.timer.Reset(Grace) }

// Stop comes once for each Start. If the grace is over, it waits for the function and returns its result.
func (t *Task[T]) Stop() (result T, ran bool) {
	if t.timer.Stop() {
		return result, false
	}
	return <-t.result, true
}

// Watch is context.AfterFunc, begun after Grace. It can be used again once stopped.
type Watch struct {
	ctx context.Context
	// begin gives the means to stop a watch whose grace has passed.
	begin *Task[func() bool]
}

// NewWatch returns a watch that calls then, in its own goroutine, if a context ends while it is watched.
func NewWatch(then func()) *Watch {
	w := new(Watch)
	w.begin = NewTask(func() func() bool { return context.AfterFunc(w.ctx, then) })
	return w
}

// Start watches ctx until Stop is called.
func (w *Watch) Start(ctx context.Context) {
	w.ctx = ctx
	w.begin.Start()
}

// Stop ends the watch, once for each Start. It reports whether it was in time to keep the function from being called.
func (w *Watch) Stop() bool {
	stop, begun := w.begin.Stop()
	w.ctx = nil
	return !begun || stop()
}
