package promises_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"mirapi/e2e/rig"
)

// assertNotShared checks that identical concurrent requests each reach the upstream.
func assertNotShared(t *testing.T, tenant *rig.Tenant, upstream *rig.Upstream, request rig.Request) {
	t.Helper()
	const requestCount = 5
	gate := rig.NewGate()
	upstream.Script(gate.Then(respondCharged))
	var pending []*rig.Pending
	for range requestCount {
		pending = append(pending, tenant.Go(t, request))
	}
	upstream.Await(t, requestCount)
	gate.Open()
	for _, call := range pending {
		assert.False(t, call.Reply(t).Expect(t, 200).Replayed())
	}
}

func TestImplicitDeduplication(t *testing.T) {
	t.Parallel()
	for name, request := range map[string]rig.Request{
		"Get":          {},
		"Put":          {Method: http.MethodPut, Body: "on"},
		"Delete":       {Method: http.MethodDelete},
		"FirstAttempt": {Body: "prompt", Header: []string{"X-Stainless-Retry-Count: 0"}},
	} {
		runParallel(t, name+"IsNotShared", func(t *testing.T, tenant *rig.Tenant) {
			upstream := rig.NewUpstream(t)
			request.Target = upstream.URL
			assertNotShared(t, tenant, upstream, request)
		})
	}

	runParallel(t, "SDKRetryContinuesItsFirstAttempt", func(t *testing.T, tenant *rig.Tenant) {
		upstream := rig.NewUpstream(t, rig.Drop, rig.Drop, respondCharged)
		header := []string{formatRetryCount(1), shortDelayHeader}
		first := tenant.Post(t, upstream.URL, chargeBody, append(header, "X-Stainless-Retry-Count: 0")...).Expect(t, 502)
		tenant.Post(t, upstream.URL, chargeBody, append(header, "X-Stainless-Retry-Count: 1")...).Expect(t, 200)
		assert.Equal(t, first.ID(), upstream.Seen()[2].Header.Get("Idempotency-Key"))
	})
}

func TestCacheNeverAnswersStateChange(t *testing.T) {
	t.Parallel()
	for method, expectedStatus := range map[string]int{"PUT": 503, "PATCH": 503, "DELETE": 503, "POST": 200} {
		runParallel(t, method, func(t *testing.T, tenant *rig.Tenant) {
			upstream := rig.NewUpstream(t, respondCharged, respondUnavailable)
			request := rig.Request{Method: method, Target: upstream.URL, Body: "on", Header: []string{"X-Smart-Cache: 1h"}}
			tenant.Do(t, request).Expect(t, 200)
			tenant.Do(t, request).Expect(t, expectedStatus)
		})
	}
}
