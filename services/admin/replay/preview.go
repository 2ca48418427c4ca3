package replay

import (
	"context"
	"errors"
	"slices"

	"mirapi/events"
	"mirapi/internal/job"
	"mirapi/internal/jobindex"
	"mirapi/internal/jobstore"
	"mirapi/internal/refusal"
	"mirapi/services/admin/filter"
)

// Preview counts what a replay would do.
type Preview struct {
	Matched      int  `json:"matched" doc:"The jobs that were asked for"`
	Replayable   int  `json:"replayable" doc:"Those of them that would be replayed"`
	MaybeApplied int  `json:"maybe_applied" doc:"Matched writes that may have been applied, and that no idempotency key protects. A filter leaves them out, unless told to include them"`
	KeyProtected int  `json:"key_protected" doc:"Matched writes that may have been applied, at an upstream that still remembers their idempotency key. They are included"`
	Superseded   int  `json:"superseded" doc:"Matched jobs whose idempotency key a newer job has. A filter leaves them out"`
	KeyAnswered  int  `json:"key_answered" doc:"Matched jobs whose idempotency key has been answered since. A filter leaves them out"`
	Answered     int  `json:"answered" doc:"Replayable jobs that had an answer, and were picked by its status"`
	CallbackOnly bool `json:"callback_only" doc:"Only callbacks would be sent"`
}

// Preview counts what Start would do with the spec, and changes nothing.
func (r *Replays) Preview(ctx context.Context, spec Spec) (Preview, error) {
	p, err := r.plan(spec)
	if err != nil {
		return Preview{}, err
	}
	return r.preview(ctx, p)
}

// Add sums the counts of another selection, which has no job in common with this one.
func (p *Preview) Add(other Preview) {
	p.Matched += other.Matched
	p.Replayable += other.Replayable
	p.MaybeApplied += other.MaybeApplied
	p.KeyProtected += other.KeyProtected
	p.Superseded += other.Superseded
	p.KeyAnswered += other.KeyAnswered
	p.Answered += other.Answered
	p.CallbackOnly = other.CallbackOnly
}

func (r *Replays) preview(ctx context.Context, p *plan) (Preview, error) {
	preview := Preview{CallbackOnly: p.callbackOnly}
	kinds := map[*int]jobindex.Filter{&preview.Matched: p.matches, &preview.Replayable: p.picks}
	if !p.callbackOnly {
		keyAnswered, superseded, answered := p.matches, p.matches, p.picks
		keyAnswered.KeyAnswered = new(true)
		superseded.KeyAnswered, superseded.Superseded = new(false), new(true)
		current := superseded
		if current.Superseded = new(false); p.ids != nil { // named jobs run even if they are superseded
			current.Superseded = nil
		}
		unprotected, protected := current, current
		unprotected.Unprotected = new(true)
		protected.Unprotected, protected.MaybeApplied = new(false), new(true)
		kinds[&preview.KeyAnswered], kinds[&preview.Superseded] = keyAnswered, superseded
		kinds[&preview.MaybeApplied], kinds[&preview.KeyProtected] = unprotected, protected
		if slices.Contains(p.picks.States, events.Job_ANSWERED) {
			answered.States = []events.Job_State{events.Job_ANSWERED}
			kinds[&preview.Answered] = answered
		}
	}
	err := r.checkNamedJobs(ctx, p)
	for count, kind := range kinds {
		for _, id := range p.ids {
			if r.jobs.Index().Matches(kind, id) {
				*count++
			}
		}
		if p.ids == nil && err == nil {
			*count, err = r.jobs.Count(ctx, kind)
		}
	}
	if p.NewKey {
		preview.MaybeApplied, preview.KeyProtected = preview.MaybeApplied+preview.KeyProtected, 0
	}
	return preview, err
}

// checkNamedJobs says why one of the jobs that the plan names cannot be replayed.
func (r *Replays) checkNamedJobs(ctx context.Context, p *plan) error {
	type operation struct{ tenant, host, keyHash string }
	idsByOperation := map[operation]events.ID{}
	for _, id := range p.ids {
		stored, err := r.jobs.Get(ctx, id)
		switch {
		case errors.Is(err, jobstore.ErrNotFound):
			return filter.NoJob(id)
		case err != nil:
			return err
		case p.picks.Picks(stored.Job):
		case !job.Ended(stored.Job):
			return refusal.Conflict("the job %s is still %s", id, events.Label(stored.GetState()))
		case p.callbackOnly:
			return refusal.Conflict("the job %s has no undelivered callback", id)
		default:
			return refusal.Conflict("the job %s is %s, with the status %d; it runs again only if you add --status %[3]d",
				id, events.Label(stored.GetState()), stored.GetStatus())
		}
		if stored.GetKeyHash() == nil || p.callbackOnly {
			continue
		}
		key := operation{stored.GetTenant(), stored.GetHost(), string(stored.GetKeyHash())}
		if older, found := idsByOperation[key]; found {
			return refusal.Conflict("the jobs %s and %s have the same idempotency key, so replaying both would send the write twice; name only one", older, id)
		}
		idsByOperation[key] = id
	}
	return nil
}
