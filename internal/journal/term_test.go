package journal

import (
	"math/rand/v2"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"mirapi/events"
)

func TestAnEventFitsTheCluesOfEveryQueryThatMatchesIt(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		event, end := anyEvent.Draw(t, "event"), new(events.Finished)
		fill(t, end.ProtoReflect())
		name := rapid.SampledFrom([]string{"a.example", "127.0.0.1", "::1"}).Draw(t, "name")
		end.Host = net.JoinHostPort(name, rapid.StringMatching(`[1-9]\d{0,3}`).Draw(t, "port"))
		event.Step = &events.Event_Finished{Finished: end}
		q := Query{
			Tenant:   rapid.SampledFrom([]string{"", event.GetTenant()}).Draw(t, "tenant"),
			Host:     rapid.SampledFrom([]string{"", name, end.GetHost()}).Draw(t, "host"),
			Status:   rapid.SampledFrom([]int{0, int(end.GetStatus())}).Draw(t, "status"),
			Outcomes: rapid.SampledFrom([][]events.Outcome{nil, {events.Outcome_FAILED, end.GetOutcome()}}).Draw(t, "outcomes"),
			KeyHash:  rapid.SampledFrom([][]byte{nil, end.GetKeyHash()}).Draw(t, "key"),
			TraceID:  rapid.SampledFrom([][]byte{nil, end.GetTraceId()}).Draw(t, "trace"),
		}
		frame, d := wire{}.event(event), newDraft(7)
		d.add(termsOf(9, frame))
		clues := append(q.clues(), markClue(arrivalMark(arrivalOf(events.IDOf(event.GetRequestId())))))
		frames, err := framesFitting(d.first, clues, func(c clue) ([]uint64, error) { return d.postings[c.shard], nil })
		require.NoError(t, err)
		require.Equal(t, []uint64{9}, frames)
		for raw := range encodedEvents(frame) {
			require.NotNil(t, q.picker()(raw))
		}
	})
}

func FuzzTermsOf(f *testing.F) {
	id := events.NewID()
	f.Add([]byte(wire{}.event(&events.Event{
		RequestId: id[:], Tenant: "acme", Step: &events.Event_Finished{Finished: &events.Finished{Host: "a:1", Status: 200, KeyHash: id[:]}},
	})))
	f.Fuzz(func(t *testing.T, frame []byte) {
		for _, found := range termsOf(1, frame).GetTerms() {
			require.Less(t, found, term(1)<<(64-offsetBits))
		}
	})
}

func TestTheLargestShardFitsInAMessage(t *testing.T) {
	t.Parallel()
	const maxPayload, mostInAFrame = 1 << 20, maxFrameBytes / 32
	random, frame := rand.New(rand.NewPCG(1, 2)), &events.FrameTerms{Sequence: 1}
	for range fullSegment.postings + mostInAFrame {
		frame.Terms = append(frame.Terms, kindBit|random.Uint64N(kindBit))
	}
	d := newDraft(1)
	d.add(frame)
	require.Less(t, proto.Size(d.shard(kindShard)), maxPayload)
}
