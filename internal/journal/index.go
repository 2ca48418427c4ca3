package journal

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"mirapi/events"
)

// index knows which frames are worth reading. It only ever rules frames out: those that it does not cover, because
// it is behind or has lost a part, are all worth reading.
//
// It holds one draft, and a short description of each stored segment: a full journal has about a hundred.
type index struct {
	stream jetstream.Stream

	// Only the indexer writes, so it reads without the lock. It replaces segments, and never changes one.
	mu       sync.RWMutex
	segments []*events.IndexSegment
	draft    *draft
}

func (x *index) set(segments []*events.IndexSegment, d *draft) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.segments, x.draft = segments, d
}

func (x *index) add(frame *events.FrameTerms) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.draft.add(frame)
}

// lookup is a question for the index.
type lookup struct {
	// first and last bound the frames. first is at least 1.
	first, last uint64
	clues       []clue
	// arrival, if set, is that of the wanted request.
	arrival uint64
}

// span is a run of frames that the index covers, with those of them that are worth reading.
type span struct {
	first, last uint64
	frames      []uint64
}

// frames yields the sequences of the frames that are worth reading, newest first.
func (x *index) frames(ctx context.Context, l lookup) iter.Seq2[uint64, error] {
	return func(yield func(uint64, error) bool) {
		next := l.last
		uncovered := func(downTo uint64) bool {
			for ; next >= max(downTo, l.first); next-- {
				if !yield(next, nil) {
					return false
				}
			}
			return true
		}
		for covered, err := range x.spans(ctx, l) {
			if err != nil {
				yield(0, err)
				return
			}
			if !uncovered(covered.last + 1) {
				return
			}
			for _, seq := range slices.Backward(covered.frames) {
				if l.first <= seq && seq <= next && !yield(seq, nil) {
					return
				}
			}
			next = min(next, covered.first-1)
		}
		uncovered(l.first)
	}
}

// spans yields what the index knows, newest first.
func (x *index) spans(ctx context.Context, l lookup) iter.Seq2[span, error] {
	return func(yield func(span, error) bool) {
		if len(l.clues) == 0 {
			return
		}
		x.mu.RLock()
		segments, d := x.segments, x.draft
		newest := span{first: d.first, last: d.next - 1}
		newest.frames, _ = framesFitting(d.first, l.clues, func(c clue) ([]uint64, error) { return d.postings[c.shard], nil })
		x.mu.RUnlock()
		if !yield(newest, nil) {
			return
		}
		for _, segment := range slices.Backward(segments) {
			covered := span{first: segment.GetFirst(), last: segment.GetLast()}
			var err error
			if l.concerns(segment) {
				covered.frames, err = framesFitting(covered.first, l.clues, func(c clue) ([]uint64, error) {
					return readShard(ctx, x.stream, segment, c)
				})
			}
			if !errors.Is(err, errShardGone) && !yield(covered, err) {
				return
			}
		}
	}
}

func (l *lookup) concerns(segment *events.IndexSegment) bool {
	return segment.GetFirst() <= l.last && l.first <= segment.GetLast() &&
		(l.arrival == 0 || segment.GetOldestArrival() <= l.arrival && l.arrival <= segment.GetNewestArrival())
}
