package jobdispatch

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"mirapi/events"
	"mirapi/internal/broker/brokertest"
	"mirapi/internal/jobindex"
	"mirapi/internal/jobstore"
	"mirapi/internal/jobstore/jobstoretest"
	"mirapi/internal/scheduler"
)

// soleOwner returns a dispatcher that has every partition, and does not run.
func soleOwner(store *jobstore.Store) *Dispatcher {
	d := New(Config{Store: store}, Attempts)
	d.peers.beats, d.peers.known[d.peers.self] = 1, peer{stage: working, heard: 1}
	d.peers.divide()
	return d
}

func TestOnlyALongWaitInALargeBacklogEndsOnAWholeSecond(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		backlog              int
		due, deadline, start time.Duration
	}{
		"a long wait":       {largeBacklog, 10_001 * ms, time.Hour, 11_000 * ms},
		"already on one":    {largeBacklog, 11_000 * ms, time.Hour, 11_000 * ms},
		"a short wait":      {largeBacklog, 9_999 * ms, time.Hour, 9_999 * ms},
		"near its deadline": {largeBacklog, 10_001 * ms, 11 * time.Second, 10_001 * ms},
		"a small backlog":   {largeBacklog - 1, 10_001 * ms, time.Hour, 10_001 * ms},
	} {
		synctest.Test(t, func(t *testing.T) {
			d, began, started := soleOwner(nil), time.Now(), make(chan time.Duration)
			d.tasks = scheduler.New(scheduler.DefaultLimits, func(scheduler.Task, func()) time.Duration {
				started <- time.Since(began)
				return 0
			})
			for range c.backlog {
				d.queue(jobindex.Entry{ID: events.ID{1}, Due: began.Add(time.Hour).UnixNano()})
			}
			d.queue(jobindex.Entry{ID: events.ID{2}, Due: began.Add(c.due).UnixNano(), Until: began.Add(c.deadline).UnixNano()})
			assert.Equal(t, c.start, <-started, name)
			<-d.tasks.Stop()
		})
	}
}

func TestATaskOnAWholeSecondIsNotStale(t *testing.T) {
	t.Parallel()
	store := jobstoretest.Open(t, jobstore.Config{Broker: brokertest.New(t)})
	sub := jobstoretest.Post(t, "acme", healthy)
	sub.Due = time.Unix(1_700_000_000, 1)
	task := scheduler.Task{ID: jobstoretest.Accept(t, store, sub), Due: time.Unix(1_700_000_001, 0).UnixNano()}
	var worked bool
	soleOwner(store).run(t.Context(), func(context.Context, *jobstore.Record, func()) (time.Duration, error) {
		worked = true
		return 0, nil
	}, task, nil)
	assert.True(t, worked)
}
