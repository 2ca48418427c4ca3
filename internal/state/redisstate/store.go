// Package redisstate keeps locks, replayable replies, the cache and flow limits in Redis, for all nodes to share.
// While Redis is away, keyed claims fail at once and everything else goes on with the node's own state.
//
// Redis sees no key, host or reply: names are keyed hashes and values are sealed. The keys of one script share a
// hash tag, so that Redis Cluster keeps them together.
package redisstate

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"golang.org/x/sync/errgroup"

	"mirapi/events"
	"mirapi/internal/seal"
	"mirapi/internal/state"
	"mirapi/internal/state/localstate"
)

var keyPrefix = "mirapi:" + strconv.Itoa(events.FormatVersion) + ":"

// Config is what a Store needs.
type Config struct {
	// URL names one server, Sentinels (with master_name) or a Cluster (with addr), in go-redis's notation.
	URL string
	// CAFile holds the roots to trust instead of the system's.
	CAFile string
	Secret seal.Secret
	Log    *slog.Logger
	// MaxCache is the size of the cache in bytes, for all nodes together.
	MaxCache int64
	// MaxRetained bounds the bytes of evictable idempotency records, for all nodes together.
	MaxRetained int64
}

// Store is the state.Store of one node among several.
type Store struct {
	client redis.UniversalClient
	// piped joins the commands of concurrent requests. Those that carry large values would hold the others up, and
	// use client.
	piped       *pipeline
	box         *seal.Box
	log         *slog.Logger
	maxCache    int64
	node        string
	cachePrefix string
	// lockLease and turnLease are how long a lock and a flow turn outlive a node that has died.
	lockLease, turnLease time.Duration

	// local lets this node's duplicates share without asking Redis, and stands in while Redis is away.
	local *localstate.Store
	lines localstate.Flow

	retention retention

	away atomic.Bool
	// owed holds the releases that Redis has missed.
	owed   []func(context.Context) error
	owedMu sync.Mutex
}

var _ state.Store = (*Store)(nil)

// Open returns a store even if Redis is not up yet. It fails on a wrong URL, password or certificate.
func Open(ctx context.Context, config Config) (*Store, error) {
	logging.Disable() // go-redis would write a line of plain text for each failed dial
	client, err := newClient(config.URL, config.CAFile)
	if err != nil {
		return nil, fmt.Errorf("--redis-url cannot be used: %w", err)
	}
	s := &Store{
		client: client, box: config.Secret.Box("redis state"), log: config.Log.With("component", "redis"),
		maxCache: config.MaxCache, node: rand.Text(), lockLease: time.Minute, turnLease: 10 * time.Second,
	}
	s.piped, s.cachePrefix = s.newPipeline(), s.name("cache", nil)+":"
	s.retention.prefix, s.retention.maxBytes = s.name("retention", nil)+":", config.MaxRetained
	if err := s.open(ctx, config); err != nil {
		return nil, errors.Join(fmt.Errorf("connect to Redis: %w", err), client.Close())
	}
	return s, nil
}

func (s *Store) open(ctx context.Context, config Config) (err error) {
	err = s.probe(ctx)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || redis.IsAuthError(err) {
		return err
	}
	s.local, err = localstate.Open(ctx, localstate.Config{Log: config.Log, MaxCache: config.MaxCache})
	return err
}

// Run watches Redis, so that requests need not find out that it has gone or come back. It closes the store when
// ctx ends.
func (s *Store) Run(ctx context.Context) error {
	local := make(chan error, 1)
	go func() { local <- s.local.Run(ctx) }()
	var retaining sync.WaitGroup
	retaining.Go(func() { s.runRetention(ctx) })
	tick := time.NewTicker(250 * time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case err := <-local:
			retaining.Wait()
			return errors.Join(err, s.client.Close())
		case <-tick.C:
			_ = s.probe(context.WithoutCancel(ctx)) // it has logged the error
		}
	}
}

// Away reports whether Redis is out of reach now.
func (s *Store) Away() bool { return s.away.Load() }

// probe writes, since a replica or a full server would answer a ping.
func (s *Store) probe(ctx context.Context) error {
	err := s.client.Set(ctx, keyPrefix+"probe", "", time.Second).Err()
	if err == nil {
		err = s.settle(ctx)
	}
	if !s.failed(err) && s.away.CompareAndSwap(true, false) {
		s.log.Info("Redis is back")
	}
	return err
}

// failed reports whether a command failed, in which case Redis is away until a probe gets through.
func (s *Store) failed(err error) bool {
	if err == nil || errors.Is(err, redis.Nil) {
		return false
	}
	if !errors.Is(err, state.ErrUnavailable) && s.away.CompareAndSwap(false, true) {
		s.log.Warn("Redis is away: calls with an idempotency key get 503, and the rest use this node's own state", "error", err)
	}
	return true
}

// owe keeps a release for when Redis is back. Only work that began before it left can owe one, so they are few.
func (s *Store) owe(release func(context.Context) error) {
	s.owedMu.Lock()
	defer s.owedMu.Unlock()
	s.owed = append(s.owed, release)
}

func (s *Store) settle(ctx context.Context) error {
	s.owedMu.Lock()
	owed := s.owed
	s.owed = nil
	s.owedMu.Unlock()
	var all errgroup.Group
	all.SetLimit(8)
	for _, release := range owed {
		all.Go(func() error {
			err := release(ctx)
			// One that Redis itself refuses would be refused for ever, and keep it away.
			if err != nil && !refusal(err) {
				s.owe(release)
			}
			return err
		})
	}
	return all.Wait()
}

// via picks the client for a command that sends size bytes. The pipeline refuses even owed releases while Redis is away.
func (s *Store) via(size int) redis.Scripter {
	if size > 64<<10 || s.Away() {
		return s.client
	}
	return s.piped
}

// name returns the Redis key of a kind of thing, tagged with a keyed hash of what it is for.
func (s *Store) name(kind string, of []byte) string {
	return formatName(kind, hex.EncodeToString(s.box.Hash(of)))
}

func formatName(kind, hash string) string { return keyPrefix + kind + ":{" + hash + "}" }

// renewing calls renew a few times in each lease, until stop is called.
func (s *Store) renewing(lease time.Duration, renew func(context.Context) error) (stop func()) {
	var mu sync.Mutex
	var timer *time.Timer
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(lease/6, func() {
		s.failed(renew(context.Background()))
		mu.Lock()
		defer mu.Unlock()
		if timer != nil {
			timer.Reset(lease / 6)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
	}
}
