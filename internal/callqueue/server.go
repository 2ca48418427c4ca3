package callqueue

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/propagation"

	"mirapi/internal/call"
	"mirapi/internal/pause"
	"mirapi/internal/problem"
	"mirapi/internal/rescue"
	"mirapi/internal/seal"
	"mirapi/internal/span"
)

// Server runs the queue's calls on an executor.
type Server struct {
	config   Config
	executor call.Executor
	grace    time.Duration
	endpoint *endpoint
	subs     []*nats.Subscription

	mu       sync.Mutex
	draining bool
	calls    sync.WaitGroup
}

// NewServer returns a server that already answers for calls. When its Run is told to end, the calls under way get
// grace to finish.
func NewServer(config Config, executor call.Executor, grace time.Duration) (*Server, error) {
	conn := config.Broker.Conn
	e, err := newEndpoint(conn, config.Secret)
	if err != nil {
		return nil, err
	}
	s := &Server{config: config, executor: executor, grace: grace, endpoint: e}
	direct, directErr := conn.Subscribe(conn.NewInbox(), func(msg *nats.Msg) { s.start(msg.Data) })
	roll, rollErr := conn.Subscribe(rollSubject, func(msg *nats.Msg) {
		_ = msg.Respond([]byte(direct.Subject)) // the ingress asks again
	})
	if err := errors.Join(directErr, rollErr); err != nil {
		return nil, fmt.Errorf("listen for calls: %w", err)
	}
	s.subs = []*nats.Subscription{roll, direct}
	return s, nil
}

// Run takes calls until ctx ends, and then finishes those that it has. An offer that it drops meanwhile is made
// again to another executor.
func (s *Server) Run(ctx context.Context) error {
	links, closeLinks := context.WithCancel(context.WithoutCancel(ctx))
	var beating sync.WaitGroup
	beating.Go(func() { s.endpoint.run(links) })

	for ctx.Err() == nil {
		if err := s.consume(ctx); ctx.Err() == nil {
			s.config.Log.Warn("setting the call queue up again", "error", err)
			pause.For(ctx, time.Second)
		}
	}
	for _, sub := range s.subs {
		_ = sub.Unsubscribe() // fails only on a closed connection
	}
	s.mu.Lock()
	s.draining = true
	s.mu.Unlock()

	defer time.AfterFunc(s.grace, closeLinks).Stop()
	go func() {
		s.calls.Wait()
		closeLinks()
	}()
	beating.Wait()
	return nil
}

// consume pulls from the queue until something goes wrong. Being in memory, the queue is gone if all its servers were.
func (s *Server) consume(ctx context.Context) error {
	stream, err := s.config.Broker.Stream(ctx, streamConfig)
	if err != nil {
		return err
	}
	consumer, err := stream.CreateOrUpdateConsumer(ctx, consumerConfig)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	pulling, err := consumer.Consume(func(msg jetstream.Msg) {
		_ = msg.Ack() // it only frees the queue's memory, which age does too
		s.start(msg.Data())
	},
		// The pull of an executor that is paused or cut off goes on taking offers until it expires.
		jetstream.PullExpiry(2*time.Second),
		jetstream.PullMaxMessages(256),
		jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) {
			if !errors.Is(err, jetstream.ErrConsumerLeadershipChanged) {
				fail(err)
			}
		}))
	if err != nil {
		return err
	}
	defer pulling.Stop()
	<-ctx.Done()
	return context.Cause(ctx)
}

func (s *Server) start(bundle []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining {
		return
	}
	for sealed := range unbundle(bundle) {
		s.calls.Go(func() { s.serve(sealed) })
	}
}

// serve ignores the link's errors: the ingress sees the same, and tells the caller.
func (s *Server) serve(sealed []byte) {
	o, err := seal.OpenValue[offer](s.endpoint.box, sealed, nil)
	if err != nil {
		s.config.Log.Warn("dropped a call that cannot be read", "error", err)
		return
	}
	linked, unlink := context.WithCancel(propagation.TraceContext{}.Extract(context.Background(), o.Trace))
	ctx, hangUp := context.WithCancel(linked)
	l := s.endpoint.open(address{o.Inbox, o.Link}, linkEvents{hungUp: hangUp, ended: unlink})
	defer l.Close()

	c := o.Call
	defer func() { // the ingress sees the link close, and reports a lost executor
		if value := recover(); value != nil {
			s.config.Log.Error("call panicked", "request_id", c.ID.String(), "error", fmt.Sprint(value), "stack", string(debug.Stack()))
		}
	}()
	hold := s.config.Budget.Hold(c.Tenant)
	defer hold.Release()
	if hold.Grow(int64(len(c.Body))+o.Follows) != nil {
		_ = answer(linked, l, overloaded(c))
		return
	}
	if claim(l, o) != nil {
		return
	}

	ctx, processing := span.StartProcess(ctx, s.config.Tracer, "call", c.ID)
	run := s.executor.Execute
	if o.Once {
		run = s.executor.TryOnce
	}
	result := run(ctx, c)
	processing.End()
	defer result.Close()
	_ = answer(linked, l, result)
}

// claim returns nil once the ingress has said go, and the call has its body.
func claim(l *link, o *offer) error {
	if err := l.sendOutcome(&outcome{}); err != nil {
		return err
	}
	if o.Follows == 0 {
		_, err := l.receive()
		return err
	}
	o.Call.Body = make([]byte, o.Follows)
	_, err := io.ReadFull(&bodyReader{link: l, left: o.Follows}, o.Call.Body)
	return err
}

func answer(linked context.Context, l *link, result *call.Result) error {
	out, reply := outcome{Result: result}, result.Reply
	if reply != nil && (reply.Rest != nil || len(reply.Body) > maxInline) {
		bare := *result
		bare.Reply = &call.Reply{Status: reply.Status, Header: reply.Header, Live: reply.Live}
		out = outcome{Result: &bare, Follows: int64(len(reply.Body))}
		if reply.Rest != nil {
			out.Follows = -1
		}
	}
	if err := l.sendOutcome(&out); err != nil || out.Follows == 0 {
		return err
	}
	if err := l.sendBytes(reply.Body); err != nil || reply.Rest == nil {
		return err
	}
	defer context.AfterFunc(linked, func() { reply.Rest.Close() })()
	return l.relay(reply.Rest)
}

func overloaded(c *call.Call) *call.Result {
	return &call.Result{Progress: rescue.Progress{Indeterminate: c.Indeterminate}, Problem: problem.New(problem.Overloaded,
		"The executor's memory for bodies (--max-buffered) is in use. Nothing was sent; try again.").After(time.Second)}
}
