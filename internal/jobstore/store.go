// Package jobstore keeps jobs in a JetStream stream, and folds that stream into an index.
//
// Changes that are made at the same time travel as one message, a frame, and so share one sync. Each change is
// conditional: it is void if its job changed after the point up to which its writer had read. Every node reaches the
// same verdict when it folds the frame, the writer among them. Barriers make that hold for a fold that starts in the
// middle of a trimmed stream: JetStream refuses a frame whose writer has not seen the latest one.
package jobstore

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/trace"

	"mirapi/events"
	"mirapi/internal/broker"
	"mirapi/internal/crowd"
	"mirapi/internal/gather"
	"mirapi/internal/job"
	"mirapi/internal/jobindex"
	"mirapi/internal/seal"
)

// DefaultMaxBytes is the default of --max-store.
const DefaultMaxBytes = 10 << 30

var (
	// ErrNotFound means that there is no such job, or no longer.
	ErrNotFound = errors.New("no such job")
	// ErrMovedOn means that the job has had another transition since it was read.
	ErrMovedOn = errors.New("the job has changed in the meantime")
	// ErrUnreadable means that a part of the job is lost or damaged, for good.
	ErrUnreadable = errors.New("the stored job cannot be read")
	// ErrUnavailable means that the stream cannot be written to at the moment, and that nothing was stored.
	ErrUnavailable = errors.New("the job store is unavailable")
	// ErrUncertain means that a write was not confirmed in time. It may still take effect.
	ErrUncertain = errors.New("the job store did not confirm the write in time")
)

// Journal takes the event that ends each run of a job.
type Journal interface{ Record(*events.Event) }

// Config is what a Store needs.
type Config struct {
	Broker  *broker.Broker
	Secret  seal.Secret
	Journal Journal
	Log     *slog.Logger
	Tracer  trace.Tracer
	// MaxBytes is the size of the store, of which new jobs may fill 80%. Zero is DefaultMaxBytes.
	MaxBytes int64
	// Dir is the data directory of an embedded broker. New jobs stop before its disk is full, and the store counts on
	// being the stream's only one.
	Dir string
	// Retention is job.DefaultRetention when zero.
	Retention job.Retention
}

// Store is one node's access to the jobs. All roles of a process share one. It is safe for concurrent use.
type Store struct {
	cfg    Config
	stream jetstream.Stream
	index  *jobindex.Index
	frames frameCache
	blocks blockCache

	requests, results, callbacks, keys *seal.Box

	// proposals wait here for the next frame. troubled is set while frames cannot be written.
	proposals gather.Queue[*proposal]
	troubled  atomic.Bool
	oneCore   bool
	// encoded is the buffer of the frame that is being written.
	encoded []byte
	// roomSeen is when the disk was last found to have room.
	roomSeen atomic.Pointer[time.Time]
	ready    chan struct{}
	// behind wakes the reader of a store that is alone, and publishing keeps that store's messages in order.
	behind     chan struct{}
	publishing sync.Mutex

	life  context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup

	// mu guards the fold. It is held while a frame is applied, so whoever holds it sees the index as of folded.
	mu sync.Mutex
	fold
}

// Open sets up the stream and starts to fold it. It does not wait for that: whatever needs the index does.
func Open(ctx context.Context, cfg Config) (*Store, error) {
	cfg.MaxBytes = cmp.Or(cfg.MaxBytes, DefaultMaxBytes)
	cfg.Retention = cmp.Or(cfg.Retention, job.DefaultRetention)
	stream, err := cfg.Broker.Stream(ctx, events.JobConfig())
	if err != nil {
		return nil, err
	}
	s := &Store{
		cfg:       cfg,
		stream:    stream,
		index:     jobindex.New(cfg.Retention),
		requests:  cfg.Secret.Box("job request"),
		results:   cfg.Secret.Box("job result"),
		callbacks: cfg.Secret.Box("job callback"),
		keys:      cfg.Secret.Box("job key"),
		blocks:    newBlockCache(),
		oneCore:   crowd.OneCore(),
		ready:     make(chan struct{}),
		behind:    make(chan struct{}, 1),
		fold:      newFold(),
	}
	s.life, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.tasks.Go(func() { s.follow(s.life) })
	s.proposals.Flush = s.write
	return s, nil
}

func (s *Store) alone() bool { return s.cfg.Dir != "" }

// Close stops the store. Call it after everything that uses it has stopped.
func (s *Store) Close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.tasks.Wait()
}

// Ready is closed once the stream has been folded up to where it was at the start.
func (s *Store) Ready() <-chan struct{} { return s.ready }

func (s *Store) awaitReady(ctx context.Context) error {
	select {
	case <-s.ready:
		return nil
	case <-ctx.Done():
		return ErrUnavailable
	}
}

// Index returns the fold of the stream, for those that schedule jobs.
func (s *Store) Index() *jobindex.Index { return s.index }

// Watch has every later change of the index reported, in order. watch must be quick, and must not use the store.
func (s *Store) Watch(watch func(jobindex.Entry)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers = append(s.watchers, watch)
}
