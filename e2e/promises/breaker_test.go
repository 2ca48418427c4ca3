package promises_test

import (
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"mirapi/e2e/rig"
)

func TestBreaker_ClosesOnOrdinarySuccesses(t *testing.T) {
	t.Parallel()
	tenant, upstream := rig.NewTenant(t), rig.NewUpstream(t, respondUnavailable)
	isOpen := func() bool { return tenant.Gateway.BreakerOpen(t, tenant.Name, upstream.Host) }
	for range 6 {
		tenant.Get(t, upstream.URL).Expect(t, http.StatusServiceUnavailable)
	}
	rig.WaitUntil(t, "the circuit to open", isOpen)
	upstream.Script(respondCharged)
	for range 300 {
		tenant.Get(t, upstream.URL).Expect(t, 200)
	}
	rig.WaitUntil(t, "the circuit to close", func() bool { return !isOpen() })
}

func TestBreaker_ConcurrentHoldAndRelease(t *testing.T) {
	t.Parallel()
	cluster := rig.NewCluster(t, rig.Config{}, 3, "ingress,admin").Up(t)
	tenant, host := cluster.NewTenant(t), rig.NewUpstream(t).Host
	cluster.CLI(t, "breakers", "hold", host, "--tenant", tenant.Name)
	var operators sync.WaitGroup
	for i := range 20 {
		operators.Go(func() {
			for range 5 {
				response := cluster.Admin(t, http.MethodPost, "/v1/breakers/"+[]string{"hold", "release"}[i%2], `{"tenant":"`+tenant.Name+`","host":"`+host+`"}`)
				assert.Equal(t, http.StatusOK, response.Status, response.Body)
			}
		})
	}
	operators.Wait()
}
