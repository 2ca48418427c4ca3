package circuit

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"mirapi/events"
	"mirapi/internal/broker"
)

// changeTimeout bounds a write, which a request may be waiting for.
const changeTimeout = 2 * time.Second

// Circuits is this node's view of every circuit, and its way to change them.
type Circuits struct {
	bucket  jetstream.KeyValue
	watcher jetstream.KeyWatcher

	mu     sync.RWMutex
	copies map[name]revised
}

type name struct{ tenant, host string }

// key keeps the names as text: neither can add a token or a wildcard to the subject.
func (n name) key() string {
	return base64.RawURLEncoding.EncodeToString([]byte(n.tenant + "\n" + n.host))
}

func nameOf(key string) name {
	text, _ := base64.RawURLEncoding.DecodeString(key)
	tenant, host, _ := strings.Cut(string(text), "\n")
	return name{tenant, host}
}

// revised is a circuit and its revision in the bucket. Both are zero for a circuit that has no entry.
type revised struct {
	circuit  *events.Circuit
	revision uint64
}

// Open loads the circuits. Run keeps them current.
func Open(ctx context.Context, b *broker.Broker) (*Circuits, error) {
	bucket, err := b.Bucket(ctx, jetstream.KeyValueConfig{Bucket: events.CircuitBucket, Description: "Circuit breakers' state"})
	if err != nil {
		return nil, err
	}
	watcher, err := bucket.WatchAll(context.WithoutCancel(ctx))
	if err != nil {
		return nil, fmt.Errorf("watch the circuits: %w", err)
	}
	s := &Circuits{bucket: bucket, watcher: watcher, copies: map[name]revised{}}
	for {
		select {
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), watcher.Stop())
		case entry := <-watcher.Updates():
			if entry == nil { // marks the end of what was stored
				return s, nil
			}
			s.apply(entry)
		}
	}
}

// Run follows changes until ctx ends.
func (s *Circuits) Run(ctx context.Context) error {
	defer s.watcher.Stop() //nolint:errcheck // the connection may be gone already
	for {
		select {
		case <-ctx.Done():
			return nil
		case entry, open := <-s.watcher.Updates():
			if !open {
				return errors.New("the watch on the circuits ended")
			}
			s.apply(entry)
		}
	}
}

func (s *Circuits) get(n name) revised {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.copies[n]
}

// apply takes an entry into the copy and returns its circuit. One that is deleted or cannot be read counts as closed.
func (s *Circuits) apply(entry jetstream.KeyValueEntry) *events.Circuit {
	c := new(events.Circuit)
	if entry.Operation() != jetstream.KeyValuePut || proto.Unmarshal(entry.Value(), c) != nil {
		c = nil
	}
	s.remember(nameOf(entry.Key()), revised{c, entry.Revision()})
	return c
}

func (s *Circuits) remember(n name, next revised) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case next.revision <= s.copies[n].revision: // this node's own write got here before the watch
	case next.circuit == nil:
		delete(s.copies, n)
	default:
		s.copies[n] = next
	}
}

// change applies a transition by compare-and-set. It returns the circuit as it then is, and whether it applied.
func (s *Circuits) change(ctx context.Context, n name, step transition) (*events.Circuit, bool, error) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	for {
		current, err := s.fetch(ctx, n)
		if err != nil {
			return nil, false, fmt.Errorf("read the circuit: %w", err)
		}
		next := step(current.circuit, time.Now())
		if next == nil {
			return current.circuit, false, nil
		}
		next.Tenant, next.Host = n.tenant, n.host
		revision, err := s.write(ctx, n, next, current.revision)
		if err == nil {
			s.remember(n, revised{next, revision})
			return next, true, nil
		} else if !broker.LostRace(err) {
			return nil, false, fmt.Errorf("write the circuit: %w", err)
		}
	}
}

func (s *Circuits) fetch(ctx context.Context, n name) (revised, error) {
	entry, err := s.bucket.Get(ctx, n.key())
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return revised{}, nil
	} else if err != nil {
		return revised{}, err
	}
	return revised{s.apply(entry), entry.Revision()}, nil
}

func (s *Circuits) write(ctx context.Context, n name, c *events.Circuit, over uint64) (uint64, error) {
	value, err := proto.Marshal(c)
	if err != nil {
		return 0, err
	}
	if over == 0 {
		return s.bucket.Create(ctx, n.key(), value)
	}
	return s.bucket.Update(ctx, n.key(), value, over)
}

// Forget deletes the circuits that have not changed since before, except held ones, so that hosts do not pile up.
func (s *Circuits) Forget(ctx context.Context, before time.Time) error {
	forgot := false
	for _, c := range s.List() {
		n := name{c.GetTenant(), c.GetHost()}
		current := s.get(n)
		if current.circuit != c || c.GetState() == events.Circuit_HELD || c.GetSinceUnixNano() >= before.UnixNano() {
			continue
		}
		err := s.bucket.Delete(ctx, n.key(), jetstream.LastRevision(current.revision))
		if err != nil && !broker.LostRace(err) {
			return fmt.Errorf("delete a circuit: %w", err)
		}
		forgot = true
	}
	if !forgot {
		return nil
	}
	return s.bucket.PurgeDeletes(ctx)
}
