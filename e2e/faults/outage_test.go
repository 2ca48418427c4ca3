package faults

import (
	"net/http"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
	"mirapi/internal/seal"
)

const keyed = "X-Proxy-Idempotency-Key: order_789"

// small is an ingress with the admin role, and an executor with the other roles.
func small(t *testing.T) (c *rig.Cluster, executor *rig.Process) {
	t.Parallel()
	c = rig.NewCluster(t, rig.Config{}, 1, "ingress,admin", "executor,callback,breaker")
	return c, c.Nodes("executor")[0]
}

func awaitStatus(t *testing.T, status int, call func() *rig.Reply) {
	t.Helper()
	rig.WaitUntil(t, http.StatusText(status), func() bool { return call().Status == status })
}

func TestNodesMayStartBeforeTheirServers(t *testing.T) {
	c, _ := small(t)
	for _, node := range c.Processes() {
		require.NoError(t, node.Start())
	}
	rig.WaitUntil(t, "both to wait", func() bool { return len(c.LogLines("waiting for NATS")) >= 2 })
	tenant, upstream := c.Up(t).NewTenant(t), rig.NewUpstream(t)
	awaitStatus(t, http.StatusOK, func() *rig.Reply { return tenant.Post(t, upstream.URL, "n=1", keyed) })
}

func TestANodeRefusesToStartWithWrongSettings(t *testing.T) {
	c, executor := small(t)
	c.Up(t)
	for complaint, setting := range map[string]string{
		"the secret is not the one": "MIRAPI_SECRET=" + seal.NewSecret().Base64(),
		"MIRAPI_SECRET":             "MIRAPI_SECRET=",
		"MIRAPI_ADMIN_TOKEN":        "MIRAPI_ADMIN_TOKEN=",
		"needs --redis-url":         "MIRAPI_REDIS_URL=",
		"needs --nats-url":          "MIRAPI_NATS_URL=",
	} {
		result := rig.Run(t, rig.Command{Args: executor.Args, Env: append(slices.Clip(executor.Env), setting)})
		assert.NotZero(t, result.ExitCode)
		assert.Contains(t, result.Stderr, complaint)
	}
}

func TestWithNoExecutorCallsGet503AndJobsWait(t *testing.T) {
	c, executor := small(t)
	tenant, upstream := c.Up(t).NewTenant(t), rig.NewUpstream(t)
	require.NoError(t, executor.Stop())

	reply := tenant.Post(t, upstream.URL, "call")
	assert.Contains(t, reply.ExpectProblem(t, http.StatusServiceUnavailable, "unavailable"), "nothing was sent")
	assert.NotEmpty(t, reply.Header.Get("Retry-After"))
	tenant.Post(t, upstream.URL, "job", "X-Proxy-Async: on").Expect(t, http.StatusAccepted)

	c.Up(t)
	upstream.Await(t, 1)
	tenant.Post(t, upstream.URL, "later call").Expect(t, http.StatusOK)
	assert.Equal(t, "job", upstream.Seen()[0].Body)
	assert.Equal(t, 2, upstream.Count(), "the refused call never ran")
}

func TestAnExecutorThatDiesLeavesTheWriteInDoubt(t *testing.T) {
	c, executor := small(t)
	tenant, upstream := c.Up(t).NewTenant(t), rig.NewUpstream(t, rig.Hang, rig.Respond(http.StatusOK, "charged"))
	charge := rig.Request{Target: upstream.URL, Body: "n=1", Header: []string{"X-Retry-Count: 1"}}
	pending := tenant.Go(t, charge)
	first := upstream.Await(t, 1)
	executor.Kill()
	c.Up(t)

	reply := pending.Reply(t)
	assert.Contains(t, reply.ExpectProblem(t, http.StatusBadGateway, "upstream_reset"), "may have reached the upstream")
	assert.Equal(t, upstream.Host, reply.Header.Get("X-MirApi-Maybe-Applied"))
	assert.Equal(t, 1, upstream.Count(), "the new executor did not get the call")

	tenant.Do(t, charge).Expect(t, http.StatusOK)
	assert.Equal(t, first.Header.Get("Idempotency-Key"), upstream.Await(t, 2).Header.Get("Idempotency-Key"))
}

func TestWhileRedisHangsOnlyKeyedCallsFail(t *testing.T) {
	c, _ := small(t)
	tenant, upstream := c.Up(t).NewTenant(t), rig.NewUpstream(t)
	charge := func() *rig.Reply { return tenant.Post(t, upstream.URL, "n=1", keyed) }
	awaitStatus(t, http.StatusOK, charge)

	c.Redis.Signal(syscall.SIGSTOP)
	charge().ExpectProblem(t, http.StatusServiceUnavailable, "unavailable")
	tenant.Get(t, upstream.URL, "X-Smart-Cache: 1m", "X-Proxy-Concurrency: 1").Expect(t, http.StatusOK)
	tenant.Post(t, upstream.URL, "job", "X-Proxy-Async: on", "X-Proxy-Idempotency-Key: job_1").Expect(t, http.StatusAccepted)
	upstream.Await(t, 3)

	c.Redis.Signal(syscall.SIGCONT)
	awaitStatus(t, http.StatusOK, charge)
	assert.Equal(t, 3, upstream.Count(), "the charge was replayed")
}

func TestANodeWithoutNATSStopsAfterThirtySecondsAndRecovers(t *testing.T) {
	t.Parallel()
	c := rig.NewCluster(t, rig.Config{}, 1, "ingress,executor,callback,breaker,admin").Up(t)
	tenant, upstream := c.NewTenant(t), rig.NewUpstream(t)
	ready := func() *rig.Reply { return c.Admin(t, http.MethodGet, "/readyz", "") }

	lost := time.Now()
	c.NATS[0].Kill()
	tenant.Get(t, upstream.URL).Expect(t, http.StatusOK)
	awaitStatus(t, http.StatusServiceUnavailable, ready)
	assert.GreaterOrEqual(t, time.Since(lost), 30*time.Second)
	tenant.Get(t, upstream.URL).ExpectProblem(t, http.StatusServiceUnavailable, "unavailable")

	c.Up(t)
	awaitStatus(t, http.StatusOK, ready)
	tenant.Get(t, upstream.URL).Expect(t, http.StatusOK)
	c.NewTenant(t).Post(t, upstream.URL, "job", "X-Proxy-Async: on").Expect(t, http.StatusAccepted)
	assert.Equal(t, "job", upstream.Await(t, 3).Body)
}
