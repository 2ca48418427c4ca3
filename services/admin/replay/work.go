package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"mirapi/events"
	"mirapi/internal/job"
	"mirapi/internal/jobstore"
)

const (
	// A batch starts every beat, if the rate has room for a job. Its changes share the job store's syncs.
	beat     = 100 * time.Millisecond
	maxBatch = 1000
)

var (
	errTakenOver = errors.New("another worker has the replay")
	errNotPicked = errors.New("the job no longer matches")
)

// work replays a record's jobs, oldest first. Whatever stops it early, the record stays for a worker to take up.
func (r *Replays) work(ctx context.Context, rec *record) {
	err := r.workThrough(ctx, rec)
	if err != nil && ctx.Err() == nil && !errors.Is(err, errTakenOver) {
		r.log.Warn("a replay was interrupted, and will resume", "replay", rec.Status.ID, "error", err)
	}
}

func (r *Replays) workThrough(ctx context.Context, rec *record) error {
	p, err := r.plan(rec.Spec)
	if err != nil {
		return err
	}
	queue, err := r.remaining(ctx, p, rec)
	if err != nil {
		return err
	}
	limiter := rate.NewLimiter(p.rate, int(min(math.Ceil(2*beat.Seconds()*float64(p.rate))+1, maxBatch)))
	limiter.AllowN(time.Now(), limiter.Burst()-1) // start with one job, not with a burst
	owner, written, beats := rec.Owner, time.Now(), time.Tick(beat)

	for inherited := true; rec.Status.State == Running; inherited = false {
		outcomes, err := r.replayBatch(ctx, p, rec, inherited)
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-beats:
		}
		size := min(int(limiter.Tokens()), len(queue))
		if size == 0 && len(queue) > 0 && outcomes == nil && time.Since(written) < renewEvery {
			continue // nothing to count, to claim or to renew
		}
		limiter.AllowN(time.Now(), size)
		rec, err = r.update(ctx, rec.Status.ID, func(rec *record) error {
			if rec.Owner != owner {
				return errTakenOver
			}
			rec.advance(outcomes, queue[:size], len(queue) == 0)
			return nil
		})
		if err != nil {
			return err
		}
		queue, written = queue[size:], time.Now()
	}
	return nil
}

// remaining returns the jobs that no batch has had yet, oldest first.
func (r *Replays) remaining(ctx context.Context, p *plan, rec *record) (ids []events.ID, err error) {
	if ids = slices.Clone(p.ids); ids == nil {
		picks := p.picks
		if picks.Until.IsZero() {
			picks.Until = rec.Status.StartedAt.Add(time.Millisecond)
		}
		ids, err = r.jobs.IDs(ctx, picks, events.ID{}, math.MaxInt)
		slices.Reverse(ids)
	}
	return slices.DeleteFunc(ids, func(id events.ID) bool { return slices.Compare(id[:], rec.Reached[:]) <= 0 }), err
}

// replayBatch returns what became of each job of the record's batch: nil if it was replayed. Its own error means
// that the store is away, and that the batch must be done again. A batch is inherited from a worker that stopped, and
// that may have replayed some of it.
func (r *Replays) replayBatch(ctx context.Context, p *plan, rec *record, inherited bool) ([]error, error) {
	if len(rec.Batch) == 0 {
		return nil, nil
	}
	how := jobstore.Replay{
		CallbackOnly: p.callbackOnly, IdentityKey: p.IdentityKey, Began: rec.Status.StartedAt,
		Forced: p.ids != nil || p.IncludeMaybeApplied, NewKey: p.NewKey,
		Check: func(j *events.Job) error {
			if !r.jobs.Index().Matches(p.picks, job.ID(j)) {
				return errNotPicked
			}
			return nil
		},
	}
	var group errgroup.Group
	if p.NewKey || p.IdentityKey != "" {
		group.SetLimit(8) // each holds its request in memory, which may be 32 MiB
	}
	outcomes := make([]error, len(rec.Batch))
	for i, id := range rec.Batch {
		group.Go(func() error {
			_, err := r.jobs.Replay(ctx, id, how)
			if err == nil || inherited && ranSince(err) {
				return nil
			}
			if outcomes[i] = fmt.Errorf("job %s: %w", id, err); movedOn(err) || hopeless(err) {
				return nil
			}
			return err
		})
	}
	return outcomes, group.Wait()
}

func ranSince(err error) bool {
	return isAny(err, jobstore.ErrAlreadyReplayed, job.ErrNotEnded, job.ErrCallbackIsDue)
}

func movedOn(err error) bool {
	return ranSince(err) || isAny(err, errNotPicked, jobstore.ErrNotFound, job.ErrNoCallback)
}

func hopeless(err error) bool { return isAny(err, jobstore.ErrNoIdentity, jobstore.ErrUnreadable) }

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// advance counts the outcomes of the record's batch, and takes the next one.
func (rec *record) advance(outcomes []error, next []events.ID, finished bool) {
	status := &rec.Status
	for _, outcome := range outcomes {
		switch {
		case outcome == nil:
			status.Replayed++
		case movedOn(outcome):
			status.Skipped++
		default:
			status.Failed++
			status.Error = cmp.Or(status.Error, outcome.Error())
		}
	}
	status.Total = max(status.Total, status.Settled())
	switch rec.Batch = nil; {
	case status.State != Running:
	case finished:
		status.Skipped += status.Total - status.Settled() // those that stopped matching before they were listed
		rec.end(Done)
	case len(next) > 0:
		rec.Batch, rec.Reached = next, next[len(next)-1]
	}
}
