// Package buffer lends out memory for request bodies. A new buffer must be cleared, is cold in the processor's caches
// and brings the next collection closer, which for a large body costs more than sending it.
package buffer

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"weak"
)

const (
	// Sizes are rounded up to one of 8 steps between two powers of two, so that at most an eighth is wasted.
	stepBits = 3
	least    = 256
)

// pools hold weak pointers. Otherwise free buffers of every size would count as live, and the collector would let
// the heap grow by as much again.
var pools [bits.UintSize << stepBits]sync.Pool

// Buffer is memory that goes to another request when its last user has freed it. One that is never freed is collected.
// Keep and Free do nothing on nil.
type Buffer struct {
	bytes []byte
	pool  *sync.Pool
	self  *weak.Pointer[Buffer]
	users atomic.Int32
}

// Get returns a buffer with one user, and size bytes of its room. They still hold what an earlier user left.
func Get(size int) (*Buffer, []byte) {
	last := max(size, least) - 1
	shift := bits.Len(uint(last)) - 1 - stepBits
	steps := last >> shift
	pool := &pools[shift<<stepBits+steps]
	b := takeFrom(pool)
	if b == nil {
		b = &Buffer{bytes: make([]byte, (steps+1)<<shift), pool: pool}
		b.self = new(weak.Make(b))
	}
	b.users.Store(1)
	return b, b.bytes[:size:size]
}

// takeFrom returns a buffer that has not been collected, or nil.
func takeFrom(pool *sync.Pool) *Buffer {
	for {
		free, found := pool.Get().(*weak.Pointer[Buffer])
		if !found {
			return nil
		} else if b := free.Value(); b != nil {
			return b
		}
	}
}

// Keep adds a user. Whatever reads the bytes after the one that got them may have freed them must be one.
func (b *Buffer) Keep() {
	if b != nil {
		b.users.Add(1)
	}
}

// Free ends one user's use.
func (b *Buffer) Free() {
	if b != nil && b.users.Add(-1) == 0 {
		b.pool.Put(b.self)
	}
}
