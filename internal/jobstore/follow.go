package jobstore

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"mirapi/events"
	"mirapi/internal/pause"
)

const (
	// requestTimeout limits one request to JetStream, and retryPause is the wait after one has failed.
	requestTimeout = 5 * time.Second
	retryPause     = 250 * time.Millisecond
	// silenceLimit is how long a consumer may deliver nothing before the stream is asked whether that is right.
	// One on a server that has died is replaced sooner than its missing heartbeats would have it.
	silenceLimit = 2 * time.Second
	// prefetch is in messages, of up to 1 MiB. For a limit in bytes, the client allocates a million slots.
	prefetch = 32
)

var errStalled = errors.New("the consumer delivers nothing although the stream has more")

// follow folds the stream until ctx ends.
//
// A store that is alone has its own messages at hand, and reads only what it lacks: at the start, and after a write
// that timed out. JetStream keeps each block in memory for up to ten seconds after it was read, which under a consumer
// that keeps up is all that was written in that time.
func (s *Store) follow(ctx context.Context) {
	caughtUp := sync.OnceFunc(func() { close(s.ready) })
	for ctx.Err() == nil {
		switch err := s.consume(ctx, caughtUp); {
		case err == nil:
			select {
			case <-s.behind:
			case <-ctx.Done():
			}
		case ctx.Err() == nil:
			s.cfg.Log.Debug("reading the job stream again", "error", err)
			pause.For(ctx, retryPause)
		}
	}
}

// consume folds from where the fold is, until the consumer fails or a store that is alone has caught up.
func (s *Store) consume(ctx context.Context, caughtUp func()) error {
	last, err := s.lastSequence(ctx)
	if err != nil {
		return err
	}
	messages, err := s.subscribe(ctx, last)
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()

	for {
		if s.position() >= last {
			if caughtUp(); s.alone() {
				return nil
			}
		}
		msg, err := messages.Next(jetstream.NextMaxWait(silenceLimit))
		if errors.Is(err, nats.ErrTimeout) {
			if s.position() < last {
				return errStalled
			}
			if last, err = s.lastSequence(ctx); err == nil {
				continue
			}
		}
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		s.apply(message{seq: meta.Sequence.Stream, at: meta.Timestamp, subject: msg.Subject(), data: msg.Data()})
	}
}

// subscribe returns the messages that have not been folded. last is the stream's last sequence, as of a moment ago.
func (s *Store) subscribe(ctx context.Context, last uint64) (jetstream.MessagesContext, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	consumer, err := s.stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       s.position() + 1,
		InactiveThreshold: 30 * time.Second,
		MaxResetAttempts:  1,
	})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	// The server has lost the end of the stream to damage. With replicas, the consumer's may only be behind.
	if s.cfg.Broker.Replicas == 1 && consumer.CachedInfo().NumPending == 0 && s.folded < last {
		s.advance(last)
	}
	s.mu.Unlock()
	return consumer.Messages(jetstream.PullMaxMessages(prefetch))
}

// position returns the last sequence that has been folded.
func (s *Store) position() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.folded
}

// lastSequence asks the stream's leader.
func (s *Store) lastSequence(ctx context.Context) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	info, err := s.cfg.Broker.StreamInfo(ctx, events.JobStream)
	if err != nil {
		return 0, err
	}
	return info.State.LastSeq, nil
}

// CatchUp waits until the index has every change that any node had committed when it was called.
func (s *Store) CatchUp(ctx context.Context) error {
	last, err := s.lastSequence(ctx)
	if err == nil {
		err = s.awaitFolded(ctx, last)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return nil
}

func (s *Store) awaitFolded(ctx context.Context, seq uint64) error {
	for {
		s.mu.Lock()
		done, advanced := s.folded >= seq, s.advanced
		s.mu.Unlock()
		if done {
			return nil
		}
		select {
		case s.behind <- struct{}{}:
		default:
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
