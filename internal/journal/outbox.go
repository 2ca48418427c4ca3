package journal

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"mirapi/events"
)

const (
	// maxOutboxBytes holds about 130,000 requests while NATS is slow or away.
	maxOutboxBytes = 32 << 20
	maxInFlight    = 64
	spareBuffers   = 2
	ackTimeout     = 2 * time.Second
	retryPause     = 250 * time.Millisecond
)

// message is one publish.
type message struct {
	subject string
	data    []byte
	// events is how many a frame holds, and terms what they can be found by. Other messages have neither.
	events int
	terms  *events.FrameTerms
}

// outbox publishes frames, again and again until JetStream has them, from a queue of bounded size.
type outbox struct {
	js   jetstream.JetStream
	log  *slog.Logger
	lost *atomic.Int64
	// idPrefix and a message's number let JetStream drop a repeat whose first acknowledgement was lost.
	idPrefix string
	wake     chan struct{}
	// spent has the buffers of frames that are stored, for the next ones.
	spent chan wire

	mu    sync.Mutex
	queue []message
	bytes int
	// sent counts the messages that have left the queue.
	sent   int
	closed bool
}

func newOutbox(conn *nats.Conn, log *slog.Logger, lost *atomic.Int64) (*outbox, error) {
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncTimeout(ackTimeout))
	if err != nil {
		return nil, err
	}
	return &outbox{js: js, log: log, lost: lost, idPrefix: rand.Text()[:12], wake: make(chan struct{}, 1), spent: make(chan wire, spareBuffers)}, nil
}

// buffer returns room for a frame.
func (o *outbox) buffer() wire {
	select {
	case spent := <-o.spent:
		return spent[:0]
	default:
		return nil
	}
}

func (o *outbox) add(messages ...message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, m := range messages {
		if o.closed || o.bytes+len(m.data) > maxOutboxBytes {
			o.lost.Add(int64(m.events))
			continue
		}
		o.queue = append(o.queue, m)
		o.bytes += len(m.data)
		signal(o.wake)
	}
}

// close makes run return once the queue is empty. What is added afterwards is lost.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	close(o.wake)
}

func (o *outbox) run(ctx context.Context) {
	var reported int64
	for range o.wake {
		for err := o.drain(); err != nil; err = o.drain() {
			if ctx.Err() != nil {
				o.log.Error("journal events were lost at shutdown", "error", err)
				return
			}
			time.Sleep(retryPause)
		}
		if lost := o.lost.Load(); lost > reported {
			o.log.Error("the journal fell behind and lost events", "events", lost-reported)
			reported = lost
		}
	}
}

// drain publishes until the queue is empty or a publish fails.
func (o *outbox) drain() error {
	for {
		o.mu.Lock()
		window, first := slices.Clone(o.queue[:min(len(o.queue), maxInFlight)]), o.sent
		o.mu.Unlock()
		if len(window) == 0 {
			return nil
		}
		if err := o.publish(window, first); err != nil {
			return err
		}
		o.mu.Lock()
		for _, m := range window {
			o.bytes -= len(m.data)
			if m.events > 0 && len(o.spent) < cap(o.spent) {
				o.spent <- m.data
			}
		}
		clear(o.queue[:len(window)])
		o.queue = o.queue[len(window):]
		o.sent += len(window)
		o.mu.Unlock()
	}
}

// publish sends the messages all at once, and then waits for their acknowledgements.
func (o *outbox) publish(window []message, first int) error {
	acks := make([]jetstream.PubAckFuture, len(window))
	for i, m := range window {
		var err error
		// A retry of the client's own could read a buffer that is in use again.
		id, once := jetstream.WithMsgID(o.idPrefix+strconv.Itoa(first+i)), jetstream.WithRetryAttempts(0)
		if acks[i], err = o.js.PublishAsync(m.subject, m.data, id, once); err != nil {
			return err
		}
	}
	for i, ack := range acks {
		select {
		case stored := <-ack.Ok():
			if terms := window[i].terms; terms != nil {
				terms.Sequence = stored.Sequence
				o.announce(terms)
			}
		case err := <-ack.Err():
			return err
		}
	}
	return nil
}

// announce tells the indexers of a frame. They read it themselves if this is lost.
func (o *outbox) announce(frame *events.FrameTerms) {
	if data, err := proto.Marshal(frame); err == nil {
		_ = o.js.Conn().Publish(events.FrameTermsSubject, data)
	}
}
