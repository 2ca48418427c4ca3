package jobdispatch

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"mirapi/events"
	"mirapi/internal/broker"
	"mirapi/internal/broker/brokertest"
	"mirapi/internal/budget"
	"mirapi/internal/job"
	"mirapi/internal/jobindex"
	"mirapi/internal/jobstore"
	"mirapi/internal/jobstore/jobstoretest"
	"mirapi/internal/scheduler"
)

const (
	waitTimeout = 2 * time.Minute
	healthy     = "https://healthy.example"
	hanging     = "https://hanging.example"
)

// node is an executor whose attempts are a function of the test's.
type node struct {
	*Dispatcher
	store *jobstore.Store
	// stop drains the node, and returns when it has left.
	stop func()
}

func startNode(t *testing.T, b *broker.Broker, limits scheduler.Limits, drain time.Duration, attempt func(context.Context, *jobstore.Record)) *node {
	n := &node{store: jobstoretest.Open(t, jobstore.Config{Broker: b})}
	n.Dispatcher = New(Config{Conn: b.Conn, Store: n.store, Log: slog.New(slog.DiscardHandler), Limits: limits, DrainTimeout: drain}, Attempts)
	answer := jobstoretest.Replied(jobstoretest.Post(t, "acme", healthy), 200).Tried
	step := func(ctx context.Context, r *jobstore.Record) error {
		if r.GetState() == events.Job_RUNNING {
			return n.store.Advance(ctx, r, func(j *events.Job) error { return job.Interrupt(j, time.Now()) })
		}
		if err := n.store.Advance(ctx, r, func(j *events.Job) error { return job.Claim(j, n.Worker(), nil, time.Now()) }); err != nil {
			return err
		}
		attempt(ctx, r)
		return n.store.Conclude(ctx, r, answer)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		assert.NoError(t, n.Run(ctx, func(ctx context.Context, r *jobstore.Record, admitted func()) (time.Duration, error) {
			admitted()
			return 0, step(ctx, r)
		}, func(ctx context.Context, r *jobstore.Record) error {
			return n.store.Advance(ctx, r, func(j *events.Job) error { return job.FailInternally(j, time.Now()) })
		}))
	})
	n.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(n.stop)
	return n
}

// submit stores a job in one of the node's partitions.
func (n *node) submit(t *testing.T) {
	for {
		if sub := jobstoretest.Post(t, "acme", healthy); n.peers.owns(sub.Call.ID) {
			jobstoretest.Accept(t, n.store, sub)
			return
		}
	}
}

func (n *node) awaitAnswered(t *testing.T, jobs int) {
	answered := jobindex.Filter{States: []events.Job_State{events.Job_ANSWERED}}
	require.Eventually(t, func() bool { return n.store.Index().Count(answered) == jobs }, waitTimeout, 10*time.Millisecond)
}

// awaitDivided waits until every partition has exactly one of the nodes as its owner, and each node has some.
func awaitDivided(t *testing.T, nodes ...*node) {
	require.Eventually(t, func() bool {
		owners := map[*node]bool{}
		for partition := range partitions {
			var claims int
			for _, n := range nodes {
				if n.peers.owns(events.ID{15: byte(partition)}) {
					owners[n], claims = true, claims+1
				}
			}
			if claims != 1 {
				return false
			}
		}
		return len(owners) == len(nodes)
	}, waitTimeout, 10*time.Millisecond)
}

func TestJobsThatOutlastTheHeartbeatLimitRunOnce(t *testing.T) {
	t.Parallel()
	b := brokertest.New(t)
	var attempts atomic.Int32
	slow := func(context.Context, *jobstore.Record) {
		attempts.Add(1)
		time.Sleep(goneAfter*beatInterval + sweepInterval + beatInterval)
	}
	oneSlot := scheduler.Limits{PerQueue: 1, Shared: 1}
	one, other := startNode(t, b, oneSlot, 0, slow), startNode(t, b, oneSlot, 0, slow)
	awaitDivided(t, one, other)
	for range 3 {
		one.submit(t)
		other.submit(t)
	}
	one.awaitAnswered(t, 6)
	assert.EqualValues(t, 6, attempts.Load())
}

func TestADrainingNodeHandsOverItsPartitionsAndKeepsItsAttempts(t *testing.T) {
	t.Parallel()
	b, began, finish := brokertest.New(t), make(chan struct{}), make(chan struct{})
	var takenOver atomic.Int32
	leaving := startNode(t, b, scheduler.Limits{PerQueue: 1, Shared: 1}, waitTimeout, func(context.Context, *jobstore.Record) {
		close(began)
		<-finish
	})
	staying := startNode(t, b, scheduler.DefaultLimits, 0, func(context.Context, *jobstore.Record) { takenOver.Add(1) })
	awaitDivided(t, leaving, staying)
	leaving.submit(t)
	<-began
	for range 5 {
		leaving.submit(t)
	}
	go leaving.stop()
	staying.awaitAnswered(t, 5)
	close(finish)
	staying.awaitAnswered(t, 6)
	assert.EqualValues(t, 5, takenOver.Load())
}

func TestTheJobOfAWorkerThatNobodyHearsIsTakenOver(t *testing.T) {
	t.Parallel()
	b := brokertest.New(t)
	store := jobstoretest.Open(t, jobstore.Config{Broker: b})
	r, err := store.Get(t.Context(), jobstoretest.Accept(t, store, jobstoretest.Post(t, "acme", healthy)))
	require.NoError(t, err)
	require.NoError(t, store.Advance(t.Context(), r, func(j *events.Job) error { return job.Claim(j, 42, nil, time.Now()) }))

	started := time.Now()
	startNode(t, b, scheduler.DefaultLimits, 0, func(_ context.Context, r *jobstore.Record) {
		assert.NotEmpty(t, r.GetIndeterminateWrites())
		assert.GreaterOrEqual(t, time.Since(started), (goneAfter-1)*beatInterval, "the worker was given time to be heard")
	}).awaitAnswered(t, 1)
}

func TestABacklogAtAHangingHostDelaysNoOtherJob(t *testing.T) {
	t.Parallel()
	b := brokertest.New(t)
	store := jobstoretest.Open(t, jobstore.Config{Broker: b})
	var accepting errgroup.Group
	accepting.SetLimit(1000)
	for range 100_000 {
		sub := jobstoretest.Post(t, "acme", hanging)
		accepting.Go(func() error {
			_, err := store.Accept(t.Context(), sub)
			return err
		})
	}
	require.NoError(t, accepting.Wait())

	for life := 1; life <= 2; life++ { // the second node is the first, restarted
		var hung atomic.Int32
		n := startNode(t, b, scheduler.DefaultLimits, 0, func(ctx context.Context, r *jobstore.Record) {
			if r.GetHost() == "hanging.example:443" {
				hung.Add(1)
				<-ctx.Done()
			}
		})
		require.Eventually(t, func() bool { return int(hung.Load()) == scheduler.DefaultLimits.PerQueue }, waitTimeout, 10*time.Millisecond)
		jobstoretest.Accept(t, store, jobstoretest.Post(t, "acme", healthy))
		n.awaitAnswered(t, life) // while none of the others has made room
		n.stop()
		n.store.Close()
	}
}

func TestReserveLeavesRoomForReplies(t *testing.T) {
	t.Parallel()
	memory := budget.New(200) // 100 for one tenant
	var holds []budget.Hold
	for range 3 {
		if hold, fits := Reserve(memory, "acme", 30); fits {
			holds = append(holds, hold)
		}
	}
	require.EqualValues(t, 60, memory.Used())
	for _, hold := range holds {
		hold.Release()
	}
	_, fits := Reserve(memory, "acme", 500)
	assert.True(t, fits, "a body that can never fit goes alone")
}

func TestDispatcher_PanicFailsOnlyItsJob(t *testing.T) {
	t.Parallel()
	var panicCount atomic.Int32
	n := startNode(t, brokertest.New(t), scheduler.Limits{}, time.Second, func(_ context.Context, r *jobstore.Record) {
		if r.GetTenant() == "panicking" {
			panicCount.Add(1)
			panic("index out of range")
		}
	})
	id := jobstoretest.Accept(t, n.store, jobstoretest.Post(t, "panicking", healthy))
	failed := jobindex.Filter{Failures: []events.Job_Failure{events.Job_INTERNAL_ERROR}}
	require.Eventually(t, func() bool { return n.store.Index().Count(failed) == 1 }, waitTimeout, 10*time.Millisecond)
	jobstoretest.Accept(t, n.store, jobstoretest.Post(t, "acme", healthy))
	n.awaitAnswered(t, 1)

	record, err := n.store.Get(t.Context(), id)
	require.NoError(t, err)
	assert.Equal(t, []string{"healthy.example:443"}, job.ViewOf(record.Job).MaybeApplied)
	assert.EqualValues(t, 1, panicCount.Load())
}
