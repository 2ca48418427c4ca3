package promises_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"mirapi/e2e/rig"
	"mirapi/services/admin/replay"
)

func TestProviderProfiles(t *testing.T) {
	t.Parallel()
	const stripe, paypal, twilio, openAI = "api.stripe.com", "api-m.paypal.com", "api.twilio.com", "api.openai.com"
	gateway := rig.Start(t, rig.Config{Launcher: rig.ResolveToLoopback(t, stripe, paypal, twilio, openAI)})
	run := func(name string, test func(*testing.T, *rig.Tenant, *rig.Upstream)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, gateway.NewTenant(t), rig.NewUpstream(t, respondWith(500), respondCharged))
		})
	}

	run("NoKeysStopsRetryAndRepeat", func(t *testing.T, tenant *rig.Tenant, upstream *rig.Upstream) {
		request := rig.Request{Target: upstream.URLAs(twilio), Body: "To=1", Header: []string{keyHeader, formatRetryCount(3), shortDelayHeader}}
		assert.Contains(t, getMaybeApplied(tenant.Do(t, request).Expect(t, 500)), twilio)
		repeat := tenant.Do(t, request)
		assert.Contains(t, repeat.ExpectProblem(t, 409, "unsafe_to_repeat"), "no idempotency key protects a resend")
		assert.Contains(t, getMaybeApplied(repeat), twilio)
		upstream.Only(t)
	})
	run("NoKeysRetriesNamedCause", func(t *testing.T, tenant *rig.Tenant, upstream *rig.Upstream) {
		response := tenant.Post(t, upstream.URLAs(twilio), "To=1", formatRetryCount(1), shortDelayHeader, "X-Retry-On: 5xx")
		assert.Contains(t, getMaybeApplied(response.Expect(t, 200)), twilio, "the message may have been sent twice")
	})
	run("NoKeysRetriesUnprocessedWrite", func(t *testing.T, tenant *rig.Tenant, upstream *rig.Upstream) {
		upstream.Script(respondWith(429), respondUnavailable, respondCharged)
		tenant.Post(t, upstream.URLAs(twilio), "To=1", formatRetryCount(2), shortDelayHeader).Expect(t, 200)
	})
	run("NoKeysStopsJobAndItsResubmission", func(t *testing.T, tenant *rig.Tenant, upstream *rig.Upstream) {
		for _, token := range []string{oldTokenHeader, newTokenHeader} {
			requireJobEnd(t, tenant, submitJob(t, tenant, upstream.URLAs(twilio), keyHeader, token, formatRetryCount(3)), "failed unsafe_to_repeat")
		}
		assert.Equal(t, replay.Preview{Matched: 2, MaybeApplied: 1, Superseded: 1}, previewReplay(t, tenant))
		upstream.Only(t)
	})
	run("GenerationRetries", func(t *testing.T, tenant *rig.Tenant, upstream *rig.Upstream) {
		assert.Empty(t, getMaybeApplied(tenant.Post(t, upstream.URLAs(openAI), "prompt", formatRetryCount(1), shortDelayHeader).Expect(t, 200)))
	})
	run("GenerationIsNotShared", func(t *testing.T, tenant *rig.Tenant, upstream *rig.Upstream) {
		assertNotShared(t, tenant, upstream, rig.Request{Target: upstream.URLAs(openAI), Body: "prompt"})
	})
	run("BulkReplayIncludesRememberedKey", func(t *testing.T, tenant *rig.Tenant, upstream *rig.Upstream) {
		id := submitJob(t, tenant, upstream.URLAs(stripe))
		requireJobEnd(t, tenant, id, "failed retries_spent")
		assert.Equal(t, replay.Preview{Matched: 1, MaybeApplied: 1}, previewReplay(t, tenant, "--new-key"))
		assert.Equal(t, replay.Preview{Matched: 1, Replayable: 1, KeyProtected: 1}, previewReplay(t, tenant))
		runReplay(t, tenant, "--yes")
		assert.Empty(t, requireJobEnd(t, tenant, id, "answered").MaybeApplied)
		assert.Equal(t, id, upstream.Seen()[1].Header.Get("Idempotency-Key"))
	})
	run("KeyHeaderAndLength", func(t *testing.T, tenant *rig.Tenant, upstream *rig.Upstream) {
		tenant.Post(t, upstream.URLAs(paypal), "{}", "X-Proxy-Idempotency-Key: "+strings.Repeat("k", 39), formatRetryCount(1)).Expect(t, 200)
		received := upstream.Seen()
		assert.Len(t, received[0].Header.Get("PayPal-Request-Id"), 36)
		assert.Equal(t, received[0].Header.Get("PayPal-Request-Id"), received[1].Header.Get("PayPal-Request-Id"))
	})
}
