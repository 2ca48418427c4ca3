package jobstore

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"

	"google.golang.org/protobuf/proto"

	"mirapi/events"
	"mirapi/internal/job"
	"mirapi/internal/jobindex"
)

// messageOverhead is about what JetStream stores beside a message's data: its subject, headers and checksum.
const messageOverhead = 128

// fold is what a node has learned from the stream, beside the index.
type fold struct {
	// folded is the last sequence that has been applied. advanced is closed, and replaced, whenever it grows.
	folded   uint64
	advanced chan struct{}
	// resumedAt is set when the stream was trimmed past messages that this node had yet to read.
	resumedAt uint64

	// closed and trimmed are the highest that any barrier has announced.
	closed, trimmed uint64
	// segments are the stretches between barriers, oldest first. There is always one.
	segments []segment
	stored   int64
	// touched has when each job was removed, and each key taken, since the last barrier.
	touched map[string]uint64

	setAside []SetAside
	// awaited is this node's frame on its way through the stream.
	awaited  *awaitedFrame
	watchers []func(jobindex.Entry)
}

// segment is the messages from one barrier to the next.
type segment struct {
	// start is the barrier's sequence, or 0 for the messages before the first.
	start     uint64
	bytes     int64
	lastChunk time.Time
}

// segmentOf returns which of the segments has the message. One that has been trimmed counts as the first's.
func segmentOf(segments []segment, seq uint64) int {
	return sort.Search(len(segments)-1, func(i int) bool { return segments[i+1].start > seq })
}

func newFold() fold {
	return fold{advanced: make(chan struct{}), segments: []segment{{}}, touched: map[string]uint64{}}
}

func (f *fold) lastSegment() *segment { return &f.segments[len(f.segments)-1] }

// message is one message of the stream.
type message struct {
	seq     uint64
	at      time.Time
	subject string
	data    []byte
	// frame is data decoded, if it is this node's own. effects are then those of its changes.
	frame   *events.JobFrame
	effects []*effect
}

// effect is what the fold needs of a job's new state. A node has it at hand for its own changes.
type effect struct {
	jobindex.Summary
	// takes is the deduplication key of a new job.
	takes []byte
}

// apply folds the next message, unless its writer has.
func (s *Store) apply(msg message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if msg.seq <= s.folded {
		return
	}
	if msg.seq != s.folded+1 {
		s.resumedAt = msg.seq
	}
	var err error
	switch msg.subject {
	case events.JobFrameSubject:
		err = s.applyFrame(msg)
	case events.JobBarrierSubject:
		err = s.applyBarrier(msg)
	case events.JobChunkSubject:
		s.lastSegment().lastChunk = msg.at
	case events.JobSetAsideSubject:
		err = s.applySetAside(msg)
	default:
		err = errors.New("its subject is not known")
	}
	if err != nil {
		s.putAside(msg, err)
	}
	size := int64(len(msg.data) + messageOverhead)
	s.lastSegment().bytes += size
	s.stored += size
	s.advance(msg.seq)
}

func (f *fold) advance(seq uint64) {
	f.folded = seq
	close(f.advanced)
	f.advanced = make(chan struct{})
}

// applyFrame applies the changes that hold. Its error is that of the last one that could not be read.
func (s *Store) applyFrame(msg message) (err error) {
	frame := msg.frame
	if frame == nil {
		frame = new(events.JobFrame)
		if err := proto.Unmarshal(msg.data, frame); err != nil {
			return fmt.Errorf("it is not a frame: %w", err)
		}
	}
	s.frames.add(msg.seq, frame, len(msg.data))
	verdicts := make([]bool, len(frame.GetChanges()))
	for i, change := range frame.GetChanges() {
		at := jobindex.Place{Frame: msg.seq, Position: uint32(i)}
		if removes := change.GetRemoves(); removes != nil {
			verdicts[i] = s.applyRemoval(removes, at, frame.GetBasis())
		} else if msg.effects != nil {
			verdicts[i] = s.applyEffect(msg.effects[i], at, frame.GetBasis())
		} else if e, unreadable := s.decodeEffect(change); unreadable == nil {
			verdicts[i] = s.applyEffect(&e, at, frame.GetBasis())
		} else {
			err = fmt.Errorf("change %d of the frame is not a job: %w", i, unreadable)
		}
	}
	if s.awaited != nil && s.awaited.nonce == frame.GetNonce() {
		s.awaited.seq, s.awaited.verdicts = msg.seq, verdicts
	}
	return err
}

// applyRemoval and applyEffect report whether the change holds. That depends on nothing before the basis, so not on
// where a fold began.
func (s *Store) applyRemoval(id []byte, at jobindex.Place, basis uint64) bool {
	if s.changedSince(events.IDOf(id), basis) {
		return false
	}
	s.touched[string(id)] = at.Frame
	s.index.Remove(events.IDOf(id))
	return true
}

func (s *Store) applyEffect(e *effect, at jobindex.Place, basis uint64) bool {
	if s.changedSince(e.ID(), basis) {
		return false
	}
	if e.takes != nil {
		if s.touched[string(e.takes)] > basis {
			return false
		}
		s.touched[string(e.takes)] = at.Frame
	}
	entry := s.index.Put(e.Summary, at)
	for _, watch := range s.watchers {
		watch(entry)
	}
	return true
}

func (s *Store) changedSince(id events.ID, basis uint64) bool {
	if entry, found := s.index.Get(id); found {
		return entry.Frame > basis
	}
	return s.touched[string(id[:])] > basis
}

func (s *Store) decodeEffect(change *events.JobChange) (effect, error) {
	j := new(events.Job)
	if err := proto.Unmarshal(change.GetJob(), j); err != nil {
		return effect{}, err
	}
	job.Upgrade(j)
	return s.effectOf(change, j)
}

// effectOf returns the effect of a change whose job is j.
func (s *Store) effectOf(change *events.JobChange, j *events.Job) (effect, error) {
	if !jobindex.CanHold(job.ID(j)) || j.GetRequest() == nil {
		return effect{}, errors.New("it has no valid id or no request")
	}
	e := effect{Summary: s.index.Summarize(j, len(change.GetJob()))}
	if change.GetCreates() {
		e.takes = j.GetDedup().GetKey()
	}
	return e, nil
}

// applyBarrier starts a segment even if the barrier cannot be read, since writers must name it.
func (s *Store) applyBarrier(msg message) error {
	s.segments = append(s.segments, segment{start: msg.seq})
	clear(s.touched)
	var barrier events.JobBarrier
	if err := proto.Unmarshal(msg.data, &barrier); err != nil {
		return fmt.Errorf("it is not a barrier: %w", err)
	}
	s.closed, s.trimmed = max(s.closed, barrier.GetClosed()), max(s.trimmed, barrier.GetTrimmed())
	for len(s.segments) > 1 && s.segments[0].start < s.trimmed {
		s.stored -= s.segments[0].bytes
		s.segments = s.segments[1:]
	}
	s.setAside = slices.DeleteFunc(s.setAside, func(a SetAside) bool { return a.Sequence < s.trimmed })
	if s.resumedAt != 0 && s.trimmed >= s.resumedAt {
		s.dropStale()
		s.resumedAt = 0
	}
	return nil
}

// dropStale forgets the jobs whose removal this node missed: all others have been written again since the cut.
// Until now the node could write nothing, since it had not seen this barrier.
func (s *Store) dropStale() {
	var stale []events.ID
	s.index.Each(jobindex.Any, func(e jobindex.Entry) {
		if e.Frame < s.trimmed {
			stale = append(stale, e.ID)
		}
	})
	for _, id := range stale {
		s.index.Remove(id)
	}
}
