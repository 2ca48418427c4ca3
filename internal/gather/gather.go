// Package gather joins what concurrent requests send into batches, without making any of them wait for a timer.
// A write to a socket costs more than all else that a request asks of Redis or NATS, whatever its size.
package gather

import (
	"runtime"
	"sync"
)

// Queue hands its items to one Flush at a time, in order. It has a goroutine only while it has items.
type Queue[T any] struct {
	// Flush must not keep its slice.
	Flush func([]T)

	mu           sync.Mutex
	items, spare []T
	running      bool
}

// Add queues an item. It never blocks, so the callers must bound how many they have queued.
func (q *Queue[T]) Add(item T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.items = append(q.items, item)
	if !q.running {
		q.running = true
		go q.run()
	}
}

func (q *Queue[T]) run() {
	for more := true; more; {
		q.yield()
		q.mu.Lock()
		batch := q.items
		q.items = q.spare
		q.mu.Unlock()

		q.Flush(batch)
		clear(batch)

		q.mu.Lock()
		more = len(q.items) > 0
		q.spare, q.running = batch[:0], more
		q.mu.Unlock()
	}
}

// yield lets the goroutines that are ready run first, for as long as they add items. Go would otherwise run this one
// straight after the one that woke it, and a busy core would flush batches of one. On an idle core it costs nothing.
func (q *Queue[T]) yield() {
	const enough = 128
	for before, now := 0, q.Len(); now > before && now < enough; before, now = now, q.Len() {
		runtime.Gosched()
	}
}

// Len returns how many items wait for a Flush.
func (q *Queue[T]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.items)
}
