package job_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/job"
	"mirapi/internal/problem"
	"mirapi/internal/rescue"
)

// isAttemptAllowed reports whether the job's next step would send the request to its first target.
func isAttemptAllowed(j *events.Job, retryOn string, now time.Time) bool {
	c := newCall(j.GetMethod())
	c.Targets = c.Targets[:1]
	c.Policy.RetryOn, _ = rescue.ParseFailures(retryOn) // an empty list is an absent header
	_, _, allowed := rescue.CheckAttempt(c.Plan(), job.Progress(j), now)
	return allowed
}

func TestInterrupt(t *testing.T) {
	t.Parallel()
	t.Run("UsesNoRetry", func(t *testing.T) {
		for method, expectedHosts := range map[string][]string{http.MethodPost: {first, second}, http.MethodGet: nil} {
			j := newJob(method)
			require.NoError(t, job.Claim(j, 7, []string{first, second}, start))
			require.NoError(t, job.Interrupt(j, start.Add(time.Hour)))
			assert.Zero(t, job.Progress(j).Tries)
			assert.Equal(t, expectedHosts, job.Progress(j).MaybeApplied())
			assert.Equal(t, expectedHosts == nil, isAttemptAllowed(j, "", start.Add(24*time.Hour)), "the key's age counts from the claim")
		}
	})
	t.Run("CountsAsReset", func(t *testing.T) {
		j := newJob(http.MethodPost)
		require.NoError(t, job.Claim(j, 7, nil, start))
		require.NoError(t, job.Interrupt(j, start))
		for retryOn, expected := range map[string]bool{"": true, "reset": true, "connect,429": false, "timeout,5xx": false} {
			assert.Equal(t, expected, isAttemptAllowed(j, retryOn, start), retryOn)
		}
	})
	t.Run("ResendsAtMostFiveTimes", func(t *testing.T) {
		j, sendCount := newJob(http.MethodPost), 0
		for ; !job.Ended(j) && sendCount < 10; sendCount++ {
			require.NoError(t, job.Claim(j, 7, nil, start))
			require.NoError(t, job.Interrupt(j, start))
		}
		assert.Equal(t, 1+5, sendCount)
		assert.Equal(t, []string{first}, job.ViewOf(j).MaybeApplied)
	})
	t.Run("FallbackJobContinues", func(t *testing.T) {
		c, j := newCall(http.MethodPost), newJob(http.MethodPost)
		lost := &call.Result{
			Problem: problem.New(problem.UpstreamReset, "The executor was lost."), Interrupted: true,
			Progress: rescue.Progress{Attempts: 1}.WithLostAttempts(c.Plan().Targets[:1], events.Cause_RESET, start),
		}
		require.NoError(t, job.Conclude(j, job.OutcomeOf(c, rescue.Progress{}, lost), start))
		view := job.ViewOf(j)
		assert.Equal(t, []any{"waiting", "interrupted", []string{first}}, []any{view.State, view.History[0].Kind, view.MaybeApplied})
	})
}

func TestReplay(t *testing.T) {
	t.Parallel()
	for _, forced := range []bool{true, false} {
		j, later := newJob(http.MethodPost), start.Add(72*time.Hour)
		require.NoError(t, job.Claim(j, 7, nil, start))
		require.NoError(t, job.Cancel(j, start))
		require.NoError(t, job.Replay(j, job.ReplayOptions{Forced: forced}, later))
		assert.Equal(t, []string{first}, job.Progress(j).MaybeApplied())
		assert.Equal(t, forced, isAttemptAllowed(j, "", later))
		assert.Equal(t, later.Add(24*time.Hour), job.Deadline(j).UTC())
	}
}

func TestMayHaveRunSinceBackup(t *testing.T) {
	t.Parallel()
	assert.True(t, job.MayHaveRunSinceBackup(newJob(http.MethodPost), start))
	assert.False(t, job.MayHaveRunSinceBackup(newJob(http.MethodPost), start.Add(-time.Second)), "it is not due yet")
	assert.False(t, job.MayHaveRunSinceBackup(newJob(http.MethodPut), start))
}

func TestUpgrade(t *testing.T) {
	t.Parallel()
	for status, expectedHosts := range map[int32][]string{504: {first}, 503: nil} {
		stored := &events.Job{
			Method: http.MethodPost, Host: first, State: events.Job_FAILED, Status: status,
			History: []*events.JobStep{{Status: status, Cause: events.Cause_STATUS, AtUnixNano: start.UnixNano()}},
		}
		job.Upgrade(stored)
		assert.Equal(t, expectedHosts, job.Progress(stored).MaybeApplied())
	}
}
