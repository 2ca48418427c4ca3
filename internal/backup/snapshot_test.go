package backup

import (
	"log/slog"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/internal/broker"
)

func TestARequestIsRepeatedOnlyWhileTheClusterIsNotReady(t *testing.T) {
	t.Parallel()
	b, err := broker.Embed(t.TempDir(), slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer b.Close()
	replies := make(chan string, 4)
	replies <- `{"error":{"code":503,"err_code":10008,"description":"JetStream system temporarily unavailable"}}`
	replies <- `{"error":{"code":400,"err_code":10005,"description":"no suitable peers for placement, peer offline"}}`
	replies <- `{"error":{"code":400,"err_code":10130,"description":"stream name already in use"}}`
	replies <- `{}`
	_, err = b.Conn.Subscribe("restore", func(msg *nats.Msg) { assert.NoError(t, msg.Respond([]byte(<-replies))) })
	require.NoError(t, err)

	_, err = request(t.Context(), b.Conn, "restore", nil)

	require.ErrorContains(t, err, "already in use")
}
