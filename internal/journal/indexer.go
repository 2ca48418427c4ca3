package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"mirapi/events"
	"mirapi/internal/broker"
	"mirapi/internal/pause"
)

const (
	// patience is how long the indexer waits to be told of a frame before it reads it, and before it tries again.
	patience = time.Second
	// rivalPause is long enough for another node to store a segment.
	rivalPause = 500 * time.Millisecond
	maxUnheard = 4096
)

// segmentLimit says when a draft is full. Its postings bound its memory, and keep a shard under NATS's
// max_payload. Its frames' bytes bound what a restart reads.
type segmentLimit struct{ postings, frameBytes int }

var fullSegment = segmentLimit{postings: 128 << 10, frameBytes: 32 << 20}

var errNewEra = errors.New("the journal may have changed")

// indexer keeps a Reader's index up to date. Writers tell it each frame's terms, since reading every frame back would
// cost calls time and memory. It reads only the frames that it was not told of.
//
// Each admin node has one. Their drafts fill at the same frame, and the first to claim the index's stream stores it.
type indexer struct {
	*Reader
	told chan *nats.Msg
	// early has the terms of frames that wait for an earlier one.
	early map[uint64]*events.FrameTerms
	// end is the last sequence of the index's stream, and lastSegment that of its last segment, as far as is known.
	end, lastSegment uint64
	// era is the one that the indexer started in.
	era era
}

// era is a time in which a sequence cannot come to mean another frame. It can after NATS has restarted without the
// journal's end, or when the stream has been made anew.
type era struct {
	reconnects uint64
	created    int64
}

// Run keeps the index until ctx ends. Without it the reader finds the same, by reading every frame.
func (r *Reader) Run(ctx context.Context) error {
	x := &indexer{Reader: r, told: make(chan *nats.Msg, maxUnheard), early: map[uint64]*events.FrameTerms{}}
	subscription, err := r.broker.Conn.ChanSubscribe(events.FrameTermsSubject, x.told)
	if err != nil {
		return fmt.Errorf("index the journal: %w", err)
	}
	defer func() { _ = subscription.Unsubscribe() }() // fails only on a closed connection
	warnings := rate.Sometimes{Interval: time.Minute}
	for ctx.Err() == nil {
		err := x.start(ctx)
		for err == nil || broker.LostRace(err) {
			if err == nil {
				err = x.follow(ctx)
				continue
			}
			pause.For(ctx, rivalPause)
			err = x.load(ctx)
		}
		if ctx.Err() == nil && !errors.Is(err, errNewEra) {
			warnings.Do(func() { r.log.Warn("the journal is not being indexed, so searches may be slow", "error", err) })
		}
		pause.For(ctx, patience)
	}
	return nil
}

// start forgets all that the indexer knows, and catches up from what is stored.
func (x *indexer) start(ctx context.Context) error {
	x.lastSegment, x.era = 0, era{}
	x.index.set(nil, newDraft(1))
	clear(x.early)
	for len(x.told) > 0 {
		<-x.told
	}
	journal, err := x.state(ctx)
	if err == nil {
		err = x.load(ctx)
	}
	if err != nil {
		return err
	}
	return x.catchUp(ctx, journal.LastSeq)
}

// load reads the segments that have been stored meanwhile, and starts a draft after them.
func (x *indexer) load(ctx context.Context) error {
	stored, err := x.broker.StreamInfo(ctx, events.IndexStream)
	if err != nil {
		return err
	}
	x.end = stored.State.LastSeq
	segments := slices.Clone(x.index.segments)
	for {
		msg, err := x.index.stream.GetMsg(ctx, x.lastSegment+1, jetstream.WithGetMsgSubject(events.IndexSegmentSubject))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			break
		} else if err != nil {
			return err
		}
		x.lastSegment = msg.Sequence
		segment := new(events.IndexSegment)
		if proto.Unmarshal(msg.Data, segment) == nil && len(segment.GetShards()) == shards {
			replaced := func(old *events.IndexSegment) bool { return old.GetLast() >= segment.GetFirst() }
			segments = append(slices.DeleteFunc(segments, replaced), segment)
		}
	}
	if segments, err = x.witnessed(ctx, segments); err != nil {
		return err
	}
	if n := len(segments); n > 0 && segments[n-1].GetLast() >= x.index.draft.first {
		x.index.set(segments, newDraft(segments[n-1].GetLast()+1))
	}
	return nil
}

// witnessed drops segments from the end until one describes the journal as it is.
func (x *indexer) witnessed(ctx context.Context, segments []*events.IndexSegment) ([]*events.IndexSegment, error) {
	for i, segment := range slices.Backward(segments) {
		witness, err := x.stream.GetMsg(ctx, segment.GetWitness())
		if err == nil && witness.Time.UnixNano() == segment.GetWitnessUnixNano() {
			return segments[:i+1], nil
		} else if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil, err
		}
	}
	return nil, nil
}

// follow returns only with an error.
func (x *indexer) follow(ctx context.Context) (err error) {
	ticker := time.NewTicker(patience)
	defer ticker.Stop()
	for overdue := uint64(0); err == nil; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case msg := <-x.told:
			err = x.hear(ctx, msg.Data)
		case <-ticker.C:
			if err = x.catchUp(ctx, overdue); err == nil {
				overdue, err = x.survey(ctx)
			}
		}
	}
	return err
}

// survey drops the segments whose frames have aged out, and returns the journal's last sequence.
func (x *indexer) survey(ctx context.Context) (uint64, error) {
	journal, err := x.state(ctx)
	if err != nil {
		return 0, err
	}
	aged := func(segment *events.IndexSegment) bool { return segment.GetLast() < journal.FirstSeq }
	if segments := x.index.segments; len(segments) > 0 && aged(segments[0]) {
		x.index.set(slices.DeleteFunc(slices.Clone(segments), aged), x.index.draft)
	}
	return journal.LastSeq, nil
}

// state returns the journal's, if it is still the journal that the draft describes.
func (x *indexer) state(ctx context.Context) (*jetstream.StreamState, error) {
	journal, err := x.broker.StreamInfo(ctx, events.JournalStream)
	if err != nil {
		return nil, err
	}
	now := era{x.broker.Conn.Stats().Reconnects, journal.Created.UnixNano()}
	if x.era = cmp.Or(x.era, now); x.era != now {
		return nil, errNewEra
	}
	return &journal.State, nil
}

func (x *indexer) hear(ctx context.Context, data []byte) error {
	frame := new(events.FrameTerms)
	if proto.Unmarshal(data, frame) == nil && frame.GetSequence() >= x.index.draft.next {
		x.early[frame.GetSequence()] = frame
	}
	return x.catchUp(ctx, 0)
}

// catchUp adds frames for as long as it has been told of the next one, or that one is at most overdue.
func (x *indexer) catchUp(ctx context.Context, overdue uint64) error {
	defer maps.DeleteFunc(x.early, func(seq uint64, _ *events.FrameTerms) bool { return seq < x.index.draft.next })
	for {
		next := x.index.draft.next
		frame := x.early[next]
		if frame == nil {
			if next > overdue {
				return nil
			}
			// With a subject, this is the first frame from next on.
			msg, err := x.stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject(events.FrameSubjects))
			if errors.Is(err, jetstream.ErrMsgNotFound) {
				return nil
			} else if err != nil {
				return err
			}
			frame = termsOf(msg.Sequence, msg.Data)
		}
		if !x.index.draft.takes(frame.GetSequence(), x.limit) {
			if err := x.store(ctx, frame.GetSequence()); err != nil {
				return err
			}
		}
		x.index.add(frame)
	}
}

// store turns the draft into a segment, and starts another at next.
func (x *indexer) store(ctx context.Context, next uint64) error {
	segments, d := x.index.segments, x.index.draft
	if d.count > 0 {
		journal, err := x.state(ctx)
		if err != nil {
			return err
		}
		segment := d.segment()
		segment.Witness, segment.WitnessUnixNano = journal.LastSeq, journal.LastTime.UnixNano()
		claim := []jetstream.PublishOpt{jetstream.WithExpectLastSequence(x.end)}
		for number, postings := range d.postings {
			if len(postings) > 0 {
				if segment.Shards[number], err = x.publish(ctx, events.IndexShardSubject, d.shard(number), claim...); err != nil {
					return err
				}
				claim = nil
			}
		}
		if x.end, err = x.publish(ctx, events.IndexSegmentSubject, segment); err != nil {
			return err
		}
		segments, x.lastSegment = append(slices.Clip(segments), segment), x.end
	}
	x.index.set(segments, newDraft(next))
	return nil
}

func (x *indexer) publish(ctx context.Context, subject string, m proto.Message, options ...jetstream.PublishOpt) (uint64, error) {
	data, err := proto.Marshal(m)
	if err != nil {
		return 0, err
	}
	ack, err := x.broker.JS.Publish(ctx, subject, data, options...)
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}
