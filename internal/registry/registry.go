// Package registry keeps what operators configure: tenants, keys, routes and credentials. It is stored in a JetStream
// bucket, sealed, and every node holds all of it in memory, so that a request reads it without a round trip.
//
// What a read returns is shared and must not be changed. A write returns once every live node has it.
package registry

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"mirapi/events"
	"mirapi/internal/broker"
	"mirapi/internal/seal"
)

// Registry is one node's view of the configuration, and the way to change it. It is safe for concurrent use.
type Registry struct {
	broker  *broker.Broker
	bucket  jetstream.KeyValue
	changes jetstream.Stream
	box     *seal.Box
	log     *slog.Logger
	peers   *peers

	mu      sync.RWMutex
	tenants map[string]*Tenant
	keys    map[keyHash]*Key
	// revisions keeps the watch from undoing a write of this node's, which enters the cache ahead of it.
	revisions map[string]uint64
}

// Open loads the registry. Run keeps it up to date.
func Open(ctx context.Context, b *broker.Broker, secret seal.Secret, log *slog.Logger) (*Registry, error) {
	bucket, err := b.Bucket(ctx, jetstream.KeyValueConfig{
		Bucket:      events.RegistryBucket,
		Description: "Tenants, keys, routes and credentials",
	})
	if err != nil {
		return nil, err
	}
	changes, err := b.Stream(ctx, events.ChangeConfig())
	if err != nil {
		return nil, err
	}
	r := &Registry{
		broker: b, bucket: bucket, changes: changes, box: secret.Box("registry"), log: log,
		tenants: map[string]*Tenant{}, keys: map[keyHash]*Key{}, revisions: map[string]uint64{},
	}
	// Joining first makes a writer elsewhere wait for this node, so that no write falls between the load and the watch.
	if r.peers, err = join(b.Conn); err != nil {
		return nil, err
	}
	if err := r.load(ctx); err != nil {
		r.peers.leave()
		return nil, fmt.Errorf("load tenants and keys: %w", err)
	}
	return r, nil
}
