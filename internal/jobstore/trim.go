package jobstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"mirapi/events"
	"mirapi/internal/jobindex"
)

const (
	// trimStep is both the least waste that is worth a trim, and the most that one step copies.
	trimStep = 64 << 20
	// chunkGrace keeps a trim from taking chunks for waste while the job that will point to them is being written.
	chunkGrace = 30 * time.Second
	// tidyAtOnce is how many changes tidying has under way: enough to fill frames.
	tidyAtOnce = 256
	// maxExpired is how many jobs one call of Tidy removes.
	maxExpired = 50_000
)

// Tidy removes the jobs that have expired and, when it pays, trims the stream. One node should call it every few
// seconds. Several at once do no harm.
func (s *Store) Tidy(ctx context.Context) error {
	if err := s.awaitReady(ctx); err != nil {
		return err
	}
	if err := s.expire(ctx); err != nil {
		return fmt.Errorf("remove expired jobs: %w", err)
	}
	if !s.wasteful() {
		return nil
	}
	end, err := s.writeBarrier(ctx, &events.JobBarrier{})
	for err == nil && s.wasteful() {
		cut := s.nextCut(end)
		if cut == 0 {
			break
		}
		err = s.trim(ctx, cut)
	}
	if err != nil {
		return fmt.Errorf("trim the job stream: %w", err)
	}
	return nil
}

func (s *Store) expire(ctx context.Context) error {
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(tidyAtOnce)
	for _, job := range s.index.Lapsed(func(c *jobindex.Class) bool { return !c.Unfinished() }, time.Now(), maxExpired) {
		tasks.Go(func() error {
			if err := s.remove(ctx, job.ID, job.Place); !errors.Is(err, errConflict) {
				return err
			}
			return nil
		})
	}
	return tasks.Wait()
}

func (s *Store) stepBytes() int64 { return min(trimStep, s.cfg.MaxBytes/16) }

// wasteful reports whether a trim pays: when it frees more than it must copy, or when room is short.
func (s *Store) wasteful() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	needed := s.index.Bytes()
	for _, aside := range s.setAside {
		needed += int64(aside.bytes)
	}
	waste := s.stored - needed
	return waste >= max(needed, s.stepBytes()) || s.stored >= s.cfg.MaxBytes/10*7 && waste >= s.cfg.MaxBytes/16
}

// nextCut returns the barrier, no later than end, up to which the next step trims. It is 0 if there is none.
func (s *Store) nextCut(end uint64) (cut uint64) {
	s.mu.Lock()
	segments := slices.Clone(s.segments)
	s.mu.Unlock()
	needed := make([]int64, len(segments))
	s.index.Each(jobindex.Any, func(e jobindex.Entry) {
		needed[segmentOf(segments, e.Home)] += e.Bytes
	})
	var copied int64
	for i, next := range segments[1:] {
		copied += needed[i]
		if next.start > end || time.Since(segments[i].lastChunk) < chunkGrace || cut != 0 && copied > s.stepBytes() {
			break
		}
		cut = next.start
	}
	return cut
}

// trim writes again what is still needed from before the cut, and then drops all of that with one purge.
// Deleting messages one by one would cost a sync for each.
func (s *Store) trim(ctx context.Context, cut uint64) error {
	if _, err := s.writeBarrier(ctx, &events.JobBarrier{Closed: cut}); err != nil {
		return err
	}
	var survivors []survivor
	s.index.Each(jobindex.Any, func(e jobindex.Entry) {
		if e.Home < cut {
			survivors = append(survivors, survivor{e.ID, e.Bytes})
		}
	})
	slices.Reverse(survivors) // oldest first, as the stream has them
	if err := s.updateAll(ctx, survivors, func(ctx context.Context, r *Record) error { return s.carry(ctx, r, cut) }); err != nil {
		return err
	}
	for _, aside := range s.SetAside() {
		if aside.Sequence < cut && time.Since(aside.At) < s.cfg.Retention.Failed {
			if err := s.carryAside(ctx, aside); err != nil {
				return err
			}
		}
	}
	if _, err := s.writeBarrier(ctx, &events.JobBarrier{Closed: cut, Trimmed: cut}); err != nil {
		return err
	}
	return s.stream.Purge(ctx, jetstream.WithPurgeSequence(cut))
}

type survivor struct {
	id    events.ID
	bytes int64
}

// updateAll applies change to each job that still exists, concurrently and within a bound on memory.
func (s *Store) updateAll(ctx context.Context, survivors []survivor, change func(context.Context, *Record) error) error {
	const maxInMemory = 32 << 20
	memory := semaphore.NewWeighted(maxInMemory)
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(tidyAtOnce)
	for _, job := range survivors {
		tasks.Go(func() error {
			if err := memory.Acquire(ctx, min(job.bytes, maxInMemory)); err != nil {
				return err
			}
			defer memory.Release(min(job.bytes, maxInMemory))
			if _, err := s.update(ctx, job.id, func(r *Record) error { return change(ctx, r) }); !errors.Is(err, ErrNotFound) {
				return err
			}
			return nil
		})
	}
	return tasks.Wait()
}

// carry writes the job again as it is, with those of its blobs that are before the cut. This is no transition, so
// whoever is working on the job goes on undisturbed.
func (s *Store) carry(ctx context.Context, r *Record, cut uint64) (err error) {
	var parts blobs
	if parts.request, err = s.blobBefore(ctx, r, requestPart, cut); err != nil {
		return err
	}
	if parts.result, err = s.blobBefore(ctx, r, resultPart, cut); err != nil {
		return err
	}
	return s.save(ctx, r, &proposal{}, parts)
}

// blobBefore returns a copy of the part if it lies before the cut. One that is lost stays lost, and holds up no trim.
func (s *Store) blobBefore(ctx context.Context, r *Record, part part, cut uint64) (*newBlob, error) {
	pointer := part.of(r.Job)
	if pointer == nil || jobindex.HomeOf(pointer) >= cut {
		return nil, nil
	}
	sealed, err := s.readBlob(ctx, r, part)
	if err != nil && !errors.Is(err, ErrUnreadable) {
		return nil, err
	}
	return &newBlob{sealed: sealed, bodyBytes: pointer.GetBodyBytes()}, nil
}
