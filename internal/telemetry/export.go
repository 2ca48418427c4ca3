package telemetry

import (
	"context"
	"log/slog"
	"sync/atomic"

	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploggrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// Each constructor here returns nil for a signal that is not sent.

func newSpanExporter(ctx context.Context, log *slog.Logger) (sdktrace.SpanExporter, error) {
	e := &spanExporter{signal: traces, log: log}
	over, err := traces.protocol()
	switch over {
	case overHTTP:
		e.SpanExporter, err = otlptracehttp.New(ctx)
	case overGRPC:
		e.SpanExporter, err = otlptracegrpc.New(ctx)
	}
	if over == notSent || err != nil {
		return nil, err
	}
	return e, nil
}

func newMetricExporter(ctx context.Context, log *slog.Logger) (sdkmetric.Exporter, error) {
	e := &metricExporter{signal: metrics, log: log}
	over, err := metrics.protocol()
	switch over {
	case overHTTP:
		e.Exporter, err = otlpmetrichttp.New(ctx)
	case overGRPC:
		e.Exporter, err = otlpmetricgrpc.New(ctx)
	}
	if over == notSent || err != nil {
		return nil, err
	}
	return e, nil
}

func newLogExporter(ctx context.Context, log *slog.Logger) (sdklog.Exporter, error) {
	e := &logExporter{signal: logs, log: log}
	over, err := logs.protocol()
	switch over {
	case overHTTP:
		e.Exporter, err = otlploghttp.New(ctx)
	case overGRPC:
		e.Exporter, err = otlploggrpc.New(ctx)
	}
	if over == notSent || err != nil {
		return nil, err
	}
	return e, nil
}

// health logs when a signal's exports begin to fail, and when they work again. The SDK would print every failure as
// plain text, through a handler that the whole process shares.
type health struct {
	signal  signal
	log     *slog.Logger
	failing atomic.Bool
}

func (h *health) note(err error) {
	switch wasFailing := h.failing.Swap(err != nil); {
	case err != nil && !wasFailing:
		h.log.Warn("telemetry cannot be exported", "signal", h.signal.String(), "error", err)
	case err == nil && wasFailing:
		h.log.Info("telemetry is exported again", "signal", h.signal.String())
	}
}

type spanExporter struct {
	sdktrace.SpanExporter
	health
}

func (e *spanExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	stripped := make([]sdktrace.ReadOnlySpan, len(spans))
	for i, span := range spans {
		stripped[i] = withoutState{span}
	}
	e.note(e.SpanExporter.ExportSpans(ctx, stripped))
	return nil
}

// withoutState hides the caller's tracestate, which is a header's value and may hold any text.
type withoutState struct{ sdktrace.ReadOnlySpan }

func (s withoutState) SpanContext() trace.SpanContext {
	return s.ReadOnlySpan.SpanContext().WithTraceState(trace.TraceState{})
}

type metricExporter struct {
	sdkmetric.Exporter
	health
}

func (e *metricExporter) Export(ctx context.Context, data *metricdata.ResourceMetrics) error {
	e.note(e.Exporter.Export(ctx, data))
	return nil
}

type logExporter struct {
	sdklog.Exporter
	health
}

func (e *logExporter) Export(ctx context.Context, records []sdklog.Record) error {
	e.note(e.Exporter.Export(ctx, records))
	return nil
}
