package ingress

import (
	"context"
	"net/http"
	"strings"
	"time"

	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"mirapi/events"
	"mirapi/internal/budget"
	"mirapi/internal/call"
	"mirapi/internal/control"
	"mirapi/internal/registry"
	"mirapi/internal/route"
	"mirapi/internal/span"
	"mirapi/internal/state"
)

// request is one request on its way through the pipeline. Each step fills in its part.
// It is reused once its handler returns, so nothing may point into it, its call or its body after that.
type request struct {
	// ctx carries the request's span, and ends when the caller hangs up.
	ctx  context.Context
	span trace.Span
	in   *http.Request
	out  http.ResponseWriter

	// Set by begin and authenticate. path and query are as they were sent, the query without its aliases.
	id          string
	path, query string
	values      control.Values
	// header is what may be forwarded, and headerFault what was wrong with the rest.
	header      call.Header
	headerFault error
	tenant      *registry.Tenant

	// Set by readControls. route is nil for X-Target-URL.
	controls control.Controls
	route    *route.Route

	// hold is the body's share of the memory budget.
	hold budget.Hold
	// call is complete after planCall, and claim after fingerprint.
	call  *call.Call
	claim state.Claim
	// operation is set with a keyed claim. See call.KeyDigests.
	operation call.Digest

	paced pacedBody
	story story
	// uploaded is how long the body took to arrive, which is not the gateway's own latency.
	uploaded time.Duration

	// room saves a usual call its allocations.
	room struct {
		call    call.Call
		targets [1]call.Target
		header  [12]call.Field
		bytes   [512]byte
	}
}

var plainSpan, secureSpan = serverSpanOptions("http"), serverSpanOptions("https")

func serverSpanOptions(scheme string) []trace.SpanStartOption {
	return []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(semconv.URLScheme(scheme))}
}

func (s *Service) begin(out http.ResponseWriter, in *http.Request) *request {
	r := s.requests.Get().(*request)
	r.in, r.out, r.call = in, out, &r.room.call
	r.story.id, r.story.began = events.NewID(), time.Now()
	r.call.ID, r.call.Method, r.call.Targets, r.id = r.story.id, r.in.Method, r.room.targets[:0], r.story.id.String()

	r.finished().Outcome = events.Outcome_FAILED // the zero value is ANSWERED, which a panic must not leave

	r.ctx = r.in.Context()
	if _, sent := r.in.Header["Traceparent"]; sent {
		r.ctx = propagation.TraceContext{}.Extract(r.ctx, propagation.HeaderCarrier(r.in.Header))
		r.call.Traced = trace.SpanContextFromContext(r.ctx).IsValid()
	}
	options := plainSpan
	if r.in.TLS != nil {
		options = secureSpan
	}
	r.ctx, r.span = s.Tracer.Start(r.ctx, span.Name(r.in.Method), options...)

	r.path, r.query, _ = strings.Cut(r.in.RequestURI, "?")
	if !strings.HasPrefix(r.path, "/") { // a client set to use the gateway as its proxy sends a whole URL
		r.path = "/" + strings.TrimPrefix(r.in.URL.EscapedPath(), "/")
	}
	if r.path == "/v1/proxy" || r.path == "/v1/webhook" {
		r.path = "/"
	}
	r.header, r.query, r.headerFault = r.values.Read(r.room.header[:0], r.in.Header, r.query)
	return r
}

func (r *request) hungUp() bool { return r.ctx.Err() != nil }

// finished is the request's last event, which the steps fill in.
func (r *request) finished() *events.Finished { return &r.story.finished }
