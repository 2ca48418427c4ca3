// Package telemetry sets up traces, metrics and logs from the standard OTEL_* variables. Nothing is sent unless they
// name an endpoint, and nothing is registered with the otel package's globals.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/contrib/bridges/otelslog"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/embedded"
	"golang.org/x/sync/errgroup"

	"mirapi/events"
)

const (
	product = "mirapi"
	// flushTimeout is all that a dead collector can add to a shutdown.
	flushTimeout = time.Second
)

// Config is what the environment does not say.
type Config struct {
	// Version is the build's.
	Version string
	// Stderr gets every log line, and sets the level of those that are exported.
	Stderr slog.Handler
}

// Telemetry is one node's signals.
type Telemetry struct {
	// Log adds the ids of a context's span to each line.
	Log *slog.Logger
	// Tracer does nothing but pass the caller's trace on, unless traces are exported.
	Tracer trace.Tracer
	// Metrics serves Prometheus. It checks no token.
	Metrics http.Handler

	// local is for telemetry's own trouble, which must not make more to export.
	local     *slog.Logger
	meter     metric.Meter
	traffic   *traffic
	providers []provider
}

type provider interface {
	Shutdown(ctx context.Context) error
}

// New reads the environment. It connects to nothing, so the collector may start later.
func New(ctx context.Context, config Config) (*Telemetry, error) {
	t := &Telemetry{local: slog.New(config.Stderr).With("component", "telemetry")}
	self, err := resource.New(ctx,
		resource.WithService(), resource.WithTelemetrySDK(), resource.WithHost(),
		resource.WithAttributes(semconv.ServiceName(product), semconv.ServiceVersion(config.Version)),
		resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES must look like name=value,name=value: %w", err)
	}
	err = cmp.Or(t.startTraces(ctx, self), t.startMetrics(ctx, self, config.Version), t.startLogs(ctx, self, config.Stderr))
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Telemetry) startTraces(ctx context.Context, self *resource.Resource) error {
	exporter, err := newSpanExporter(ctx, t.local)
	if exporter == nil {
		t.Tracer = idleTracer{}
		return err
	}
	// The batcher drops spans when its queue is full, so a slow collector holds no request up.
	p := sdktrace.NewTracerProvider(sdktrace.WithResource(self), sdktrace.WithBatcher(exporter))
	t.providers = append(t.providers, p)
	t.Tracer = p.Tracer(product, trace.WithSchemaURL(semconv.SchemaURL))
	return nil
}

// idleTracer passes the caller's trace on. The no-op tracer does too, but allocates a context for each span.
type idleTracer struct{ embedded.Tracer }

func (idleTracer) Start(ctx context.Context, _ string, _ ...trace.SpanStartOption) (context.Context, trace.Span) {
	return ctx, trace.SpanFromContext(ctx)
}

func (t *Telemetry) startMetrics(ctx context.Context, self *resource.Resource, version string) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: product}))
	t.Metrics = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	scraped, err := otelprometheus.New(
		otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo())
	if err != nil {
		return err
	}
	options := []sdkmetric.Option{
		sdkmetric.WithResource(self), sdkmetric.WithReader(scraped),
		// The labels have their own bounds. The SDK's would drop the host from series that are within them.
		sdkmetric.WithCardinalityLimit(0),
		// Events are counted away from their spans, so there is no exemplar to keep.
		sdkmetric.WithExemplarFilter(exemplar.AlwaysOffFilter),
	}
	exporter, err := newMetricExporter(ctx, t.local)
	if err != nil {
		return err
	} else if exporter != nil {
		options = append(options, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)))
	}
	p := sdkmetric.NewMeterProvider(options...)
	t.providers = append(t.providers, p)
	t.meter = p.Meter(product)
	t.traffic, err = newTraffic(t.meter)
	return errors.Join(err, t.watchProcess(version))
}

func (t *Telemetry) startLogs(ctx context.Context, self *resource.Resource, stderr slog.Handler) error {
	handler := correlated{local: stderr, exported: slog.DiscardHandler}
	exporter, err := newLogExporter(ctx, t.local)
	if exporter != nil {
		p := sdklog.NewLoggerProvider(sdklog.WithResource(self), sdklog.WithProcessor(sdklog.NewBatchProcessor(exporter)))
		t.providers = append(t.providers, p)
		handler.exported = otelslog.NewHandler(product, otelslog.WithLoggerProvider(p))
	}
	t.Log = slog.New(handler)
	return err
}

// Observe counts an event of the journal. It is one of the journal's counters.
func (t *Telemetry) Observe(event *events.Event) { t.traffic.observe(event) }

// Close sends what is left, for a second at most.
func (t *Telemetry) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	var flushing errgroup.Group
	for _, p := range t.providers {
		flushing.Go(func() error { return p.Shutdown(ctx) })
	}
	if err := flushing.Wait(); err != nil {
		t.local.Warn("the last telemetry was not exported", "error", err)
	}
}
