package promises_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"mirapi/e2e/rig"
)

const (
	oldTokenHeader = "X-Identity-Key: Bearer old"
	newTokenHeader = "X-Identity-Key: Bearer new"
)

func TestRejectedCredentialDoesNotBindKey(t *testing.T) {
	t.Parallel()
	for status, expectedJobEnd := range map[int]string{401: "failed unauthorized", 403: "answered"} {
		runParallel(t, "Call/"+http.StatusText(status), func(t *testing.T, tenant *rig.Tenant) {
			upstream := rig.NewUpstream(t, respondWith(status), respondCharged)
			tenant.Post(t, upstream.URL, chargeBody, keyHeader, oldTokenHeader).Expect(t, status)
			tenant.Post(t, upstream.URL, chargeBody, keyHeader, newTokenHeader).Expect(t, 200)
		})
		runParallel(t, "Job/"+http.StatusText(status), func(t *testing.T, tenant *rig.Tenant) {
			upstream := rig.NewUpstream(t, respondWith(status), respondCharged)
			requireJobEnd(t, tenant, submitJob(t, tenant, upstream.URL, keyHeader, oldTokenHeader), expectedJobEnd)
			requireJobEnd(t, tenant, submitJob(t, tenant, upstream.URL, keyHeader, newTokenHeader), "answered")
			assert.Equal(t, 2, upstream.Count())
		})
	}
}

func TestCompletedKeyWithAnotherCredential(t *testing.T) {
	t.Parallel()
	assertCompleted := func(t *testing.T, response *rig.Reply) {
		t.Helper()
		assert.Regexp(t, `already completed.*must not be sent under a new key`, response.ExpectProblem(t, 422, "idempotency_key_reused"))
	}
	runParallel(t, "Call", func(t *testing.T, tenant *rig.Tenant) {
		upstream := rig.NewUpstream(t)
		tenant.Post(t, upstream.URL, chargeBody, keyHeader, oldTokenHeader).Expect(t, 200)
		assertCompleted(t, tenant.Post(t, upstream.URL, chargeBody, keyHeader, newTokenHeader))
		assert.NotContains(t, tenant.Post(t, upstream.URL, "amount=1", keyHeader, oldTokenHeader).ExpectProblem(t, 422, "idempotency_key_reused"), "completed")
		upstream.Only(t)
	})
	runParallel(t, "Job", func(t *testing.T, tenant *rig.Tenant) {
		upstream := rig.NewUpstream(t)
		requireJobEnd(t, tenant, submitJob(t, tenant, upstream.URL, keyHeader, oldTokenHeader), "answered")
		assertCompleted(t, tenant.Post(t, upstream.URL, chargeBody, keyHeader, newTokenHeader, asyncHeader))
		assertCompleted(t, tenant.Post(t, upstream.URL, chargeBody, keyHeader, newTokenHeader))
		upstream.Only(t)
	})
}

// This test waits out the 60 s for which a record cannot be evicted.
func TestIdempotencyRetention(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Config{Flags: []string{"--max-idempotency=1MiB"}})
	small, large := gateway.NewTenant(t), gateway.NewTenant(t)
	upstream := rig.NewUpstream(t, rig.Respond(200, strings.Repeat("x", 100<<10)))
	isReplayed := func(tenant *rig.Tenant, key int, header ...string) bool {
		return tenant.Post(t, upstream.URL, chargeBody, append(header, "X-Proxy-Idempotency-Key: "+strconv.Itoa(key))...).Expect(t, 200).Replayed()
	}
	const explicitTTLHeader, recordCount = "X-Proxy-Idempotency-TTL: 1h", 20
	jobID := submitJob(t, small, upstream.URL, keyHeader)
	isReplayed(small, 0)
	isReplayed(large, -1, explicitTTLHeader)
	for key := range recordCount {
		assert.False(t, isReplayed(large, key))
	}
	assert.True(t, isReplayed(large, 0), "the first 60 s are guaranteed")

	rig.WaitUntil(t, "evictions", func() bool { return sumMetric(t, gateway, "mirapi_idempotency_evictions_total") >= recordCount/2 })
	assert.True(t, isReplayed(small, 0))
	assert.Equal(t, jobID, submitJob(t, small, upstream.URL, keyHeader))
	assert.True(t, isReplayed(large, -1, explicitTTLHeader))
	assert.True(t, isReplayed(large, recordCount-1))
	assert.False(t, isReplayed(large, 0))
}
