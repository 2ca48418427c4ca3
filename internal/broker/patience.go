package broker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"mirapi/internal/pause"
)

// patiently repeats a step of setting up for as long as a cluster is only not ready for it, so that servers and
// nodes can start in any order.
func patiently[T any](ctx context.Context, b *Broker, step func(context.Context) (T, error)) (T, error) {
	if b.embedded() {
		return step(ctx)
	}
	for tries := 0; ; tries++ {
		// A cluster without a leader does not answer at all.
		try, cancel := context.WithTimeout(ctx, min(time.Duration(1+tries)*time.Second, 10*time.Second))
		value, err := step(try)
		cancel()
		if err == nil || !passing(err) {
			return value, err
		}
		if tries%10 == 1 {
			b.log.Warn("waiting for JetStream; it must be enabled, and a cluster needs three servers", "error", err)
		}
		if !pause.For(ctx, 250*time.Millisecond) {
			return value, err
		}
	}
}

// AwaitJetStream waits until JetStream answers, or ctx ends.
func (b *Broker) AwaitJetStream(ctx context.Context) error {
	if _, err := patiently(ctx, b, b.JS.AccountInfo); err != nil {
		return fmt.Errorf("wait for JetStream: %w", err)
	}
	return nil
}

// passing reports whether err is what a cluster says while it starts, elects a leader, or serves another node's
// identical request.
func passing(err error) bool {
	for _, sign := range []error{
		context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, jetstream.ErrNoStreamResponse,
		jetstream.ErrJetStreamNotEnabled, jetstream.ErrKeyExists, jetstream.ErrStreamNotFound,
	} {
		if errors.Is(err, sign) {
			return true
		}
	}
	return NotReady(err)
}

// NotReady reports whether JetStream has refused a request, and so done nothing, for want of a leader or of servers.
func NotReady(err error) bool {
	const noPeers = 10005
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (refusal.Code == http.StatusServiceUnavailable || refusal.ErrorCode == noPeers)
}
