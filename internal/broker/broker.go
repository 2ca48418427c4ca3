// Package broker gives the gateway its NATS JetStream: a server inside the process, or a cluster outside it.
package broker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Broker is a connection to JetStream that knows how many replicas its streams should have.
type Broker struct {
	Conn *nats.Conn
	JS   jetstream.JetStream
	// Replicas is 3 on a cluster, and 1 on a single server.
	Replicas int

	log       *slog.Logger
	awaySince atomic.Pointer[time.Time]
	stop      func()
}

func (b *Broker) embedded() bool { return b.stop != nil }

// Stream creates the stream, or brings its configuration up to date.
func (b *Broker) Stream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	config.Replicas = b.Replicas
	if b.Replicas > 1 {
		config.PersistMode = jetstream.DefaultPersistMode // JetStream allows the other mode on one replica only
	}
	stream, err := patiently(ctx, b, func(ctx context.Context) (jetstream.Stream, error) {
		return b.JS.CreateOrUpdateStream(ctx, config)
	})
	if err != nil {
		return nil, fmt.Errorf("set up the stream %s: %w", config.Name, err)
	}
	return stream, nil
}

// StreamInfo asks the stream's leader for its state, with the options of Stream.Info. It takes a handle of its own,
// because Stream.Info writes to the one that concurrent reads share.
func (b *Broker) StreamInfo(ctx context.Context, name string, options ...jetstream.StreamInfoOpt) (*jetstream.StreamInfo, error) {
	stream, err := b.JS.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	if len(options) > 0 {
		return stream.Info(ctx, options...)
	}
	return stream.CachedInfo(), nil
}

// LostRace reports whether a conditional publish was refused because another got there first.
// A stream with replicas has a code of its own for that.
func LostRace(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence ||
		refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant)
}

// Bucket creates the key-value bucket, or brings its configuration up to date.
func (b *Broker) Bucket(ctx context.Context, config jetstream.KeyValueConfig) (jetstream.KeyValue, error) {
	config.Replicas = b.Replicas
	bucket, err := patiently(ctx, b, func(ctx context.Context) (jetstream.KeyValue, error) {
		return b.JS.CreateOrUpdateKeyValue(ctx, config)
	})
	if err != nil {
		return nil, fmt.Errorf("set up the bucket %s: %w", config.Bucket, err)
	}
	return bucket, nil
}

// Close ends the connection and stops an embedded server.
func (b *Broker) Close() {
	b.Conn.Close()
	if b.embedded() {
		b.stop()
	}
}
