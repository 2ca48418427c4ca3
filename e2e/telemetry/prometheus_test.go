package telemetry_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

// busyGateway returns a gateway that has done one of everything that metrics count.
func busyGateway(t *testing.T) *rig.Gateway {
	gateway := rig.Start(t, rig.Config{})
	tenant := gateway.NewKey(t, `a "tenant", \ {é}`)
	flaky, down := rig.NewUpstream(t, rig.Respond(503, ""), rig.Respond(200, "")), rig.NewUpstream(t, rig.Respond(503, ""))
	tenant.Get(t, flaky.URL, "X-Retry-Count: 1").Expect(t, 200)
	tenant.Get(t, down.URL, "X-Retry-Count: 5", "X-Retry-Delay: 1ms").Expect(t, 503)
	tenant.Get(t, flaky.URL, "X-Retry-Count: many").Expect(t, 400)
	tenant.Get(t, down.URL, "X-Webhook-Callback: "+rig.NewUpstream(t, rig.Respond(500, ""), rig.Respond(200, "")).URL).Expect(t, 202)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		pages := strings.Join(gateway.Metrics(t), "")
		for _, series := range []string{
			`mirapi_jobs{state="failed"} 1`, `mirapi_breakers{host="` + down.Host + `",state="open"`, `mirapi_callbacks_total{result="delivered"`,
			`mirapi_job_runs_total{outcome="failed"`, `mirapi_requests_total{outcome="queued"`,
			`mirapi_store_bytes{store="jobs"}`, `mirapi_store_bytes{store="journal"}`,
		} {
			assert.True(c, strings.Contains(pages, series), series)
		}
	}, rig.Patience, poll)
	return gateway
}

func TestTheManualListsEveryMetric(t *testing.T) {
	t.Parallel()
	gateway := busyGateway(t)
	var served []string
	for _, family := range regexp.MustCompile(`(?m)^# TYPE (\S+)`).FindAllStringSubmatch(strings.Join(gateway.Metrics(t), ""), -1) {
		if !strings.HasPrefix(family[1], "mirapi_process_") && !slices.Contains(served, family[1]) {
			served = append(served, family[1])
		}
	}
	var listed []string
	for _, name := range regexp.MustCompile("`(mirapi_\\w+)`").FindAllStringSubmatch(rig.ReadFile(t, "docs/telemetry.md"), -1) {
		listed = append(listed, name[1])
	}
	assert.Subset(t, listed, served)
	assert.Subset(t, served, listed)

	status, _ := get(t, gateway.AdminURL()+"/metrics")
	assert.Equal(t, http.StatusUnauthorized, status)
}

func TestPrometheusAnswersTheDashboardAndTheAlerts(t *testing.T) {
	t.Parallel()
	promtool := rig.Need(t, "promtool")
	if runtime.GOOS != "linux" {
		t.Skip("the dashboard's process metrics need Linux")
	}
	gateway := busyGateway(t)
	for _, page := range gateway.Metrics(t) {
		assert.Zero(t, rig.Run(t, rig.Command{Path: promtool, Args: []string{"check", "metrics"}, Stdin: page}))
	}
	prometheus := startPrometheus(t, gateway)

	dashboard := rig.Decode[struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}](t, rig.ReadFile(t, "deploy/grafana/dashboard.json"))
	variables := strings.NewReplacer("$__rate_interval", "1m", "$tenant", ".*")
	var queries []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	require.NotEmpty(t, queries)
	// The alerts must not fire here, so only their selectors are asked. The codes of an overload have not occurred.
	selectors := regexp.MustCompile(`(mirapi_\w+|\bup)(\{[^}~]*\})?`).FindAllString(rig.ReadFile(t, "deploy/prometheus/alerts.yaml"), -1)
	require.NotEmpty(t, selectors)
	for _, query := range slices.Concat(queries, selectors) {
		rig.WaitUntil(t, "an answer to "+query, func() bool {
			status, body := get(t, prometheus+"/api/v1/query?query="+url.QueryEscape(query))
			require.Equal(t, http.StatusOK, status, body)
			return len(rig.Decode[struct{ Data struct{ Result []struct{} } }](t, body).Data.Result) > 0
		})
	}
}

// startPrometheus scrapes every node, and returns its own URL.
func startPrometheus(t *testing.T, gateway *rig.Gateway) string {
	var targets []string
	for _, node := range gateway.Processes() {
		targets = append(targets, fmt.Sprintf("%q", node.Ready().AdminListen))
	}
	config := rig.WriteFile(t, "prometheus.yaml", fmt.Sprintf(`
scrape_configs:
  - job_name: mirapi
    scrape_interval: 2s
    authorization: {credentials: %q}
    static_configs: [{targets: [%s]}]
`, gateway.AdminToken(t), strings.Join(targets, ",")))
	server := &rig.Process{Path: rig.Need(t, "prometheus"), Args: []string{
		"--config.file=" + config, "--storage.tsdb.path=" + t.TempDir(), "--web.listen-address=127.0.0.1:0",
	}}
	require.NoError(t, server.Start())
	t.Cleanup(server.Kill)
	var address []string
	rig.WaitUntil(t, "Prometheus to start", func() bool {
		require.True(t, server.Running(), server.Logs())
		address = regexp.MustCompile(`"Listening on".*address=(\S+)`).FindStringSubmatch(server.Logs())
		return address != nil && strings.Contains(server.Logs(), "Server is ready")
	})
	return "http://" + address[1]
}

func get(t *testing.T, url string) (status int, body string) {
	t.Helper()
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(data)
}
