// Package operate is everything that an operator can do, and the views that come back. The admin API, the console
// and the command all use it, so they agree. An error that the operator can mend is a *refusal.Error.
package operate

import (
	"context"
	"io"
	"log/slog"

	"golang.org/x/sync/errgroup"

	"mirapi/internal/backup"
	"mirapi/internal/broker"
	"mirapi/internal/circuit"
	"mirapi/internal/jobstore"
	"mirapi/internal/journal"
	"mirapi/internal/registry"
	"mirapi/internal/seal"
	"mirapi/services/admin/replay"
)

// Config is what the operations work on.
type Config struct {
	Broker   *broker.Broker
	Secret   seal.Secret
	Registry *registry.Registry
	Circuits *circuit.Circuits
	Jobs     *jobstore.Store
	Log      *slog.Logger
}

// Operations is safe for concurrent use.
type Operations struct {
	broker   *broker.Broker
	secret   seal.Secret
	registry *registry.Registry
	circuits *circuit.Circuits
	jobs     *jobstore.Store
	journal  *journal.Reader
	cipher   journal.Cipher
	replays  *replay.Replays
}

// New sets up the operations.
func New(ctx context.Context, config Config) (*Operations, error) {
	reader, err := journal.NewReader(ctx, config.Broker, config.Log)
	if err != nil {
		return nil, err
	}
	replays, err := replay.Open(ctx, config.Broker, config.Secret, config.Jobs, config.Log)
	if err != nil {
		return nil, err
	}
	return &Operations{
		broker: config.Broker, secret: config.Secret, registry: config.Registry, circuits: config.Circuits, jobs: config.Jobs,
		journal: reader, cipher: journal.NewCipher(config.Secret), replays: replays,
	}, nil
}

// Backup writes a backup of everything that the gateway stores in JetStream.
func (o *Operations) Backup(ctx context.Context, w io.Writer) error {
	return backup.Write(ctx, o.broker, o.secret, w)
}

// Run works on replays and keeps the journal's index, until ctx ends.
func (o *Operations) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return o.replays.Run(ctx) })
	group.Go(func() error { return o.journal.Run(ctx) })
	return group.Wait()
}
