package telemetry_test

import (
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"

	"mirapi/e2e/rig"
)

func TestARescuedCallInAllThreeSignals(t *testing.T) {
	t.Parallel()
	for _, protocol := range protocols {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			otlp, app := newCollector(t, protocol), newCaller()
			gateway := rig.Start(t, rig.Config{Env: otlp.env, Embedded: true})
			tenant, upstream := gateway.NewTenant(t), rig.NewUpstream(t, rig.Drop, rig.Respond(503, ""), rig.Respond(200, "ok"))
			reply := tenant.Get(t, upstream.URL, app.header(), "tracestate: shop=1", "X-Retry-Count: 2", "X-Retry-Delay: 1ms").Expect(t, 200)

			spans := otlp.expectTree(t, app, `
server GET 200
 client GET error
 client GET 503 error
 client GET 200
`)
			assert.Equal(t, reply.ID(), spans[0].text("mirapi.request_id"))
			assert.Equal(t, "retry", spans[0].text("mirapi.rescue"))
			assert.Equal(t, "http", spans[0].text("url.scheme"))
			assert.Equal(t, "reset", spans[1].text("error.type"))
			for i, seen := range upstream.Seen() {
				attempt := spans[1+i]
				assert.Equal(t, []string{attempt.traceparent()}, seen.Header.Values("Traceparent"))
				assert.Equal(t, "shop=1", seen.Header.Get("Tracestate"))
				assert.Equal(t, upstream.Host, attempt.text("server.address")+":"+strconv.Itoa(int(attempt.number("server.port"))))
				assert.EqualValues(t, i, attempt.number("http.request.resend_count"))
			}

			rig.WaitUntil(t, "the log record and the metric", func() bool {
				return otlp.metrics()["mirapi_rescues_total"] != nil && slices.ContainsFunc(otlp.logs(), func(record *logspb.LogRecord) bool {
					return hex.EncodeToString(record.GetTraceId()) == app.trace &&
						attribute(record.GetAttributes(), "request_id").GetStringValue() == reply.ID()
				})
			})
			assert.EqualValues(t, 1, otlp.metrics()["mirapi_rescues_total"].GetSum().GetDataPoints()[0].GetAsInt())
			gateway.Stop(t)
			lines := gateway.LogLines(reply.ID())
			require.Len(t, lines, 1)
			assert.Contains(t, lines[0], `"trace_id":"`+app.trace+`"`)
		})
	}
}

func TestACallAcrossNATS(t *testing.T) {
	t.Parallel()
	rig.Need(t, "redis-server")
	otlp, app := newCollector(t, "grpc"), newCaller()
	tenant := rig.Start(t, rig.Config{Env: otlp.env, Split: true}).NewTenant(t)
	upstream, failover := rig.NewUpstream(t, rig.Respond(503, "")), rig.NewUpstream(t)
	tenant.Get(t, upstream.URL, app.header(), "X-Failover-URL: "+failover.URL).Expect(t, 200)

	spans := otlp.expectTree(t, app, `
server GET 200
 producer send call
  consumer process call
   client GET 503 error
   client GET 200
`)
	assert.NotEqual(t, spans[1].process, spans[2].process)
	assert.Equal(t, "nats", spans[2].text("messaging.system.name"))
	assert.Equal(t, spans[4].traceparent(), failover.Only(t).Header.Get("Traceparent"))
}

func TestACallerWithoutATraceGetsOneThatStaysInside(t *testing.T) {
	t.Parallel()
	otlp := newCollector(t, "http/protobuf")
	tenant, upstream := rig.Start(t, rig.Config{Env: otlp.env}).NewTenant(t), rig.NewUpstream(t)
	tenant.Get(t, upstream.URL).Expect(t, 200)

	server := otlp.awaitSpan(t, "server GET 200")
	assert.Empty(t, server.GetParentSpanId())
	assert.Equal(t, server.trace(), otlp.awaitSpan(t, "client GET 200").trace())
	assert.NotContains(t, upstream.Only(t).Header, "Traceparent")
}

func TestTheSamplerIsObeyed(t *testing.T) {
	t.Parallel()
	otlp, app := newCollector(t, "http/protobuf"), newCaller()
	gateway := rig.Start(t, rig.Config{Env: append(otlp.env, "OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0")})
	tenant, upstream := gateway.NewTenant(t), rig.NewUpstream(t)
	tenant.Get(t, upstream.URL).Expect(t, 200)
	tenant.Get(t, upstream.URL, app.header()).Expect(t, 200)
	otlp.awaitSpan(t, "server GET 200")
	gateway.Stop(t)
	assert.Len(t, otlp.spans(), len(otlp.trace(app.trace)), "only the trace that the caller sampled")
}

func TestWithoutAnExporterTheCallersTracePassesThrough(t *testing.T) {
	t.Parallel()
	app, upstream := newCaller(), rig.NewUpstream(t, rig.Respond(503, ""))
	reply := rig.NewTenant(t).Get(t, upstream.URL, app.header()).Expect(t, 503)
	assert.Equal(t, []string{app.traceparent()}, upstream.Only(t).Header.Values("Traceparent"))
	rig.WaitUntil(t, "the log line", func() bool { return len(rig.Shared(t).LogLines(reply.ID())) > 0 })
	assert.Contains(t, rig.Shared(t).LogLines(reply.ID())[0], app.trace)
}

func TestADeadCollectorHoldsNothingUp(t *testing.T) {
	t.Parallel()
	for _, protocol := range protocols {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			reached := make(chan struct{}, 100)
			silent := rig.NewRawUpstream(t, func(conn net.Conn) {
				reached <- struct{}{}
				_, _ = io.Copy(io.Discard, conn) // until the gateway has gone
			})
			// With timeouts of an hour and queues of two, whatever waited for the collector would hang the test.
			gateway := rig.Start(t, rig.Config{Env: append(exportTo(silent, protocol),
				"OTEL_EXPORTER_OTLP_TIMEOUT=3600000", "OTEL_BSP_EXPORT_TIMEOUT=3600000", "OTEL_BLRP_EXPORT_TIMEOUT=3600000",
				"OTEL_METRIC_EXPORT_TIMEOUT=3600000", "OTEL_BSP_MAX_QUEUE_SIZE=2", "OTEL_BLRP_MAX_QUEUE_SIZE=2")})
			rig.Receive(t, "an export", reached)
			tenant, upstream := gateway.NewTenant(t), rig.NewUpstream(t, rig.Respond(503, ""))
			var last *rig.Reply
			for range 50 {
				last = tenant.Get(t, upstream.URL).Expect(t, 503)
			}
			gateway.Timeline(t, last.ID())
			gateway.Metrics(t)
			gateway.Stop(t)
			assert.Len(t, gateway.LogLines("request failed"), 50)
		})
	}
}

func TestARefusingCollectorIsLoggedOnceAsJSON(t *testing.T) {
	t.Parallel()
	refusing := rig.NewUpstream(t, rig.Respond(http.StatusUnauthorized, ""))
	gateway := rig.Start(t, rig.Config{Embedded: true, Env: append(exportTo(refusing.URL, "http/protobuf"),
		"OTEL_LOGS_EXPORTER=none", "OTEL_EXPORTER_OTLP_HEADERS=api-key=collector-key")})
	assert.Equal(t, "collector-key", refusing.Await(t, 3).Header.Get("Api-Key"))
	gateway.Stop(t)
	assert.Len(t, gateway.LogLines("telemetry cannot be exported"), 1)
	assert.NotRegexp(t, `(?m)^[^{\n]`, gateway.Logs())
	gateway.AssertNoTrace(t, "collector-key")
}

func TestAMistypedEndpointStopsTheStart(t *testing.T) {
	t.Parallel()
	result := rig.Run(t, rig.Command{
		Args: []string{"serve", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"},
		Env:  []string{"OTEL_EXPORTER_OTLP_ENDPOINT=127.0.0.1:4317"},
	})
	assert.NotZero(t, result.ExitCode)
	assert.Contains(t, result.Stderr, "OTEL_EXPORTER_OTLP_ENDPOINT must be a URL")
}
