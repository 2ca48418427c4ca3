package promises_test

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

// The tests in this file are not parallel: they would starve those that wait for a timeout.

func TestDescriptorExhaustion(t *testing.T) {
	const descriptorLimit, callCount, jobCount = 2048, 2400, 200
	gateway := rig.Start(t, rig.Config{Embedded: true, Launcher: rig.LimitDescriptors(descriptorLimit), Flags: []string{"--max-timeout=5m"}})
	greedy, other := gateway.NewTenant(t), gateway.NewTenant(t)
	hanging, upstream := rig.NewUpstream(t, rig.Hang), rig.NewUpstream(t)
	gateway.CLI(t, "breakers", "hold", upstream.Host, "--tenant", other.Name)
	for i := range jobCount { // larger than the frame cache together, so that they are read from disk
		other.Post(t, upstream.URL, strconv.Itoa(i)+strings.Repeat("x", 100<<10), "X-Proxy-Delay: 1s").Expect(t, http.StatusAccepted)
	}

	ctx, disconnect := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer disconnect()
	var rejectedCount atomic.Int32
	for range callCount {
		clients.Go(func() {
			// The gateway closes without a response if a starved client takes too long to send its request.
			if response, err := greedy.Try(ctx, rig.Request{Target: hanging.URL}); err == nil {
				assert.Equal(t, "overloaded", response.Code())
			}
			rejectedCount.Add(1)
		})
	}
	rig.WaitUntil(t, "every call to hang or be rejected", func() bool { return hanging.Count()+int(rejectedCount.Load()) == callCount })
	require.Greater(t, hanging.Count(), descriptorLimit/8)

	gateway.CLI(t, "breakers", "release", upstream.Host, "--tenant", other.Name)
	rig.WaitUntil(t, "all jobs to be answered", func() bool { return countJobs(t, other, "answered") == jobCount })
	assert.Equal(t, jobCount, upstream.Count())
	other.Get(t, upstream.URL).Expect(t, 200)
	assert.Positive(t, sumMetric(t, gateway, "mirapi_connections_rejected_total"))
	assert.False(t, gateway.BreakerOpen(t, greedy.Name, hanging.Host))
	assert.NotContains(t, gateway.Logs(), "too many open files")
}

func TestLargeJobResponses(t *testing.T) {
	jobCount, flags := 128, []string(nil)
	if rig.Race() { // the same ratio to the memory for bodies, at a size that the race detector can bear
		jobCount, flags = 16, []string{"--max-buffered=64MiB"}
	}
	gateway, gate := rig.Start(t, rig.Config{Flags: flags}), rig.NewGate()
	// The first parts together fill the tenant's memory, so that every body is partial when the rest arrives.
	firstPart, rest := rig.Chunk(strings.Repeat("x", 3<<19)), rig.Chunk(strings.Repeat("x", 7<<19))
	tenant, upstream := gateway.NewTenant(t), rig.NewUpstream(t, rig.Steps(firstPart, gate.Wait, rest))
	for i := range jobCount {
		tenant.Post(t, upstream.URL, strconv.Itoa(i), asyncHeader, formatRetryCount(1), "X-Proxy-Timeout: 40s").Expect(t, http.StatusAccepted)
	}
	upstream.Await(t, jobCount)
	rig.WaitUntil(t, "the first parts to be read", func() bool { return sumMetric(t, gateway, "mirapi_buffered_bytes") >= float64((jobCount-1)*(2<<20)) })
	gate.Open()

	rig.WaitUntil(t, "all jobs to end", func() bool { return countJobs(t, tenant, "waiting,running") == 0 })
	assert.Equal(t, jobCount, countJobs(t, tenant, "answered"))
	assert.Equal(t, jobCount, upstream.Count())
	assert.False(t, gateway.BreakerOpen(t, tenant.Name, upstream.Host))
}
