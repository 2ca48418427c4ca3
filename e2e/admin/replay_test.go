package admin_test

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
	"mirapi/internal/job"
	"mirapi/services/admin/replay"
)

var (
	unavailable = rig.Respond(http.StatusServiceUnavailable, "")
	charged     = rig.Respond(http.StatusOK, "charged")
)

// keysOf returns the upstream idempotency keys of requests. Without a key of the caller's, that is the job's id.
func keysOf(requests []rig.Seen) (keys []string) {
	for _, seen := range requests {
		keys = append(keys, seen.Header.Get("Idempotency-Key"))
	}
	return keys
}

func TestTheUpstreamWasDownForHours(t *testing.T) {
	t.Parallel()
	c, upstream, receiver := rig.NewTenant(t), rig.NewUpstream(t, unavailable), rig.NewUpstream(t)
	g := c.Gateway
	plain := submit(t, c, 20, upstream.URL, "X-Retry-Count: 1", "X-Retry-Delay: 1ms", "X-Webhook-Callback: "+receiver.URL)
	submit(t, c, 1, upstream.URL, "X-Proxy-Idempotency-Key: order_789")
	awaitJobs(t, c, 21, "state=failed")
	awaitJobs(t, c, 20, "callback=delivered")
	upstream.Script(rig.Drop)
	doubtful := submit(t, c, 2, upstream.URL)
	awaitJobs(t, c, 23, "state=failed")

	// The upstream is back, and one caller has tried again by itself.
	upstream.Script(charged)
	c.Post(t, upstream.URL, "order=0", "X-Proxy-Idempotency-Key: order_789").Expect(t, http.StatusOK)
	outage := []string{"jobs", "replay", "--tenant", c.Name, "--host", upstream.Host, "--since", "7h"}
	rig.WaitUntil(t, "the dry run to count each kind", func() bool {
		return decode[replay.Preview](t, g, append(outage, "--dry-run")...) ==
			replay.Preview{Matched: 23, Replayable: 20, MaybeApplied: 2, KeyAnswered: 1}
	})
	fails(t, run(t, g, outage...), "this would replay 20 jobs; add --yes")
	during := upstream.Count()

	assert.Contains(t, g.CLI(t, append(outage, "--yes")...), "is done: of 20 jobs, 20 replayed, 0 skipped, 0 failed.")
	awaitJobs(t, c, 20, "state=answered&callback=delivered")
	assert.ElementsMatch(t, plain, keysOf(upstream.Seen()[during:]))
	assert.Equal(t, "charged", receiver.Seen()[39].Body)
	assert.Equal(t, 2, decode[job.View](t, g, "jobs", "show", plain[0]).Run)

	assert.Zero(t, decode[replay.Status](t, g, outage...).Total)
	assert.Equal(t, 2, decode[replay.Status](t, g, append(outage, "--include-maybe-applied", "--yes")...).Replayed)
	awaitJobs(t, c, 22, "state=answered")
	assert.ElementsMatch(t, doubtful, keysOf(upstream.Seen()[during+20:]))
}

func TestAnExpiredIdentityKeyIsReplaced(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Config{})
	c, upstream := g.NewTenant(t), rig.NewUpstream(t, rig.Respond(http.StatusUnauthorized, ""), charged)
	id := submit(t, c, 1, upstream.URL, "X-Identity-Key: Bearer planted-old")[0]
	awaitJobs(t, c, 1, "status=401&state=failed&reason=unauthorized")
	assert.Equal(t, replay.Preview{Matched: 1, Replayable: 1}, decode[replay.Preview](t, g, "jobs", "replay", "--tenant", c.Name, "--dry-run"))

	key := rig.WriteFile(t, "key", "\ufeffBearer planted-new\r\n")
	g.CLI(t, "jobs", "replay", "--status", "401", "--identity-key-file", key, "--new-key", "--yes")
	awaitJobs(t, c, 1, "status=200")
	again := upstream.Seen()[1].Header
	assert.Equal(t, "Bearer planted-new", again.Get("Authorization"))
	assert.NotContains(t, []string{"", id}, again.Get("Idempotency-Key"))
	fails(t, run(t, g, "jobs", "replay", id), "only if you add --status 200")
	g.Stop(t)
	g.AssertNoTrace(t, "planted")
}

func TestUndeliveredCallbacksAreSentAgainWithoutTheUpstream(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t, charged)
	receiver := rig.NewUpstream(t, rig.Respond(http.StatusGone, ""), rig.Respond(http.StatusNoContent, ""))
	submit(t, c, 1, upstream.URL, "X-Webhook-Callback: "+receiver.URL)
	awaitJobs(t, c, 1, "callback=undelivered")

	c.Gateway.CLI(t, "jobs", "replay", "--callback", "undelivered", "--tenant", c.Name, "--yes")
	awaitJobs(t, c, 1, "callback=delivered")
	tries := receiver.Seen()
	require.Len(t, tries, 2)
	assert.Equal(t, "charged", tries[1].Body)
	assert.Equal(t, tries[0].Header.Get("Webhook-Id"), tries[1].Header.Get("Webhook-Id"))
	assert.Equal(t, 1, upstream.Count())
}

// failJobs makes jobs that have failed at their first attempt.
func failJobs(t *testing.T, c *rig.Tenant, count int) ([]string, *rig.Upstream) {
	t.Helper()
	upstream := rig.NewUpstream(t, unavailable)
	ids := submit(t, c, count, upstream.URL)
	awaitJobs(t, c, count, "state=failed")
	return ids, upstream
}

func TestTwoReplaysAtOnceRunEachJobOnce(t *testing.T) {
	t.Parallel()
	c := rig.NewTenant(t)
	g := c.Gateway
	ids, upstream := failJobs(t, c, 40)
	// The gate keeps the first runs from ending before the second replay has begun. After it, they fail again at once,
	// and so match the slower replay's filter again.
	gate := rig.NewGate()
	upstream.Script(gate.Then(unavailable))
	var replays []string
	for _, rate := range []string{"20/1s", "1000/1s"} {
		replays = append(replays, strings.TrimSpace(g.CLI(t, "jobs", "replay", "--tenant", c.Name, "--rate", rate, "--yes", "--detach")))
	}
	gate.Open()

	replayed := 0
	for _, id := range replays {
		replayed += decode[replay.Status](t, g, "replays", "watch", id).Replayed
	}
	awaitJobs(t, c, len(ids), "state=failed")
	assert.Equal(t, len(ids), replayed)
	assert.ElementsMatch(t, ids, keysOf(upstream.Seen()[len(ids):]))
}

// watched starts a replay in the foreground, and returns once it has reached the upstream.
func watched(t *testing.T, c *rig.Tenant, upstream *rig.Upstream, rate string) (terminal *rig.Process, id string) {
	t.Helper()
	before := upstream.Count()
	upstream.Script(charged)
	terminal = start(t, c.Gateway, "jobs", "replay", "--tenant", c.Name, "--rate", rate, "--yes")
	rig.WaitUntil(t, "the replay to begin", func() bool {
		id = regexp.MustCompile(`[0-9a-f-]{36}`).FindString(terminal.Logs())
		return id != "" && upstream.Count() > before
	})
	return terminal, id
}

func TestAReplayOutlivesItsTerminalAndACrash(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Config{})
	c := g.NewTenant(t)
	ids, upstream := failJobs(t, c, 40)
	terminal, id := watched(t, c, upstream, "10/1s")
	terminal.Kill()
	g.Kill()
	require.Less(t, upstream.Count(), 2*len(ids))

	g.Restart(t)
	status := decode[replay.Status](t, g, "replays", "watch", id)
	assert.Equal(t, []int{40, 40}, []int{status.Total, status.Replayed})
	awaitJobs(t, c, len(ids), "state=answered")
	for _, j := range decode[[]job.View](t, g, "jobs", "list") {
		assert.Equal(t, 2, j.Run)
	}
	assert.Subset(t, ids, keysOf(upstream.Seen()))
}

func TestAnInterruptLeavesAReplayRunningAndCancelStopsIt(t *testing.T) {
	t.Parallel()
	c := rig.NewTenant(t)
	_, upstream := failJobs(t, c, 3)
	terminal, id := watched(t, c, upstream, "1/1h")
	terminal.Signal(os.Interrupt)
	assert.Error(t, terminal.Wait())
	assert.Contains(t, terminal.Logs(), "The replay goes on: `mirapi replays watch "+id)
	assert.Regexp(t, id+` \S+ running 3 `, words(c.Gateway.CLI(t, "replays")))

	assert.Contains(t, c.Gateway.CLI(t, "replays", "cancel", id), "is cancelled")
	fails(t, run(t, c.Gateway, "replays", "watch", id), "the replay was cancelled")
	awaitJobs(t, c, 2, "state=failed")
}
