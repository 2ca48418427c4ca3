package replay

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"mirapi/events"
	"mirapi/internal/broker"
	"mirapi/internal/broker/brokertest"
	"mirapi/internal/jobindex"
	"mirapi/internal/jobstore"
	"mirapi/internal/jobstore/jobstoretest"
	"mirapi/internal/seal"
	"mirapi/services/admin/filter"
)

// site is a job store without executors, so a replayed job stays waiting.
type site struct {
	*Replays
	t      *testing.T
	broker *broker.Broker
}

func newSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	return openSite(t, brokertest.New(t))
}

func openSite(t *testing.T, b *broker.Broker) *site {
	t.Helper()
	replays, err := Open(t.Context(), b, seal.Secret{}, jobstoretest.Open(t, jobstore.Config{Broker: b}), slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	return &site{Replays: replays, t: t, broker: b}
}

func (s *site) run() (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(s.t, s.Run(ctx)) })
	s.t.Cleanup(running.Wait)
	return func() { cancel(); running.Wait() }
}

func (s *site) post() *jobstore.Submission {
	return jobstoretest.Post(s.t, "acme", "https://pay.example/charges")
}

func (s *site) replied(count, status int) (ids []events.ID) {
	for range count {
		ids = append(ids, jobstoretest.Accept(s.t, s.jobs, jobstoretest.Replied(s.post(), status)))
	}
	return ids
}

func (s *site) start(spec Spec) events.ID {
	s.t.Helper()
	status, err := s.Start(s.t.Context(), spec, time.Now())
	require.NoError(s.t, err)
	id, err := events.ParseID(status.ID)
	require.NoError(s.t, err)
	return id
}

func (s *site) await(id events.ID, reached func(Status) bool) (status Status) {
	s.t.Helper()
	require.Eventually(s.t, func() bool {
		status, _ = s.Get(s.t.Context(), id)
		return reached(status)
	}, time.Minute, 10*time.Millisecond)
	return status
}

func done(status Status) bool { return status.State == Done }

func (s *site) runsOf(ids ...events.ID) (runs []int) {
	s.t.Helper()
	for _, id := range ids {
		stored, err := s.jobs.Get(s.t.Context(), id)
		require.NoError(s.t, err)
		runs = append(runs, int(stored.GetRun()))
	}
	return runs
}

func by(f filter.Filter) Spec { return Spec{Filter: f} }

func named(id events.ID) Spec { return Spec{IDs: []string{id.String()}} }

var allFailed = filter.Filter{State: "failed"}

func TestWhatASpecPicks(t *testing.T) {
	s := newSite(t)
	s.replied(2, http.StatusServiceUnavailable)
	refused := s.replied(1, http.StatusUnauthorized)[0]
	doubtful := jobstoretest.Accept(t, s.jobs, jobstoretest.TimedOut(s.post()))
	waiting := jobstoretest.Accept(t, s.jobs, s.post())

	with := func(spec Spec, edit func(*Spec)) Spec {
		edit(&spec)
		return spec
	}
	for _, c := range []struct {
		spec    Spec
		want    Preview
		refusal string
	}{
		{spec: by(filter.Filter{Tenant: "acme"}), want: Preview{Matched: 3, Replayable: 2, MaybeApplied: 1}},
		{spec: with(by(allFailed), func(s *Spec) { s.IncludeMaybeApplied = true }), want: Preview{Matched: 3, Replayable: 3, MaybeApplied: 1}},
		{spec: by(filter.Filter{Status: 401}), want: Preview{Matched: 1, Replayable: 1, Answered: 1}},
		{spec: by(filter.Filter{Status: 401, State: "failed"})},
		{spec: by(filter.Filter{Callback: "undelivered"}), want: Preview{CallbackOnly: true}},
		{spec: named(doubtful), want: Preview{Matched: 1, Replayable: 1, MaybeApplied: 1}},
		{spec: with(named(refused), func(s *Spec) { s.Filter.Status = 401 }), want: Preview{Matched: 1, Replayable: 1, Answered: 1}},
		{spec: named(refused), refusal: "only if you add --status 401"},
		{spec: named(waiting), refusal: "still waiting"},
		{spec: named(events.NewID()), refusal: "there is no job"},
		{spec: with(named(doubtful), func(s *Spec) { s.Filter.Host = "a" }), refusal: "not both"},
		{spec: by(filter.Filter{Tenant: " "}), refusal: "give the jobs' ids, or a filter"},
		{spec: by(filter.Filter{State: "answered"}), refusal: "picked by its status"},
		{spec: by(filter.Filter{State: "running"}), refusal: "has not ended"},
		{spec: by(filter.Filter{Callback: "delivered"}), refusal: "only undelivered"},
		{spec: with(by(filter.Filter{Callback: "undelivered"}), func(s *Spec) { s.NewKey = true }), refusal: "does not call the upstream"},
		{spec: with(by(allFailed), func(s *Spec) { s.IdentityKey = "a\r\nHost: b" }), refusal: "one line"},
	} {
		preview, err := s.Preview(t.Context(), c.spec)
		if c.refusal != "" {
			assert.ErrorContains(t, err, c.refusal)
		} else if assert.NoError(t, err, c.spec) {
			assert.Equal(t, c.want, preview, c.spec)
		}
	}
}

func TestRates(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]rate.Limit{"100": 100, "100/s": 100, "100 / 1s": 100, "600/1m": 10, "30/M": 0.5, "1/100ms": 10} {
		got, err := parseRate(text)
		require.NoError(t, err, text)
		assert.InDelta(t, float64(want), float64(got), 1e-9, text)
	}
	for _, text := range []string{"0", "-1/s", "fast", "10/0s", "10/x", "/s", "1.5/s", "10/5"} {
		_, err := parseRate(text)
		assert.ErrorContains(t, err, "rate:", text)
	}
}

func TestTwoReplaysOnTwoNodesRunEachJobOnce(t *testing.T) {
	s := newSite(t)
	other := openSite(t, s.broker)
	ids := s.replied(60, http.StatusServiceUnavailable)
	first, second := s.start(by(allFailed)), other.start(by(allFailed))
	s.run()
	other.run()

	a, b := s.await(first, done), s.await(second, done)
	assert.Equal(t, len(ids), a.Replayed+b.Replayed)
	assert.Equal(t, []int{len(ids), len(ids)}, []int{a.Settled(), b.Settled()})
	assert.Subset(t, []int{2}, s.runsOf(ids...))
}

func TestAnotherNodeTakesOverAndTheRateHolds(t *testing.T) {
	s := newSite(t)
	ids := s.replied(30, http.StatusServiceUnavailable)
	stop := s.run()
	spec := by(allFailed)
	spec.Rate = "10/1s"
	id := s.start(spec)
	s.await(id, func(status Status) bool { return status.Replayed > 0 })
	stop()

	openSite(t, s.broker).run()
	status := s.await(id, done)
	assert.Equal(t, []int{30, 30, 0}, []int{status.Total, status.Replayed, status.Skipped})
	assert.Subset(t, []int{2}, s.runsOf(ids...))

	stored, _, err := s.jobs.List(t.Context(), jobindex.Filter{}, events.ID{}, 15) // the newest, which went last
	require.NoError(t, err)
	// Two batches of three can start together, which leaves nine jobs at a tenth of a second each.
	assert.Greater(t, time.Duration(stored[0].GetStartedUnixNano()-stored[14].GetStartedUnixNano()), 800*time.Millisecond)
}

func TestABatchThatACrashCutShortIsFinishedAndCounted(t *testing.T) {
	s := newSite(t)
	ids := s.replied(3, http.StatusServiceUnavailable)
	id := s.start(by(allFailed))
	_, err := s.update(t.Context(), id.String(), func(rec *record) error {
		rec.advance(nil, ids[:2], false)
		return nil
	})
	require.NoError(t, err)
	_, err = s.jobs.Replay(t.Context(), ids[0], jobstore.Replay{})
	require.NoError(t, err)

	s.run()
	assert.Equal(t, 3, s.await(id, done).Replayed)
	assert.Equal(t, []int{2, 2, 2}, s.runsOf(ids...))
}

func TestCancelLeavesTheRestAndForgetsTheIdentityKey(t *testing.T) {
	s := newSite(t)
	ids := s.replied(3, http.StatusServiceUnavailable)
	s.run()
	spec := by(allFailed)
	spec.Rate, spec.IdentityKey = "1/1h", "Bearer new"
	id := s.start(spec)
	status := s.await(id, func(status Status) bool { return status.Settled() > 0 })
	assert.Equal(t, 1, status.Failed)
	assert.Equal(t, "job "+ids[0].String()+": "+jobstore.ErrNoIdentity.Error(), status.Error)
	assert.NotContains(t, status.Picks, "Bearer")

	_, err := s.Cancel(t.Context(), id)
	require.NoError(t, err)
	_, err = s.Cancel(t.Context(), id)
	require.ErrorContains(t, err, "cancelled already")
	rec, _, err := s.read(t.Context(), id.String())
	require.NoError(t, err)
	assert.Zero(t, rec.Spec)
	listed, err := s.List(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []Status{rec.Status}, listed)
	assert.Equal(t, []int{1, 1, 1}, s.runsOf(ids...))
}
