package jobs_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

func TestAJobFromThe202ToItsResult(t *testing.T) {
	t.Parallel()
	c, gate := rig.NewTenant(t), rig.NewGate()
	upstream := rig.NewUpstream(t, rig.Respond(503, "busy"),
		gate.Then(rig.Respond(201, "made", "Content-Type: text/x-made", "Set-Cookie: a=1", "Set-Cookie: b=2")))
	reply := c.Post(t, upstream.URL+"/q/%2F?a=%7e", "n=1", async, "X-Retry-Count: 1", "X-Identity-Key: Bearer sk", "X-Own: 1")
	id := jobOf(t, reply)
	assert.Equal(t, reply.ID(), id)
	assert.Equal(t, "/_mirapi/jobs/"+id, reply.Header.Get("Location"))
	assert.JSONEq(t, `{"status":"Accepted","job_id":"`+id+`"}`, reply.Body)

	seen := upstream.Await(t, 2)
	assert.Equal(t, []string{"POST", "/q/%2F?a=%7e", "n=1", "Bearer sk", "1", ""}, []string{
		seen.Method, seen.URI, seen.Body, seen.Header.Get("Authorization"), seen.Header.Get("X-Own"), seen.Header.Get("X-Proxy-Async"),
	})
	assert.Equal(t, []string{id, id}, keysSeen(upstream))
	await(t, c, id, "to run", func(job status) bool { return job.State == "running" && job.Attempts == 1 })
	ask(t, c, http.MethodGet, id+"/result").ExpectProblem(t, 409, "job_not_finished")

	gate.Open()
	job := ended(t, c, id, "answered")
	assert.Equal(t, []any{2, 201, "retry", ""}, []any{job.Attempts, job.Status, job.Rescued, job.Callback.State})
	result := ask(t, c, http.MethodGet, id+"/result").Expect(t, 201)
	assert.Equal(t, []string{"made", "text/x-made", "retry"}, []string{result.Body, result.Header.Get("Content-Type"), result.Rescued()})
	assert.Equal(t, []string{"a=1", "b=2"}, result.Header["Set-Cookie"])
}

func TestTheJournalTellsAJobsStory(t *testing.T) {
	t.Parallel()
	c := rig.NewTenant(t)
	upstream, receiver := rig.NewUpstream(t, rig.Respond(503, ""), rig.Echo), rig.NewUpstream(t)
	id := submit(t, c, upstream.URL, "n=1", callbackTo(receiver), "X-Retry-Count: 1")
	var timeline rig.Timeline
	rig.WaitUntil(t, "the complete timeline", func() bool {
		timeline = c.Gateway.Timeline(t, id)
		return len(timeline.Steps) == 6
	})
	var outcomes []string
	for _, end := range timeline.Of("finished") {
		outcomes = append(outcomes, end.Outcome)
	}
	assert.ElementsMatch(t, []string{"queued", "rescued"}, outcomes)
	assert.Len(t, timeline.Attempts(), 2)
	assert.Equal(t, 200, timeline.Of("callback")[0].Status)
}

func TestAnotherTenantsJobDoesNotExist(t *testing.T) {
	t.Parallel()
	owner, other := rig.NewTenant(t), rig.NewTenant(t)
	id := submit(t, owner, rig.DeadURL(t), "n=1", "X-Proxy-Delay: 1h")
	for _, path := range []string{id, "01a2b3c4-d5e6-7f80-9a1b-2c3d4e5f6071", "not-an-id"} {
		ask(t, other, http.MethodGet, path).ExpectProblem(t, 404, "not_found")
		ask(t, other, http.MethodGet, path+"/result").ExpectProblem(t, 404, "not_found")
		ask(t, other, http.MethodDelete, path).ExpectProblem(t, 404, "not_found")
	}
	owner.Gateway.Do(t, rig.Request{Path: "/_mirapi/jobs/" + id}).ExpectProblem(t, 401, "unauthorized")
	assert.Equal(t, "waiting", show(t, owner, id).State)
}

func TestADelayedJobWaitsUntilItIsDue(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t)
	far := time.Now().Add(29 * 24 * time.Hour).Truncate(time.Second)
	later := submit(t, c, upstream.URL, "later", "X-Proxy-Delay: "+far.Format(time.RFC3339))
	sent := time.Now()
	submit(t, c, upstream.URL, "soon", "X-Proxy-Delay: 1500ms")

	assert.GreaterOrEqual(t, upstream.Await(t, 1).At.Sub(sent), 1500*time.Millisecond)
	assert.Equal(t, "soon", upstream.Only(t).Body)
	assert.WithinDuration(t, far, show(t, c, later).NextAttemptAt, time.Minute)
}

func TestCancel(t *testing.T) {
	t.Parallel()
	c, gate := rig.NewTenant(t), rig.NewGate()
	upstream, receiver := rig.NewUpstream(t, gate.Then(rig.Respond(503, "")), rig.Echo), rig.NewUpstream(t)
	running := submit(t, c, upstream.URL, "running", callbackTo(receiver), "X-Retry-Count: 5", "X-Retry-Delay: 1ms")
	upstream.Await(t, 1)
	waiting := submit(t, c, upstream.URL, "waiting", callbackTo(receiver), "X-Proxy-Delay: 1h")

	for id, doubts := range map[string][]string{waiting: nil, running: {upstream.Host}} {
		job := rig.Decode[status](t, ask(t, c, http.MethodDelete, id).Expect(t, 200).Body)
		assert.Equal(t, []any{"cancelled", "cancelled", doubts}, []any{job.State, job.Callback.State, job.MaybeApplied})
		ask(t, c, http.MethodDelete, id).ExpectProblem(t, 409, "job_already_finished")
		ask(t, c, http.MethodGet, id+"/result").ExpectProblem(t, 410, "result_gone")
	}
	gate.Open()
	last := submit(t, c, upstream.URL, "last", callbackTo(receiver), "X-Proxy-Delay: 500ms")
	calledBack(t, c, last, "delivered")
	assert.Equal(t, []string{running, last}, keysSeen(upstream))
	assert.Equal(t, "last", receiver.Only(t).Body)
}

func TestDuplicatesWithAKeyShareOneJob(t *testing.T) {
	t.Parallel()
	c, gate := rig.NewTenant(t), rig.NewGate()
	upstream := rig.NewUpstream(t, gate.Then(rig.Echo))
	request := rig.Request{Target: upstream.URL, Body: "n=1", Header: []string{async, "X-Proxy-Idempotency-Key: order_1"}}
	var calls []*rig.Pending
	for range 20 {
		calls = append(calls, c.Go(t, request))
	}
	id, replayed := jobOf(t, calls[0].Reply(t)), 0
	for _, call := range calls {
		if require.Equal(t, id, jobOf(t, call.Reply(t))); call.Reply(t).Replayed() {
			replayed++
		}
	}
	assert.Equal(t, 19, replayed)
	c.Post(t, upstream.URL, "n=2", request.Header...).ExpectProblem(t, 422, "idempotency_key_reused")

	gate.Open()
	ended(t, c, id, "answered")
	assert.Equal(t, id, jobOf(t, c.Do(t, request)), "within the TTL after the end")
	assert.Equal(t, []string{"order_1"}, keysSeen(upstream))
	assert.NotEqual(t, id, jobOf(t, rig.NewTenant(t).Do(t, request)), "another tenant's key")
}

func TestAKeyIsFreeOnceItsTTLHasPassed(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t)
	header := []string{async, "X-Proxy-Idempotency-Key: k", "X-Proxy-Idempotency-TTL: 300ms"}
	first := submit(t, c, upstream.URL, "n=1", header...)
	rig.WaitUntil(t, "a new job", func() bool { return submit(t, c, upstream.URL, "n=1", header...) != first })
	assert.Equal(t, "answered", show(t, c, first).State)
}

func TestWithoutAKeyOnlyATTLMakesARepeatADuplicate(t *testing.T) {
	t.Parallel()
	c, target := rig.NewTenant(t), rig.DeadURL(t)
	post := func(header ...string) string {
		return submit(t, c, target, "n=1", append(header, "X-Proxy-Delay: 1h")...)
	}
	assert.NotEqual(t, post(), post())
	first := post("X-Proxy-Idempotency-TTL: 1h")
	assert.Equal(t, first, post("X-Proxy-Idempotency-TTL: 1h"))
}

func TestBadJobsAreRefusedBeforeThe202(t *testing.T) {
	t.Parallel()
	upstream, forbidden := rig.NewUpstream(t), rig.NewOtherUpstream(t)
	g := rig.Start(t, rig.Config{PublicOnly: true, Flags: []string{"--allow-target=127.0.0.1/32"}})
	c := g.NewTenant(t)
	assert.Contains(t, c.Post(t, upstream.URL, "n=1", callbackTo(forbidden)).ExpectProblem(t, 403, "target_forbidden"), "X-Webhook-Callback")
	c.Post(t, forbidden.URL, "n=1", callbackTo(upstream)).ExpectProblem(t, 403, "target_forbidden")
	c.Post(t, upstream.URL, "n=1", "X-Webhook-Callback: "+g.URL()).ExpectProblem(t, 400, "target_is_gateway")
	c.Post(t, upstream.URL, "n=1", "X-Webhook-Callback: /relative").ExpectProblem(t, 400, "invalid_header")
	c.Post(t, upstream.URL, "card=4242424242424242", async).ExpectProblem(t, 400, "card_data_detected")
	assert.JSONEq(t, "[]", g.CLI(t, "jobs", "list", "--json"))
	assert.Zero(t, upstream.Count()+forbidden.Count())
}

func TestLargeBodiesGoWholeFromOneCall(t *testing.T) {
	t.Parallel()
	c := rig.NewTenant(t)
	for _, size := range []int{1536 << 10, 32 << 20} {
		upstream, receiver := rig.NewUpstream(t, rig.Echo), rig.NewUpstream(t)
		body := strings.Repeat("abcdefghijklmnopqrstuvwxyz-", size/27+1)[:size]
		id := submit(t, c, upstream.URL, body, callbackTo(receiver))
		assert.True(t, receiver.Await(t, 1).Body == body, "the callback's body")
		assert.True(t, upstream.Only(t).Body == body, "the upstream's body")
		calledBack(t, c, id, "delivered")
		assert.True(t, ask(t, c, http.MethodGet, id+"/result").Body == body, "the result")
	}
}

func TestAResultAboveTheLimitFailsTheJobWithoutARetry(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t, rig.Respond(200, strings.Repeat("x", 32<<20+1)))
	job := ended(t, c, submit(t, c, upstream.URL, "n=1", async, "X-Retry-Count: 3"), "failed")
	assert.Equal(t, "result_too_large", job.Reason)
	assert.Contains(t, job.Message, "32 MiB")
	assert.Equal(t, []string{upstream.Host}, job.MaybeApplied)
	assert.Equal(t, 1, upstream.Count())
}
