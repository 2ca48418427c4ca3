// Package crowd lets the requests of a busy one-core process make their system calls back to back.
//
// When each request goes from parsing to the kernel and back by itself, the two keep pushing each other out of the
// processor's caches. If requests step aside just before a system call, each stage runs for all of them in turn, which
// saves about a sixth of the time. With more cores it gains nothing, and with few requests it only costs.
package crowd

import (
	"runtime"
	"sync/atomic"
)

// few is the number of requests up to which stepping aside does not pay.
const few = 8

// Crowd counts the requests that are at one kind of work.
type Crowd struct {
	oneCore bool
	size    atomic.Int32
}

// New returns an empty crowd.
func New() *Crowd { return &Crowd{oneCore: OneCore()} }

// OneCore reports whether the process runs one goroutine at a time. It takes the scheduler's lock, so ask once.
func OneCore() bool { return runtime.GOMAXPROCS(0) == 1 }

// Enter counts a request until it calls Leave.
func (c *Crowd) Enter() { c.size.Add(1) }

// Leave ends what Enter began.
func (c *Crowd) Leave() { c.size.Add(-1) }

// Large reports whether there are more than a few requests.
func (c *Crowd) Large() bool { return c.size.Load() > few }

// Pays reports whether stepping aside does.
func (c *Crowd) Pays() bool { return c.oneCore && c.Large() }

// StepAside lets the other requests catch up, if that pays.
func (c *Crowd) StepAside() {
	if c.Pays() {
		runtime.Gosched()
	}
}
