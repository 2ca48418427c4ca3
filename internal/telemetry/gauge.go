package telemetry

import (
	"context"
	"errors"
	"runtime"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"mirapi/events"
	"mirapi/internal/connlimit"
)

// readTimeout keeps a scrape well inside Prometheus's 10 s when NATS is away.
const readTimeout = 2 * time.Second

// Sources are read at each scrape and export, from any goroutine. A node leaves out those that its roles do not have.
type Sources struct {
	// JournalLost counts the events that the node could not journal.
	JournalLost func() int64
	// IdempotencyEvictions counts the idempotency records that the node has evicted.
	IdempotencyEvictions func() int64
	// Connections counts those of clients and to upstreams.
	Connections func() connlimit.Stats
	// Buffered is the memory that bodies take.
	Buffered func() Use
	// Circuits are the breakers that are open or have been lately.
	Circuits func() []*events.Circuit
	// Stores may ask NATS, and leaves out a store that does not answer.
	Stores func(context.Context) map[string]Use
	// Jobs counts the whole gateway's jobs.
	Jobs func() Jobs
}

// Use is how full something is, in bytes.
type Use struct{ Used, Limit int64 }

// Jobs is the backlog, and what needs an operator.
type Jobs struct {
	Waiting, Running, Failed, Undelivered, SetAside int
	// Overdue is how long the oldest due job has waited for its turn.
	Overdue time.Duration
}

// Watch adds the gauges of the sources that are set.
func (t *Telemetry) Watch(sources Sources) error {
	g := &gauges{meter: t.meter}
	if sources.JournalLost != nil {
		g.counter("mirapi_journal_lost_events_total", "Events that this node could not journal.", sources.JournalLost)
	}
	if sources.IdempotencyEvictions != nil {
		g.counter("mirapi_idempotency_evictions_total", "Idempotency records that this node evicted before their 24 hours.", sources.IdempotencyEvictions)
	}
	if sources.Connections != nil {
		g.connections(sources.Connections)
	}
	if sources.Buffered != nil {
		g.buffered(sources.Buffered)
	}
	if sources.Circuits != nil {
		g.breakers(sources.Circuits)
	}
	if sources.Stores != nil {
		g.stores(sources.Stores)
	}
	if sources.Jobs != nil {
		g.jobs(sources.Jobs)
	}
	return g.err
}

func (t *Telemetry) watchProcess(version string) error {
	g := &gauges{meter: t.meter}
	build := g.gauge("mirapi_build_info", "Always 1, with the version as a label.")
	goroutines := g.gauge("mirapi_goroutines", "Goroutines of this node.")
	g.read(func(_ context.Context, o metric.Observer) {
		o.ObserveInt64(build, 1, label("version", version))
		o.ObserveInt64(goroutines, int64(runtime.NumGoroutine()))
	}, build, goroutines)
	return g.err
}

// gauges registers instruments and gathers the errors of doing so.
type gauges struct {
	meter metric.Meter
	err   error
}

func (g *gauges) gauge(name, help string) metric.Int64Observable {
	instrument, err := g.meter.Int64ObservableGauge(name, metric.WithDescription(help))
	g.err = errors.Join(g.err, err)
	return instrument
}

func (g *gauges) read(observe func(context.Context, metric.Observer), instruments ...metric.Observable) {
	_, err := g.meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		observe(ctx, o)
		return nil
	}, instruments...)
	g.err = errors.Join(g.err, err)
}

func label(name, value string) metric.ObserveOption {
	return metric.WithAttributes(attribute.String(name, value))
}

func (g *gauges) counter(name, help string, source func() int64) {
	counter, err := g.meter.Int64ObservableCounter(name, metric.WithDescription(help))
	g.err = errors.Join(g.err, err)
	g.read(func(_ context.Context, o metric.Observer) { o.ObserveInt64(counter, source()) }, counter)
}

func (g *gauges) connections(source func() connlimit.Stats) {
	open := g.gauge("mirapi_connections", "Open connections of clients and to upstreams.")
	limit := g.gauge("mirapi_connections_limit", "The file descriptors that connections may use.")
	g.read(func(_ context.Context, o metric.Observer) {
		stats := source()
		o.ObserveInt64(open, stats.OpenCount)
		o.ObserveInt64(limit, stats.Capacity)
	}, open, limit)
	g.counter("mirapi_connections_rejected_total", "Connections that were closed or not opened for lack of file descriptors.",
		func() int64 { return source().RejectedCount })
}

func (g *gauges) buffered(source func() Use) {
	used := g.gauge("mirapi_buffered_bytes", "Bodies in this node's memory.")
	limit := g.gauge("mirapi_buffered_limit_bytes", "The most that bodies may take: --max-buffered.")
	g.read(func(_ context.Context, o metric.Observer) {
		use := source()
		o.ObserveInt64(used, use.Used)
		o.ObserveInt64(limit, use.Limit)
	}, used, limit)
}

func (g *gauges) breakers(source func() []*events.Circuit) {
	open := g.gauge("mirapi_breakers", "Breakers that are open, or held by an operator.")
	type breaker struct {
		*upstream
		state events.Circuit_State
	}
	g.read(func(_ context.Context, o metric.Observer) {
		// Bounded afresh each time: the host that is down today may not be among the first that the node saw.
		bounds, counts := newLabels(), map[breaker]int64{}
		for _, c := range source() {
			if c.GetState() != events.Circuit_CLOSED {
				counts[breaker{bounds.upstream(bounds.tenant(c.GetTenant()), c.GetHost()), c.GetState()}]++
			}
		}
		for b, count := range counts {
			o.ObserveInt64(open, count, metric.WithAttributes(b.tenant, b.host), label("state", events.Label(b.state)))
		}
	}, open)
}

func (g *gauges) stores(source func(context.Context) map[string]Use) {
	used := g.gauge("mirapi_store_bytes", "What a store holds.")
	limit := g.gauge("mirapi_store_limit_bytes", "The most that a store may hold.")
	g.read(func(ctx context.Context, o metric.Observer) {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		for store, use := range source(ctx) {
			o.ObserveInt64(used, use.Used, label("store", store))
			o.ObserveInt64(limit, use.Limit, label("store", store))
		}
	}, used, limit)
}

func (g *gauges) jobs(source func() Jobs) {
	count := g.gauge("mirapi_jobs", "Jobs that are waiting, running or failed.")
	overdue := g.gauge("mirapi_job_overdue_seconds", "How long the oldest due job has waited for its turn.")
	undelivered := g.gauge("mirapi_callbacks_undelivered", "Callbacks that were given up and can be replayed.")
	setAside := g.gauge("mirapi_job_events_set_aside", "Events of the job stream that could not be read.")
	g.read(func(_ context.Context, o metric.Observer) {
		jobs := source()
		o.ObserveInt64(count, int64(jobs.Waiting), label("state", "waiting"))
		o.ObserveInt64(count, int64(jobs.Running), label("state", "running"))
		o.ObserveInt64(count, int64(jobs.Failed), label("state", "failed"))
		o.ObserveInt64(overdue, int64(jobs.Overdue.Seconds()))
		o.ObserveInt64(undelivered, int64(jobs.Undelivered))
		o.ObserveInt64(setAside, int64(jobs.SetAside))
	}, count, overdue, undelivered, setAside)
}
