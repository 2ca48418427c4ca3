package jobstore

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"mirapi/events"
	"mirapi/internal/job"
	"mirapi/internal/jobindex"
	"mirapi/internal/rescue"
)

// MarkRestored records an indeterminate write in each job that may have run since backupTime, and returns their number.
// It runs on a restored stream, before any executor does.
func (s *Store) MarkRestored(ctx context.Context, backupTime time.Time) (int, error) {
	if err := s.CatchUp(ctx); err != nil {
		return 0, err
	}
	now := time.Now()
	var candidates []survivor
	s.index.Each(func(c *jobindex.Class) bool { return c.State != events.Job_ANSWERED }, func(e jobindex.Entry) {
		if !e.Unfinished() || e.Due <= now.UnixNano() {
			candidates = append(candidates, survivor{e.ID, e.Bytes})
		}
	})
	slices.Reverse(candidates) // oldest first, as the stream has them
	var markedCount atomic.Int64
	err := s.updateAll(ctx, candidates, func(ctx context.Context, r *Record) error {
		if !job.MayHaveRunSinceBackup(r.Job, now) {
			return nil
		}
		plan := rescue.Plan{Policy: &rescue.Policy{}, Targets: []rescue.Destination{{Host: r.GetHost()}}}
		if c, err := s.Request(ctx, r); err == nil {
			plan = c.Plan()
		} else if !errors.Is(err, ErrUnreadable) {
			return err
		}
		job.Restore(r.Job, plan, backupTime, now)
		err := s.save(ctx, r, &proposal{}, blobs{})
		if err == nil {
			markedCount.Add(1)
		}
		return err
	})
	return int(markedCount.Load()), err
}
