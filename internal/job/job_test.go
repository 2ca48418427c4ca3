package job_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/job"
	"mirapi/internal/problem"
	"mirapi/internal/rescue"
)

const first, second = "a.example:443", "b.example:443"

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func newCall(method string) *call.Call {
	return &call.Call{ID: events.NewID(), Tenant: "acme", Method: method, Targets: []call.Target{
		{URL: call.URL{Host: first}}, {URL: call.URL{Host: second}},
	}}
}

func newJob(method string) *events.Job {
	j := job.New(newCall(method), start, 24*time.Hour, start)
	j.Callback = job.NewCallback("hook.example:443", nil)
	return j
}

func outcome(j *events.Job, again bool, failure events.Job_Failure) *job.Outcome {
	progress := job.Progress(j)
	progress.Attempts++
	return &job.Outcome{Host: first, Status: 200, Progress: progress, Again: again, NextHost: first, Wait: time.Second, Failure: failure}
}

func TestTransitionsKeepTheInvariants(t *testing.T) {
	t.Parallel()
	const waiting, running = events.Job_WAITING, events.Job_RUNNING
	const answered, failed, cancelled = events.Job_ANSWERED, events.Job_FAILED, events.Job_CANCELLED
	type edges map[events.Job_State]events.Job_State
	conclude := func(again bool, failure events.Job_Failure) func(*events.Job, time.Time) error {
		return func(j *events.Job, now time.Time) error { return job.Conclude(j, outcome(j, again, failure), now) }
	}
	tried := func(status int, cause events.Cause) func(*events.Job, time.Time) error {
		return func(j *events.Job, now time.Time) error { return job.CallbackTried(j, status, cause, 0.5, now) }
	}
	stays := edges{answered: answered, failed: failed}
	moves := []struct {
		name string
		do   func(*events.Job, time.Time) error
		// edges are all that it may take. One that concerns the callback may also be refused there.
		edges    edges
		callback bool
	}{
		{"claim", func(j *events.Job, now time.Time) error { return job.Claim(j, 7, nil, now) }, edges{waiting: running}, false},
		{"retry", conclude(true, 0), edges{waiting: waiting, running: waiting}, false},
		{"answer", conclude(false, 0), edges{waiting: answered, running: answered}, false},
		{"fail", conclude(false, events.Job_EXPIRED), edges{waiting: failed, running: failed}, false},
		{"interrupt", job.Interrupt, edges{running: waiting}, false},
		{"panic", job.FailInternally, edges{waiting: failed, running: failed}, false},
		{"cancel", job.Cancel, edges{waiting: cancelled, running: cancelled}, false},
		{"replay", func(j *events.Job, now time.Time) error { return job.Replay(j, job.ReplayOptions{}, now) }, edges{answered: waiting, failed: waiting, cancelled: waiting}, false},
		{"deliver", tried(200, events.Cause_NO_FAILURE), stays, true},
		{"miss", tried(500, events.Cause_STATUS), stays, true},
		{"gone", tried(410, events.Cause_STATUS), stays, true},
		{"replay callback", job.ReplayCallback, stays, true},
	}
	rapid.Check(t, func(t *rapid.T) {
		j, now := newJob(http.MethodPost), start
		for _, pick := range rapid.SliceOfN(rapid.IntRange(0, len(moves)-1), 1, 80).Draw(t, "moves") {
			move := moves[pick]
			now = now.Add(time.Duration(rapid.IntRange(1, 10_000).Draw(t, "seconds")) * time.Second)
			before := proto.CloneOf(j)
			to, allowed := move.edges[before.GetState()]
			if err := move.do(j, now); err != nil {
				require.True(t, !allowed || move.callback, "%s was refused when %s", move.name, before.GetState())
				require.True(t, proto.Equal(before, j), "a refused %s changed the job", move.name)
				continue
			}
			require.True(t, allowed, "%s was allowed when %s", move.name, before.GetState())
			if move.name == "interrupt" && before.GetInterruptionCount() == 5 {
				to = failed
			}
			require.Equal(t, to, j.GetState())
			require.Equal(t, before.GetTurn()+1, j.GetTurn())
			require.Equal(t, move.name == "replay", j.GetRun() == before.GetRun()+1)
			require.Equal(t, j.GetState() == running, j.GetWorker() != 0)
			require.Equal(t, job.Ended(j), j.GetEndedUnixNano() != 0)
			require.Equal(t, j.GetState() == failed, j.GetFailure() != events.Job_NO_FAILURE)
			require.Equal(t, job.CallbackDue(j), j.GetCallback().GetDueUnixNano() != 0)
			require.Equal(t, !job.Ended(j) || job.CallbackDue(j), job.DefaultRetention.Expiry(j).IsZero(), "only a job with work left never expires")
			require.LessOrEqual(t, len(j.GetHistory()), 20)
			if before.GetState() == running && (move.name == "interrupt" || move.name == "cancel" || move.name == "panic") {
				require.Equal(t, []string{first}, job.Progress(j).MaybeApplied())
			}
		}
	})
}

func TestACallbackIsTriedForADay(t *testing.T) {
	t.Parallel()
	j := newJob(http.MethodPost)
	require.NoError(t, job.Conclude(j, outcome(j, false, 0), start))
	now := start
	for want := time.Second; ; want = min(2*want, time.Hour) {
		require.NoError(t, job.CallbackTried(j, 503, events.Cause_STATUS, 0, now))
		if !job.CallbackDue(j) {
			break
		}
		next := time.Unix(0, j.GetCallback().GetDueUnixNano())
		require.Equal(t, want, next.Sub(now))
		now = next
	}
	assert.Equal(t, events.JobCallback_UNDELIVERED, j.GetCallback().GetState())
	assert.WithinRange(t, now, start.Add(23*time.Hour), start.Add(24*time.Hour))
	assert.WithinDuration(t, now.Add(14*24*time.Hour), job.DefaultRetention.Expiry(j), 0)
}

func TestRetention(t *testing.T) {
	t.Parallel()
	for failure, kept := range map[events.Job_Failure]time.Duration{0: 24 * time.Hour, events.Job_EXPIRED: 14 * 24 * time.Hour} {
		j := newJob(http.MethodPost)
		require.NoError(t, job.Conclude(j, outcome(j, false, failure), start))
		require.NoError(t, job.CallbackTried(j, 200, events.Cause_NO_FAILURE, 0, start))
		assert.WithinDuration(t, start.Add(kept), job.DefaultRetention.Expiry(j), 0)
	}
}

func TestGivingUpWithoutAnAttemptKeepsTheLastCause(t *testing.T) {
	t.Parallel()
	c := newCall(http.MethodPost)
	j := job.New(c, start, time.Hour, start)
	progress := rescue.Progress{Tries: 1, Attempts: 1}
	for _, result := range []*call.Result{
		{Reply: &call.Reply{Status: 503}, Cause: events.Cause_STATUS, Progress: progress, Again: true},
		{Problem: problem.New(problem.UpstreamTimeout, "Too late."), Cause: events.Cause_NOT_SENDABLE, Progress: progress, Reason: events.Reason_KEY_MAY_BE_FORGOTTEN},
	} {
		require.NoError(t, job.Conclude(j, job.OutcomeOf(c, job.Progress(j), result), start))
	}
	view := job.ViewOf(j)
	assert.Equal(t, []any{"failed", "unsafe_to_repeat", "status", 503, "Too late."}, []any{view.State, view.Reason, view.Cause, view.Status, view.Message})
	assert.Equal(t, "gave_up", view.History[1].Kind)
}
