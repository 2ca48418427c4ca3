// Package promises_test tests the README's promises through the built binary: no second write, no lost job, no leaked
// key and no untrue result.
package promises_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
	"mirapi/internal/job"
	"mirapi/services/admin/replay"
)

func TestMain(m *testing.M) { rig.Main(m, rig.Config{}) }

const (
	keyHeader        = "X-Proxy-Idempotency-Key: order_789"
	asyncHeader      = "X-Proxy-Async: on"
	shortDelayHeader = "X-Retry-Delay: 1ms"
	unsentOnlyHeader = "X-Retry-On: connect,429"
	chargeBody       = "amount=2000"
)

var (
	respondCharged     = rig.Respond(http.StatusOK, "charged")
	respondUnavailable = respondWith(http.StatusServiceUnavailable)
)

func respondWith(status int) http.HandlerFunc { return rig.Respond(status, "") }

func formatRetryCount(count int) string { return "X-Retry-Count: " + strconv.Itoa(count) }

func getMaybeApplied(response *rig.Reply) string {
	return response.Header.Get("X-MirApi-Maybe-Applied")
}

// runParallel runs a subtest with a tenant of its own on the shared gateway.
func runParallel(t *testing.T, name string, test func(*testing.T, *rig.Tenant)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t, rig.NewTenant(t))
	})
}

func submitJob(t *testing.T, tenant *rig.Tenant, target string, header ...string) string {
	t.Helper()
	return tenant.Post(t, target, chargeBody, append(header, asyncHeader)...).Expect(t, http.StatusAccepted).Header.Get("X-MirApi-Job-Id")
}

func getJob(t *testing.T, tenant *rig.Tenant, id string) job.View {
	t.Helper()
	return rig.Decode[job.View](t, tenant.Do(t, rig.Request{Path: "/_mirapi/jobs/" + id}).Expect(t, http.StatusOK).Body)
}

func waitForJob(t *testing.T, tenant *rig.Tenant, id string, condition func(job.View) bool) (view job.View) {
	t.Helper()
	rig.WaitUntil(t, "a change of job "+id, func() bool {
		view = getJob(t, tenant, id)
		return condition(view)
	})
	return view
}

// requireJobEnd waits for the job to end. expected is its state and, if it has one, its reason.
func requireJobEnd(t *testing.T, tenant *rig.Tenant, id, expected string) job.View {
	t.Helper()
	view := waitForJob(t, tenant, id, func(view job.View) bool { return !view.EndedAt.IsZero() })
	require.Equal(t, expected, strings.TrimSpace(view.State+" "+view.Reason), "%+v", view)
	return view
}

func countJobs(t *testing.T, tenant *rig.Tenant, state string) int {
	t.Helper()
	response := tenant.Gateway.Admin(t, http.MethodGet, "/v1/jobs/count?tenant="+tenant.Name+"&state="+state, "")
	return rig.Decode[struct{ Count int }](t, response.Expect(t, http.StatusOK).Body).Count
}

func runReplay(t *testing.T, tenant *rig.Tenant, flags ...string) string {
	t.Helper()
	return tenant.Gateway.CLI(t, append([]string{"jobs", "replay", "--tenant", tenant.Name}, flags...)...)
}

func previewReplay(t *testing.T, tenant *rig.Tenant, flags ...string) replay.Preview {
	t.Helper()
	return rig.Decode[replay.Preview](t, runReplay(t, tenant, append(flags, "--dry-run", "--json")...))
}

// sumMetric adds up a metric without labels over all nodes.
func sumMetric(t *testing.T, gateway *rig.Gateway, name string) (sum float64) {
	t.Helper()
	for line := range strings.Lines(strings.Join(gateway.Metrics(t), "\n")) {
		if text, found := strings.CutPrefix(line, name+" "); found {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			require.NoError(t, err)
			sum += value
		}
	}
	return sum
}
