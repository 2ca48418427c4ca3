package executor

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"mirapi/events"
	"mirapi/internal/rescue"
)

// race runs the targets side by side, each starting a stagger after the one before, or as soon as all before it have
// failed. The first answer wins and the others are cancelled.
func (r *run) race(ctx context.Context, start rescue.Progress, runTarget func(context.Context, rescue.Progress) outcome) outcome {
	began := time.Now()
	lost, endSent := context.WithCancel(context.WithoutCancel(ctx))
	defer endSent()
	r.lost = lost
	racing, endUnsent := context.WithCancel(ctx)
	defer endUnsent()

	var waiting []int
	for target := range r.call.Targets {
		if !slices.Contains(start.OutOfRace, target) {
			waiting = append(waiting, target)
		}
	}
	ended, panics := make(chan outcome, len(waiting)), make(chan string, len(waiting))
	next := time.NewTimer(0)
	defer next.Stop()

	var outcomes []outcome
	for running := 0; running > 0 || len(waiting) > 0; {
		select {
		case <-next.C:
			if len(waiting) == 0 {
				continue
			}
			own := start
			own.Target, waiting = waiting[0], waiting[1:]
			running++
			go func() {
				defer func() {
					if value := recover(); value != nil {
						panics <- fmt.Sprintf("%v\n%s", value, debug.Stack())
					}
				}()
				ended <- runTarget(racing, own)
			}()
			next.Reset(r.call.Stagger)
		case value := <-panics: // raised again on the goroutine of the request or job, which recovers it
			panic(value)
		case o := <-ended:
			outcomes = append(outcomes, o)
			running--
			if o.decision.Action == events.Action_FINISH && lost.Err() == nil {
				endUnsent()
				endSent()
			}
			if racing.Err() != nil {
				waiting = nil
			} else if running == 0 {
				next.Reset(0)
			}
		}
	}
	merged := r.merge(start, outcomes)
	merged.elsewhere = time.Since(began)
	return merged
}

// merge makes one outcome of a race's, which are in the order that they ended.
func (r *run) merge(start rescue.Progress, outcomes []outcome) outcome {
	progress := start
	progress.Attempts = int(r.attempts.Load())
	for _, o := range outcomes {
		progress = progress.WithIndeterminate(o.progress.Indeterminate...)
	}
	winner := slices.IndexFunc(outcomes, func(o outcome) bool { return o.decision.Action == events.Action_FINISH })
	if winner >= 0 {
		for i := range outcomes {
			if i != winner {
				outcomes[i].reply.Close()
			}
		}
		won := outcomes[winner]
		// The winner resolves only its own writes: a loser may be another path on the same host.
		destination := r.plan.Targets[won.target]
		progress.Indeterminate = slices.DeleteFunc(slices.Clone(progress.Indeterminate), func(write rescue.IndeterminateWrite) bool {
			return write.IsAt(destination) && !slices.Contains(won.progress.Indeterminate, write)
		})
		progress.Tries = won.progress.Tries
		won.progress = progress
		return won
	}

	slices.SortFunc(outcomes, func(a, b outcome) int { return cmp.Compare(a.target, b.target) })
	var best outcome
	var held time.Duration
	var unclaimed error
	for _, o := range outcomes {
		held, unclaimed = cmp.Or(held, o.held), cmp.Or(unclaimed, o.unclaimed)
		best.follow(o)
	}
	best.progress, best.held, best.unclaimed = progress, held, unclaimed
	return best
}
