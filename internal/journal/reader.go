package journal

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"mirapi/events"
	"mirapi/internal/broker"
)

// Reader reads the journal from the stream. Run keeps the index that makes it quick.
type Reader struct {
	broker *broker.Broker
	log    *slog.Logger
	stream jetstream.Stream
	index  *index
	limit  segmentLimit
}

// NewReader sets up the streams of the journal and its index, and returns a reader for them.
func NewReader(ctx context.Context, b *broker.Broker, log *slog.Logger) (*Reader, error) {
	stream, err := b.Stream(ctx, events.JournalConfig())
	if err != nil {
		return nil, err
	}
	stored, err := b.Stream(ctx, events.IndexConfig())
	return &Reader{broker: b, log: log, stream: stream, index: &index{stream: stored, draft: newDraft(1)}, limit: fullSegment}, err
}

// Follow passes each new event that the query picks to see, until ctx ends or see returns an error.
func (r *Reader) Follow(ctx context.Context, q Query, see func(*events.Event) error) error {
	consumer, err := r.stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{DeliverPolicy: jetstream.DeliverNewPolicy})
	if err != nil {
		return fmt.Errorf("follow the journal: %w", err)
	}
	frames, err := consumer.Messages(jetstream.PullMaxMessages(32))
	if err != nil {
		return fmt.Errorf("follow the journal: %w", err)
	}
	defer frames.Stop()
	for pick := q.picker(); ; {
		msg, err := frames.Next(jetstream.NextContext(ctx))
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return fmt.Errorf("follow the journal: %w", err)
		}
		for raw := range encodedEvents(msg.Data()) {
			if event := pick(raw); event != nil {
				if err := see(event); err != nil {
					return err
				}
			}
		}
	}
}

// whole returns a lookup of every frame.
func (r *Reader) whole(ctx context.Context) (lookup, error) {
	info, err := r.broker.StreamInfo(ctx, events.JournalStream)
	if err != nil {
		return lookup{}, err
	}
	return lookup{first: max(info.State.FirstSeq, 1), last: info.State.LastSeq}, nil
}

// frames yields the frames that may hold what is looked up, newest first.
func (r *Reader) frames(ctx context.Context, l lookup) iter.Seq2[*jetstream.RawStreamMsg, error] {
	return func(yield func(*jetstream.RawStreamMsg, error) bool) {
		for seq, err := range r.index.frames(ctx, l) {
			var frame *jetstream.RawStreamMsg
			if err == nil {
				frame, err = r.stream.GetMsg(ctx, seq)
			}
			// One that is not found has just aged out, or has yet to reach the replica that answered.
			if !errors.Is(err, jetstream.ErrMsgNotFound) && !yield(frame, err) {
				return
			}
		}
	}
}

// encodedEvents yields a frame's events without decoding them.
func encodedEvents(frame []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := frame; len(rest) > 0; {
			_, kind, tagSize := protowire.ConsumeTag(rest)
			if tagSize < 0 || kind != protowire.BytesType {
				return
			}
			raw, size := protowire.ConsumeBytes(rest[tagSize:])
			if size < 0 || !yield(raw) {
				return
			}
			rest = rest[tagSize+size:]
		}
	}
}

// decode returns nil, on which every getter works, for an event that cannot be read.
func decode(raw []byte) *events.Event {
	event := new(events.Event)
	if proto.Unmarshal(raw, event) != nil {
		return nil
	}
	return event
}
