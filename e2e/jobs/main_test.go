// Package jobs_test tests jobs and their callbacks through the built binary.
package jobs_test

import (
	"net/http"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m, rig.Config{}) }

const async = "X-Proxy-Async: on"

// status is what GET /_mirapi/jobs/{id} tells.
type status struct {
	ID, State, Reason, Cause, Message, Rescued string
	Run, Attempts, Status                      int
	NextAttemptAt                              time.Time `json:"next_attempt_at"`
	MaybeApplied                               []string  `json:"maybe_applied"`
	KeyAnswered                                bool      `json:"key_answered"`
	Callback                                   struct {
		State            string
		Attempts, Status int
	}
	History []struct{ Kind string }
}

func callbackTo(receiver *rig.Upstream) string {
	return "X-Webhook-Callback: " + receiver.URL + "/hook"
}

// jobOf requires a 202 and returns the job's id.
func jobOf(t testing.TB, reply *rig.Reply) string {
	t.Helper()
	return reply.Expect(t, http.StatusAccepted).Header.Get("X-MirApi-Job-Id")
}

// submit POSTs a job.
func submit(t testing.TB, c *rig.Tenant, target, body string, header ...string) string {
	t.Helper()
	return jobOf(t, c.Post(t, target, body, header...))
}

func ask(t testing.TB, c *rig.Tenant, method, path string) *rig.Reply {
	t.Helper()
	return c.Do(t, rig.Request{Method: method, Path: "/_mirapi/jobs/" + path})
}

func show(t testing.TB, c *rig.Tenant, id string) status {
	t.Helper()
	return rig.Decode[status](t, ask(t, c, http.MethodGet, id).Expect(t, http.StatusOK).Body)
}

func await(t testing.TB, c *rig.Tenant, id, what string, done func(status) bool) (job status) {
	t.Helper()
	rig.WaitUntil(t, "job "+id+" "+what, func() bool {
		job = show(t, c, id)
		return done(job)
	})
	return job
}

// ended waits for the job to end, and requires the state.
func ended(t testing.TB, c *rig.Tenant, id, state string) status {
	t.Helper()
	job := await(t, c, id, "to end", func(job status) bool { return job.State != "waiting" && job.State != "running" })
	require.Equal(t, state, job.State, "%+v", job)
	return job
}

func calledBack(t testing.TB, c *rig.Tenant, id, state string) status {
	t.Helper()
	return await(t, c, id, "to have its callback "+state, func(job status) bool { return job.Callback.State == state })
}

func verify(t testing.TB, secret string, callback rig.Seen) error {
	t.Helper()
	webhook, err := standardwebhooks.NewWebhook(secret)
	require.NoError(t, err)
	return webhook.Verify([]byte(callback.Body), callback.Header)
}

func keysSeen(upstream *rig.Upstream) (keys []string) {
	for _, seen := range upstream.Seen() {
		keys = append(keys, seen.Header.Get("Idempotency-Key"))
	}
	return keys
}
