package jobstore

import (
	"bytes"
	"crypto/rand"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"mirapi/events"
	"mirapi/internal/broker/brokertest"
	"mirapi/internal/call"
	"mirapi/internal/job"
	"mirapi/internal/jobindex"
)

var quiet = slog.New(slog.DiscardHandler)

// detached returns a store that folds only what the test gives it.
func detached() *Store {
	return &Store{cfg: Config{Log: quiet}, index: jobindex.New(job.DefaultRetention), fold: newFold()}
}

func encode(t testing.TB, m proto.Message) []byte {
	data, err := proto.Marshal(m)
	require.NoError(t, err)
	return data
}

func frameOf(t testing.TB, basis uint64, id events.ID) []byte {
	change := &events.JobChange{Job: encode(t, &events.Job{Id: id[:], Request: &events.JobBlob{}})}
	return encode(t, &events.JobFrame{Basis: basis, Changes: []*events.JobChange{change}})
}

func TestANodeThatATrimOvertookForgetsWhatWasRemoved(t *testing.T) {
	t.Parallel()
	s, removed, carried := detached(), events.NewID(), events.NewID()
	s.apply(message{seq: 1, subject: events.JobFrameSubject, data: frameOf(t, 0, removed)})
	s.apply(message{seq: 2, subject: events.JobFrameSubject, data: frameOf(t, 1, carried)})
	s.apply(message{seq: 10, subject: events.JobBarrierSubject})
	s.apply(message{seq: 11, subject: events.JobFrameSubject, data: frameOf(t, 10, carried)})
	s.apply(message{seq: 12, subject: events.JobBarrierSubject, data: encode(t, &events.JobBarrier{Closed: 10, Trimmed: 10})})
	assert.Equal(t, []events.ID{carried}, s.index.IDs(jobindex.Filter{}, events.ID{}, 10))
}

func TestAFrameFromBeforeABarrierIsNeverStored(t *testing.T) {
	t.Parallel()
	s, err := Open(t.Context(), Config{Broker: brokertest.New(t), Log: quiet})
	require.NoError(t, err)
	defer s.Close()
	barrier, err := s.writeBarrier(t.Context(), &events.JobBarrier{})
	require.NoError(t, err)
	require.NoError(t, s.writeFrame(t.Context(), &events.JobFrame{Nonce: 1}, nil, 0))
	last, err := s.lastSequence(t.Context())
	require.NoError(t, err)
	assert.Equal(t, barrier, last)
}

func TestChunksAreCarriedAndWrittenAgainIfATrimTakesThem(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	s, err := Open(ctx, Config{Broker: brokertest.New(t), Log: quiet})
	require.NoError(t, err)
	defer s.Close()
	body := make([]byte, 2<<20)
	rand.Read(body)
	submission := func() *Submission {
		return &Submission{Due: time.Now(), Call: &call.Call{ID: events.NewID(), Body: body, Targets: []call.Target{{}}}}
	}
	stored, err := s.Accept(ctx, submission())
	require.NoError(t, err)
	readEarly, err := s.Get(ctx, stored)
	require.NoError(t, err)
	late, parts, err := s.draft(ctx, submission())
	require.NoError(t, err)
	parts.request.chunks, err = s.writeChunks(ctx, parts.request.sealed)
	require.NoError(t, err)

	cut, err := s.writeBarrier(ctx, &events.JobBarrier{})
	require.NoError(t, err)
	require.NoError(t, s.trim(ctx, cut))
	assert.False(t, s.holds(&proposal{ctx: ctx, firstChunk: parts.request.chunks[0]}))
	require.NoError(t, s.save(ctx, late, &proposal{}, parts))
	for _, r := range []*Record{readEarly, late} {
		c, err := s.Request(ctx, r)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(body, c.Body))
	}
}

func FuzzFold(f *testing.F) {
	f.Add(frameOf(f, 0, events.NewID()))
	f.Add(encode(f, &events.JobBarrier{Closed: 2, Trimmed: 2}))
	f.Fuzz(func(t *testing.T, data []byte) {
		s := detached()
		for i, subject := range []string{events.JobFrameSubject, events.JobSetAsideSubject, events.JobBarrierSubject, events.JobFrameSubject} {
			s.apply(message{seq: uint64(i + 1), subject: subject, data: data})
		}
		require.EqualValues(t, 4, s.folded)
		require.Len(t, s.index.IDs(jobindex.Filter{}, events.ID{}, len(data)), s.index.Count(jobindex.Filter{}))
	})
}
