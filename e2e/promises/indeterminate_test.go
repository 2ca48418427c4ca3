package promises_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"mirapi/e2e/rig"
)

func TestFailoverAfterServerError(t *testing.T) {
	t.Parallel()
	for failoverOn, expectedStatus := range map[string]int{"": 504, "502,timeout": 504, "504": 200, "5xx": 200} {
		runParallel(t, "FailoverOn="+failoverOn, func(t *testing.T, tenant *rig.Tenant) {
			primary, failover := rig.NewUpstream(t, respondWith(504)), rig.NewOtherUpstream(t)
			response := tenant.Post(t, primary.URL, chargeBody, keyHeader, "X-Failover-URL: "+failover.URL, "X-Failover-On: "+failoverOn)
			assert.Equal(t, primary.Host, getMaybeApplied(response.Expect(t, expectedStatus)))
			assert.Equal(t, expectedStatus == 200, failover.Count() == 1)
		})
	}

	runParallel(t, "RepeatReturnsToTheFailover", func(t *testing.T, tenant *rig.Tenant) {
		primary, failover := rig.NewUpstream(t, respondUnavailable, respondCharged), rig.NewOtherUpstream(t, rig.Drop, respondCharged)
		header := []string{keyHeader, "X-Failover-URL: " + failover.URL}
		assert.Equal(t, failover.Host, getMaybeApplied(tenant.Post(t, primary.URL, chargeBody, header...)))
		tenant.Post(t, primary.URL, chargeBody, keyHeader).ExpectProblem(t, 409, "unsafe_to_repeat")

		assert.Empty(t, getMaybeApplied(tenant.Post(t, primary.URL, chargeBody, header...).Expect(t, 200)))
		assert.Equal(t, []int{1, 2}, []int{primary.Count(), failover.Count()})
	})
}

func TestConflictAfterIndeterminateAttempt(t *testing.T) {
	t.Parallel()
	runParallel(t, "IsRetried", func(t *testing.T, tenant *rig.Tenant) {
		upstream := rig.NewUpstream(t, rig.Hang, respondWith(409), respondWith(409), respondCharged)
		response := tenant.Post(t, upstream.URL, chargeBody, keyHeader, formatRetryCount(3), "X-Proxy-Timeout: 3s", "X-Retry-On: timeout")
		assert.Empty(t, getMaybeApplied(response.Expect(t, 200)))
		attempts := tenant.Gateway.Timeline(t, response.ID()).Attempts()
		assert.Equal(t, "in_progress", attempts[1].Cause)
		assert.GreaterOrEqual(t, attempts[1].WaitMS+attempts[2].WaitMS, 2000.0, "three retries outlast a write that takes 3 s")
	})

	runParallel(t, "IsNotStored", func(t *testing.T, tenant *rig.Tenant) {
		upstream := rig.NewUpstream(t, rig.Drop, respondWith(409), respondCharged)
		request := rig.Request{Target: upstream.URL, Body: chargeBody, Header: []string{keyHeader, formatRetryCount(1), shortDelayHeader}}
		assert.Equal(t, upstream.Host, getMaybeApplied(tenant.Do(t, request).Expect(t, 409)))
		assert.False(t, tenant.Do(t, request).Expect(t, 200).Replayed())
		assert.True(t, tenant.Do(t, request).Expect(t, 200).Replayed())
	})
}

func TestErrorAfterLostResponse(t *testing.T) {
	t.Parallel()
	runParallel(t, "Call", func(t *testing.T, tenant *rig.Tenant) {
		upstream := rig.NewUpstream(t, rig.Drop, respondWith(401), respondWith(400), respondWith(402))
		for _, status := range []int{502, 401, 400} {
			assert.Equal(t, upstream.Host, getMaybeApplied(tenant.Post(t, upstream.URL, chargeBody, keyHeader).Expect(t, status)))
		}
		assert.Empty(t, getMaybeApplied(tenant.Post(t, upstream.URL, chargeBody, keyHeader).Expect(t, 402)))
		assert.True(t, tenant.Post(t, upstream.URL, chargeBody, keyHeader).Expect(t, 402).Replayed())
	})

	for status, expected := range map[int]string{401: "failed unauthorized", 400: "failed not_retryable"} {
		runParallel(t, "Job/"+http.StatusText(status), func(t *testing.T, tenant *rig.Tenant) {
			upstream := rig.NewUpstream(t, rig.Drop, respondWith(status))
			id := submitJob(t, tenant, upstream.URL, formatRetryCount(3), shortDelayHeader)
			assert.Equal(t, []string{upstream.Host}, requireJobEnd(t, tenant, id, expected).MaybeApplied)
			tenant.Do(t, rig.Request{Path: "/_mirapi/jobs/" + id + "/result"}).Expect(t, status)
			assert.Zero(t, previewReplay(t, tenant).Replayable)
		})
	}
}
