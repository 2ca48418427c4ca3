package journal

import (
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"mirapi/events"
	"mirapi/internal/broker"
	"mirapi/internal/broker/brokertest"
	"mirapi/internal/freeport"
)

const (
	deadline         = 90 * time.Second
	framesPerSegment = 20
	eventsPerFrame   = 5
)

var quiet = slog.New(slog.DiscardHandler)

// history is what a test has put in the journal, a list of events for each frame.
type history struct {
	broker *broker.Broker
	frames [][]*events.Event
	random *rand.Rand
	job    events.ID
}

func newHistory(b *broker.Broker) *history {
	h := &history{broker: b, random: rand.New(rand.NewPCG(1, 2))}
	h.job = h.id()
	return h
}

func (h *history) id() (id events.ID) {
	binary.BigEndian.PutUint64(id[:], (1_790_000_000_000+uint64(len(h.frames)))<<16)
	binary.BigEndian.PutUint64(id[8:], h.random.Uint64())
	return id
}

// event is one of two tenants', each with a host and a status of its own. A few are not.
func (h *history) event() *events.Event {
	id, n := h.id(), h.random.IntN(2)
	end := &events.Finished{
		Host: []string{"a.test:443", "[::1]:80"}[n], Status: []int32{200, 404}[n],
		KeyHash: fmt.Append(nil, "key", h.random.IntN(300)), TraceId: fmt.Append(nil, "trace", h.random.IntN(300)),
	}
	event := &events.Event{RequestId: id[:], AtUnixNano: time.Now().UnixNano(), Tenant: []string{"a", "b"}[n], Step: &events.Event_Finished{Finished: end}}
	switch h.random.IntN(150) {
	case 0:
		event.Tenant = "rare"
	case 1:
		end.Host = "a.test:8443"
	case 2:
		end.Host = "rare.test:443"
	case 3:
		end.Status = 404
	case 4:
		end.Outcome = events.Outcome_RESCUED
	case 5:
		event.RequestId = h.job[:]
	}
	return event
}

// grow stores frames as a writer does, or else without telling of them, as one that crashes does.
func (h *history) grow(t *testing.T, frames int, tell bool) {
	t.Helper()
	out, err := newOutbox(h.broker.Conn, quiet, nil)
	require.NoError(t, err)
	for range frames {
		var held []*events.Event
		var frame wire
		for range eventsPerFrame {
			held = append(held, h.event())
			frame = frame.event(held[len(held)-1])
		}
		m := message{subject: events.FrameSubject, data: frame}
		if tell {
			m.terms = termsOf(0, frame)
		}
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			require.NoError(t, out.publish([]message{m}, len(h.frames)))
		}, deadline, time.Millisecond)
		h.frames = append(h.frames, held)
	}
}

// indexing returns a reader whose indexer runs until stop is called or the test ends.
func (h *history) indexing(t *testing.T) (r *Reader, stop func()) {
	t.Helper()
	r, err := NewReader(t.Context(), h.broker, quiet)
	require.NoError(t, err)
	r.limit.postings = framesPerSegment * (2*eventsPerFrame + 3)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, r.Run(ctx)) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return r, stop
}

var selective = []Query{
	{KeyHash: []byte("key7")},
	{TraceID: []byte("trace7")},
	{KeyHash: []byte("key8"), Tenant: "a"},
	{KeyHash: []byte("unknown")},
	{Tenant: "rare"},
	{Host: "rare.test"},
	{Host: "a.test:8443"},
	{Status: 418},
	{Tenant: "a", Status: 404},
	{Outcomes: []events.Outcome{events.Outcome_FAILED, events.Outcome_RESCUED}},
	{Outcomes: []events.Outcome{}},
}

func (h *history) newestFirst(picks func(*events.Event) bool) (found []int64) {
	for _, event := range slices.Backward(slices.Concat(h.frames...)) {
		if picks(event) {
			found = append(found, event.GetAtUnixNano())
		}
	}
	return found
}

func times(found []*events.Event) (at []int64) {
	for _, event := range found {
		at = append(at, event.GetAtUnixNano())
	}
	return at
}

// finds checks searches and a timeline against the history.
func (h *history) finds(ctx context.Context, t require.TestingT, r *Reader) {
	for _, q := range append([]Query{{Host: "::1"}, {}}, selective...) {
		var got []int64
		for q.Limit = 1 + len(h.newestFirst(q.Match))/3; ; {
			page, next, err := r.Search(ctx, q)
			require.NoError(t, err)
			got = append(got, times(page)...)
			if q.From = next; next == 0 {
				break
			}
		}
		require.Equal(t, h.newestFirst(q.Match), got, "%+v", q)
	}
	timeline, err := r.Timeline(ctx, h.job)
	require.NoError(t, err)
	slices.Reverse(timeline)
	require.Equal(t, h.newestFirst(h.ofJob), times(timeline))
}

func (h *history) ofJob(event *events.Event) bool { return events.IDOf(event.GetRequestId()) == h.job }

// indexed waits until the reader would read only the frames that hold a match, and checks what it finds.
func (h *history) indexed(t *testing.T, r *Reader) {
	t.Helper()
	ctx := t.Context()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		l, err := r.whole(ctx)
		require.NoError(t, err)
		readsOnly := func(picks func(*events.Event) bool) {
			var want, got []uint64
			for i, frame := range slices.Backward(h.frames) {
				if slices.ContainsFunc(frame, picks) {
					want = append(want, uint64(i+1))
				}
			}
			for seq, err := range r.index.frames(ctx, l) {
				require.NoError(t, err)
				got = append(got, seq)
			}
			require.Equal(t, want, got)
		}
		for _, q := range selective {
			l.clues = q.clues()
			readsOnly(q.Match)
		}
		l.arrival = arrivalOf(h.job)
		l.clues = []clue{markClue(arrivalMark(l.arrival))}
		readsOnly(func(event *events.Event) bool { return arrivalOf(events.IDOf(event.GetRequestId())) == l.arrival })
		h.finds(ctx, t, r)
	}, deadline, 20*time.Millisecond)
}

func (h *history) stored(t *testing.T) *jetstream.StreamState {
	t.Helper()
	info, err := h.broker.StreamInfo(t.Context(), events.IndexStream)
	require.NoError(t, err)
	return &info.State
}

func TestOnlyFramesWithAMatchAreRead(t *testing.T) {
	t.Parallel()
	h := newHistory(brokertest.New(t))
	r, _ := h.indexing(t)
	h.grow(t, 70, true)
	h.grow(t, 3, false)
	h.grow(t, 70, true)
	h.finds(t.Context(), t, r) // while the index waits at the gap
	h.indexed(t, r)
	h.grow(t, 3, false)
	h.indexed(t, r)
	for _, q := range []Query{selective[0], {Tenant: "rare"}, {Host: "a.test:8443"}, {Tenant: "a", Status: 404}} {
		assert.NotEmpty(t, h.newestFirst(q.Match), "the history has nothing for %+v", q)
	}
	assert.NotEmpty(t, h.newestFirst(h.ofJob))
}

func TestARestartUsesTheStoredIndexAndCatchesUp(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	h := newHistory(brokertest.In(t, dir))
	r, stop := h.indexing(t)
	h.grow(t, 110, true)
	h.indexed(t, r)
	stop()
	before := h.stored(t).LastSeq
	h.broker.Close()

	h.broker = brokertest.In(t, dir)
	r, stop = h.indexing(t)
	h.indexed(t, r)
	assert.Equal(t, before, h.stored(t).LastSeq)
	stop()
	h.grow(t, 50, true) // with nobody to hear it
	r, _ = h.indexing(t)
	h.indexed(t, r)
}

func TestTheIndexForgetsWhatHasAgedOut(t *testing.T) {
	t.Parallel()
	h := newHistory(brokertest.New(t))
	r, _ := h.indexing(t)
	h.grow(t, 110, true)
	h.indexed(t, r)
	for _, gone := range []int{70, 110} {
		require.NoError(t, r.stream.Purge(t.Context(), jetstream.WithPurgeSequence(uint64(gone+1))))
		clear(h.frames[:gone])
		h.indexed(t, r)
	}
	require.Eventually(t, func() bool {
		r.index.mu.RLock()
		defer r.index.mu.RUnlock()
		return len(r.index.segments) == 0
	}, deadline, 20*time.Millisecond)
	h.grow(t, 30, true)
	h.indexed(t, r)
}

func TestALostIndexHidesNothing(t *testing.T) {
	t.Parallel()
	h := newHistory(brokertest.New(t))
	r, stop := h.indexing(t)
	h.grow(t, 110, true)
	h.indexed(t, r)
	require.NoError(t, r.index.stream.Purge(t.Context()))
	h.finds(t.Context(), t, r)
	stop()
	r, _ = h.indexing(t)
	h.indexed(t, r)
}

// A journal is not synced, so after a crash other frames can have the sequences that a stored segment speaks of.
func TestSequencesThatAreUsedAgainAreIndexedAgain(t *testing.T) {
	t.Parallel()
	for _, running := range []bool{false, true} {
		h := newHistory(brokertest.New(t))
		r, stop := h.indexing(t)
		h.grow(t, 70, true)
		h.indexed(t, r)
		if !running {
			stop()
		}
		require.NoError(t, h.broker.JS.DeleteStream(t.Context(), events.JournalStream))
		_, err := h.broker.Stream(t.Context(), events.JournalConfig())
		require.NoError(t, err)
		h.frames = nil
		h.grow(t, 90, true)
		if !running {
			r, _ = h.indexing(t)
		}
		h.indexed(t, r)
	}
}

// cluster starts three NATS servers, and returns a broker for each.
func cluster(t *testing.T) (brokers []*broker.Broker) {
	t.Helper()
	routes := []string{freeport.Addr(), freeport.Addr(), freeport.Addr()}
	var urls []string
	for i, route := range routes {
		options := &server.Options{
			ServerName: fmt.Sprint("n", i), Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(),
			Routes: server.RoutesFromStr("nats://" + strings.Join(routes, ",nats://")),
		}
		options.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1"}
		_, err := fmt.Sscanf(route, "127.0.0.1:%d", &options.Cluster.Port)
		require.NoError(t, err)
		srv, err := server.NewServer(options)
		require.NoError(t, err)
		srv.Start()
		t.Cleanup(srv.WaitForShutdown)
		t.Cleanup(srv.Shutdown)
		require.True(t, srv.ReadyForConnections(deadline))
		urls = append(urls, srv.ClientURL())
	}
	for _, url := range urls {
		b, err := broker.Connect(t.Context(), broker.Remote{URL: url}, quiet)
		require.NoError(t, err)
		t.Cleanup(b.Close)
		brokers = append(brokers, b)
	}
	return brokers
}

func TestTheNodesOfAClusterShareOneIndex(t *testing.T) {
	t.Parallel()
	brokers := cluster(t)
	h := newHistory(nil)
	var readers []*Reader
	for _, h.broker = range brokers {
		r, _ := h.indexing(t)
		readers = append(readers, r)
	}
	for turn := range 12 {
		h.broker = brokers[turn%len(brokers)]
		h.grow(t, 10, true)
	}
	for _, r := range readers {
		h.indexed(t, r)
	}
	info, err := h.broker.StreamInfo(t.Context(), events.IndexStream, jetstream.WithSubjectFilter(events.IndexSegmentSubject))
	require.NoError(t, err)
	readers[0].index.mu.RLock()
	defer readers[0].index.mu.RUnlock()
	needed := len(readers[0].index.segments)
	assert.Less(t, int(info.State.Subjects[events.IndexSegmentSubject]), len(readers)*needed, "each node stored its own")
}

func TestAWriterTellsOfEachFrameWhatTheFrameHolds(t *testing.T) {
	t.Parallel()
	h := newHistory(brokertest.New(t))
	told, err := h.broker.Conn.SubscribeSync(events.FrameTermsSubject)
	require.NoError(t, err)
	w, err := NewWriter(t.Context(), h.broker, quiet, Observers{})
	require.NoError(t, err)
	for range 10_000 {
		w.Record(h.event())
	}
	ended, stop := context.WithCancel(t.Context())
	stop()
	require.NoError(t, w.Run(ended))

	r, err := NewReader(t.Context(), h.broker, quiet)
	require.NoError(t, err)
	l, err := r.whole(t.Context())
	require.NoError(t, err)
	require.Greater(t, l.last, uint64(1))
	for seq := l.first; seq <= l.last; seq++ {
		frame, err := r.stream.GetMsg(t.Context(), seq)
		require.NoError(t, err)
		msg, err := told.NextMsg(deadline)
		require.NoError(t, err)
		var terms events.FrameTerms
		require.NoError(t, proto.Unmarshal(msg.Data, &terms))
		assert.True(t, proto.Equal(termsOf(seq, frame.Data), &terms))
	}
}
