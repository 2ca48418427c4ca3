package telemetry_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

func TestNoSignalHoldsWhatCallersSend(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]rig.Config{"embedded": {Embedded: true}, "split": {Split: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			otlp := newCollector(t, "http/protobuf")
			if config.Split {
				rig.Need(t, "redis-server")
			}
			config.Env = otlp.env
			gateway := rig.Start(t, config)
			tenant := gateway.NewTenant(t)
			sendPlantedText(t, tenant)
			otlp.awaitSpan(t, "client POST callback 200")
			pages := strings.Join(gateway.Metrics(t), "")
			gateway.Stop(t)

			require.NotEmpty(t, otlp.logs())
			require.NotEmpty(t, otlp.metrics())
			for where, content := range map[string]string{"OTLP": otlp.wire(t), "/metrics": pages, "the log": gateway.Logs()} {
				require.Contains(t, content, tenant.Name, "the search of %s sees nothing", where)
				assert.Empty(t, regexp.MustCompile(`(?i)planted[-\w]*`).FindAllString(content, 5), where)
				for _, secret := range []string{tenant.Key, tenant.WebhookSecret, gateway.AdminToken(t), card} {
					assert.False(t, strings.Contains(content, secret), "%s is in %s", secret, where)
				}
			}
		})
	}
}

const card = "4242424242424242"

// sendPlantedText takes requests down each way that they can end, with "planted" in all that must stay private.
func sendPlantedText(t *testing.T, tenant *rig.Tenant) {
	const private = "/planted-path?planted-name=planted-query"
	send := func(status int, target, body string, header ...string) {
		t.Helper()
		tenant.Do(t, rig.Request{Path: "/planted-inbound?q=planted-inbound-query", Target: target + private, Body: body, Header: append(header,
			newCaller().header(), "X-Identity-Key: Bearer planted-identity", "Cookie: s=planted-cookie",
			"User-Agent: planted-agent", "baggage: user=planted-baggage", "tracestate: user=planted-state", "X-Retry-Delay: 1ms",
		)}).Expect(t, status)
	}
	answer := func(status int) http.HandlerFunc {
		return rig.Respond(status, "planted-reply", "Set-Cookie: s=planted-reply-cookie")
	}
	garbage := rig.Raw("planted-garbage\r\n\r\n")

	send(200, rig.NewUpstream(t, garbage, answer(503), answer(200)).URL, "planted-body", "X-Retry-Count: 2", "X-Proxy-Idempotency-Key: planted-key")
	send(200, rig.DeadURL(t), "planted-body", "X-Failover-URL: "+rig.NewUpstream(t).URL+private, "X-Failover-Identity-Key: planted-failover")
	send(502, rig.NewUpstream(t, garbage).URL, "planted-body")
	send(504, rig.NewUpstream(t, rig.Hang).URL, "planted-body", "X-Proxy-Timeout: 50ms")
	send(400, rig.DeadURL(t), "planted-body", "X-Retry-Count: planted-count")
	send(400, rig.DeadURL(t), `{"planted-field":"`+card+`"}`)
	send(202, rig.NewUpstream(t, garbage, answer(200)).URL, "planted-body", "X-Retry-Count: 1",
		"X-Webhook-Callback: "+rig.NewUpstream(t, garbage, answer(200)).URL+private)
	tenant.Do(t, rig.Request{Header: []string{"X-Route-Key: planted-route"}}).Expect(t, 404)
	tenant.Gateway.Do(t, rig.Request{Path: private, Header: []string{"X-MirApi-Key: planted-wrong-key"}}).Expect(t, 401)
}

func TestWithoutSettingsNothingIsSent(t *testing.T) {
	t.Parallel()
	// The SDK's exporters flush at shutdown, so the calls of a whole life show whether there is one.
	connects := func(env ...string) string {
		calls := filepath.Join(t.TempDir(), "calls")
		node := &rig.Process{Path: rig.Need(t, "strace"), Env: env, Args: []string{
			"--daemonize", "--follow-forks", "--seccomp-bpf", "--trace=connect,sendto,sendmsg", "--output=" + calls,
			rig.Binary(t), "serve", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0", "--data-dir=" + t.TempDir(),
		}}
		require.NoError(t, node.Start())
		defer node.Kill()
		require.NoError(t, node.AwaitReady())
		refusal, err := http.Get("http://" + node.Ready().Listen)
		require.NoError(t, err)
		require.NoError(t, refusal.Body.Close())
		require.NoError(t, node.Stop())

		var log []byte
		exited := regexp.MustCompile(`(?m)^` + strconv.Itoa(node.PID()) + ` +\+\+\+ exited`)
		rig.WaitUntil(t, "the end of the trace", func() bool {
			log, err = os.ReadFile(calls)
			return err == nil && exited.Match(log)
		})
		return string(log)
	}
	assert.Contains(t, connects(newCollector(t, "http/protobuf").env...), "AF_INET")
	assert.NotContains(t, connects(), "AF_INET")
}
