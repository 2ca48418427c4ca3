package filter

import (
	"cmp"
	"slices"

	"mirapi/events"
	"mirapi/internal/jobindex"
	"mirapi/internal/journal"
	"mirapi/internal/refusal"
)

// Jobs returns the filter as the job index takes it.
func (f Filter) Jobs(hasher KeyHasher) (jobindex.Filter, error) {
	if f.Outcome != "" {
		return jobindex.Filter{}, refusal.Invalid("outcome picks requests; pick jobs by state")
	}
	c, commonErr := f.common(hasher)
	states, stateErr := parseKinds[events.Job_State]("state", f.State)
	callbacks, callbackErr := parseKinds[events.JobCallback_State]("callback", f.Callback)
	failures, reasonErr := parseKinds[events.Job_Failure]("reason", f.Reason)
	causes, causeErr := parseKinds[events.Cause]("cause", f.Cause)
	return jobindex.Filter{
		States: states, Callbacks: callbacks, Failures: failures, Causes: causes, Status: f.Status,
		Tenant: c.tenant, Host: c.host, Since: c.since, Until: c.until, KeyHash: c.keyHash, TraceID: c.traceID,
	}, cmp.Or(commonErr, stateErr, callbackErr, reasonErr, causeErr)
}

// outcomesOf lets a job's state pick requests too.
var outcomesOf = map[events.Job_State][]events.Outcome{
	events.Job_ANSWERED:  {events.Outcome_ANSWERED, events.Outcome_RESCUED, events.Outcome_REPLAYED},
	events.Job_FAILED:    {events.Outcome_FAILED},
	events.Job_CANCELLED: {events.Outcome_ABANDONED},
}

// Requests returns the filter as a search of the journal.
func (f Filter) Requests(hasher KeyHasher) (journal.Query, error) {
	if f.Callback != "" || f.Reason != "" || f.Cause != "" {
		return journal.Query{}, refusal.Invalid("callback, reason and cause pick jobs; use them with `mirapi jobs list`")
	}
	c, commonErr := f.common(hasher)
	outcomes, outcomeErr := parseKinds[events.Outcome]("outcome", f.Outcome)
	states, stateErr := parseKinds[events.Job_State]("state", f.State)
	var stateOutcomes []events.Outcome
	for _, state := range states {
		if outcomesOf[state] == nil {
			return journal.Query{}, refusal.Invalid("state: only finished requests are listed; `mirapi jobs list` has those that are %s", events.Label(state))
		}
		stateOutcomes = append(stateOutcomes, outcomesOf[state]...)
	}
	if outcomes == nil {
		outcomes = stateOutcomes
	} else if states != nil {
		outcomes = slices.DeleteFunc(outcomes, func(o events.Outcome) bool { return !slices.Contains(stateOutcomes, o) })
	}
	return journal.Query{
		Since: c.since, Until: c.until, Tenant: c.tenant, Host: c.host, Status: f.Status, Outcomes: outcomes,
		KeyHash: c.keyHash, TraceID: c.traceID,
	}, cmp.Or(commonErr, outcomeErr, stateErr)
}
