package callqueue

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"mirapi/events"
	"mirapi/internal/broker/brokertest"
	"mirapi/internal/budget"
	"mirapi/internal/call"
	"mirapi/internal/problem"
	"mirapi/internal/seal"
)

const patience = 60 * time.Second

// executor is a call.Executor whose TryOnce can be told from its Execute by Again.
type executor func(context.Context, *call.Call) *call.Result

func (e executor) Execute(ctx context.Context, c *call.Call) *call.Result { return e(ctx, c) }

func (e executor) TryOnce(ctx context.Context, c *call.Call) *call.Result {
	result := e(ctx, c)
	result.Again = true
	return result
}

func answered(body []byte, rest io.ReadCloser) *call.Result {
	header := http.Header{"Set-Cookie": {"b=2, c", "a=\xe9"}}
	return &call.Result{Answered: true, Reply: &call.Reply{Status: http.StatusOK, Header: header, Body: body, Rest: rest}}
}

func echo(_ context.Context, c *call.Call) *call.Result { return answered(c.Body, nil) }

func post(size int) *call.Call {
	c := &call.Call{ID: events.NewID(), Tenant: "acme", Method: http.MethodPost, Body: make([]byte, size)}
	c.Targets = []call.Target{{URL: call.URL{Host: "api.example.com:443"}}}
	rand.Read(c.Body)
	return c
}

func newClient(t *testing.T) *Client {
	client, err := NewClient(Config{
		Broker: brokertest.New(t), Secret: seal.NewSecret(), Budget: budget.New(128 << 20),
		Tracer: noop.Tracer{}, Log: slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	background(t, client.Run)
	return client
}

func background(t *testing.T, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, run(ctx)) })
	t.Cleanup(running.Wait)
	return func() {
		cancel()
		running.Wait()
	}
}

func serve(t *testing.T, config Config, e executor) (server *Server, stop func()) {
	server, err := NewServer(config, e, patience)
	require.NoError(t, err)
	stop = background(t, server.Run)
	awaitQueue(t, config)
	return server, stop
}

func awaitQueue(t *testing.T, config Config) {
	eventually(t, "an executor pulls", func() bool {
		consumer, err := config.Broker.JS.Consumer(t.Context(), Stream, consumerConfig.Durable)
		return err == nil && consumer.CachedInfo().NumWaiting > 0
	})
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, 5*time.Millisecond, what)
}

func later(ctx context.Context, client *Client, c *call.Call) <-chan *call.Result {
	result := make(chan *call.Result, 1)
	go func() { result <- client.Execute(ctx, c) }()
	return result
}

func TestBodiesOfEverySizeCrossWholeAndLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	client := newClient(t)
	server, _ := serve(t, client.config, echo)
	sizes := []int{0, 1, maxInline, maxInline + 1, maxChunk, maxChunk + 1, 2 * maxChunk, 3 << 19, 32 << 20}
	for _, size := range sizes {
		c := post(size)
		result := client.Execute(t.Context(), c)
		require.Nil(t, result.Problem, size)
		assert.True(t, bytes.Equal(c.Body, result.Reply.Body), size)
		assert.Equal(t, answered(nil, nil).Reply.Header, result.Reply.Header)
		assert.Nil(t, result.Reply.Rest)
		assert.GreaterOrEqual(t, client.config.Budget.Used(), int64(size))
		result.Close()
	}
	eventually(t, "links, budget and queue are empty", func() bool {
		stream, err := client.config.Broker.JS.Stream(t.Context(), Stream)
		return err == nil && stream.CachedInfo().State.LastSeq == uint64(len(sizes)) && stream.CachedInfo().State.Msgs == 0 &&
			len(client.endpoint.all())+len(server.endpoint.all()) == 0 && client.config.Budget.Used() == 0
	})
}

func TestTryOnceAndTheTraceCrossAndNothingIsInTheClear(t *testing.T) {
	t.Parallel()
	client := newClient(t)
	seen := make(chan trace.SpanContext, 1)
	serve(t, client.config, func(ctx context.Context, c *call.Call) *call.Result {
		seen <- trace.SpanContextFromContext(ctx)
		return echo(ctx, c)
	})
	tap, err := client.config.Broker.Conn.SubscribeSync(">")
	require.NoError(t, err)
	parent := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}})
	c := post(32)

	assert.True(t, client.TryOnce(trace.ContextWithSpanContext(t.Context(), parent), c).Again)
	assert.Equal(t, parent.TraceID(), (<-seen).TraceID())
	for range 4 {
		msg, err := tap.NextMsg(patience)
		require.NoError(t, err)
		assert.False(t, bytes.Contains(msg.Data, c.Body) || bytes.Contains(msg.Data, []byte("acme")))
	}
}

func TestAStreamIsRelayedAsItComes(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]error{"ended": nil, "cut": errors.New("cut")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client := newClient(t)
			r, upstream := io.Pipe()
			serve(t, client.config, func(context.Context, *call.Call) *call.Result { return answered([]byte("one"), r) })
			result := client.Execute(t.Context(), post(0))
			defer result.Close()
			body := io.MultiReader(bytes.NewReader(result.Reply.Body), result.Reply.Rest)
			first := make([]byte, 3)
			_, err := io.ReadFull(body, first)
			require.NoError(t, err)
			go func() {
				_, _ = upstream.Write([]byte("two"))
				upstream.CloseWithError(end)
			}()
			rest, err := io.ReadAll(body)
			assert.Equal(t, "onetwo", string(first)+string(rest))
			assert.Equal(t, end != nil, err != nil)
		})
	}
}

func TestAStalledCallerHoldsTheUpstreamBackAndClosingFreesIt(t *testing.T) {
	t.Parallel()
	client := newClient(t)
	r, upstream := io.Pipe()
	serve(t, client.config, func(context.Context, *call.Call) *call.Result { return answered(nil, r) })
	result := client.Execute(t.Context(), post(0))
	written := make(chan int)
	go func() {
		n, _ := upstream.Write(make([]byte, 16<<20))
		written <- n
	}()
	_, err := io.CopyN(io.Discard, result.Reply.Rest, 1<<20)
	require.NoError(t, err)
	require.NoError(t, client.config.Broker.Conn.Flush())
	result.Close()
	assert.LessOrEqual(t, <-written, 1<<20+2*maxChunk)
}

func TestAHangUpReachesTheExecutorAndItsResultStillComesBack(t *testing.T) {
	t.Parallel()
	client := newClient(t)
	ctx, hangUp := context.WithCancel(t.Context())
	serve(t, client.config, func(ctx context.Context, c *call.Call) *call.Result {
		hangUp()
		<-ctx.Done()
		return echo(ctx, c)
	})
	c := post(1 << 20)
	assert.True(t, bytes.Equal(c.Body, client.Execute(ctx, c).Reply.Body))
}

func TestACallThatGot503NeverRuns(t *testing.T) {
	t.Parallel()
	client := newClient(t)
	_, err := client.config.Broker.Stream(t.Context(), streamConfig)
	require.NoError(t, err)
	start := time.Now()
	result := client.Execute(t.Context(), post(1))
	assert.Equal(t, problem.Unavailable, result.Problem.Code)
	assert.Empty(t, result.Progress.Indeterminate)
	assert.Less(t, time.Since(start), maxUnclaimed)

	var runs atomic.Int32
	_, stop := serve(t, client.config, func(ctx context.Context, c *call.Call) *call.Result {
		runs.Add(1)
		return echo(ctx, c)
	})
	assert.True(t, client.Execute(t.Context(), post(1)).Answered)
	stop()
	assert.EqualValues(t, 1, runs.Load())
}

func TestACallOfferedManyTimesRunsOnce(t *testing.T) {
	t.Parallel()
	client := newClient(t)
	var runs atomic.Int32
	count := func(ctx context.Context, c *call.Call) *call.Result {
		runs.Add(1)
		return echo(ctx, c)
	}
	a, stopA := serve(t, client.config, count)
	b, stopB := serve(t, client.config, count)
	_, err := client.config.Broker.Conn.Subscribe(queueSubject, func(msg *nats.Msg) {
		for _, server := range []*Server{a, b, a, b} {
			server.start(msg.Data)
		}
	})
	require.NoError(t, err)
	for range 50 {
		require.True(t, client.Execute(t.Context(), post(10)).Answered)
	}
	stopA()
	stopB()
	assert.EqualValues(t, 50, runs.Load())
}

func TestADeadExecutorLeavesTheWriteInDoubtAndASlowOneDoesNot(t *testing.T) {
	t.Parallel()
	client := newClient(t)
	started, finish := make(chan struct{}), make(chan struct{})
	server, _ := serve(t, client.config, func(ctx context.Context, c *call.Call) *call.Result {
		started <- struct{}{}
		<-finish
		return echo(ctx, c)
	})
	doomed := later(t.Context(), client, post(1))
	<-started
	mute := server.endpoint.all()[0]
	slow := later(t.Context(), client, post(1))
	<-started
	mute.mu.Lock()
	mute.peer.inbox = "nowhere"
	mute.mu.Unlock()

	result := <-doomed
	assert.Equal(t, http.StatusBadGateway, result.Status())
	assert.Contains(t, result.Problem.Detail, "may have reached the upstream")
	assert.Equal(t, []string{"api.example.com:443"}, result.Progress.MaybeApplied())
	close(finish)
	assert.True(t, (<-slow).Answered)
}

func TestLostPacketsAreMadeUpFor(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*Client, *Server) *endpoint{
		"to the ingress":  func(c *Client, _ *Server) *endpoint { return c.endpoint },
		"to the executor": func(_ *Client, s *Server) *endpoint { return s.endpoint },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client := newClient(t)
			server, _ := serve(t, client.config, echo)
			e, count := end(client, server), 0
			require.NoError(t, e.sub.Unsubscribe())
			_, err := e.conn.Subscribe(e.inbox, func(msg *nats.Msg) {
				if count++; count%3 != 2 || count > 6 {
					e.deliver(msg)
					e.deliver(msg)
				}
			})
			require.NoError(t, err)
			c := post(2*maxChunk + 1)
			assert.True(t, bytes.Equal(c.Body, client.Execute(t.Context(), c).Reply.Body))
		})
	}
}

func TestADrainingExecutorFailsNoCall(t *testing.T) {
	t.Parallel()
	client := newClient(t)
	slowEcho := func(ctx context.Context, c *call.Call) *call.Result {
		time.Sleep(5 * time.Millisecond)
		assert.NoError(t, ctx.Err())
		return echo(ctx, c)
	}
	_, stop := serve(t, client.config, slowEcho)
	var done atomic.Bool
	var calls atomic.Int32
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for ; !done.Load(); calls.Add(1) {
				assert.Nil(t, client.Execute(t.Context(), post(10)).Problem)
			}
		})
	}
	for range 4 {
		_, stopNext := serve(t, client.config, slowEcho)
		enough := calls.Load() + 20
		eventually(t, "calls flow", func() bool { return calls.Load() > enough })
		stop()
		stop = stopNext
	}
	done.Store(true)
	callers.Wait()
}

func TestTheQueueIsMadeAgainWhenItHasGone(t *testing.T) {
	t.Parallel()
	client := newClient(t)
	serve(t, client.config, echo)
	require.NoError(t, client.config.Broker.JS.DeleteStream(t.Context(), Stream))
	assert.True(t, client.Execute(t.Context(), post(1)).Answered)
	awaitQueue(t, client.config)
}

func TestBudgets(t *testing.T) {
	t.Parallel()
	client := newClient(t)
	config := client.config
	config.Budget, client.config.Budget = budget.New(4<<20), budget.New(1<<20)
	serve(t, config, echo)

	assert.Equal(t, problem.Overloaded, client.Execute(t.Context(), post(3<<20)).Problem.Code)

	c := post(1 << 20)
	result := client.Execute(t.Context(), c)
	defer result.Close()
	require.NotNil(t, result.Reply.Rest, "a reply without room at the ingress is relayed")
	rest, err := io.ReadAll(result.Reply.Rest)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(c.Body, append(result.Reply.Body, rest...)))
}

func FuzzPacket(f *testing.F) {
	f.Add(packet{to: 1, from: 2, sent: 3, got: 4, took: 5, flags: flagHungUp, payload: []byte("x")}.encode())
	f.Add([]byte{packetVersion})
	f.Fuzz(func(t *testing.T, data []byte) {
		if p, ok := decodePacket(data); ok {
			assert.Equal(t, data, p.encode())
		}
		size := 0
		for part := range unbundle(data) {
			size += lengthSize + len(part)
		}
		assert.LessOrEqual(t, size, len(data))
	})
}
