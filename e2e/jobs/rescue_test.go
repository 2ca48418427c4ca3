package jobs_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"mirapi/e2e/rig"
)

const fallback = "X-Proxy-Async: fallback"

func TestFallbackReturnsAnAnswerDirectly(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t, rig.Respond(402, "declined"))
	header := []string{fallback, "X-Proxy-Idempotency-Key: k"}
	reply := c.Post(t, upstream.URL, "n=1", header...).Expect(t, 402)
	assert.Equal(t, "declined", reply.Body)
	ask(t, c, http.MethodGet, reply.ID()).ExpectProblem(t, 404, "not_found")
	assert.True(t, c.Post(t, upstream.URL, "n=1", header...).Expect(t, 402).Replayed())
	assert.Equal(t, 1, upstream.Count())
}

func TestFallbackMakesAJobOfTheRest(t *testing.T) {
	t.Parallel()
	c, receiver := rig.NewTenant(t), rig.NewUpstream(t)
	upstream := rig.NewUpstream(t, rig.Drop, rig.Respond(503, ""), rig.Echo)
	header := []string{fallback, callbackTo(receiver), "X-Retry-Count: 2", "X-Proxy-Idempotency-Key: k"}
	id := submit(t, c, upstream.URL, "n=1", header...)
	assert.Equal(t, id, submit(t, c, upstream.URL, "n=1", header...), "a duplicate makes no attempt of its own")

	job := calledBack(t, c, id, "delivered")
	assert.Equal(t, []any{"answered", 3, []string(nil)}, []any{job.State, job.Attempts, job.MaybeApplied})
	assert.Equal(t, []string{"k", "k", "k"}, keysSeen(upstream))
	assert.Equal(t, "retry", receiver.Only(t).Header.Get("X-Rescued"))
}

func TestFallbackWithNothingLeftToTryIsAFailedJob(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t, rig.Respond(503, "busy"))
	id := submit(t, c, upstream.URL, "n=1", fallback)
	assert.Equal(t, "retries_spent", ended(t, c, id, "failed").Reason)
	assert.Equal(t, "busy", ask(t, c, http.MethodGet, id+"/result").Expect(t, 503).Body)
	assert.Equal(t, 1, upstream.Count())
}

func TestAJobFailsOver(t *testing.T) {
	t.Parallel()
	c, primary := rig.NewTenant(t), rig.NewUpstream(t, rig.Respond(503, "primary"))
	failover := rig.NewOtherUpstream(t, rig.Echo, rig.Respond(500, "failover"))
	header := []string{async, "X-Retry-Count: 1", "X-Retry-Delay: 1ms", "X-Failover-URL: " + failover.URL}
	job := ended(t, c, submit(t, c, primary.URL, "n=1", header...), "answered")
	assert.Equal(t, []any{"failover", 3, 200}, []any{job.Rescued, job.Attempts, job.Status})
	assert.Equal(t, "n=1", ask(t, c, http.MethodGet, job.ID+"/result").Body)

	job = ended(t, c, submit(t, c, primary.URL, "n=2", header...), "failed")
	assert.Equal(t, 503, job.Status)
	assert.Equal(t, "primary", ask(t, c, http.MethodGet, job.ID+"/result").Expect(t, 503).Body)
}

func TestAKeyedWriteThatMayHaveArrivedGoesToNoOtherProvider(t *testing.T) {
	t.Parallel()
	c, primary, failover := rig.NewTenant(t), rig.NewUpstream(t, rig.Drop), rig.NewOtherUpstream(t)
	job := ended(t, c, submit(t, c, primary.URL, "n=1", async, "X-Proxy-Idempotency-Key: k", "X-Failover-URL: "+failover.URL), "failed")
	assert.Equal(t, []any{"unsafe_to_repeat", []string{primary.Host}}, []any{job.Reason, job.MaybeApplied})
	assert.Zero(t, failover.Count())
}

func TestAJobIsNeverRescuedFromTheCache(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t, rig.Respond(200, "old"), rig.Respond(503, ""))
	c.Get(t, upstream.URL, "X-Smart-Cache: 1h").Expect(t, 200)
	ended(t, c, jobOf(t, c.Get(t, upstream.URL, "X-Smart-Cache: 1h", async)), "failed")
}

func TestAJobWaitsOutARetryAfterAboveItsCap(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t, rig.Respond(429, "", "Retry-After: 3600"))
	id := submit(t, c, upstream.URL, "n=1", async, "X-Retry-Count: 1")
	job := await(t, c, id, "to be tried", func(job status) bool { return job.Attempts == 1 })
	assert.Equal(t, "waiting", job.State)
	assert.WithinDuration(t, upstream.Only(t).At.Add(time.Hour), job.NextAttemptAt, time.Minute)
}

func TestADeadlineWithoutACountRetriesUntilThen(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t, rig.Respond(503, ""))
	job := ended(t, c, submit(t, c, upstream.URL, "n=1", async, "X-Proxy-Deadline: 8s"), "failed")
	assert.Equal(t, []any{"expired", 503, upstream.Count()}, []any{job.Reason, job.Status, job.Attempts})
	assert.Greater(t, job.Attempts, 1)
}

func TestAHeldHostParksItsJobsWithoutSpendingAttempts(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t)
	c.Gateway.CLI(t, "breakers", "hold", upstream.Host, "--tenant", c.Name)
	rig.WaitUntil(t, "the hold", func() bool { return c.Get(t, upstream.URL).Code() == "circuit_open" })
	before := upstream.Count()
	patient := submit(t, c, upstream.URL, "patient", async)
	// It expires on time although it is behind a job that is held back.
	job := ended(t, c, submit(t, c, upstream.URL, "hasty", async, "X-Proxy-Deadline: 1s"), "failed")
	assert.Equal(t, []any{"expired", 0}, []any{job.Reason, job.Attempts})
	assert.Empty(t, show(t, c, patient).History)

	c.Gateway.CLI(t, "breakers", "release", upstream.Host, "--tenant", c.Name)
	assert.Equal(t, 1, ended(t, c, patient, "answered").Attempts)
	assert.Equal(t, before+1, upstream.Count())
}

func TestARateLimitHoldsBackOnlyTheJobsThatAskedForIt(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t)
	const limit = "X-Proxy-Rate-Limit: 1/1h"
	ended(t, c, submit(t, c, upstream.URL, "first", async, limit), "answered")
	held := submit(t, c, upstream.URL, "second", async, limit)
	ended(t, c, submit(t, c, upstream.URL, "free", async), "answered")
	job := show(t, c, held)
	assert.Equal(t, []any{"waiting", 0, 2}, []any{job.State, job.Attempts, upstream.Count()})
}

func TestAFailedJobLearnsThatItsKeyWasAnswered(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t, rig.Respond(503, ""), rig.Echo)
	id := submit(t, c, upstream.URL, "n=1", async, "X-Proxy-Idempotency-Key: k")
	assert.False(t, ended(t, c, id, "failed").KeyAnswered)
	c.Post(t, upstream.URL, "n=1", "X-Proxy-Idempotency-Key: k").Expect(t, 200)
	await(t, c, id, "to be marked", func(job status) bool { return job.KeyAnswered })
}
