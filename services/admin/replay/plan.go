package replay

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/time/rate"

	"mirapi/events"
	"mirapi/internal/jobindex"
	"mirapi/internal/refusal"
	"mirapi/services/admin/filter"
)

// Spec says which jobs to replay, and how. A filter without a state picks failed jobs and, with a status, answered
// ones too. With callback "undelivered", stored results are sent again and no upstream is called. Ids may have a
// status or that callback beside them. Its JSON is stored.
type Spec struct {
	filter.Selection
	IncludeMaybeApplied bool   `json:"include_maybe_applied,omitempty" doc:"Let a filter also pick writes that may have been applied, where no idempotency key protects a resend"`
	NewKey              bool   `json:"new_key,omitempty" doc:"Send a new upstream idempotency key, so that the upstream does not repeat a stored error"`
	IdentityKey         string `json:"identity_key,omitempty" writeOnly:"true" doc:"Replaces the Authorization that the jobs were sent with"`
	Rate                string `json:"rate,omitempty" example:"100/1s" doc:"How fast runs start: 100/1s unless given"`
}

const defaultRate = "100/1s"

// plan is a Spec that has been checked.
type plan struct {
	Spec
	// ids are the jobs, when the spec names them.
	ids []events.ID
	// matches is what the spec asks for, and picks is that without the jobs which it is unsafe to run again.
	matches, picks jobindex.Filter
	callbackOnly   bool
	rate           rate.Limit
}

func (r *Replays) plan(spec Spec) (p *plan, err error) {
	p = &plan{Spec: spec}
	selection := spec.Selection
	if len(spec.IDs) > 0 {
		selection.Filter.Status, selection.Filter.Callback = 0, ""
	}
	if p.ids, err = selection.Parse(); err != nil {
		return nil, err
	}
	if p.matches, err = spec.Filter.Jobs(r.hasher); err != nil {
		return nil, err
	}
	if p.rate, err = parseRate(cmp.Or(spec.Rate, defaultRate)); err != nil {
		return nil, err
	}
	if !httpguts.ValidHeaderFieldValue(spec.IdentityKey) {
		return nil, refusal.Invalid("the identity key must be one line of text, such as: Bearer sk_test_1")
	}
	if p.callbackOnly = p.matches.Callbacks != nil; p.callbackOnly {
		return p, p.pickCallbacks()
	}
	return p, p.pickRuns()
}

func (p *plan) pickCallbacks() error {
	if !slices.Equal(p.matches.Callbacks, []events.JobCallback_State{events.JobCallback_UNDELIVERED}) {
		return refusal.Invalid("callback: only undelivered callbacks can be sent again")
	}
	if p.NewKey || p.IdentityKey != "" {
		return refusal.Invalid("sending callbacks again does not call the upstream, so it takes no new key or identity key")
	}
	p.picks = p.matches
	return nil
}

func (p *plan) pickRuns() error {
	byStatus := p.matches.Status != 0
	for _, state := range p.matches.States {
		if state == events.Job_WAITING || state == events.Job_RUNNING {
			return refusal.Invalid("state: a job that is %s has not ended, so there is nothing to replay", events.Label(state))
		}
		if state == events.Job_ANSWERED && !byStatus {
			return refusal.Invalid("an answered job runs again only when it is picked by its status, as in --status 403")
		}
	}
	if p.matches.States == nil {
		p.matches.States = []events.Job_State{events.Job_FAILED}
		if byStatus {
			p.matches.States = append(p.matches.States, events.Job_ANSWERED)
		}
		if p.ids != nil {
			p.matches.States = append(p.matches.States, events.Job_CANCELLED)
		}
	}
	p.picks = p.matches
	if p.ids == nil { // whoever names a job has decided
		p.picks.KeyAnswered, p.picks.Superseded = new(false), new(false)
		if !p.IncludeMaybeApplied {
			p.picks.Unprotected = new(false)
		}
		if !p.IncludeMaybeApplied && p.NewKey {
			p.picks.MaybeApplied = new(false)
		}
	}
	return nil
}

// parseRate reads "100/1s", "100/s" or "100".
func parseRate(text string) (rate.Limit, error) {
	countText, spanText, _ := strings.Cut(strings.ReplaceAll(text, " ", ""), "/")
	count, _ := strconv.Atoi(countText)
	span, err := filter.ParseDuration(cmp.Or(spanText, "1s"))
	if err != nil {
		span, _ = filter.ParseDuration("1" + spanText)
	}
	if count < 1 || span < time.Millisecond {
		return 0, refusal.Invalid("rate: %.40q is not a count and a duration, such as 100/1s or 600/1m", text)
	}
	return rate.Limit(float64(count) / span.Seconds()), nil
}
