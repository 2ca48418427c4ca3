package journal_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/events"
	"mirapi/internal/broker"
	"mirapi/internal/broker/brokertest"
	"mirapi/internal/journal"
)

func finished(id events.ID, host string) *events.Event {
	return &events.Event{
		RequestId: id[:], Tenant: "acme", AtUnixNano: time.Now().UnixNano(),
		Step: &events.Event_Finished{Finished: &events.Finished{Host: host}},
	}
}

// write runs a writer for as long as record takes, and returns when all of it is stored.
func write(t *testing.T, b *broker.Broker, record func(*journal.Writer), counters ...journal.Observer) {
	t.Helper()
	w, err := journal.NewWriter(t.Context(), b, slog.New(slog.DiscardHandler), journal.Observers{Counters: counters})
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- w.Run(ctx) }()
	record(w)
	stop()
	require.NoError(t, <-stopped)
}

func reader(t *testing.T, b *broker.Broker) *journal.Reader {
	t.Helper()
	r, err := journal.NewReader(t.Context(), b, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	return r
}

func TestATimelineHasEventsFromLongAfterTheRequest(t *testing.T) {
	b := brokertest.New(t)
	old := events.ID(uuid.MustParse("01900000-0000-7000-8000-000000000001"))
	early, late := finished(old, "early:1"), finished(old, "late:1")
	late.AtUnixNano++
	write(t, b, func(w *journal.Writer) { w.Record(late) })
	write(t, b, func(w *journal.Writer) {
		w.Record(finished(events.NewID(), "other:1"))
		w.Record(early)
	})

	timeline, err := reader(t, b).Timeline(t.Context(), old)
	require.NoError(t, err)
	require.Len(t, timeline, 2)
	assert.Equal(t, "early:1", timeline[0].GetFinished().GetHost())
	timeline, err = reader(t, b).Timeline(t.Context(), events.NewID())
	require.NoError(t, err)
	assert.Empty(t, timeline)
}

func TestPagesHoldEachMatchOnceNewestFirst(t *testing.T) {
	b := brokertest.New(t)
	var want []events.ID
	write(t, b, func(w *journal.Writer) {
		for i := range 20_000 { // several frames
			id, host := events.NewID(), "common.test:443"
			if i%100 == 0 {
				host, want = "rare.test:443", append([]events.ID{id}, want...)
			}
			w.Record(finished(id, host))
			w.CountAttempt("acme", host, 0, false)
		}
	})

	query := journal.Query{Limit: 33, Host: "rare.test", Until: time.Now()}
	var got []events.ID
	for r := reader(t, b); ; {
		page, next, err := r.Search(t.Context(), query)
		require.NoError(t, err)
		for _, event := range page {
			got = append(got, events.IDOf(event.GetRequestId()))
		}
		if query.From = next; next == 0 {
			break
		}
	}
	assert.Equal(t, want, got)

	hourAgo, epochs := time.Now().Add(-time.Hour), []time.Time{time.Unix(-1<<35, 0), time.Unix(1<<37, 0)}
	for bounds, want := range map[[2]time.Time]int{
		{{}, hourAgo}: 0, {hourAgo, {}}: 1, {time.Now().Add(time.Hour), {}}: 0,
		{epochs[0], epochs[1]}: 1, {{}, epochs[0]}: 0, {epochs[1], {}}: 0,
	} {
		found, _, err := reader(t, b).Search(t.Context(), journal.Query{Limit: 1, Since: bounds[0], Until: bounds[1]})
		require.NoError(t, err)
		assert.Len(t, found, want, bounds)
	}
}

func TestUnauthenticatedRequestsAreObservedButNotStored(t *testing.T) {
	b, id, observed := brokertest.New(t), events.NewID(), 0
	event := finished(id, "")
	event.Tenant = ""
	write(t, b, func(w *journal.Writer) { w.Record(event) }, func(*events.Event) { observed++ })
	timeline, err := reader(t, b).Timeline(t.Context(), id)
	require.NoError(t, err)
	assert.Empty(t, timeline)
	assert.Equal(t, 1, observed)
}

func TestAJournalThatIsAwayBlocksNothingAndCountsItsLoss(t *testing.T) {
	b := brokertest.New(t)
	write(t, b, func(w *journal.Writer) {
		require.NoError(t, b.JS.DeleteStream(t.Context(), events.JournalStream))
		event := finished(events.NewID(), string(make([]byte, 10_000)))
		for range 4000 { // 40 MB, which is more than the writer holds
			w.Record(event)
		}
		require.Eventually(t, func() bool { return w.Lost() > 0 }, time.Minute, time.Millisecond)
		assert.Less(t, w.Lost(), int64(1000))
	})
}

func TestAnEventMayBeReusedOnceItIsRecorded(t *testing.T) {
	t.Parallel()
	b, id := brokertest.New(t), events.NewID()
	var heard []*events.Event
	listener := func(event *events.Event) { heard = append(heard, event) }
	w, err := journal.NewWriter(t.Context(), b, slog.New(slog.DiscardHandler), journal.Observers{Listeners: []journal.Observer{listener}})
	require.NoError(t, err)
	event := finished(id, "plain:1")
	w.Record(event)
	event.GetFinished().Host, event.GetFinished().KeyHash = "keyed:1", []byte("hash")
	w.Record(event)
	clear(event.GetRequestId())
	clear(event.GetFinished().GetKeyHash())
	event.Reset()
	ended, stop := context.WithCancel(t.Context())
	stop()
	require.NoError(t, w.Run(ended))

	timeline, err := reader(t, b).Timeline(t.Context(), id)
	require.NoError(t, err)
	require.Len(t, timeline, 2)
	assert.Equal(t, "plain:1", timeline[0].GetFinished().GetHost())
	require.Len(t, heard, 1)
	assert.Equal(t, []byte("hash"), heard[0].GetFinished().GetKeyHash())
	assert.Equal(t, id[:], heard[0].GetRequestId())
}
