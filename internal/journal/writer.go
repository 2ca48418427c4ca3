// Package journal writes each request's events to JetStream, and reads them back.
package journal

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"mirapi/events"
	"mirapi/internal/broker"
)

const (
	// gatherFor is how long events gather before they leave as one frame. A failure cuts that to gatherFailuresFor,
	// so that the breaker hears of it at once.
	gatherFor         = 20 * time.Millisecond
	gatherFailuresFor = time.Millisecond
	// maxFrameBytes keeps a frame well under NATS's max_payload of 1 MiB.
	maxFrameBytes = 256 << 10
	// maxNotableBytes and maxGatheredRuns bound what waits for Run: each is about a second's worth at full load.
	maxNotableBytes = 8 << 20
	maxGatheredRuns = 200_000
)

// Observer sees events of this node, one at a time. It must not change them.
// An event without a tenant is a request that did not authenticate: it is observed, but not stored.
type Observer func(*events.Event)

// Observers are told of what a Writer records.
type Observers struct {
	// Counters see every event, inside Record. They must not wait, and must copy what they keep, strings too.
	Counters []Observer
	// Listeners get the end of each request that was refused, failed or was rescued, or that had an idempotency key.
	// They run off the request's path, and may keep the event.
	Listeners []Observer
}

func isNotable(end *events.Finished) bool {
	outcome := end.GetOutcome()
	return outcome == events.Outcome_REFUSED || outcome == events.Outcome_FAILED || outcome == events.Outcome_RESCUED ||
		len(end.GetKeyHash()) > 0
}

// Writer gathers events and publishes them in frames. It never blocks a request: what it cannot hold, it counts.
type Writer struct {
	observers Observers
	outbox    *outbox
	lost      atomic.Int64
	// arrived and failed wake Run.
	arrived, failed chan struct{}

	mu sync.Mutex
	// due says that Run has been woken for what is gathered.
	due bool
	// frame holds that many events.
	frame    wire
	events   int
	terms    frameTerms
	notable  wire
	outcomes hostOutcomes
}

// NewWriter sets up the journal's streams and returns a writer for them.
func NewWriter(ctx context.Context, b *broker.Broker, log *slog.Logger, observers Observers) (*Writer, error) {
	for _, config := range []jetstream.StreamConfig{events.JournalConfig(), events.DigestConfig()} {
		if _, err := b.Stream(ctx, config); err != nil {
			return nil, err
		}
	}
	w := &Writer{observers: observers, arrived: make(chan struct{}, 1), failed: make(chan struct{}, 1)}
	var err error
	w.outbox, err = newOutbox(b.Conn, log, &w.lost)
	return w, err
}

// Record adds an event. It keeps nothing of it, so the caller may reuse the event and all that it points to.
func (w *Writer) Record(event *events.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wake()
	for _, count := range w.observers.Counters {
		count(event)
	}
	if isNotable(event.GetFinished()) && len(w.notable) < maxNotableBytes {
		w.notable = w.notable.event(event)
	}
	if event.GetTenant() == "" {
		return
	}
	if w.events == 0 {
		w.frame = w.outbox.buffer()
	}
	w.frame = w.frame.event(event)
	w.terms.add(event)
	if w.events++; len(w.frame) >= maxFrameBytes {
		w.sendFrame()
	}
}

func (w *Writer) wake() {
	if !w.due {
		w.due = true
		signal(w.arrived)
	}
}

func (w *Writer) sendFrame() {
	if w.events > 0 {
		w.outbox.add(message{subject: events.FrameSubject, data: w.frame, events: w.events, terms: w.terms.take(len(w.frame))})
		w.frame, w.events = nil, 0
	}
}

// CountAttempt tells the breaker how an attempt at a host went, under the circuit's epoch at its start.
func (w *Writer) CountAttempt(tenant, host string, epoch uint64, failed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.outcomes.runs) >= maxGatheredRuns {
		return
	}
	w.wake()
	w.outcomes.add(tenant, host, epoch, failed)
	if failed {
		signal(w.failed)
	}
}

// Lost returns how many events this node could not journal.
func (w *Writer) Lost() int64 { return w.lost.Load() }

// Run publishes until ctx ends, and then what is left. Stop it after everything that records.
func (w *Writer) Run(ctx context.Context) error {
	var sending sync.WaitGroup
	sending.Go(func() { w.outbox.run(ctx) })
	defer sending.Wait()
	defer w.outbox.close()

	var notable wire
	for stopped := false; !stopped; {
		stopped = !w.gather(ctx)
		w.mu.Lock()
		runs := w.outcomes.take()
		w.sendFrame()
		notable, w.notable, w.due = w.notable, notable[:0], false
		w.mu.Unlock()

		w.outbox.add(encodeOutcomes(runs)...)
		for raw := range encodedEvents(notable) {
			event := decode(raw)
			for _, listen := range w.observers.Listeners {
				listen(event)
			}
		}
	}
	return nil
}

// gather waits until a frame is due. It returns false when ctx has ended.
func (w *Writer) gather(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-w.arrived:
	}
	select {
	case <-time.After(gatherFor):
	case <-w.failed:
		time.Sleep(gatherFailuresFor)
	}
	return true
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
