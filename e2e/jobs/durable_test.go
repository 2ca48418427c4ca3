package jobs_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

func TestAnAttemptThatACrashInterruptsIsRepeatedUnderItsKey(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Config{})
	c, receiver := g.NewTenant(t), rig.NewUpstream(t)
	answers, fails := rig.NewUpstream(t, rig.Hang, rig.Echo), rig.NewUpstream(t, rig.Hang, rig.Respond(503, ""))
	header := []string{callbackTo(receiver), "X-Proxy-Idempotency-Key: k"}
	answered, failed := submit(t, c, answers.URL, "n=1", header...), submit(t, c, fails.URL, "n=1", async)
	answers.Await(t, 1)
	fails.Await(t, 1)
	g.Kill()
	g.Restart(t)

	assert.Equal(t, answered, submit(t, c, answers.URL, "n=1", header...), "the key outlives the crash")
	job := calledBack(t, c, answered, "delivered")
	assert.Equal(t, []any{"answered", "interrupted", []string(nil)}, []any{job.State, job.History[0].Kind, job.MaybeApplied})
	assert.Equal(t, []string{"k", "k"}, keysSeen(answers))
	assert.Equal(t, []string{fails.Host}, ended(t, c, failed, "failed").MaybeApplied)
	assert.Equal(t, []string{failed, failed}, keysSeen(fails))
}

func TestSIGTERMLetsAttemptsAndCallbacksRecordTheirResults(t *testing.T) {
	t.Parallel()
	g, gate := rig.Start(t, rig.Config{}), rig.NewGate()
	c, slow, quick := g.NewTenant(t), rig.NewUpstream(t, gate.Then(rig.Echo)), rig.NewUpstream(t)
	attempting, calling := submit(t, c, slow.URL, "n=1", async), submit(t, c, quick.URL, "n=2", callbackTo(slow))
	slow.Await(t, 2)
	g.Terminate()
	rig.WaitUntil(t, "the drain", func() bool { return len(g.LogLines(`"stopping"`)) == len(g.Processes()) })
	gate.Open()
	g.Wait(t)

	g.Restart(t)
	assert.Equal(t, "answered", show(t, c, attempting).State)
	assert.Equal(t, "delivered", show(t, c, calling).Callback.State)
	assert.Equal(t, 2, slow.Count())
}

func TestARestartRebuildsEveryJobFromTheStreamAndTheDiskHoldsNoSecret(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Config{})
	c := g.NewTenant(t)
	answers := rig.NewUpstream(t, rig.Respond(200, "planted-result", "X-Own: planted-reply-header"))
	fails, gone := rig.NewUpstream(t, rig.Respond(503, "planted-failure")), rig.NewUpstream(t, rig.Respond(410, "planted-receipt"))
	post := func(upstream *rig.Upstream, body string, header ...string) string {
		return submit(t, c, upstream.URL+"/planted-path?planted-query", body,
			append(header, "X-Identity-Key: planted-identity", "X-Own: planted-header")...)
	}
	calledBack(t, c, post(answers, "planted-body", "X-Webhook-Callback: "+answers.URL+"/planted-hook", "X-Proxy-Idempotency-Key: planted-key"), "delivered")
	calledBack(t, c, post(fails, strings.Repeat("planted-chunk ", 20_000), callbackTo(gone)), "undelivered")
	post(answers, "planted-delayed", "X-Proxy-Delay: 1h")
	ask(t, c, http.MethodDelete, post(answers, "planted-cancelled", "X-Proxy-Delay: 1h")).Expect(t, 200)
	retrying := post(fails, "planted-retry", async, "X-Retry-Count: 1", "X-Retry-Delay: 1h", "X-Retry-Max-Delay: 1h")
	await(t, c, retrying, "to be tried", func(job status) bool { return job.Attempts == 1 })

	before := g.CLI(t, "jobs", "list", "--json")
	require.Len(t, rig.Decode[[]status](t, before), 5)
	g.Kill() // every projection is in memory, so this deletes them all
	g.Restart(t)
	assert.JSONEq(t, before, g.CLI(t, "jobs", "list", "--json"))
	g.Stop(t)
	g.AssertNoTrace(t, "planted-", c.Key, c.WebhookSecret)
}

func TestTheSyncComesBeforeThe202(t *testing.T) {
	t.Parallel()
	trace := filepath.Join(t.TempDir(), "trace")
	strace := &rig.Process{Path: rig.Need(t, "strace")}
	g := rig.Start(t, rig.Config{Embedded: true})
	c, target := g.NewTenant(t), rig.DeadURL(t)
	strace.Args = []string{"-f", "-y", "-e", "trace=sendto,write,pwrite64,fsync,fdatasync", "-o", trace, "-p", strconv.Itoa(g.Processes()[0].PID())}
	require.NoError(t, strace.Start())
	defer strace.Kill()
	rig.WaitUntil(t, "strace to attach", func() bool {
		require.True(t, strace.Running(), strace.Logs())
		return strings.Contains(strace.Logs(), "attached")
	})
	const jobs = 5
	for n := range jobs {
		submit(t, c, target, fmt.Sprint(n), "X-Proxy-Delay: 1h")
	}
	var calls []byte
	rig.WaitUntil(t, "the trace", func() bool {
		calls, _ = os.ReadFile(trace)
		return strings.Count(string(calls), "HTTP/1.1 202") == jobs
	})

	onJobs := regexp.MustCompile(`^(\d+) +(\w+)\(\d+<[^>]*MIRAPI_JOBS/msgs/\d+\.blk>`)
	var order []string
	var syncing string // the thread whose sync has yet to return
	for line := range strings.Lines(string(calls)) {
		switch call := onJobs.FindStringSubmatch(line); {
		case strings.Contains(line, "HTTP/1.1 202"):
			order = append(order, "202")
		case call != nil && strings.Contains(call[2], "write"):
			order = append(order, "write")
		case call != nil && strings.Contains(line, "<unfinished"):
			syncing = call[1] + " "
		case call != nil, syncing != "" && strings.HasPrefix(line, syncing):
			require.Regexp(t, `sync.*= 0\n`, line)
			order, syncing = append(order, "sync"), ""
		}
	}
	assert.Equal(t, strings.Repeat("write sync 202 ", jobs), strings.Join(order, " ")+" ")
}
