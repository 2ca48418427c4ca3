package journal_test

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"mirapi/events"
	"mirapi/internal/broker"
	"mirapi/internal/broker/brokertest"
)

func accepted() *events.Event {
	return &events.Event{Step: &events.Event_Accepted{Accepted: &events.Accepted{}}}
}

func attempt(number int32) *events.Event {
	return &events.Event{Step: &events.Event_Attempt{Attempt: &events.Attempt{Number: number}}}
}

func ending(f *events.Finished) *events.Event {
	return &events.Event{Step: &events.Event_Finished{Finished: f}}
}

// store publishes one frame with those events of that request.
func store(t *testing.T, b *broker.Broker, id events.ID, steps ...*events.Event) {
	t.Helper()
	for _, step := range steps {
		step.RequestId = id[:]
	}
	frame, err := proto.Marshal(&events.Frame{Events: steps})
	require.NoError(t, err)
	_, err = b.JS.Publish(t.Context(), events.FrameSubject, frame)
	require.NoError(t, err)
}

// idAt returns an id as a node whose clock shows that time makes it.
func idAt(clock time.Time) events.ID {
	id := events.NewID()
	copy(id[:6], binary.BigEndian.AppendUint64(nil, uint64(clock.UnixMilli()))[2:])
	return id
}

func TestALateEventIsNotMissed(t *testing.T) {
	b := brokertest.New(t)
	r := reader(t, b)
	ids := map[string]events.ID{}
	for name, end := range map[string]*events.Finished{
		"an executor that publishes late": {Attempts: 2},
		"a call that became a job":        {Attempts: 1, Outcome: events.Outcome_QUEUED},
		"a job that is replayed":          {Attempts: 1, Run: 1},
		"a caller that hung up":           {Attempts: 1, Outcome: events.Outcome_ABANDONED},
		"a job that may have been stored": {Attempts: 1, Outcome: events.Outcome_FAILED, Code: "unavailable"},
	} {
		ids[name] = events.NewID()
		store(t, b, ids[name], accepted(), attempt(1), ending(end))
	}
	ids["a clock that is ahead"] = idAt(time.Now().Add(time.Hour))
	store(t, b, ids["a clock that is ahead"], accepted(), attempt(1), ending(&events.Finished{Attempts: 2}))

	for name, id := range ids {
		store(t, b, id, attempt(2))
		timeline, err := r.Timeline(t.Context(), id)
		require.NoError(t, err)
		assert.Len(t, timeline, 4, name)
	}
}
