// Package simulation_test runs random histories of one keyed write against model providers, which are the oracle.
package simulation_test

import (
	"flag"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/job"
	"mirapi/internal/rescue"
)

var (
	historyCount = flag.Int("histories", 100_000, "the number of histories to simulate")
	firstSeed    = flag.Uint64("first-seed", 1, "the seed of the first history")
)

// history is one operation's life: a gateway, and the client and operator who act on it.
type history struct {
	*gateway
	start time.Time

	backup               *storage
	backupTime           time.Time
	applicationsAtBackup int
	ranAfterBackup       bool
}

func newHistory(seed uint64, trace *[]string) *history {
	random := rand.New(rand.NewPCG(seed, 0))
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	g := &gateway{random: random, now: start, trace: trace, oracle: &oracle{
		retryOn:    pickOne(random, "", "", "", "connect,429", "timeout", "reset,503", "connect,5xx", "connect,timeout,reset,5xx,429,409"),
		failoverOn: pickOne(random, "", "", "", "connect,503", "timeout", "504", "reset,5xx"),
	}}
	g.call = call.Call{ID: events.ID{1}, Tenant: "acme", Method: http.MethodPost, CallerKeyed: true, UpstreamKey: "order_789"}
	for i, kind := range random.Perm(len(providerKinds))[:pickOne(random, 1, 1, 2, 3)] {
		p := &provider{providerKind: providerKinds[kind], responsesByKey: map[string]storedResponse{}}
		if p.undeclared {
			g.oracle.retryOn = "connect,429"
		}
		g.providers = append(g.providers, p)
		g.call.Targets = append(g.call.Targets, call.Target{URL: call.URL{Host: p.host}, Failover: i > 0 && random.IntN(2) == 0})
	}
	g.call.Policy = rescue.Policy{Retries: random.IntN(4), Delay: 100 * time.Millisecond, MaxDelay: 10 * time.Second}
	g.call.Policy.RetryOn, _ = rescue.ParseFailures(g.oracle.retryOn) // an empty list is an absent header
	g.call.Policy.FailoverOn, _ = rescue.ParseFailures(g.oracle.failoverOn)
	g.log("%d retries, X-Retry-On: %q, X-Failover-On: %q", g.call.Policy.Retries, g.oracle.retryOn, g.oracle.failoverOn)
	return &history{gateway: g, start: start}
}

// run returns the first violation, or "".
func (h *history) run() string {
	for eventCount := 4 + h.random.IntN(40); eventCount > 0 && h.oracle.violation == ""; eventCount-- {
		switch event := h.random.IntN(100); {
		case event < 22 || h.job == nil && event < 60:
			h.sendRequest()
		case event < 65:
			h.ranAfterBackup = true
			h.runJobStep()
		case event < 75:
			h.now = h.now.Add(pickOne(h.random, time.Second, 5*time.Minute, 7*time.Hour, 25*time.Hour))
		case event < 87:
			// No gateway can know of a new key that a restore has erased.
			h.replayJob(job.ReplayOptions{Forced: h.random.IntN(4) == 0, NewKey: h.backup == nil && h.random.IntN(4) == 0})
		case h.backup == nil:
			h.takeBackup()
		default:
			h.restoreBackup()
		}
	}
	return h.oracle.violation
}

// sendRequest is the client's first request, or a repeat within the 24 hours for which the gateway stores its key.
// A request that a restore erases is beyond what any gateway can know, so none is sent while a backup is pending.
func (h *history) sendRequest() {
	if h.now.Sub(h.start) > 23*time.Hour || h.backup != nil {
		return
	}
	// Only its user knows that an undeclared provider has no keys, so a repeat there is the user's decision.
	h.oracle.acceptDuplicates(func(a *application) bool { return a.provider.undeclared })
	if h.random.IntN(2) == 0 {
		h.submitJob()
	} else {
		h.callSynchronously()
	}
}

func (h *history) takeBackup() {
	if h.job != nil {
		h.log("backup")
		h.backup, h.backupTime, h.applicationsAtBackup, h.ranAfterBackup = new(h.clone()), h.now, len(h.oracle.applications), false
	}
}

func (h *history) restoreBackup() {
	resumeJobs := !h.ranAfterBackup && h.random.IntN(2) == 0
	h.log("restore, --resume-jobs: %t", resumeJobs)
	h.oracle.eraseSymptoms(h.applicationsAtBackup)
	h.storage, h.backup = *h.backup, nil
	if !resumeJobs && job.MayHaveRunSinceBackup(h.job, h.now) {
		job.Restore(h.job, h.call.Plan(), h.backupTime, h.now)
	}
}

func TestHistories(t *testing.T) {
	var appliedCount, duplicatedCount int
	for seed := *firstSeed; seed < *firstSeed+uint64(*historyCount); seed++ {
		h := newHistory(seed, nil)
		if violation := h.run(); violation != "" {
			var trace []string
			newHistory(seed, &trace).run()
			t.Fatalf("violation with seed %d: %s\n%s", seed, violation, strings.Join(trace, "\n"))
		}
		appliedCount += min(len(h.oracle.applications), 1)
		duplicatedCount += min(len(h.oracle.applications)/2, 1)
	}
	t.Logf("%d histories: %d applied the write, and %d did so twice with permission", *historyCount, appliedCount, duplicatedCount)
	assert.Greater(t, appliedCount, *historyCount/3, "a gateway that sends nothing would satisfy the oracle")
}
