package jobstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/trace"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/job"
)

var (
	// ErrAlreadyReplayed means that the job has run, or its callback been sent, since the replay began.
	ErrAlreadyReplayed = errors.New("the job has been replayed in the meantime")
	// ErrNoIdentity means that the job's first target was sent no Authorization header to replace.
	ErrNoIdentity = errors.New("the job has no identity key to replace")
)

// Cancel ends an unfinished job. One that has ended gives job.ErrEnded.
func (s *Store) Cancel(ctx context.Context, id events.ID) (*Record, error) {
	return s.update(ctx, id, func(r *Record) error {
		return s.Advance(ctx, r, func(j *events.Job) error { return job.Cancel(j, time.Now()) })
	})
}

// Purge removes a job that has ended, with its result and any callback still to be sent. An unfinished one gives
// job.ErrNotEnded. Its sealed bytes leave the disk when the stream is next trimmed past them.
func (s *Store) Purge(ctx context.Context, id events.ID) error {
	_, err := s.update(ctx, id, func(r *Record) error {
		if !job.Ended(r.Job) {
			return job.ErrNotEnded
		}
		return s.remove(ctx, id, r.at)
	})
	return err
}

// Replay says how a job is replayed.
type Replay struct {
	// CallbackOnly sends the stored outcome again, and does not call the upstream.
	CallbackOnly bool
	// ReplayOptions.NewKey gives the job a new upstream idempotency key, for this run and later ones.
	job.ReplayOptions
	// IdentityKey replaces the first target's Authorization, there and at every target that shares it.
	IdentityKey string
	// Began is when a bulk replay began. A job whose run ended later, or with CallbackOnly whose callback did, gives
	// ErrAlreadyReplayed. So two replays at once, or one that resumes, run a job once.
	Began time.Time
	// Check, when set, sees the job as it is at the moment of the replay, and can refuse with an error.
	Check func(*events.Job) error
}

// Replay starts a new run of a job that has ended. An unfinished one gives job.ErrNotEnded.
func (s *Store) Replay(ctx context.Context, id events.ID, how Replay) (*Record, error) {
	return s.update(ctx, id, func(r *Record) (err error) {
		if err := how.allows(r.Job); err != nil {
			return err
		}
		var parts blobs
		transition := job.ReplayCallback
		if !how.CallbackOnly {
			transition = func(j *events.Job, now time.Time) error { return job.Replay(j, how.ReplayOptions, now) }
			if parts.request, err = s.amendedRequest(ctx, r, how); err != nil {
				return err
			}
		}
		_, span := s.cfg.Tracer.Start(ctx, "replay job", trace.WithNewRoot(),
			trace.WithLinks(trace.Link{SpanContext: job.AcceptedSpan(r.Job)}))
		defer span.End()
		return s.advanceWith(ctx, r, func(j *events.Job) error {
			j.ReplayTrace = job.TraceOf(span.SpanContext())
			return transition(j, time.Now())
		}, parts)
	})
}

func (how *Replay) allows(j *events.Job) error {
	ended := j.GetEndedUnixNano()
	if how.CallbackOnly {
		ended = j.GetCallback().GetEndedUnixNano()
	}
	switch {
	case !job.Ended(j):
		return job.ErrNotEnded
	case !how.Began.IsZero() && ended > how.Began.UnixNano():
		return ErrAlreadyReplayed
	case how.Check != nil:
		return how.Check(j)
	}
	return nil
}

// amendedRequest returns the request as the replay would have it, or nil if it stays as it is.
func (s *Store) amendedRequest(ctx context.Context, r *Record, how Replay) (*newBlob, error) {
	if !how.NewKey && how.IdentityKey == "" {
		return nil, nil
	}
	c, err := s.Request(ctx, r)
	if err != nil {
		return nil, err
	}
	if how.NewKey && c.UpstreamKey != "" {
		// Derived, not drawn: jobs that shared a key were one operation, and must stay one in the same replay.
		c.UpstreamKey = uuid.NewSHA1(uuid.Nil, fmt.Append(nil, c.UpstreamKey, " ", how.Began.UnixNano())).String()
	}
	if how.IdentityKey != "" {
		if err := replaceIdentity(c, how.IdentityKey); err != nil {
			return nil, err
		}
	}
	return s.sealRequest(c)
}

// replaceIdentity puts the new key only where the old one went, so that it reaches no other provider.
func replaceIdentity(c *call.Call, key string) error {
	const name = "Authorization"
	old := c.Targets[0].Header.Get(name)
	if old == "" {
		return ErrNoIdentity
	}
	for i, target := range c.Targets {
		if target.Header.Get(name) == old {
			c.Targets[i].Header = target.Header.With(name, key)
		}
	}
	return nil
}

// background runs a task until the store closes.
func (s *Store) background(task func(context.Context)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() == nil {
		s.tasks.Go(func() { task(s.life) })
	}
}
