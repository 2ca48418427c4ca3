// Package connlimit keeps client and upstream connections from using the file descriptors that storage needs.
// JetStream reports a failed open as a missing message, and stops writing after a failed write.
package connlimit

import (
	"math"
	"sync"
	"syscall"
)

// Limiter counts open connections. The last eighth of its capacity is kept for new clients and for tenants that have
// few upstream connections, so that one tenant's hanging requests do not block the others.
type Limiter struct {
	capacity, headroom int
	// closeIdle closes one idle connection, and reports whether there was one.
	closeIdle func() bool

	mu            sync.Mutex
	openCount     int
	countByTenant map[string]int
	rejectedCount int64
}

// ProcessLimit returns the number of file descriptors that this process may open.
func ProcessLimit() (int, error) {
	var limit syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, math.MaxInt32)), err
}

// New returns a limiter that leaves an eighth of descriptorLimit, at least 64 and at most 512, to storage, DNS and
// the admin port.
func New(descriptorLimit int) *Limiter {
	reserved := min(max(descriptorLimit/8, 64), 512, descriptorLimit/2)
	capacity := descriptorLimit - reserved
	return &Limiter{
		capacity: capacity, headroom: min(capacity/8, 1024),
		closeIdle: func() bool { return false }, countByTenant: map[string]int{},
	}
}

// SetIdleCloser sets the function that frees a connection at the limit. Call it before the limiter is used.
func (l *Limiter) SetIdleCloser(closeIdle func() bool) { l.closeIdle = closeIdle }

// AcquireInbound counts a client's connection. release may be called more than once.
func (l *Limiter) AcquireInbound() (release func(), ok bool) {
	return l.acquire("", func() bool { return l.openCount < l.capacity-l.headroom/2 })
}

// AcquireOutbound counts a connection that the tenant's request opens. release may be called more than once.
func (l *Limiter) AcquireOutbound(tenant string) (release func(), ok bool) {
	return l.acquire(tenant, func() bool {
		return l.openCount < l.capacity-l.headroom || l.openCount < l.capacity && l.countByTenant[tenant] <= l.headroom/4
	})
}

// acquire calls hasCapacity with mu held.
func (l *Limiter) acquire(tenant string, hasCapacity func() bool) (release func(), ok bool) {
	for !l.tryAcquire(tenant, hasCapacity) {
		if !l.closeIdle() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.rejectedCount++
			return nil, false
		}
	}
	return sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.openCount--
		l.countByTenant[tenant]--
	}), true
}

func (l *Limiter) tryAcquire(tenant string, hasCapacity func() bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !hasCapacity() {
		return false
	}
	l.openCount++
	l.countByTenant[tenant]++
	return true
}

// Stats is a snapshot of a Limiter's counters.
type Stats struct{ OpenCount, Capacity, RejectedCount int64 }

// Stats returns the current counters.
func (l *Limiter) Stats() Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Stats{OpenCount: int64(l.openCount), Capacity: int64(l.capacity), RejectedCount: l.rejectedCount}
}
