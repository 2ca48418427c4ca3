package jobstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/singleflight"
	"google.golang.org/protobuf/proto"

	"mirapi/events"
	"mirapi/internal/jobindex"
)

// cachedFrameBytes is a few seconds of frames at full load, so a job that runs at once is never read back.
const cachedFrameBytes = 16 << 20

// frameCache keeps the frames that were folded or read last. A cache that admits by frequency would turn away
// exactly these, each of which is wanted soon and briefly.
type frameCache struct {
	reads singleflight.Group

	mu     sync.Mutex
	frames map[uint64]*events.JobFrame
	order  []cachedFrame
	bytes  int
}

type cachedFrame struct {
	seq   uint64
	bytes int
}

func (c *frameCache) get(seq uint64) *events.JobFrame {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.frames[seq]
}

func (c *frameCache) add(seq uint64, frame *events.JobFrame, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.frames == nil {
		c.frames = map[uint64]*events.JobFrame{}
	}
	c.frames[seq], c.order, c.bytes = frame, append(c.order, cachedFrame{seq, bytes}), c.bytes+bytes
	for c.bytes > cachedFrameBytes {
		delete(c.frames, c.order[0].seq)
		c.bytes, c.order = c.bytes-c.order[0].bytes, c.order[1:]
	}
}

// changeAt returns a change that has been folded. It must not be modified.
func (s *Store) changeAt(ctx context.Context, at jobindex.Place) (*events.JobChange, error) {
	frame := s.frames.get(at.Frame)
	if frame == nil {
		// Jobs that were written together tend to fall due together. The read is theirs too, so it outlives ctx.
		select {
		case read := <-s.frames.reads.DoChan(strconv.FormatUint(at.Frame, 10), func() (any, error) {
			return s.readFrame(s.life, at.Frame)
		}):
			if read.Err != nil {
				return nil, read.Err
			}
			frame = read.Val.(*events.JobFrame)
		case <-ctx.Done():
			return nil, ErrUnavailable
		}
	}
	if int(at.Position) >= len(frame.GetChanges()) {
		return nil, fmt.Errorf("%w: message %d has no change %d", ErrUnreadable, at.Frame, at.Position)
	}
	return frame.GetChanges()[at.Position], nil
}

func (s *Store) readFrame(ctx context.Context, seq uint64) (*events.JobFrame, error) {
	data, err := s.read(ctx, seq)
	if err != nil {
		return nil, err
	}
	frame := new(events.JobFrame)
	if err := proto.Unmarshal(data, frame); err != nil {
		return nil, fmt.Errorf("%w: message %d: %w", ErrUnreadable, seq, err)
	}
	s.frames.add(seq, frame, len(data))
	return frame, nil
}

// errTrimmed means that a message has been trimmed, so whatever is still needed of it is in a later one.
var errTrimmed = errors.New("the job has been moved within the stream")

// read returns a message's data.
func (s *Store) read(ctx context.Context, seq uint64) ([]byte, error) {
	if s.alone() {
		s.mu.Lock()
		from := s.segments[segmentOf(s.segments, seq)]
		s.mu.Unlock()
		if !s.blocks.enter(ctx, from) {
			return nil, ErrUnavailable
		}
		defer s.blocks.leave()
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	msg, err := s.stream.GetMsg(ctx, seq)
	if err == nil {
		return msg.Data, nil
	}
	if errors.Is(err, jetstream.ErrMsgNotFound) && s.CatchUp(ctx) == nil {
		s.mu.Lock()
		trimmed := seq < s.trimmed
		s.mu.Unlock()
		if trimmed {
			return nil, errTrimmed
		}
		if s.isMissing(ctx, seq) {
			return nil, fmt.Errorf("%w: message %d is missing", ErrUnreadable, seq)
		}
	}
	return nil, fmt.Errorf("%w: read message %d: %w", ErrUnavailable, seq, err)
}

// isMissing reports whether the stream's state proves that it lacks the message. "Not found" is no proof: JetStream
// also says that when it cannot open a block, and a replica may only be behind.
func (s *Store) isMissing(ctx context.Context, seq uint64) bool {
	info, err := s.cfg.Broker.StreamInfo(ctx, events.JobStream, jetstream.WithDeletedDetails(true))
	if err != nil || s.cfg.Broker.Replicas > 1 {
		return false
	}
	return seq < info.State.FirstSeq || seq > info.State.LastSeq || slices.Contains(info.State.Deleted, seq)
}
