package faults

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
	"mirapi/internal/broker"
)

// restoreAsServersStart starts the third NATS server only when the restore has found the first two not ready.
func restoreAsServersStart(t *testing.T, c *rig.Cluster, file string) {
	t.Helper()
	require.NoError(t, c.NATS[0].Start())
	conn, err := nats.Connect(c.NATSAddrs[0], nats.RetryOnFailedConnect(true), nats.ReconnectWait(10*time.Millisecond), nats.MaxReconnects(-1))
	require.NoError(t, err)
	defer conn.Close()
	asked, err := conn.SubscribeSync("$JS.API.INFO")
	require.NoError(t, err)
	rig.WaitUntil(t, "the first server", func() bool { return conn.Flush() == nil })

	restore := &rig.Process{Path: c.Processes()[0].Path, Args: []string{"restore", file}, Env: c.Processes()[0].Env}
	require.NoError(t, restore.Start())
	defer restore.Kill()
	require.NoError(t, c.NATS[1].Start())
	for range 2 {
		_, err := asked.NextMsg(rig.Patience)
		require.NoError(t, err, restore.Logs())
	}
	require.NoError(t, c.NATS[2].Start())
	require.NoError(t, restore.Wait(), restore.Logs())
}

func TestABackupOfAnEmbeddedGatewayGrowsIntoACluster(t *testing.T) {
	t.Parallel()
	c := rig.NewCluster(t, rig.Config{}, 3, "ingress,admin", "executor,callback,breaker")
	settings := c.Processes()[0].Env
	secrets := slices.DeleteFunc(slices.Clone(settings), func(setting string) bool { return strings.Contains(setting, "_URL=") })
	single := rig.Start(t, rig.Config{Embedded: true, Env: secrets})
	tenant, upstream, receiver := single.NewTenant(t), rig.NewUpstream(t, rig.Respond(http.StatusServiceUnavailable, "")), rig.NewUpstream(t)
	job := []string{"X-Webhook-Callback: " + receiver.URL, "X-Retry-Count: 10000", "X-Retry-Max-Delay: 500ms", keyed}
	id := tenant.Post(t, upstream.URL, "n=1", job...).Expect(t, http.StatusAccepted).ID()
	upstream.Await(t, 1)
	earlier := tenant.Get(t, upstream.URL).ID()
	single.Timeline(t, earlier)

	charges := rig.NewUpstream(t, rig.Respond(http.StatusCreated, "charged once"))
	charge := []string{"X-Proxy-Idempotency-Key: order_790", "X-Proxy-Idempotency-TTL: 1h"}
	tenant.Post(t, charges.URL, "n=2", charge...).Expect(t, http.StatusCreated)
	file := filepath.Join(t.TempDir(), "backup")
	single.CLI(t, "backup", file)
	single.Stop(t)
	upstream.Script(rig.Respond(http.StatusOK, "charged"))
	restoreAsServersStart(t, c, file)
	tenant.Gateway = c.Up(t).Gateway

	callback, attempts := receiver.Await(t, 1), upstream.Seen()
	assert.Equal(t, id, callback.Header.Get("X-MirApi-Job-Id"))
	assert.Equal(t, "charged", callback.Body)
	assert.Equal(t, "order_789", attempts[len(attempts)-1].Header.Get("Idempotency-Key"))
	again := tenant.Post(t, upstream.URL, "n=1", job...).Expect(t, http.StatusAccepted)
	assert.Equal(t, id, again.Header.Get("X-MirApi-Job-Id"), "the job's key came along")
	assert.Equal(t, "charged once", tenant.Post(t, charges.URL, "n=2", charge...).Expect(t, http.StatusCreated).Body)
	tenant.Post(t, charges.URL, "n=3", charge...).Expect(t, http.StatusUnprocessableEntity)
	assert.Len(t, charges.Seen(), 1, "so did the waiting call's")
	c.Timeline(t, earlier)
	for _, stream := range []string{"MIRAPI_JOBS", "MIRAPI_JOURNAL", "KV_" + broker.StampBucket} {
		settledStream(t, c, stream)
	}
}
