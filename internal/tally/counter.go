package tally

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"mirapi/events"
	"mirapi/internal/broker"
	"mirapi/internal/pause"
)

const (
	publishEvery = time.Second
	// hostsPerTally keeps a message to a few kilobytes. A Counter holds up to hostsCounted between two of them.
	hostsPerTally = 50
	hostsCounted  = 1000
)

// Counter sums one node's events.
type Counter struct {
	mu      sync.Mutex
	traffic *events.Traffic
	hosts   hostSums
}

// NewCounter returns a counter that has seen nothing.
func NewCounter() *Counter { return &Counter{traffic: new(events.Traffic), hosts: hostSums{}} }

// Observe is one of the journal's counters. Like the journal, it leaves out requests that did not authenticate.
func (c *Counter) Observe(event *events.Event) {
	finished, attempt := event.GetFinished(), event.GetAttempt()
	if event.GetTenant() == "" || finished == nil && attempt == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if finished != nil {
		countFinished(c.traffic, finished)
		return
	}
	if len(c.hosts) >= hostsCounted {
		c.hosts.trim(hostsPerTally)
	}
	countAttempt(c.hosts.entry(hostName{event.GetTenant(), attempt.GetHost()}), attempt)
}

func countFinished(traffic *events.Traffic, finished *events.Finished) {
	raise(&traffic.Outcomes, int(finished.GetOutcome()), 1)
	raise(&traffic.Rescues, int(finished.GetRescue()), 1)
	// A job's duration is mostly its waits, and a refusal's says nothing about an upstream.
	if finished.GetRun() == 0 && finished.GetAttempts() > 0 {
		raise(&traffic.Durations, bucketOf(finished.GetDurationNanos()), 1)
	}
}

func countAttempt(host *events.HostTally, attempt *events.Attempt) {
	if attempt.GetNumber() == 0 {
		host.HeldBack++
		return
	}
	host.Attempts++
	if cause := attempt.GetCause(); cause != events.Cause_NO_FAILURE && cause != events.Cause_CANCELLED {
		host.Failures++
	}
	raise(&host.Durations, bucketOf(attempt.GetDurationNanos()), 1)
}

// take returns what has been counted, and starts again. It is nil if that is nothing and no events were lost.
func (c *Counter) take(lost int64) *events.Tally {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.traffic.GetOutcomes()) == 0 && len(c.hosts) == 0 && lost == 0 {
		return nil
	}
	c.hosts.trim(hostsPerTally)
	tally := &events.Tally{Traffic: c.traffic, Hosts: c.hosts.ranked(), LostEvents: uint64(lost)}
	c.traffic, c.hosts = new(events.Traffic), hostSums{}
	return tally
}

// Run publishes until ctx ends, and then what is left. Stop it after the journal's writer, whose Lost is lost.
func (c *Counter) Run(ctx context.Context, b *broker.Broker, lost func() int64) error {
	var reported int64
	for stopped := false; !stopped; {
		stopped = !pause.For(ctx, publishEvery)
		lostNow := lost()
		tally := c.take(lostNow - reported)
		reported = lostNow
		if tally != nil {
			publish(ctx, b.JS, tally)
		}
	}
	return nil
}

// publish tries until JetStream has the tally, and at least once even if ctx has ended. Its id makes a repeat harmless.
func publish(ctx context.Context, js jetstream.JetStream, tally *events.Tally) {
	data, err := proto.Marshal(tally)
	if err != nil {
		return // only for a name that is not UTF-8, whose events the journal drops too
	}
	id := jetstream.WithMsgID(rand.Text())
	for {
		try, cancel := context.WithTimeout(context.WithoutCancel(ctx), publishEvery)
		_, err := js.Publish(try, events.TallySubject, data, id)
		cancel()
		if err == nil || !pause.For(ctx, publishEvery) {
			return
		}
	}
}
