package gather_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"mirapi/internal/gather"
)

func TestItemsAddedDuringAFlushShareTheNext(t *testing.T) {
	t.Parallel()
	batches, proceed := make(chan []int), make(chan struct{})
	q := gather.Queue[int]{Flush: func(batch []int) {
		batches <- slices.Clone(batch)
		<-proceed
	}}
	q.Add(1)
	assert.Equal(t, []int{1}, <-batches)
	q.Add(2)
	q.Add(3)
	close(proceed)
	assert.Equal(t, []int{2, 3}, <-batches)
}

func TestEveryItemIsFlushedOnceAndInOrder(t *testing.T) {
	t.Parallel()
	const senders, each = 8, 2000
	var next [senders]int
	var flushed sync.WaitGroup
	flushed.Add(senders * each)
	q := gather.Queue[[2]int]{Flush: func(batch [][2]int) {
		for _, item := range batch {
			assert.Equal(t, next[item[0]], item[1])
			next[item[0]]++
			flushed.Done()
		}
	}}
	for sender := range senders {
		go func() {
			for i := range each {
				q.Add([2]int{sender, i})
			}
		}()
	}
	flushed.Wait()
}

func TestAFrameEndsWithTheItemThatFillsIt(t *testing.T) {
	t.Parallel()
	frames := func(sizes ...int) [][]int {
		return slices.Collect(gather.Frames(sizes, 10, func(size int) int { return size }))
	}
	assert.Equal(t, [][]int{{4, 6}, {25}, {9, 0, 9}, {1}}, frames(4, 6, 25, 9, 0, 9, 1))
	assert.Empty(t, frames())
}
