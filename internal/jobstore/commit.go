package jobstore

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"mirapi/events"
	"mirapi/internal/broker"
	"mirapi/internal/gather"
	"mirapi/internal/jobindex"
	"mirapi/internal/pause"
)

const (
	// fullFrame is the size at which a frame takes no more changes. To read one job is to read its frame.
	fullFrame = 256 << 10
	// fullSegment is the size at which a barrier is written. The stream is trimmed by whole segments.
	fullSegment = 16 << 20
)

// On one core nothing else runs during a sync, so the writer rests after a large frame, and the next is large too.
// The core does not idle meanwhile: each change has woken a request or a worker, with more than workPerChange to do.
const (
	manyChanges   = 16
	workPerChange = 15 * time.Microsecond
	maxRest       = 2 * time.Millisecond
)

// errConflict means that a change was not made, and can be tried again on what the index has now.
var errConflict = errors.New("the job changed first")

// proposal is a change that waits for a frame, with the conditions that it rests on.
type proposal struct {
	ctx    context.Context
	change *events.JobChange
	// bytes is the change's size, and effect what it does unless it is a removal.
	bytes  int
	effect effect
	id     events.ID
	// replaces is the job's latest change, or zero for a new job.
	replaces jobindex.Place
	// key is the deduplication key that a new job takes over from holder, which may be zero.
	key    []byte
	holder events.ID
	// firstChunk is the oldest chunk that the change is the first to point to, or 0.
	firstChunk uint64
	// placed gets where the change is, or zero after a conflict.
	placed chan jobindex.Place
}

// awaitedFrame is where the fold leaves its verdicts on a frame of this node.
type awaitedFrame struct {
	nonce    uint64
	seq      uint64
	verdicts []bool
}

// propose returns once the change is synced and in the index.
func (s *Store) propose(ctx context.Context, p *proposal) (jobindex.Place, error) {
	if ctx.Err() != nil {
		return jobindex.Place{}, ErrUnavailable
	}
	p.ctx, p.bytes, p.placed = ctx, proto.Size(p.change), make(chan jobindex.Place, 1)
	s.proposals.Add(p)
	select {
	case at := <-p.placed:
		if at.Frame == 0 {
			return at, errConflict
		}
		return at, nil
	case <-ctx.Done():
		return jobindex.Place{}, ErrUncertain
	}
}

// write commits what has been proposed since its last call began, in as few frames as will hold it.
func (s *Store) write(batch []*proposal) {
	for changes := range gather.Frames(batch, fullFrame, func(p *proposal) int { return p.bytes }) {
		s.commit(s.life, changes)

		s.mu.Lock()
		full := s.lastSegment().bytes >= min(fullSegment, s.cfg.MaxBytes/64)
		s.mu.Unlock()
		if full {
			_, _ = s.writeBarrier(s.life, &events.JobBarrier{}) // if it fails, it is due again after the next frame
		}
	}
	if s.oneCore && len(batch) >= manyChanges {
		time.Sleep(min(time.Duration(len(batch))*workPerChange, maxRest))
	}
}

// commit writes the proposals that still hold as one frame, and tells each of them what became of it.
func (s *Store) commit(ctx context.Context, batch []*proposal) {
	awaited := &awaitedFrame{nonce: rand.Uint64()}
	frame := &events.JobFrame{Nonce: awaited.nonce, Changes: make([]*events.JobChange, 0, len(batch))}
	sent, effects := batch[:0], make([]*effect, 0, len(batch))

	s.mu.Lock()
	for _, p := range batch {
		if s.holds(p) {
			sent, frame.Changes, effects = append(sent, p), append(frame.Changes, p.change), append(effects, &p.effect)
		} else {
			p.placed <- jobindex.Place{}
		}
	}
	frame.Basis, s.awaited = s.folded, awaited
	barrier := s.lastSegment().start
	s.mu.Unlock()
	if len(sent) == 0 {
		return
	}

	if err := s.writeFrame(ctx, frame, effects, barrier); err != nil {
		s.settle(ctx, err)
	}
	if ctx.Err() != nil {
		return
	}
	for i, p := range sent {
		if awaited.seq != 0 && awaited.verdicts[i] {
			p.placed <- jobindex.Place{Frame: awaited.seq, Position: uint32(i)}
		} else {
			p.placed <- jobindex.Place{}
		}
	}
}

func (s *Store) holds(p *proposal) bool {
	entry, _ := s.index.Get(p.id)
	return p.ctx.Err() == nil && entry.Place == p.replaces &&
		(p.key == nil || s.index.Holder(p.key) == p.holder) &&
		(p.firstChunk == 0 || p.firstChunk >= s.closed)
}

// writeFrame returns nil once the frame has been folded, or has been refused for a barrier that now has.
func (s *Store) writeFrame(ctx context.Context, frame *events.JobFrame, effects []*effect, barrier uint64) (err error) {
	s.encoded, err = proto.MarshalOptions{}.MarshalAppend(s.encoded[:0], frame)
	if err != nil {
		return err
	}
	seq, err := s.publish(ctx, message{subject: events.JobFrameSubject, data: s.encoded, frame: frame, effects: effects},
		jetstream.WithExpectLastSequenceForSubject(barrier, events.JobBarrierSubject))
	if err == nil {
		return s.awaitFolded(ctx, seq)
	}
	if broker.LostRace(err) && s.CatchUp(ctx) == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.lastSegment().start != barrier {
			return nil
		}
	}
	return err
}

// settle finds out what became of a frame that was not confirmed, however long that takes. Once a new barrier has
// been folded, so has the frame, or else it can never be stored.
func (s *Store) settle(ctx context.Context, cause error) {
	for ctx.Err() == nil {
		if _, err := s.writeBarrier(ctx, &events.JobBarrier{}); err == nil {
			if s.troubled.Swap(false) {
				s.cfg.Log.Info("the job store works again")
			} else if !broker.LostRace(cause) {
				s.cfg.Log.Warn("a write to the job store failed", "error", cause)
				pause.For(ctx, retryPause)
			}
			return
		}
		if ctx.Err() == nil && !s.troubled.Swap(true) {
			s.cfg.Log.Error("the job store cannot be written to; jobs wait, and new ones are refused", "error", cause)
		}
		pause.For(ctx, retryPause)
	}
}

// writeBarrier returns the barrier's sequence once it has been folded.
func (s *Store) writeBarrier(ctx context.Context, barrier *events.JobBarrier) (uint64, error) {
	data, err := proto.Marshal(barrier)
	if err != nil {
		return 0, err
	}
	seq, err := s.publish(ctx, message{subject: events.JobBarrierSubject, data: data})
	if err != nil {
		return 0, err
	}
	return seq, s.awaitFolded(ctx, seq)
}

// publish returns once the message is synced, or held by a quorum. It folds the message if that is the next.
func (s *Store) publish(ctx context.Context, msg message, opts ...jetstream.PublishOpt) (uint64, error) {
	if s.alone() {
		s.publishing.Lock()
		defer s.publishing.Unlock()
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ack, err := s.cfg.Broker.JS.Publish(ctx, msg.subject, msg.data, opts...)
	if err != nil {
		return 0, err
	}
	if msg.seq, msg.at = ack.Sequence, time.Now(); msg.seq == s.position()+1 {
		s.apply(msg)
	}
	return msg.seq, nil
}
