package jobstore_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"google.golang.org/protobuf/proto"

	"mirapi/events"
	"mirapi/internal/broker"
	"mirapi/internal/broker/brokertest"
	"mirapi/internal/call"
	"mirapi/internal/job"
	"mirapi/internal/jobindex"
	"mirapi/internal/jobstore"
	"mirapi/internal/jobstore/jobstoretest"
	"mirapi/internal/seal"
)

const target = "https://api.example.com/v1/charges"

func post(t testing.TB) *jobstore.Submission { return jobstoretest.Post(t, "acme", target) }

func keyed(t testing.TB, key, content byte, ttl time.Duration) *jobstore.Submission {
	sub := post(t)
	sub.Dedup = &jobstore.Dedup{Key: call.Digest{key}, Content: call.Digest{content}, Named: true, TTL: ttl}
	return sub
}

func sized(sub *jobstore.Submission, size int) *jobstore.Submission {
	sub.Call.Body = make([]byte, size)
	rand.Read(sub.Call.Body)
	return sub
}

func open(t testing.TB) (*jobstore.Store, *broker.Broker) {
	b := brokertest.New(t)
	return jobstoretest.Open(t, jobstore.Config{Broker: b}), b
}

// nodes returns stores that share one stream, as the nodes of a cluster do.
func nodes(t testing.TB, config jobstore.Config, count int) (stores []*jobstore.Store) {
	for range count {
		stores = append(stores, jobstoretest.Open(t, config))
	}
	return stores
}

// atOnce runs the function on every store at the same time, and returns how often it succeeded.
func atOnce(stores []*jobstore.Store, do func(int, *jobstore.Store) error) int {
	var group sync.WaitGroup
	var succeeded atomic.Int32
	for i, store := range stores {
		group.Go(func() {
			if do(i, store) == nil {
				succeeded.Add(1)
			}
		})
	}
	group.Wait()
	return int(succeeded.Load())
}

func get(t testing.TB, store *jobstore.Store, id events.ID) *jobstore.Record {
	t.Helper()
	require.NoError(t, store.CatchUp(t.Context()))
	r, err := store.Get(t.Context(), id)
	require.NoError(t, err)
	return r
}

func claim(j *events.Job) error { return job.Claim(j, 7, nil, time.Now()) }

func requireSameJobs(t testing.TB, want, got *jobstore.Store) {
	t.Helper()
	wanted, _, err := want.List(t.Context(), jobindex.Filter{}, events.ID{}, 1_000_000)
	require.NoError(t, err)
	found, _, err := got.List(t.Context(), jobindex.Filter{}, events.ID{}, 1_000_000)
	require.NoError(t, err)
	require.Len(t, found, len(wanted))
	for i := range wanted {
		require.True(t, proto.Equal(wanted[i], found[i]), "want %v\n got %v", wanted[i], found[i])
		// A node indexes its own changes without decoding them.
		wantedEntry, _ := want.Index().Get(job.ID(wanted[i]))
		foundEntry, _ := got.Index().Get(job.ID(wanted[i]))
		require.Equal(t, wantedEntry, foundEntry)
	}
}

func TestRequestsAndResultsOfEverySizeSurviveARestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	b := brokertest.In(t, dir)
	store := jobstoretest.Open(t, jobstore.Config{Broker: b})
	var subs []*jobstore.Submission
	for _, size := range []int{0, 1000, 64<<10 - 200, 64 << 10, 1536 << 10} {
		sub := jobstoretest.Replied(sized(post(t), size), 200)
		sub.Tried.Reply.Body = bytes.ToUpper(sub.Call.Body)
		jobstoretest.Accept(t, store, sub)
		subs = append(subs, sub)
	}
	store.Close()
	b.Close()

	store = jobstoretest.Open(t, jobstore.Config{Broker: brokertest.In(t, dir)})
	for _, sub := range subs {
		r := get(t, store, sub.Call.ID)
		c, err := store.Request(t.Context(), r)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(sub.Call.Body, c.Body))
		reply, err := store.Result(t.Context(), r)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(sub.Tried.Reply.Body, reply.Body))
	}
}

func TestChangesMadeTogetherShareMessages(t *testing.T) {
	t.Parallel()
	store, b := open(t)
	var group sync.WaitGroup
	for range 500 {
		sub := post(t)
		group.Go(func() {
			_, err := store.Accept(t.Context(), sub)
			assert.NoError(t, err)
		})
	}
	group.Wait()
	stream, err := b.JS.Stream(t.Context(), events.JobStream)
	require.NoError(t, err)
	assert.Less(t, stream.CachedInfo().State.Msgs, uint64(500))
	assert.Equal(t, 500, store.Figures().Waiting)
}

func TestOfNodesThatRaceOneWins(t *testing.T) {
	t.Parallel()
	stores := nodes(t, jobstore.Config{Broker: brokertest.New(t)}, 4)
	ctx := t.Context()
	for round := range 20 {
		ids := make([]events.ID, len(stores))
		require.Equal(t, len(stores), atOnce(stores, func(i int, s *jobstore.Store) (err error) {
			ids[i], err = s.Accept(ctx, keyed(t, byte(round), 1, time.Hour))
			return err
		}))
		id := ids[0]
		require.Equal(t, []events.ID{id, id, id, id}, ids, "duplicates")

		var records []*jobstore.Record
		for _, s := range stores {
			records = append(records, get(t, s, id))
		}
		require.Equal(t, 1, atOnce(stores, func(i int, s *jobstore.Store) error { return s.Advance(ctx, records[i], claim) }), "claims")
		require.Equal(t, 1, atOnce(stores, func(_ int, s *jobstore.Store) error { _, err := s.Cancel(ctx, id); return err }), "cancels")

		began := time.Now()
		require.Equal(t, 1, atOnce(stores, func(_ int, s *jobstore.Store) error {
			get(t, s, id)
			if _, err := s.Replay(ctx, id, jobstore.Replay{Began: began}); err != nil {
				return err
			}
			_, err := s.Cancel(ctx, id) // so the job has ended again when a slower replay gets to it
			return err
		}), "replays")
		require.EqualValues(t, 2, get(t, stores[0], id).GetRun())
	}
	count, err := stores[3].Count(ctx, jobindex.Filter{})
	require.NoError(t, err)
	assert.Equal(t, 20, count)
}

func TestAPausedExecutorCannotRecordOverItsSuccessor(t *testing.T) {
	t.Parallel()
	stores := nodes(t, jobstore.Config{Broker: brokertest.New(t)}, 2)
	id := jobstoretest.Accept(t, stores[0], post(t))
	paused := get(t, stores[0], id)
	require.NoError(t, stores[0].Advance(t.Context(), paused, claim))

	successor := get(t, stores[1], id)
	require.NoError(t, stores[1].Advance(t.Context(), successor, func(j *events.Job) error { return job.Interrupt(j, time.Now()) }))
	require.NoError(t, stores[1].Advance(t.Context(), successor, claim))

	err := stores[0].Conclude(t.Context(), paused, jobstoretest.Replied(post(t), 500).Tried)
	require.ErrorIs(t, err, jobstore.ErrMovedOn)
	assert.Equal(t, events.Job_RUNNING, get(t, stores[0], id).GetState())
}

func TestHowLongAKeyIsHeld(t *testing.T) {
	t.Parallel()
	store, _ := open(t)
	unnamed := func(key byte, ttl time.Duration) *jobstore.Submission {
		sub := keyed(t, key, 1, ttl)
		sub.Dedup.Named = false
		return sub
	}
	const shares, runs, refused = "shares", "runs", "refused"
	for name, tc := range map[string]struct {
		first       *jobstore.Submission
		same, other string
	}{
		"unfinished":            {keyed(t, 1, 1, 0), shares, refused},
		"answered within TTL":   {jobstoretest.Replied(keyed(t, 2, 1, time.Hour), 200), shares, refused},
		"answered and past TTL": {jobstoretest.Replied(keyed(t, 3, 1, 0), 200), runs, refused},
		"failed within TTL":     {jobstoretest.Replied(keyed(t, 4, 1, time.Hour), 500), shares, runs},
		"unnamed within TTL":    {unnamed(5, time.Hour), shares, refused},
		"unnamed and past TTL":  {unnamed(6, 0), runs, refused},
	} {
		first := jobstoretest.Accept(t, store, tc.first)
		for i, want := range []string{tc.same, tc.other} {
			got := runs
			switch id, err := store.Accept(t.Context(), keyed(t, tc.first.Dedup.Key[0], byte(1+i), 0)); {
			case errors.Is(err, jobstore.ErrKeyReused):
				got = refused
			case assert.NoError(t, err) && id == first:
				got = shares
			}
			assert.Equal(t, want, got, "%s, content %d", name, 1+i)
		}
	}
}

func TestReplayAmendsTheRequest(t *testing.T) {
	t.Parallel()
	store, _ := open(t)
	sub := jobstoretest.Replied(post(t), 401)
	url := sub.Call.Targets[0].URL
	sub.Call.Targets = nil
	for _, identity := range []string{"Bearer old", "Bearer old", "Bearer of another provider"} {
		sub.Call.Targets = append(sub.Call.Targets, call.Target{URL: url, Header: call.Header{}.With("Authorization", identity)})
	}
	r, err := store.Replay(t.Context(), jobstoretest.Accept(t, store, sub), jobstore.Replay{NewKey: true, IdentityKey: "Bearer new"})
	require.NoError(t, err)
	c, err := store.Request(t.Context(), r)
	require.NoError(t, err)
	for i, identity := range []string{"Bearer new", "Bearer new", "Bearer of another provider"} {
		assert.Equal(t, identity, c.Targets[i].Header.Get("Authorization"))
	}
	assert.NotEmpty(t, c.UpstreamKey)
	assert.NotEqual(t, sub.Call.UpstreamKey, c.UpstreamKey)
	_, err = store.Result(t.Context(), r)
	require.ErrorIs(t, err, jobstore.ErrNoResult)

	_, err = store.Replay(t.Context(), jobstoretest.Accept(t, store, jobstoretest.Replied(post(t), 401)), jobstore.Replay{IdentityKey: "Bearer new"})
	require.ErrorIs(t, err, jobstore.ErrNoIdentity)
}

func TestAnAnswerMarksTheTenantsFailedJobsOfThatKey(t *testing.T) {
	t.Parallel()
	store, _ := open(t)
	hash := []byte("0123456789abcdef")
	failed := func(tenant string) events.ID {
		sub := jobstoretest.Replied(jobstoretest.Post(t, tenant, target), 500)
		sub.KeyHash = hash
		return jobstoretest.Accept(t, store, sub)
	}
	theirs, ours := failed("other"), failed("acme")
	store.NoteAnswer(&events.Event{Tenant: "acme", Step: &events.Event_Finished{Finished: &events.Finished{
		KeyHash: hash, Method: "POST", Status: 200, Attempts: 1,
	}}})
	require.Eventually(t, func() bool { return len(store.Index().Unanswered(hash)) == 1 }, time.Minute, time.Millisecond)
	assert.True(t, get(t, store, ours).GetKeyAnswered())
	assert.False(t, get(t, store, theirs).GetKeyAnswered())
}

func TestATenantsShareStopsOnlyThatTenant(t *testing.T) {
	t.Parallel()
	store := jobstoretest.Open(t, jobstore.Config{Broker: brokertest.New(t), MaxBytes: 1 << 20})
	accept := func(tenant string) error {
		sub := sized(jobstoretest.Post(t, tenant, target), 60<<10)
		sub.Share = 0.1
		_, err := store.Accept(t.Context(), sub)
		return err
	}
	require.NoError(t, accept("acme"))
	require.NoError(t, accept("acme"))
	require.ErrorIs(t, accept("acme"), jobstore.ErrShareFull)
	require.NoError(t, accept("other"))
}

func TestAWriteThatIsNotConfirmedSaysSo(t *testing.T) {
	t.Parallel()
	store, b := open(t)
	jobstoretest.Accept(t, store, post(t))
	b.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	_, err := store.Accept(ctx, post(t))
	require.ErrorIs(t, err, jobstore.ErrUncertain)
	_, err = store.Accept(t.Context(), post(t))
	require.ErrorIs(t, err, jobstore.ErrUnavailable, "once the trouble is known, jobs are refused at once")
}

func TestJobsThatSharedAKeyShareTheirNewOne(t *testing.T) {
	t.Parallel()
	store, _ := open(t)
	var ids []events.ID
	for range 2 {
		sub := jobstoretest.Replied(post(t), 500)
		sub.Call.UpstreamKey = "order_1"
		ids = append(ids, jobstoretest.Accept(t, store, sub))
	}
	keys, began := map[string]int{}, time.Now()
	for _, id := range ids {
		r, err := store.Replay(t.Context(), id, jobstore.Replay{NewKey: true, Began: began})
		require.NoError(t, err)
		c, err := store.Request(t.Context(), r)
		require.NoError(t, err)
		keys[c.UpstreamKey]++
	}
	assert.Len(t, keys, 1)
	assert.NotContains(t, keys, "order_1")
}

// A write that timed out, and was stored after all, is a message that the store has not seen.
func TestAStoreThatIsAloneStillReadsWhatItLacks(t *testing.T) {
	t.Parallel()
	b := brokertest.New(t)
	alone := jobstoretest.Open(t, jobstore.Config{Broker: b, Dir: t.TempDir()})
	other := jobstoretest.Open(t, jobstore.Config{Broker: b})
	for key := range byte(5) {
		jobstoretest.Accept(t, alone, sized(post(t), 1<<20))
		unseen := jobstoretest.Accept(t, other, keyed(t, key, 1, time.Hour))
		assert.Equal(t, unseen, jobstoretest.Accept(t, alone, keyed(t, key, 1, time.Hour)))
	}
	requireSameJobs(t, other, alone)
}

func TestAReplayStartsATraceThatLinksToTheFirst(t *testing.T) {
	t.Parallel()
	spans := tracetest.NewSpanRecorder()
	tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("")
	store := jobstoretest.Open(t, jobstore.Config{Broker: brokertest.New(t), Tracer: tracer})
	ctx, accepting := tracer.Start(t.Context(), "POST")
	id, err := store.Accept(ctx, jobstoretest.Replied(post(t), 500))
	require.NoError(t, err)
	assert.Equal(t, accepting.SpanContext().SpanID(), job.ParentSpan(get(t, store, id).Job).SpanID())

	_, err = store.Replay(ctx, id, jobstore.Replay{})
	require.NoError(t, err)
	replay := spans.Ended()[0]
	assert.NotEqual(t, accepting.SpanContext().TraceID(), replay.SpanContext().TraceID())
	assert.Equal(t, accepting.SpanContext().SpanID(), replay.Links()[0].SpanContext.SpanID())
	assert.Equal(t, replay.SpanContext().SpanID(), job.ParentSpan(get(t, store, id).Job).SpanID())
}

func TestAJobWhoseRequestDoesNotOpenCanBeFailed(t *testing.T) {
	t.Parallel()
	store, b := open(t)
	id := jobstoretest.Accept(t, store, post(t))
	stranger := jobstoretest.Open(t, jobstore.Config{Broker: b, Secret: seal.NewSecret()})
	r := get(t, stranger, id)
	_, err := stranger.Request(t.Context(), r)
	require.ErrorIs(t, err, jobstore.ErrUnreadable)
	require.NoError(t, stranger.Conclude(t.Context(), r, job.Unreadable(r.Job)))
	assert.Equal(t, "unreadable", job.ViewOf(get(t, store, id).Job).Reason)
}
