package telemetry

import (
	"context"
	"errors"
	"sync"
	"time"
	"unique"

	"go.opentelemetry.io/otel/metric"

	"mirapi/events"
)

// The histograms' bounds, in seconds.
var (
	durationBounds = []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 120}
	addedBounds    = []float64{.00005, .0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1}
	lagBounds      = []float64{.01, .05, .25, 1, 5, 15, 60, 300, 900, 3600, 6 * 3600, 24 * 3600}
)

// batchSize is how many measurements wait for the SDK's histograms, whose code and data a request would find cold.
const batchSize = 256

// traffic derives counters and histograms from the journal's events, so that metrics and timelines cannot disagree.
// It counts on the request's path, in plain integers that the SDK reads, and allocates only for a new series.
type traffic struct {
	requests, rescues, refusals, runs, attempts, callbacks      metric.Int64ObservableCounter
	requestDuration, addedLatency, attemptDuration, callbackLag metric.Float64Histogram

	mu      sync.Mutex
	labels  *labels
	pending []measurement
}

type measurement struct {
	histogram metric.Float64Histogram
	nanos     int64
	options   []metric.RecordOption
}

func newTraffic(meter metric.Meter) (*traffic, error) {
	var failed error
	counter := func(name, help string) metric.Int64ObservableCounter {
		instrument, err := meter.Int64ObservableCounter(name, metric.WithDescription(help))
		failed = errors.Join(failed, err)
		return instrument
	}
	histogram := func(name, help string, bounds []float64) metric.Float64Histogram {
		instrument, err := meter.Float64Histogram(name,
			metric.WithDescription(help), metric.WithUnit("s"), metric.WithExplicitBucketBoundaries(bounds...))
		failed = errors.Join(failed, err)
		return instrument
	}
	t := &traffic{
		requests:  counter("mirapi_requests_total", "Callers' requests, by how they ended."),
		rescues:   counter("mirapi_rescues_total", "Calls and jobs that were rescued, by mechanism."),
		refusals:  counter("mirapi_refusals_total", "Requests that the gateway answered with an error of its own, by code."),
		runs:      counter("mirapi_job_runs_total", "Runs of jobs, by how they ended."),
		attempts:  counter("mirapi_attempts_total", "Tries at upstreams, sent or held back, by cause of failure and class of status."),
		callbacks: counter("mirapi_callbacks_total", "Tries at delivering a job's result, by what followed."),

		requestDuration: histogram("mirapi_request_duration_seconds", "How long callers waited.", durationBounds),
		addedLatency:    histogram("mirapi_added_latency_seconds", "The part of a caller's wait that was not spent on uploads, upstreams or backoff.", addedBounds),
		attemptDuration: histogram("mirapi_attempt_duration_seconds", "How long upstreams took.", durationBounds),
		callbackLag:     histogram("mirapi_callback_lag_seconds", "Time from a job's end to the delivery of its callback.", lagBounds),

		labels: newLabels(),
	}
	_, err := meter.RegisterCallback(t.report, t.requests, t.rescues, t.refusals, t.runs, t.attempts, t.callbacks)
	return t, errors.Join(failed, err)
}

func (t *traffic) observe(event *events.Event) {
	if event.GetAccepted() != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	by := t.labels.tenant(event.GetTenant())
	switch step := event.GetStep().(type) {
	case *events.Event_Attempt:
		t.attempt(t.labels.upstream(by, step.Attempt.GetHost()), step.Attempt)
	case *events.Event_Finished:
		t.finished(by, step.Finished)
	case *events.Event_Callback:
		t.callback(by, step.Callback)
	}
}

func (t *traffic) attempt(at *upstream, attempt *events.Attempt) {
	at.attempts.add(result{attempt.GetCause(), attempt.GetStatus() / 100})
	if sent := attempt.GetNumber() > 0; sent {
		t.measure(t.attemptDuration, attempt.GetDurationNanos(), at.options...)
	}
}

func (t *traffic) finished(by *tenant, finished *events.Finished) {
	if kind := finished.GetRescue(); kind != events.Rescue_NO_RESCUE && finished.GetOutcome() == events.Outcome_RESCUED {
		by.rescues.add(rescue(kind))
	}
	if finished.GetRun() > 0 {
		by.runs.add(outcome(finished.GetOutcome()))
		return
	}
	by.requests.add(outcome(finished.GetOutcome()))
	if finished.GetCode() != "" {
		by.refusals.add(code(unique.Make(finished.GetCode())))
	}
	// A flood of quick refusals would hide what real calls suffer.
	if finished.GetOutcome() != events.Outcome_REFUSED {
		t.measure(t.requestDuration, finished.GetDurationNanos())
		t.measure(t.addedLatency, finished.GetAddedNanos())
	}
}

func (t *traffic) callback(by *tenant, callback *events.Callback) {
	followed := delivery("given_up")
	switch {
	case callback.GetCause() == events.Cause_NO_FAILURE:
		followed = "delivered"
		t.measure(t.callbackLag, callback.GetLagNanos())
	case callback.GetAction() == events.Action_TRY_AGAIN:
		followed = "retried"
	}
	by.callbacks.add(followed)
}

func (t *traffic) measure(histogram metric.Float64Histogram, nanos int64, options ...metric.RecordOption) {
	if t.pending = append(t.pending, measurement{histogram, nanos, options}); len(t.pending) == batchSize {
		t.flush(context.Background())
	}
}

func (t *traffic) flush(ctx context.Context) {
	for _, m := range t.pending {
		m.histogram.Record(ctx, time.Duration(m.nanos).Seconds(), m.options...)
	}
	t.pending = t.pending[:0]
}

// report runs before the SDK reads any instrument, so a scrape has the pending measurements too.
func (t *traffic) report(ctx context.Context, o metric.Observer) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.flush(ctx)
	for _, by := range t.labels.tenants {
		by.requests.report(o, t.requests, by.name)
		by.runs.report(o, t.runs, by.name)
		by.rescues.report(o, t.rescues, by.name)
		by.refusals.report(o, t.refusals, by.name)
		by.callbacks.report(o, t.callbacks, by.name)
		for _, at := range by.upstreams {
			at.attempts.report(o, t.attempts, at.tenant, at.host)
		}
	}
	return nil
}
