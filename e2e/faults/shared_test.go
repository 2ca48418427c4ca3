package faults

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

// twoNodes returns one tenant as a caller of each of two nodes that run their own calls.
func twoNodes(t *testing.T) (*rig.Cluster, [2]*rig.Tenant) {
	t.Parallel()
	c := rig.NewCluster(t, rig.Config{}, 1, "ingress,executor,breaker,admin", "ingress,executor,breaker").Up(t)
	tenant, nodes := c.NewTenant(t), c.Nodes("ingress")
	return c, [2]*rig.Tenant{tenant.Via(nodes[0]), tenant.Via(nodes[1])}
}

// spread starts n different calls, on each node in turn.
func spread(t *testing.T, callers [2]*rig.Tenant, n int, target string, header ...string) (calls []*rig.Pending) {
	for i := range n {
		calls = append(calls, callers[i%2].Go(t, rig.Request{Target: fmt.Sprint(target, "/", i), Header: header}))
	}
	return calls
}

func TestOneProbeGoesThroughForAllNodes(t *testing.T) {
	_, callers := twoNodes(t)
	const breaker = "X-Circuit-Breaker: on"
	upstream := rig.NewUpstream(t, rig.Respond(http.StatusInternalServerError, ""))
	for _, caller := range callers {
		rig.WaitUntil(t, "the circuit to open", func() bool { return caller.Get(t, upstream.URL, breaker).Code() == "circuit_open" })
	}
	recovered := make(chan struct{})
	upstream.Script(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-recovered:
		case <-r.Context().Done():
		}
	})
	before := upstream.Count()
	time.Sleep(15 * time.Second) // the circuit's own wait

	calls := spread(t, callers, 50, upstream.URL, breaker)
	upstream.Await(t, before+1)
	rig.WaitUntil(t, "all but the probe to be refused", func() bool {
		refused := 0
		for _, call := range calls {
			select {
			case <-call.Done():
				require.Equal(t, "circuit_open", call.Reply(t).Code())
				refused++
			default:
			}
		}
		return refused == len(calls)-1
	})
	assert.Equal(t, before+1, upstream.Count())

	close(recovered)
	for _, caller := range callers {
		awaitStatus(t, http.StatusOK, func() *rig.Reply { return caller.Get(t, upstream.URL, breaker) })
	}
}

func TestFlowLimitsHoldForAllNodesTogether(t *testing.T) {
	c, callers := twoNodes(t)
	var active atomic.Int32
	limited := rig.NewUpstream(t, func(http.ResponseWriter, *http.Request) {
		assert.LessOrEqual(t, active.Add(1), int32(3))
		work()
		active.Add(-1)
	})
	for _, call := range spread(t, callers, 30, limited.URL, "X-Proxy-Concurrency: 3") {
		call.Reply(t).Expect(t, http.StatusOK)
	}

	paced, start := rig.NewUpstream(t), time.Now()
	for _, call := range spread(t, callers, 41, paced.URL, "X-Proxy-Rate-Limit: 20/1s") {
		call.Reply(t).Expect(t, http.StatusOK)
	}
	assert.GreaterOrEqual(t, time.Since(start), 2*time.Second)

	held := rig.NewUpstream(t, rig.Hang, rig.Respond(http.StatusOK, ""))
	callers[1].Go(t, rig.Request{Target: held.URL + "/first", Header: []string{"X-Proxy-Concurrency: 1"}})
	held.Await(t, 1)
	callers[0].Get(t, held.URL, "X-Proxy-Concurrency: 1", "X-Proxy-Timeout: 100ms").Expect(t, http.StatusTooManyRequests)
	c.Nodes("ingress")[1].Kill()
	callers[0].Get(t, held.URL, "X-Proxy-Concurrency: 1").Expect(t, http.StatusOK)
}

func TestOneNodeIsRescuedByWhatAnotherCached(t *testing.T) {
	_, callers := twoNodes(t)
	upstream := rig.NewUpstream(t, rig.Respond(http.StatusOK, "rates"), rig.Respond(http.StatusBadGateway, ""))
	callers[0].Get(t, upstream.URL, "X-Smart-Cache: 1h").Expect(t, http.StatusOK)
	reply := callers[1].Get(t, upstream.URL, "X-Smart-Cache: 1h")
	assert.Equal(t, "cache", reply.Rescued())
	assert.Equal(t, "rates", reply.Body)
}
