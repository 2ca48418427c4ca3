package journal

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"mirapi/events"
)

// A posting is a term followed by offsetBits, for its frame's distance from the first of its segment.
const offsetBits = 16

// maxListedKinds keeps what a segment takes in memory to about a kilobyte.
const maxListedKinds = 64

// draft is the segment that is being filled.
type draft struct {
	// first and next bound its frames: it has none while they are equal.
	first, next    uint64
	postings       [shards][]uint64
	count, bytes   int
	oldest, newest uint64
}

func newDraft(first uint64) *draft { return &draft{first: first, next: first, oldest: math.MaxUint64} }

// takes reports whether there is room for the frame with that sequence.
func (d *draft) takes(seq uint64, limit segmentLimit) bool {
	return d.count < limit.postings && d.bytes < limit.frameBytes && seq-d.first < 1<<offsetBits
}

func (d *draft) add(frame *events.FrameTerms) {
	for _, t := range frame.GetTerms() {
		shard := &d.postings[shardOf(t)]
		*shard = append(*shard, t<<offsetBits|(frame.GetSequence()-d.first))
	}
	d.next = frame.GetSequence() + 1
	d.count, d.bytes = d.count+len(frame.GetTerms()), d.bytes+int(frame.GetFrameBytes())
	d.oldest, d.newest = min(d.oldest, frame.GetOldestArrival()), max(d.newest, frame.GetNewestArrival())
}

// segment describes the draft, but for where its shards are stored, and its witness.
func (d *draft) segment() *events.IndexSegment {
	var kinds []term
	for _, posting := range d.postings[kindShard] {
		if kind := posting >> offsetBits; !slices.Contains(kinds, kind) {
			if kinds = append(kinds, kind); len(kinds) > maxListedKinds {
				kinds = nil
				break
			}
		}
	}
	return &events.IndexSegment{
		First: d.first, Last: d.next - 1, Shards: make([]uint64, shards), Kinds: kinds, OldestArrival: d.oldest, NewestArrival: d.newest,
	}
}

func (d *draft) shard(number int) *events.IndexShard {
	postings := slices.Clone(d.postings[number]) // searches read the draft meanwhile
	slices.Sort(postings)
	for i := len(postings) - 1; i > 0; i-- {
		postings[i] -= postings[i-1]
	}
	return &events.IndexShard{First: d.first, Postings: postings}
}

// errShardGone means that the frames themselves must be read.
var errShardGone = errors.New("the index has lost a shard")

// readShard returns the postings of a stored segment among which the clue may fit.
func readShard(ctx context.Context, stream jetstream.Stream, segment *events.IndexSegment, c clue) ([]uint64, error) {
	seq, kinds := segment.GetShards()[c.shard], segment.GetKinds()
	if seq == 0 || c.shard == kindShard && len(kinds) > 0 && !slices.ContainsFunc(kinds, c.fits) {
		return nil, nil
	}
	msg, err := stream.GetMsg(ctx, seq)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, errShardGone
	} else if err != nil {
		return nil, err
	}
	var shard events.IndexShard
	if proto.Unmarshal(msg.Data, &shard) != nil || shard.GetFirst() != segment.GetFirst() {
		return nil, errShardGone
	}
	for i := 1; i < len(shard.Postings); i++ {
		shard.Postings[i] += shard.Postings[i-1]
	}
	return shard.GetPostings(), nil
}

// framesFitting returns, in order, the sequences of a segment's frames that fit every clue. There must be a clue.
func framesFitting(first uint64, clues []clue, postingsFor func(clue) ([]uint64, error)) (frames []uint64, _ error) {
	for i, c := range clues {
		postings, err := postingsFor(c)
		if err != nil {
			return nil, err
		}
		var fitting []uint64
		for _, posting := range postings {
			if !c.fits(posting >> offsetBits) {
				continue
			}
			seq := first + posting%(1<<offsetBits)
			if _, fitsSoFar := slices.BinarySearch(frames, seq); fitsSoFar || i == 0 {
				fitting = append(fitting, seq)
			}
		}
		slices.Sort(fitting)
		if frames = slices.Compact(fitting); len(frames) == 0 {
			break
		}
	}
	return frames, nil
}
