package promises_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
	"mirapi/internal/seal"
	"mirapi/services/admin/replay"
)

func TestCrashDuringAttempt(t *testing.T) {
	t.Parallel()
	t.Run("Job", func(t *testing.T) {
		t.Parallel()
		gateway := rig.Start(t, rig.Config{})
		tenant := gateway.NewTenant(t)
		restricted, unrestricted := rig.NewUpstream(t, rig.Hang, respondCharged), rig.NewUpstream(t, rig.Hang, respondCharged)
		restrictedID, unrestrictedID := submitJob(t, tenant, restricted.URL, unsentOnlyHeader, formatRetryCount(3)), submitJob(t, tenant, unrestricted.URL)
		restricted.Await(t, 1)
		unrestricted.Await(t, 1)
		gateway.Kill()
		gateway.Restart(t)

		assert.Equal(t, []string{restricted.Host}, requireJobEnd(t, tenant, restrictedID, "failed unsafe_to_repeat").MaybeApplied)
		assert.Empty(t, requireJobEnd(t, tenant, unrestrictedID, "answered").MaybeApplied)
		assert.Equal(t, []int{1, 2}, []int{restricted.Count(), unrestricted.Count()})
	})

	t.Run("KeyedCall", func(t *testing.T) {
		t.Parallel()
		gateway := rig.Start(t, rig.Config{Embedded: true})
		tenant, upstream := gateway.NewTenant(t), rig.NewUpstream(t, rig.Hang, respondWith(409), respondCharged)
		request := rig.Request{Target: upstream.URL, Body: chargeBody, Header: []string{keyHeader}}
		lost := tenant.Go(t, request)
		upstream.Await(t, 1)
		gateway.Kill()
		<-lost.Done()
		gateway.Restart(t)

		assert.Equal(t, upstream.Host, getMaybeApplied(tenant.Do(t, request).Expect(t, 409)))
		tenant.Do(t, request).Expect(t, 200)
	})

	t.Run("FallbackJobsExecutor", func(t *testing.T) {
		t.Parallel()
		cluster := rig.NewCluster(t, rig.Config{}, 1, "ingress,admin", "executor").Up(t)
		tenant, upstream := cluster.NewTenant(t), rig.NewUpstream(t, rig.Hang, respondUnavailable, respondCharged)
		pending := tenant.Go(t, rig.Request{Target: upstream.URL, Body: chargeBody, Header: []string{keyHeader, "X-Proxy-Async: fallback", formatRetryCount(1)}})
		upstream.Await(t, 1)
		cluster.Nodes("executor")[0].Kill()
		id := pending.Reply(t).Expect(t, 202).ID()
		cluster.Up(t)

		assert.Equal(t, "interrupted", requireJobEnd(t, tenant, id, "answered").History[0].Kind)
	})
}

func TestRestore(t *testing.T) {
	t.Parallel()
	environment := []string{"MIRAPI_SECRET=" + seal.NewSecret().Base64()}
	old, backupFile := rig.Start(t, rig.Config{Env: environment}), filepath.Join(t.TempDir(), "gateway.backup")
	tenant, upstream := old.NewTenant(t), rig.NewUpstream(t, respondUnavailable, respondCharged)
	failedID := submitJob(t, tenant, upstream.URL, unsentOnlyHeader)
	requireJobEnd(t, tenant, failedID, "failed retries_spent")
	old.CLI(t, "breakers", "hold", upstream.Host, "--tenant", tenant.Name)
	restrictedID, unrestrictedID := submitJob(t, tenant, upstream.URL, unsentOnlyHeader), submitJob(t, tenant, upstream.URL)
	delayedID := submitJob(t, tenant, upstream.URL, unsentOnlyHeader, "X-Proxy-Delay: 1h")
	old.CLI(t, "backup", backupFile)
	old.Stop(t)

	restore := func(flags ...string) (output string) {
		directory := t.TempDir()
		result := rig.Run(t, rig.Command{Args: append([]string{"restore", backupFile, "--data-dir", directory}, flags...), Env: environment})
		require.Zero(t, result.ExitCode, result.Stderr)
		tenant.Gateway = rig.Start(t, rig.Config{Env: environment, DataDir: directory})
		tenant.Gateway.CLI(t, "breakers", "release", upstream.Host, "--tenant", tenant.Name)
		return result.Stdout
	}

	assert.Contains(t, restore(), "Marked 3 jobs as maybe applied")
	assert.Equal(t, []string{upstream.Host}, requireJobEnd(t, tenant, restrictedID, "failed unsafe_to_repeat").MaybeApplied)
	requireJobEnd(t, tenant, unrestrictedID, "answered")
	assert.Empty(t, getJob(t, tenant, delayedID).MaybeApplied)
	assert.Equal(t, replay.Preview{Matched: 2, MaybeApplied: 2}, previewReplay(t, tenant))
	assert.Equal(t, 1+1, upstream.Count())

	assert.NotContains(t, restore("--resume-jobs"), "Marked")
	requireJobEnd(t, tenant, restrictedID, "answered")
	assert.Equal(t, replay.Preview{Matched: 1, Replayable: 1}, previewReplay(t, tenant))
}
