// Package budget bounds the memory that bodies take, in all and for each tenant.
package budget

import (
	"context"
	"errors"
	"sync"
	"time"

	"mirapi/internal/pause"
)

// ErrExhausted means that the bytes would exceed the budget, or the tenant's half of it.
var ErrExhausted = errors.New("the memory for bodies is in use")

// pollInterval is how often a blocking hold checks for free memory.
const pollInterval = 20 * time.Millisecond

// Budget counts the bytes of bodies in memory. One tenant may use half, so that the others always find room.
type Budget struct {
	limit int64

	mu       sync.Mutex
	used     int64
	byTenant map[string]*tenantUsage
}

type tenantUsage struct {
	bytes int64
	// overdraftOwner may exceed the limit, for as long as overdraftHoldCount of its holds have not been released.
	overdraftOwner     [16]byte
	overdraftHoldCount int
}

// New returns a budget of limit bytes.
func New(limit int64) *Budget {
	return &Budget{limit: limit, byTenant: map[string]*tenantUsage{}}
}

// Used returns the bytes that are held now.
func (b *Budget) Used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

// Hold returns an empty hold for one piece of the tenant's work.
func (b *Budget) Hold(tenant string) Hold { return Hold{budget: b, tenant: tenant} }

// Hold is the share of a budget that one piece of work has taken. The zero Hold can only be released.
type Hold struct {
	budget *Budget
	tenant string
	bytes  int64
	// usage is the tenant's entry in the budget, once it has been looked up.
	usage *tenantUsage

	// blockUntil is set for a blocking hold.
	blockUntil context.Context
	owner      [16]byte
	overdrawn  bool
	waitTime   time.Duration
}

// BlockingHold returns a hold whose Grow waits for memory until ctx ends. owner identifies the job.
//
// Partly read bodies could fill the budget and then wait for each other. So one owner of each tenant at a time may
// exceed the limit. It finishes, and frees memory for the next.
func (b *Budget) BlockingHold(ctx context.Context, tenant string, owner [16]byte) Hold {
	return Hold{budget: b, tenant: tenant, blockUntil: ctx, owner: owner}
}

// WaitTime returns how long Grow has blocked in total.
func (h *Hold) WaitTime() time.Duration { return h.waitTime }

// Grow takes n more bytes, or returns ErrExhausted and takes none.
func (h *Hold) Grow(n int64) error {
	for !h.take(n) {
		start := time.Now()
		if h.blockUntil == nil || !pause.For(h.blockUntil, pollInterval) {
			return ErrExhausted
		}
		h.waitTime += time.Since(start)
	}
	return nil
}

func (h *Hold) take(n int64) bool {
	b := h.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if h.usage == nil {
		if h.usage = b.byTenant[h.tenant]; h.usage == nil {
			h.usage = new(tenantUsage)
			b.byTenant[h.tenant] = h.usage
		}
	}
	if n > 0 && (b.used+n > b.limit || h.usage.bytes+n > b.limit/2) && !h.claimOverdraft() {
		return false
	}
	b.used += n
	h.usage.bytes += n
	h.bytes += n
	return true
}

// claimOverdraft reports whether the hold may exceed the limit. The budget is locked.
func (h *Hold) claimOverdraft() bool {
	if h.blockUntil == nil || h.usage.overdraftHoldCount > 0 && h.usage.overdraftOwner != h.owner {
		return false
	}
	if !h.overdrawn {
		h.overdrawn, h.usage.overdraftOwner = true, h.owner
		h.usage.overdraftHoldCount++
	}
	return true
}

// Release gives everything back. The hold can grow again afterwards.
func (h *Hold) Release() {
	if h.bytes == 0 {
		return
	}
	h.budget.mu.Lock()
	defer h.budget.mu.Unlock()
	h.budget.used -= h.bytes
	h.usage.bytes -= h.bytes
	if h.overdrawn {
		h.usage.overdraftHoldCount--
	}
	h.bytes, h.overdrawn = 0, false
}
