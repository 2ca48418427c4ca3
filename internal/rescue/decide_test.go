package rescue_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"mirapi/events"
	"mirapi/internal/rescue"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func failures(text string) rescue.Failures {
	f, _ := rescue.ParseFailures(text) // the empty text stands for an absent header
	return f
}

func TestPlan_Classify(t *testing.T) {
	newPlan := func(policy rescue.Policy) rescue.Plan {
		return rescue.Plan{Policy: &policy, Targets: listDestinations(unknownHost, adyenHost, twilioHost)}
	}
	plain, adding := newPlan(rescue.Policy{}), newPlan(rescue.Policy{RetryOn: failures("409"), FailoverOn: failures("402")})
	first, later := rescue.Progress{}, rescue.Progress{Target: 1}
	for status, expected := range map[int]bool{200: false, 307: false, 401: false, 402: false, 428: false, 429: true, 499: false, 500: true, 529: true} {
		assert.Equal(t, expected, plain.Classify(first, status, rescue.Advice{}) == events.Cause_STATUS, status)
	}
	for status, expected := range map[int]bool{400: false, 401: true, 402: false, 403: true, 404: true, 405: false} {
		assert.Equal(t, expected, plain.Classify(later, status, rescue.Advice{}) == events.Cause_STATUS, status)
	}
	assert.Equal(t, events.Cause_STATUS, adding.Classify(first, 409, rescue.Advice{}))
	assert.Equal(t, events.Cause_STATUS, adding.Classify(first, 402, rescue.Advice{}))
	assert.Equal(t, events.Cause_TRANSIENT, plain.Classify(first, 409, rescue.Advice{Retry: true}))
	assert.Equal(t, events.Cause_NO_FAILURE, plain.Classify(first, 200, rescue.Advice{Retry: true}))

	t.Run("InProgress", func(t *testing.T) {
		classify := func(target int, timedOutAt string, status int) events.Cause {
			return plain.Classify(rescue.Progress{Target: target, Indeterminate: listTimeouts(timedOutAt, 0)}, status, rescue.Advice{})
		}
		assert.Equal(t, events.Cause_NO_FAILURE, plain.Classify(first, 409, rescue.Advice{}))
		assert.Equal(t, events.Cause_IN_PROGRESS, classify(0, unknownHost, 409))
		assert.Equal(t, events.Cause_NO_FAILURE, classify(0, unknownHost, 422))
		assert.Equal(t, events.Cause_NO_FAILURE, classify(0, adyenHost, 409))
		assert.Equal(t, events.Cause_IN_PROGRESS, classify(1, adyenHost, 422))
		assert.Equal(t, events.Cause_NO_FAILURE, classify(2, twilioHost, 409))
	})
}

func TestDecide(t *testing.T) {
	status := func(code int, advice rescue.Advice) rescue.Attempt {
		return rescue.Attempt{Cause: events.Cause_STATUS, Status: code, Sent: true, Advice: advice}
	}
	unavailable, timeout := status(503, rescue.Advice{}), rescue.Attempt{Cause: events.Cause_TIMEOUT, Sent: true}
	for name, c := range map[string]struct {
		retries             int
		retryOn, failoverOn string
		plan                rescue.Plan
		before              rescue.Progress
		host                string
		// isLast is true if no target follows, and isFailover if the target is X-Failover-URL.
		isLast, isFailover bool
		attempt            rescue.Attempt
		expected           string
	}{
		"an answer":                        {attempt: rescue.Attempt{Status: 402, Sent: true}, expected: "finish got_answer"},
		"the last retry":                   {retries: 2, before: rescue.Progress{Tries: 1}, attempt: unavailable, expected: "try_again retries_left"},
		"one past it":                      {retries: 2, before: rescue.Progress{Tries: 2}, attempt: unavailable, expected: "next_target retries_spent"},
		"a failover":                       {retries: 2, isLast: true, isFailover: true, attempt: unavailable, expected: "give_up retries_spent"},
		"the upstream forbids it":          {retries: 2, attempt: status(500, rescue.Advice{DoNotRetry: true}), expected: "next_target upstream_forbade_retry"},
		"not in the list":                  {retries: 2, retryOn: "connect,429", attempt: unavailable, expected: "next_target not_retryable"},
		"a later target's 401":             {retries: 2, before: rescue.Progress{Target: 1}, attempt: status(401, rescue.Advice{}), expected: "next_target not_retryable"},
		"Retry-After at the cap":           {retries: 2, attempt: status(429, rescue.Advice{Wait: 10 * time.Second}), expected: "try_again upstream_set_wait"},
		"Retry-After past the cap":         {retries: 2, attempt: status(429, rescue.Advice{Wait: 11 * time.Second}), expected: "next_target wait_too_long"},
		"a job waits that out":             {retries: 2, plan: rescue.Plan{Job: true}, attempt: status(429, rescue.Advice{Wait: time.Hour}), expected: "try_again upstream_set_wait"},
		"no time for the wait":             {retries: 2, plan: rescue.Plan{Deadline: now.Add(time.Millisecond)}, attempt: unavailable, expected: "next_target out_of_time"},
		"no time at all":                   {plan: rescue.Plan{Deadline: now}, attempt: unavailable, expected: "give_up out_of_time"},
		"not one to fail over on":          {failoverOn: "connect", attempt: unavailable, expected: "give_up not_in_failover_on"},
		"an open circuit":                  {retries: 2, failoverOn: "connect", attempt: rescue.Attempt{Cause: events.Cause_CIRCUIT_OPEN}, expected: "next_target held_back"},
		"a forbidden first target":         {attempt: rescue.Attempt{Cause: events.Cause_NOT_SENDABLE}, expected: "give_up held_back"},
		"a transient 409":                  {attempt: rescue.Attempt{Cause: events.Cause_TRANSIENT, Status: 409, Sent: true}, expected: "give_up retries_spent"},
		"a write without a key":            {plan: rescue.Plan{Write: true}, attempt: timeout, expected: "next_target retries_spent"},
		"an indeterminate keyed write":     {plan: rescue.Plan{Write: true, CallerKeyed: true}, attempt: timeout, expected: "give_up could_apply_twice"},
		"unless the cause is named":        {failoverOn: "timeout", plan: rescue.Plan{Write: true, CallerKeyed: true}, attempt: timeout, expected: "next_target retries_spent"},
		"an earlier indeterminate attempt": {failoverOn: "5xx", plan: rescue.Plan{Write: true, CallerKeyed: true}, before: rescue.Progress{Indeterminate: listTimeouts(unknownHost, 0)}, attempt: unavailable, expected: "give_up could_apply_twice"},
		"a keyed write that got 504":       {plan: rescue.Plan{Write: true, CallerKeyed: true}, attempt: status(504, rescue.Advice{}), expected: "give_up could_apply_twice"},
		"unless 5xx is named":              {failoverOn: "5xx", plan: rescue.Plan{Write: true, CallerKeyed: true}, attempt: status(504, rescue.Advice{}), expected: "next_target retries_spent"},
		"a keyed write that got 503":       {plan: rescue.Plan{Write: true, CallerKeyed: true}, attempt: unavailable, expected: "next_target retries_spent"},
		"in progress but not listed":       {retries: 2, retryOn: "timeout", attempt: rescue.Attempt{Cause: events.Cause_IN_PROGRESS, Status: 409, Sent: true}, expected: "try_again retries_left"},
		"a local error in a call":          {retries: 2, attempt: rescue.Attempt{Cause: events.Cause_OVERLOADED}, expected: "give_up held_back"},
		"a local error in a job":           {plan: rescue.Plan{Job: true}, attempt: rescue.Attempt{Cause: events.Cause_OVERLOADED}, expected: "try_again held_back"},
		"a failure after 303":              {retries: 2, plan: rescue.Plan{Write: true}, attempt: rescue.Attempt{Cause: events.Cause_CONNECT, WriteRedirected: true, RedirectCount: 1}, expected: "give_up write_redirected"},
		"a key still remembered":           {retries: 2, before: rescue.Progress{Indeterminate: listTimeouts(unknownHost, 23*time.Hour)}, attempt: unavailable, expected: "try_again retries_left"},
		"a key a day old":                  {retries: 2, isLast: true, before: rescue.Progress{Indeterminate: listTimeouts(unknownHost, 24*time.Hour)}, attempt: unavailable, expected: "give_up key_may_be_forgotten"},
		"PayPal forgets sooner":            {retries: 2, isLast: true, host: paypalHost, before: rescue.Progress{Indeterminate: listTimeouts(paypalHost, 6*time.Hour)}, attempt: unavailable, expected: "give_up key_may_be_forgotten"},
	} {
		c.plan.Policy = &rescue.Policy{
			Retries: c.retries, Delay: 100 * time.Millisecond, MaxDelay: 10 * time.Second,
			RetryOn: failures(c.retryOn), FailoverOn: failures(c.failoverOn),
		}
		for range c.before.Target {
			c.plan.Targets = rescue.AppendDestination(c.plan.Targets, "earlier.test:443", false)
		}
		if c.plan.Targets = rescue.AppendDestination(c.plan.Targets, cmp.Or(c.host, unknownHost), c.isFailover); !c.isLast {
			c.plan.Targets = rescue.AppendDestination(c.plan.Targets, "later.test:443", false)
		}
		c.attempt.Began = now
		actual, _ := rescue.Decide(c.plan, c.before, &c.attempt, now, 0)
		assert.Equal(t, c.expected, events.Label(actual.Action)+" "+events.Label(actual.Reason), name)
	}
}

// Whatever the upstreams do, no target gets more than its count, and a keyed write in doubt goes nowhere else.
func TestAnyHistoryIsSafe(t *testing.T) {
	lists := rapid.SampledFrom([]string{"", "connect", "timeout,5xx", "reset,429", "connect,timeout,reset,5xx"})
	attempts := rapid.SampledFrom([]rescue.Attempt{
		{Status: 200, Sent: true},
		{Cause: events.Cause_STATUS, Status: 503, Sent: true},
		{Cause: events.Cause_STATUS, Status: 429, Sent: true, Advice: rescue.Advice{Wait: time.Minute}},
		{Cause: events.Cause_CONNECT},
		{Cause: events.Cause_TIMEOUT, Sent: true},
		{Cause: events.Cause_RESET, Sent: true},
		{Cause: events.Cause_CIRCUIT_OPEN},
	})
	hosts := []string{"a.test:443", "b.test:443", "c.test:443"}
	rapid.Check(t, func(t *rapid.T) {
		failoverOn := lists.Draw(t, "failover on")
		policy := &rescue.Policy{
			Retries: rapid.IntRange(0, 4).Draw(t, "retries"), Delay: time.Second, MaxDelay: 10 * time.Second,
			RetryOn: failures(lists.Draw(t, "retry on")), FailoverOn: failures(failoverOn),
		}
		var progress rescue.Progress
		copies, doubtful := map[string]int{}, map[string]bool{}
		for {
			attempt := attempts.Draw(t, "attempt")
			host := hosts[progress.Target]
			attempt.Began = now
			if attempt.Made() {
				copies[host]++
			}
			if attempt.MayHaveArrived() {
				doubtful[events.Label(attempt.Cause)] = true
			}
			plan := rescue.Plan{Policy: policy, Write: true, CallerKeyed: true, Targets: listDestinations(hosts...)}
			var decision rescue.Decision
			decision, progress = rescue.Decide(plan, progress, &attempt, now, 0.5)

			require.LessOrEqual(t, copies[host], policy.Retries+1)
			require.LessOrEqual(t, decision.Wait, policy.MaxDelay)
			switch decision.Action {
			case events.Action_NEXT_TARGET:
				for cause := range doubtful {
					require.Contains(t, failoverOn, cause)
				}
			case events.Action_FINISH:
				require.NotContains(t, progress.MaybeApplied(), host)
				return
			case events.Action_GIVE_UP:
				require.Equal(t, len(doubtful) > 0, len(progress.MaybeApplied()) > 0)
				require.Equal(t, copies[hosts[0]]+copies[hosts[1]]+copies[hosts[2]], progress.Attempts)
				return
			}
		}
	})
}
