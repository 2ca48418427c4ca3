// Package breaker folds the journal's host outcomes into circuit state.
//
// Every instance reads all outcomes, and opens a circuit by compare-and-set on its epoch. So any number can run, and
// one that starts late catches up from the journal.
package breaker

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"mirapi/events"
	"mirapi/internal/broker"
	"mirapi/internal/circuit"
)

// forgetAfter is how long a circuit that nothing has changed stays listed.
const forgetAfter = time.Hour

// Config is what the service works with.
type Config struct {
	Broker   *broker.Broker
	Circuits *circuit.Circuits
	Log      *slog.Logger
}

// Service opens circuits, and closes those whose host has recovered without a probe.
type Service struct {
	Config
	windows map[windowKey]*window
}

// windowKey has the epoch in it, so that a circuit which has closed again starts from a clear count.
type windowKey struct {
	tenant, host string
	epoch        uint64
}

// New returns the service.
func New(config Config) *Service { return &Service{Config: config, windows: map[windowKey]*window{}} }

// Run folds outcomes until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	arrived := make(chan jetstream.Msg)
	since := time.Now().Add(-windowSpan)
	consumer, err := s.Broker.JS.OrderedConsumer(ctx, events.DigestStream, jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{events.HostOutcomesSubject},
		DeliverPolicy:  jetstream.DeliverByStartTimePolicy,
		OptStartTime:   &since,
	})
	if err != nil {
		return fmt.Errorf("read host outcomes: %w", err)
	}
	consuming, err := consumer.Consume(func(msg jetstream.Msg) {
		select {
		case arrived <- msg:
		case <-ctx.Done():
		}
	}, jetstream.PullExpiry(5*time.Second))
	if err != nil {
		return fmt.Errorf("read host outcomes: %w", err)
	}
	defer consuming.Stop()

	tidy := time.NewTicker(windowSpan)
	defer tidy.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case msg := <-arrived:
			s.fold(ctx, msg)
		case now := <-tidy.C:
			maps.DeleteFunc(s.windows, func(_ windowKey, w *window) bool { return w.stale(now) })
			if err := s.Circuits.Forget(ctx, now.Add(-forgetAfter)); err != nil && ctx.Err() == nil {
				s.Log.Warn("old circuits were not removed", "error", err)
			}
		}
	}
}

func (s *Service) fold(ctx context.Context, msg jetstream.Msg) {
	var outcomes events.HostOutcomes
	meta, err := msg.Metadata()
	if err == nil {
		err = proto.Unmarshal(msg.Data(), &outcomes)
	}
	if err != nil {
		s.Log.Warn("host outcomes could not be read", "error", err)
		return
	}
	for _, run := range outcomes.GetRuns() {
		key := windowKey{run.GetTenant(), run.GetHost(), run.GetEpoch()}
		w := s.windows[key]
		if w == nil {
			w = new(window)
			s.windows[key] = w
		}
		if w.add(meta.Timestamp, int(run.GetCount()), run.GetFailed()) {
			s.openCircuit(ctx, key, w)
		} else if !run.GetFailed() {
			s.recordSuccess(ctx, key, w)
		}
	}
}

// openCircuit only logs an error, since the host's next failure tries again.
func (s *Service) openCircuit(ctx context.Context, key windowKey, w *window) {
	if opened, err := s.Circuits.Trip(ctx, key.tenant, key.host, key.epoch); err != nil && ctx.Err() == nil {
		s.Log.Warn("a circuit could not be opened", "tenant", key.tenant, "host", key.host, "error", err)
	} else if opened {
		s.Log.Warn("circuit opened", "tenant", key.tenant, "host", key.host, "failures", w.failures, "attempts", w.attempts)
	}
}

// recordSuccess only logs an error, since the host's next success tries again.
func (s *Service) recordSuccess(ctx context.Context, key windowKey, w *window) {
	if closed, err := s.Circuits.RecordSuccess(ctx, key.tenant, key.host, key.epoch, w.isHealthy()); err != nil && ctx.Err() == nil {
		s.Log.Warn("circuit could not be closed", "tenant", key.tenant, "host", key.host, "error", err)
	} else if closed {
		s.Log.Info("circuit closed", "tenant", key.tenant, "host", key.host, "failures", w.failures, "attempts", w.attempts)
	}
}
