package telemetry

import (
	"strconv"
	"strings"
	"unique"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"mirapi/events"
)

// Callers choose hosts, so labels must be bounded: a node names the first tenants and the first pairs of tenant and
// host that it sees, and counts the rest together.
const (
	maxTenants   = 100
	maxUpstreams = 200
	other        = "_other"
)

// labels holds the counts of each tenant that has a label.
type labels struct {
	tenants map[string]*tenant
	// namedTenants and namedUpstreams count towards the limits.
	namedTenants, namedUpstreams int
}

func newLabels() *labels { return &labels{tenants: map[string]*tenant{}} }

type tenant struct {
	name           attribute.KeyValue
	upstreams      map[string]*upstream
	requests, runs counts[outcome]
	rescues        counts[rescue]
	refusals       counts[code]
	callbacks      counts[delivery]
}

// upstream is a host as one tenant sees it.
type upstream struct {
	tenant, host attribute.KeyValue
	// options are kept because making them takes several allocations and a sort.
	options  []metric.RecordOption
	attempts counts[result]
}

func (l *labels) tenant(name string) *tenant {
	if known := l.tenants[name]; known != nil {
		return known
	}
	if name != "" && name != other {
		if l.namedTenants == maxTenants {
			return l.tenant(other)
		}
		l.namedTenants++
	}
	name = strings.Clone(name)
	l.tenants[name] = &tenant{name: attribute.String("tenant", name), upstreams: map[string]*upstream{}}
	return l.tenants[name]
}

func (l *labels) upstream(of *tenant, host string) *upstream {
	if known := of.upstreams[host]; known != nil {
		return known
	}
	if host != other {
		if l.namedUpstreams == maxUpstreams {
			return l.upstream(of, other)
		}
		l.namedUpstreams++
	}
	host = strings.Clone(host)
	label := attribute.String("host", host)
	of.upstreams[host] = &upstream{tenant: of.name, host: label, options: []metric.RecordOption{metric.WithAttributes(of.name, label)}}
	return of.upstreams[host]
}

// choice is a label that has few values.
type choice interface {
	comparable
	attributes() []attribute.KeyValue
}

// counts has a count for each value that has been seen.
type counts[L choice] []count[L]

type count[L choice] struct {
	label L
	n     int64
}

func (c *counts[L]) add(label L) {
	for i := range *c {
		if known := &(*c)[i]; known.label == label {
			known.n++
			return
		}
	}
	*c = append(*c, count[L]{label, 1})
}

func (c *counts[L]) report(o metric.Observer, counter metric.Int64Observable, shared ...attribute.KeyValue) {
	for _, known := range *c {
		o.ObserveInt64(counter, known.n, metric.WithAttributes(append(known.label.attributes(), shared...)...))
	}
}

// The labels that go with a tenant.
type (
	outcome  events.Outcome
	rescue   events.Rescue
	code     unique.Handle[string]
	delivery string
)

func one(name, value string) []attribute.KeyValue {
	return []attribute.KeyValue{attribute.String(name, value)}
}

func (o outcome) attributes() []attribute.KeyValue {
	return one("outcome", events.Label(events.Outcome(o)))
}

func (r rescue) attributes() []attribute.KeyValue { return one("kind", events.Label(events.Rescue(r))) }

func (c code) attributes() []attribute.KeyValue     { return one("code", unique.Handle[string](c).Value()) }
func (d delivery) attributes() []attribute.KeyValue { return one("result", string(d)) }

// result is how an attempt went.
type result struct {
	cause       events.Cause
	statusClass int32
}

func (r result) attributes() []attribute.KeyValue {
	status := "none"
	if r.statusClass > 0 {
		status = strconv.Itoa(int(r.statusClass)) + "xx"
	}
	return append(one("cause", events.Label(r.cause)), attribute.String("status", status))
}
