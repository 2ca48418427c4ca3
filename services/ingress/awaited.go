package ingress

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"mirapi/internal/pause"
	"mirapi/internal/state"
)

// awaitedCheck is how often work whose own caller has hung up looks whether a duplicate still waits.
const awaitedCheck = 100 * time.Millisecond

// awaited is a context that ends when the caller has hung up and no duplicate is waiting.
//
// Most calls end before anything has waited on their context. So the real one, work, is made only when something
// does, or when the caller has gone. From then on it gives every answer, which keeps Done and Err in step.
type awaited struct {
	caller context.Context
	lease  state.Lease

	once sync.Once
	made atomic.Bool
	work context.Context
	stop func()
}

// ended stands in for work that ended before it was made.
var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

func (a *awaited) watch() context.Context {
	a.once.Do(func() {
		work, cancel := context.WithCancel(context.WithoutCancel(a.caller))
		if a.caller.Err() != nil && !a.lease.Awaited(work) {
			cancel() // at once, so that no further attempt starts
		}
		unwatch := context.AfterFunc(a.caller, func() {
			for work.Err() == nil && a.lease.Awaited(work) {
				pause.For(work, awaitedCheck)
			}
			cancel()
		})
		a.work, a.stop = work, func() { unwatch(); cancel() }
		a.made.Store(true)
	})
	return a.work
}

// end cancels the context, once the work is over.
func (a *awaited) end() {
	a.once.Do(func() {
		a.work, a.stop = ended, func() {}
		a.made.Store(true)
	})
	a.stop()
}

func (a *awaited) Deadline() (time.Time, bool) { return time.Time{}, false }

func (a *awaited) Done() <-chan struct{} { return a.watch().Done() }

func (a *awaited) Err() error {
	if !a.made.Load() && a.caller.Err() == nil {
		return nil
	}
	return a.watch().Err()
}

func (a *awaited) Value(key any) any {
	if a.made.Load() && a.work != ended {
		return a.work.Value(key) // lets a child context register with it, in place of starting a goroutine
	}
	return a.caller.Value(key)
}
