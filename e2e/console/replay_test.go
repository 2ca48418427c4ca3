package console

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

// failJobs sends jobs to an upstream that fails them, and returns their ids once they have ended.
func failJobs(t *testing.T, tenant *rig.Tenant, target string, jobs int, header ...string) (ids []string) {
	t.Helper()
	for i := range jobs {
		ids = append(ids, tenant.Post(t, target, fmt.Sprint("n=", i), append(header, "X-Proxy-Async: on")...).Expect(t, 202).ID())
	}
	awaitJobs(t, tenant, "failed", ids...)
	return ids
}

func jobState(t *testing.T, tenant *rig.Tenant, id string) string {
	t.Helper()
	return rig.Decode[struct{ State string }](t, tenant.Do(t, rig.Request{Path: "/_mirapi/jobs/" + id}).Body).State
}

func awaitJobs(t *testing.T, tenant *rig.Tenant, state string, ids ...string) {
	t.Helper()
	for _, id := range ids {
		rig.WaitUntil(t, "a job to be "+state, func() bool { return jobState(t, tenant, id) == state })
	}
}

// tick ticks the box of the table's row that holds text.
func (b *browser) tick(text string) {
	b.t.Helper()
	run(b, chromedp.Evaluate[chromedp.Void](fmt.Sprintf(
		`[...document.querySelectorAll("tr")].find((row) => row.innerHTML.includes(%q)).querySelector("input").click()`, text)))
}

func TestReplayingFailedJobs(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Config{})
	tenant := gateway.NewTenant(t)
	payments, mail := rig.NewUpstream(t, rig.Respond(503, "")), rig.NewUpstream(t, rig.Respond(429, ""))
	refused, untouched := failJobs(t, tenant, payments.URL, 3), failJobs(t, tenant, mail.URL, 2)
	payments.Script(rig.Drop)
	doubtful := failJobs(t, tenant, payments.URL, 1, "X-Identity-Key: Bearer expired")
	payments.Script(rig.Respond(200, ""))
	b := signedIn(t, gateway)

	b.open("/console/failed")
	assert.Equal(t, 3, b.count("#groups tbody tr"))
	assert.Equal(t, 422, b.press("Preview a replay"))
	b.sees("Nothing is selected")

	b.open("/console/failed")
	b.tick("Status 503")
	b.tick("Connection lost")
	b.press("Preview a replay")
	b.sees("3 jobs will run again", "1 left out of 4")
	b.fill("rate", "fast")
	b.await(`"fast" is not a count and a duration`)
	b.fill("rate", "1/1s")
	b.await("Start the replay")
	require.Equal(t, 4, payments.Count(), "a preview sends nothing")
	b.press("Start the replay")
	b.await("3 of 3 replayed")
	awaitJobs(t, tenant, "answered", refused...)
	assert.Equal(t, 7, payments.Count())
	assert.Equal(t, "failed", jobState(t, tenant, doubtful[0]))
	assert.Equal(t, 2, mail.Count())

	b.open("/console/requests/" + refused[0])
	b.await("Replay: run 2")
	b.sees("failed with 503", "was answered with 200")

	b.open("/console/jobs?state=failed")
	b.tick(doubtful[0])
	b.press("Preview a replay")
	b.sees("1 job will run again", "1 of them may have been applied already")
	b.fill("identity_key", "Bearer renewed")
	b.press("Start the replay")
	awaitJobs(t, tenant, "answered", doubtful...)
	before, again := payments.Seen()[3].Header, payments.Seen()[7].Header
	assert.Equal(t, before.Get("Idempotency-Key"), again.Get("Idempotency-Key"))
	assert.Equal(t, "Bearer renewed", again.Get("Authorization"))
	assert.NotContains(t, b.html(), "renewed")

	b.open("/console/failed")
	b.press("Replay all 2")
	b.fill("rate", "1/1h")
	b.press("Start the replay")
	b.await("1 of 2 replayed")
	b.press("Stop")
	b.sees("Cancelled")
	assert.Equal(t, "failed", jobState(t, tenant, untouched[1]))

	assert.Equal(t, 422, b.open("/console/replay?group=state%3Dfailed%26hots%3Da.example"), "a damaged filter must not pick everything")
}

func TestCancellingAJobAndSendingACallbackAgain(t *testing.T) {
	t.Parallel()
	tenant := rig.NewTenant(t)
	upstream, receiver := rig.NewUpstream(t), rig.NewUpstream(t, rig.Respond(410, ""), rig.Respond(200, ""))
	delayed := tenant.Post(t, upstream.URL, "later", "X-Proxy-Delay: 1h").Expect(t, 202).ID()
	called := tenant.Post(t, upstream.URL, "now", "X-Webhook-Callback: "+receiver.URL).Expect(t, 202).ID()
	b := signedIn(t, tenant.Gateway)

	b.open("/console/requests/" + delayed)
	b.sees("Waiting", "Next attempt")
	b.confirm("Cancel the job")
	assert.Equal(t, "cancelled", jobState(t, tenant, delayed))

	b.open("/console/requests/" + called)
	b.await("Undelivered")
	b.press("Send the callback again")
	b.sees("1 callback will be sent again")
	b.press("Start the replay")
	rig.WaitUntil(t, "the second callback", func() bool { return receiver.Count() == 2 })
	assert.Equal(t, 1, upstream.Count())
}
