package rescue_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"mirapi/events"
	"mirapi/internal/rescue"
)

// These hosts select profiles. Nothing is sent to them.
const (
	unknownHost = "a.test:443"
	stripeHost  = "api.stripe.com:443"
	paypalHost  = "api-m.paypal.com:443"
	adyenHost   = "checkout-test.adyen.com:443"
	twilioHost  = "api.twilio.com:443"
	openAIHost  = "api.openai.com:443"
)

func listDestinations(hosts ...string) (destinations []rescue.Destination) {
	for _, host := range hosts {
		destinations = rescue.AppendDestination(destinations, host, false)
	}
	return destinations
}

func listTimeouts(host string, age time.Duration) []rescue.IndeterminateWrite {
	return []rescue.IndeterminateWrite{{Host: host, Cause: events.Cause_TIMEOUT, At: now.Add(-age)}}
}

func TestAttempt_Outcome(t *testing.T) {
	for expected, statuses := range map[rescue.WriteOutcome][]int{
		rescue.NotApplied:    {401, 403, 408, 425, 429, 503, 529},
		rescue.Indeterminate: {0, 500, 501, 502, 504, 520, 599},
		rescue.Final:         {200, 201, 302, 400, 402, 404, 409, 422},
	} {
		for _, status := range statuses {
			assert.Equal(t, expected, (&rescue.Attempt{Sent: true, Status: status}).Outcome(), status)
		}
	}
	assert.Equal(t, rescue.NotApplied, (&rescue.Attempt{Cause: events.Cause_CONNECT}).Outcome())
	assert.Equal(t, rescue.Indeterminate, (&rescue.Attempt{Sent: true, Status: 401, WriteRedirected: true}).Outcome())
	assert.Equal(t, rescue.Final, (&rescue.Attempt{Sent: true, Status: 200, WriteRedirected: true}).Outcome())
}

func TestPlan_CheckResend(t *testing.T) {
	const allowed, day = "", 24 * time.Hour
	for name, c := range map[string]struct {
		// host had a timeout, or the status. The resend goes there or, with toHost, to a second target.
		host, toHost, retryOn, failoverOn string
		status                            int
		age                               time.Duration
		consent                           events.Consent
		newKey, unkeyed                   bool
		expected                          string
	}{
		"UnknownProvider":             {host: unknownHost, expected: allowed},
		"CauseNotInRetryOn":           {host: stripeHost, retryOn: "connect,429", expected: "not_in_retry_on"},
		"ClientRepeatIgnoresRetryOn":  {host: stripeHost, retryOn: "connect,429", consent: events.Consent_CLIENT_REPEAT, expected: allowed},
		"StripeAfterADay":             {host: stripeHost, age: day, expected: "key_may_be_forgotten"},
		"PayPalAfterSixHours":         {host: paypalHost, age: 6 * time.Hour, expected: "key_may_be_forgotten"},
		"AdyenAfterSixDays":           {host: adyenHost, age: 6 * day, expected: allowed},
		"NoKeys":                      {host: twilioHost, expected: "no_key_protection"},
		"NoKeysClientRepeat":          {host: twilioHost, consent: events.Consent_CLIENT_REPEAT, expected: "no_key_protection"},
		"NoKeysCauseNamed":            {host: twilioHost, retryOn: "timeout", expected: allowed},
		"NoKeysStatusNamed":           {host: twilioHost, status: 500, retryOn: "5xx", expected: allowed},
		"NoKeysOverride":              {host: twilioHost, consent: events.Consent_OVERRIDE, expected: allowed},
		"Generation":                  {host: openAIHost, expected: allowed},
		"GenerationFailsOverAfter500": {host: openAIHost, status: 500, toHost: unknownHost, expected: allowed},
		"BulkReplayWithKeys":          {host: stripeHost, age: 23 * time.Hour, consent: events.Consent_BULK_REPLAY, expected: allowed},
		"BulkReplayUnknownProvider":   {host: unknownHost, consent: events.Consent_BULK_REPLAY, expected: "no_key_protection"},
		"BulkReplayNewKey":            {host: stripeHost, consent: events.Consent_BULK_REPLAY, newKey: true, expected: "no_key_protection"},
		"BulkReplayOtherProvider":     {host: stripeHost, toHost: adyenHost, unkeyed: true, consent: events.Consent_BULK_REPLAY, expected: "could_apply_twice"},
		"OtherProvider":               {host: stripeHost, toHost: adyenHost, expected: "could_apply_twice"},
		"OtherProviderOverride":       {host: stripeHost, toHost: adyenHost, consent: events.Consent_OVERRIDE, expected: "could_apply_twice"},
		"OtherProviderStatusNamed":    {host: stripeHost, status: 504, toHost: adyenHost, failoverOn: "504", expected: allowed},
		"OtherProviderOtherStatus":    {host: stripeHost, status: 504, toHost: adyenHost, failoverOn: "502", expected: "could_apply_twice"},
		"OtherProviderWithoutKey":     {host: stripeHost, toHost: adyenHost, unkeyed: true, expected: allowed},
		"OtherPathOnSameHost":         {host: unknownHost, toHost: unknownHost, expected: "could_apply_twice"},
	} {
		t.Run(name, func(t *testing.T) {
			plan := rescue.Plan{
				Policy:  &rescue.Policy{RetryOn: failures(c.retryOn), FailoverOn: failures(c.failoverOn)},
				Targets: listDestinations(c.host, cmp.Or(c.toHost, "later.test:443")), Write: true, CallerKeyed: !c.unkeyed,
			}
			writes := listTimeouts(c.host, c.age)
			if c.status != 0 {
				writes[0].Cause, writes[0].Status = events.Cause_STATUS, c.status
			}
			actual, verdict := allowed, plan.CheckResend(rescue.GrantConsent(writes, c.consent, c.newKey), min(len(c.toHost), 1))
			if !verdict.Allows(now) {
				actual = events.Label(verdict.Reason)
			}
			assert.Equal(t, c.expected, actual)
		})
	}
}

func TestDecide_ResolvesIndeterminateWrite(t *testing.T) {
	isResolved := func(host string, status int, newKey bool) bool {
		plan := rescue.Plan{Policy: &rescue.Policy{}, Targets: listDestinations(host), Write: true, SendsKey: true}
		before := rescue.Progress{Indeterminate: rescue.GrantConsent(listTimeouts(host, time.Second), events.Consent_OVERRIDE, newKey)}
		_, after := rescue.Decide(plan, before, &rescue.Attempt{Began: now, Sent: true, Status: status}, now, 0)
		return len(after.MaybeApplied()) == 0
	}
	for status, expected := range map[int]bool{200: true, 302: true, 402: true, 400: false, 401: false, 403: false, 404: false, 409: false} {
		assert.Equal(t, expected, isResolved(stripeHost, status, false), status)
		assert.False(t, isResolved(stripeHost, status, true), "status %d under a new key", status)
		assert.False(t, isResolved(twilioHost, status, false), "status %d without keys", status)
	}
	assert.True(t, isResolved(openAIHost, 200, false))
}

func TestCheckAttempt_SkipsToTheTargetThatHasTheKey(t *testing.T) {
	plan := rescue.Plan{Policy: &rescue.Policy{}, Targets: listDestinations(stripeHost, adyenHost), Write: true, CallerKeyed: true}
	instead, after, allowed := rescue.CheckAttempt(plan, rescue.Progress{Indeterminate: listTimeouts(adyenHost, time.Second)}, now)
	assert.False(t, allowed)
	assert.Equal(t, events.Action_NEXT_TARGET, instead.Action)
	assert.Equal(t, 1, after.Target)
}
