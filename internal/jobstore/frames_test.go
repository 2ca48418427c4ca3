package jobstore

import (
	"context"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/events"
	"mirapi/internal/broker/brokertest"
	"mirapi/internal/call"
)

// unreadableStream answers as JetStream does when it has no file descriptor to open a block with.
type unreadableStream struct{ jetstream.Stream }

func (unreadableStream) GetMsg(context.Context, uint64, ...jetstream.GetMsgOpt) (*jetstream.RawStreamMsg, error) {
	return nil, jetstream.ErrMsgNotFound
}

func TestStore_FailedReadKeepsJob(t *testing.T) {
	t.Parallel()
	store, err := Open(t.Context(), Config{Broker: brokertest.New(t), Log: slog.New(slog.DiscardHandler), Dir: t.TempDir()})
	require.NoError(t, err)
	defer store.Close()
	id, err := store.Accept(t.Context(), &Submission{Due: time.Now(), Lifetime: time.Hour, Call: &call.Call{
		ID: events.NewID(), Tenant: "acme", Method: http.MethodPost, Targets: []call.Target{{URL: call.URL{Host: "a.example:443"}}},
	}})
	require.NoError(t, err)
	clear(store.frames.frames)

	readable := store.stream
	store.stream = unreadableStream{readable}
	_, err = store.Get(t.Context(), id)
	require.ErrorIs(t, err, ErrUnavailable)

	store.stream = readable
	record, err := store.Get(t.Context(), id)
	require.NoError(t, err)
	assert.Equal(t, events.Job_WAITING, record.GetState())
	assert.Empty(t, store.SetAside())
}
