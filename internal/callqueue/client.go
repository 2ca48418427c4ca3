package callqueue

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"mirapi/events"
	"mirapi/internal/broker"
	"mirapi/internal/budget"
	"mirapi/internal/call"
	"mirapi/internal/problem"
	"mirapi/internal/rescue"
	"mirapi/internal/seal"
	"mirapi/internal/span"
)

const (
	// chaseAfter is how long an offer may go unclaimed before the ingress looks for an executor itself.
	chaseAfter = 250 * time.Millisecond
	// maxUnclaimed is how long a caller waits for executors that are there but do not take its call.
	maxUnclaimed = 10 * time.Second
)

var errUnclaimed = errors.New("no executor took the call")

// Config is what both ends of the queue need.
type Config struct {
	Broker *broker.Broker
	Secret seal.Secret
	Budget *budget.Budget
	Tracer trace.Tracer
	Log    *slog.Logger
}

// Client is the call.Executor of an ingress that has no executor in its own process.
type Client struct {
	config   Config
	endpoint *endpoint
	warnings rate.Sometimes
}

// NewClient returns a client, which needs Run.
func NewClient(config Config) (*Client, error) {
	e, err := newEndpoint(config.Broker.Conn, config.Secret)
	return &Client{config: config, endpoint: e, warnings: rate.Sometimes{Interval: 10 * time.Second}}, err
}

// Run keeps the calls' links alive until ctx ends.
func (q *Client) Run(ctx context.Context) error {
	q.endpoint.run(ctx)
	return nil
}

// Execute implements call.Executor.
func (q *Client) Execute(ctx context.Context, c *call.Call) *call.Result {
	return q.run(ctx, &offer{Call: c})
}

// TryOnce implements call.Executor.
func (q *Client) TryOnce(ctx context.Context, c *call.Call) *call.Result {
	return q.run(ctx, &offer{Call: c, Once: true})
}

func (q *Client) run(ctx context.Context, o *offer) *call.Result {
	c, l := o.Call, q.endpoint.open(address{}, linkEvents{})
	// The hang-up can matter for as long as a reply is relayed, so this stays registered until ctx ends.
	unwatch := context.AfterFunc(ctx, func() {
		l.withdraw(ctx.Err())
		l.hangUp()
	})
	result := q.converse(ctx, l, o, c)
	if result.Reply == nil || result.Reply.Rest == nil {
		unwatch()
		l.Close()
	}
	return result
}

func (q *Client) converse(ctx context.Context, l *link, o *offer, c *call.Call) *call.Result {
	claim, err := q.offer(ctx, l, o)
	if err != nil || ctx.Err() != nil {
		return notSent(ctx, c, err)
	}
	if claim.Result != nil {
		return claim.Result
	}

	// The executor starts when it has the last piece: of a body that follows, or else an empty one.
	body := c.Body[:o.Follows]
	lastPiece := max(0, len(body)-maxChunk)
	if err := l.sendBytes(body[:lastPiece]); err != nil || ctx.Err() != nil {
		return notSent(ctx, c, err)
	}
	started := time.Now()
	_ = l.send(body[lastPiece:]) // receive fails too, unless the outcome came first
	out, err := l.receiveOutcome()
	if err == nil && out.Result.Reply != nil {
		err = q.attachBody(l, c, out)
	}
	if err != nil {
		return q.lost(c, o.Once, started, err)
	}
	return out.Result
}

// offer publishes the call and returns the first claim.
func (q *Client) offer(ctx context.Context, l *link, o *offer) (*outcome, error) {
	ctx, sending := span.StartSend(ctx, q.config.Tracer, "call", o.Call.ID)
	defer sending.End()
	if sending.SpanContext().IsValid() {
		o.Trace = propagation.MapCarrier{}
		propagation.TraceContext{}.Inject(ctx, o.Trace)
	}
	if len(o.Call.Body) > maxInline {
		bare := *o.Call
		o.Call, o.Follows, bare.Body = &bare, int64(len(bare.Body)), nil
	}
	o.Inbox, o.Link = q.endpoint.inbox, l.id
	sealed, err := seal.Value(q.endpoint.box, o, nil)
	if err != nil {
		return nil, err
	}
	if err := q.endpoint.post(queueSubject, sealed); err != nil {
		return nil, err
	}
	callersTime := o.Call.TotalTimeout // the call may be another request's by the time that the timer's goroutine runs
	defer time.AfterFunc(chaseAfter, func() { q.chase(l, sealed, callersTime) }).Stop()
	return l.receiveOutcome()
}

// chase hands an unclaimed offer to the first executor that answers. The queue may be electing a leader, or may have
// given it to an executor that has died or is paused.
func (q *Client) chase(l *link, sealed []byte, callersTime time.Duration) {
	q.warnings.Do(func() {
		q.config.Log.Warn("calls are not being taken from the queue; looking for an executor directly")
	})
	conn := q.endpoint.conn
	deadline := time.Now().Add(min(cmp.Or(callersTime, maxUnclaimed), maxUnclaimed) - chaseAfter)
	// An executor that is only moving to another NATS server is back before the third miss.
	for misses := 0; l.vacant() && misses < 3 && time.Now().Before(deadline); time.Sleep(chaseAfter) {
		if !conn.IsConnected() {
			misses++
			continue
		}
		answer, err := conn.Request(rollSubject, nil, min(time.Second, time.Until(deadline)))
		if errors.Is(err, nats.ErrNoResponders) {
			misses++
		} else if err == nil && l.vacant() {
			_ = q.endpoint.post(string(answer.Data), sealed) // it fitted the first time
		}
	}
	l.withdraw(errUnclaimed)
}

// attachBody reads a body that follows or, if it is a stream or there is no room for it, leaves it to be relayed.
func (q *Client) attachBody(l *link, c *call.Call, out *outcome) (err error) {
	reply := out.Result.Reply
	reply.Hold = q.config.Budget.Hold(c.Tenant)
	if out.Follows == 0 {
		_ = reply.Hold.Grow(int64(len(reply.Body))) // it is small and already here, and an answer is never thrown away
		return nil
	}
	rest := &bodyReader{link: l, left: out.Follows}
	if out.Follows > 0 {
		reply.Body, err = reply.Hold.ReadAll(rest, out.Follows, out.Follows)
	}
	if out.Follows < 0 || errors.Is(err, budget.ErrExhausted) {
		reply.Rest = rest
		return nil
	}
	if err != nil {
		reply.Close()
	}
	return err
}

// notSent is the result of a call that no executor has started.
func notSent(ctx context.Context, c *call.Call, err error) *call.Result {
	p := problem.New(problem.Unavailable, "No executor took the call, so nothing was sent. "+
		"Try again, and check that a node with the executor role runs and reaches NATS.").After(time.Second)
	if errors.Is(err, nats.ErrMaxPayload) {
		p = problem.New(problem.HeadersTooLarge, "The headers for all targets together exceed the NATS servers' max_payload.")
	}
	return &call.Result{Problem: p, Abandoned: ctx.Err() != nil, Progress: rescue.Progress{Indeterminate: c.Indeterminate}}
}

// lost is the result of a call whose executor went away. A write is indeterminate at every target that it may have
// reached, which for a single attempt is only the first.
func (q *Client) lost(c *call.Call, singleAttempt bool, started time.Time, err error) *call.Result {
	q.config.Log.Warn("lost the executor of a call", "request_id", c.ID.String(), "error", err)
	progress := rescue.Progress{Attempts: 1, Indeterminate: c.Indeterminate}
	if c.IsWrite() {
		destinations := c.Plan().Targets
		if singleAttempt && !c.Race {
			destinations = destinations[:1]
		}
		progress = progress.WithLostAttempts(destinations, events.Cause_RESET, started)
	}
	p := problem.New(problem.UpstreamReset, "The executor was lost while it ran the call. "+
		"The request may have reached the upstream; repeat a write only under the same idempotency key.")
	p.MayHaveArrived = true
	return &call.Result{Progress: progress, Elsewhere: time.Since(started), Problem: p, Cause: events.Cause_RESET, Interrupted: true}
}
