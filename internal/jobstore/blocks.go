package jobstore

import (
	"context"
	"runtime"
)

const (
	// blockSize is what JetStream loads to read one message.
	blockSize = 8 << 20
	// maxLoaded is about how much it may load between two collections.
	maxLoaded = 4 * blockSize
)

// blockCache bounds the memory that reads take in an embedded JetStream.
//
// JetStream keeps the blocks that it has loaded until the next collection. The collector finds their buffers in use,
// on their way back to a pool, and so lets the heap grow by as much again. Reads from all over the stream would end
// with twice its size in memory. JetStream has no setting for this, so the store starts collections itself.
type blockCache struct {
	// turn is held during a read. JetStream makes them one at a time anyway.
	turn chan struct{}
	// loaded is how much JetStream may hold of each segment, by its start, and total the sum.
	loaded map[uint64]int64
	total  int64
}

func newBlockCache() blockCache {
	return blockCache{turn: make(chan struct{}, 1), loaded: map[uint64]int64{}}
}

// enter waits for the turn to read from the segment, and reports whether it came before ctx ended.
func (c *blockCache) enter(ctx context.Context, from segment) bool {
	select {
	case c.turn <- struct{}{}:
	case <-ctx.Done():
		return false
	}
	if c.overflows(from) {
		runtime.GC()
	}
	return true
}

func (c *blockCache) leave() { <-c.turn }

// overflows counts a read from the segment, and reports whether the cache must be emptied before it.
func (c *blockCache) overflows(from segment) bool {
	full := c.total >= maxLoaded && c.loaded[from.start] < from.bytes
	if full {
		clear(c.loaded)
		c.total = 0
	}
	more := min(blockSize, from.bytes-c.loaded[from.start])
	c.loaded[from.start] += more
	c.total += more
	return full
}
