package promises_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"mirapi/e2e/rig"
	"mirapi/internal/job"
	"mirapi/services/admin/replay"
)

func TestJobAndCallWithOneKey(t *testing.T) {
	t.Parallel()
	// submitRetryingJob returns a job that has failed once, and that waits for the delay.
	submitRetryingJob := func(t *testing.T, tenant *rig.Tenant, upstream *rig.Upstream, delay string, header ...string) string {
		id := submitJob(t, tenant, upstream.URL, append(header, keyHeader, formatRetryCount(5), "X-Retry-Delay: "+delay, "X-Retry-Max-Delay: 1h")...)
		waitForJob(t, tenant, id, func(view job.View) bool { return view.Attempts == 1 })
		return id
	}

	runParallel(t, "CallBetweenRetriesEndsJob", func(t *testing.T, tenant *rig.Tenant) {
		upstream, receiver := rig.NewUpstream(t, respondUnavailable, respondCharged), rig.NewUpstream(t)
		id := submitRetryingJob(t, tenant, upstream, "1h", "X-Webhook-Callback: "+receiver.URL)
		tenant.Post(t, upstream.URL, chargeBody, keyHeader).Expect(t, 200)
		assert.True(t, requireJobEnd(t, tenant, id, "answered").KeyAnswered)
		assert.Equal(t, "charged", receiver.Await(t, 1).Body)
		assert.Equal(t, 2, upstream.Count())
	})

	runParallel(t, "ResponseToOtherCredentialIsNotShared", func(t *testing.T, tenant *rig.Tenant) {
		upstream := rig.NewUpstream(t, respondUnavailable, respondCharged)
		id := submitRetryingJob(t, tenant, upstream, "1h", oldTokenHeader)
		tenant.Post(t, upstream.URL, chargeBody, keyHeader, newTokenHeader).Expect(t, 200)
		requireJobEnd(t, tenant, id, "failed key_answered")
		assert.Equal(t, replay.Preview{Matched: 1, KeyAnswered: 1}, previewReplay(t, tenant))
	})

	runParallel(t, "OtherOperationLeavesJobAlone", func(t *testing.T, tenant *rig.Tenant) {
		upstream := rig.NewUpstream(t)
		tenant.Post(t, upstream.URL+"/charges", chargeBody, keyHeader).Expect(t, 200)
		assert.False(t, requireJobEnd(t, tenant, submitJob(t, tenant, upstream.URL+"/receipts", keyHeader), "answered").KeyAnswered)
		assert.Equal(t, 2, upstream.Count())
	})

	runParallel(t, "JobWaitsForCallInFlight", func(t *testing.T, tenant *rig.Tenant) {
		gate := rig.NewGate()
		upstream := rig.NewUpstream(t, gate.Then(respondCharged))
		pending := tenant.Go(t, rig.Request{Target: upstream.URL, Body: chargeBody, Header: []string{keyHeader}})
		upstream.Await(t, 1)
		id := submitJob(t, tenant, upstream.URL, keyHeader)
		waitForJob(t, tenant, id, func(view job.View) bool { return view.NextAttemptAt.Sub(view.AcceptedAt).Milliseconds() >= 500 })
		gate.Open()
		pending.Reply(t).Expect(t, 200)
		assert.Equal(t, 200, requireJobEnd(t, tenant, id, "answered").Status)
		upstream.Only(t)
	})

	runParallel(t, "CallGetsResultOfRunningJob", func(t *testing.T, tenant *rig.Tenant) {
		gate := rig.NewGate()
		upstream := rig.NewUpstream(t, gate.Then(respondCharged))
		submitJob(t, tenant, upstream.URL, keyHeader)
		upstream.Await(t, 1)
		request := rig.Request{Target: upstream.URL, Body: chargeBody, Header: []string{keyHeader}}
		pending := tenant.Go(t, request)
		gate.Open()
		assert.True(t, pending.Reply(t).Expect(t, 200).Replayed())
		assert.Equal(t, "charged", tenant.Do(t, request).Body)
		upstream.Only(t)
	})
}

func TestReplayOfJobsWithOneKey(t *testing.T) {
	t.Parallel()
	for name, header := range map[string]string{"GatewayKey": keyHeader, "UpstreamKey": "Idempotency-Key: order_789"} {
		runParallel(t, name, func(t *testing.T, tenant *rig.Tenant) {
			upstream := rig.NewUpstream(t, respondUnavailable, respondUnavailable, respondCharged)
			var ids []string
			for _, token := range []string{oldTokenHeader, newTokenHeader} {
				ids = append(ids, submitJob(t, tenant, upstream.URL, header, token))
				requireJobEnd(t, tenant, ids[len(ids)-1], "failed retries_spent")
			}
			assert.Contains(t, tenant.Gateway.Run(t, rig.Command{Args: append([]string{"jobs", "replay"}, ids...)}).Stderr, "the same idempotency key")
			assert.Contains(t, runReplay(t, tenant, "--dry-run"), "1  share their idempotency key with a newer job (left out)")

			runReplay(t, tenant, "--yes")
			requireJobEnd(t, tenant, ids[1], "answered")
			waitForJob(t, tenant, ids[0], func(view job.View) bool { return view.KeyAnswered })
			assert.Zero(t, previewReplay(t, tenant).Replayable)
			assert.Equal(t, 3, upstream.Count())
		})
	}
}

func TestRequestsThatDoNotAnswerAKey(t *testing.T) {
	t.Parallel()
	tenant, upstream := rig.NewTenant(t), rig.NewUpstream(t, respondUnavailable, respondUnavailable, respondWith(401), respondCharged)
	const controlKeyHeader = "X-Proxy-Idempotency-Key: control"
	id := submitJob(t, tenant, upstream.URL, keyHeader)
	requireJobEnd(t, tenant, id, "failed retries_spent")
	controlID := submitJob(t, tenant, upstream.URL, controlKeyHeader)
	requireJobEnd(t, tenant, controlID, "failed retries_spent")

	for _, path := range []string{id, id + "/result"} {
		tenant.Do(t, rig.Request{Path: "/_mirapi/jobs/" + path, Header: []string{keyHeader}})
	}
	tenant.Post(t, upstream.URL, chargeBody, keyHeader).Expect(t, http.StatusUnauthorized)
	tenant.Get(t, upstream.URL, keyHeader).Expect(t, 200)
	// Answers are noted in order, so the control job's mark shows that those above have been seen.
	tenant.Post(t, upstream.URL, chargeBody, controlKeyHeader).Expect(t, 200)
	waitForJob(t, tenant, controlID, func(view job.View) bool { return view.KeyAnswered })

	assert.Equal(t, replay.Preview{Matched: 2, Replayable: 1, KeyAnswered: 1}, previewReplay(t, tenant))
}
