package redisstate

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/internal/certtest"
	"mirapi/internal/freeport"
	"mirapi/internal/seal"
	"mirapi/internal/state"
	"mirapi/internal/state/statetest"
)

func TestBadURLsAreRefusedWithoutShowingThePassword(t *testing.T) {
	t.Parallel()
	for _, url := range []string{
		"", "127.0.0.1:1", "http://:hunter2@127.0.0.1:1", "redis://:hunter2@127.0.0.1:port", "redis://:hunter2@127.0.0.1:1?colour=red",
	} {
		_, err := Open(t.Context(), config(url))
		require.ErrorContains(t, err, "--redis-url")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestPasswordAndTLS(t *testing.T) {
	t.Parallel()
	cert, key := certtest.Files(t)
	server := newServer(t, "port 0", "tls-port {port}", "tls-auth-clients no", "tls-cert-file "+cert, "tls-key-file "+key,
		"requirepass hunter2").start(t)

	settings := config("rediss://:hunter2@" + server.addr)
	_, err := Open(t.Context(), settings)
	require.ErrorContains(t, err, "certificate")

	settings.CAFile = cert
	statetest.Hold(t, open(t, settings), statetest.NewClaim(true))

	settings.URL = "rediss://:wrong@" + server.addr
	_, err = Open(t.Context(), settings)
	require.ErrorContains(t, err, "WRONGPASS")
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	master := newServer(t, "repl-diskless-sync-delay 0").start(t)
	replica := newServer(t, "replicaof 127.0.0.1 "+freeport.Port(master.addr)).start(t)
	statetest.WaitUntil(t, func() bool {
		return strings.Contains(master.Info(t.Context(), "replication").Val(), "state=online")
	}, "the replica follows")
	sentinel := newServer(t, "sentinel monitor main 127.0.0.1 "+freeport.Port(master.addr)+" 1",
		"sentinel down-after-milliseconds main 2000", "sentinel failover-timeout main 3000").start(t, "--sentinel")
	s := open(t, config(sentinel.url()+"?master_name=main"))
	claim, shared := statetest.NewClaim(true), statetest.NewShared(10)
	statetest.Leave(t, s, claim, keep(shared))
	statetest.WaitUntil(t, func() bool {
		known, _ := sentinel.Do(t.Context(), "SENTINEL", "REPLICAS", "main").Slice()
		return len(known) == 1 && strings.HasPrefix(replica.Get(t.Context(), s.name("lock", claim.Key[:state.DigestBytes])).Val(), kindShared)
	}, "the replica is known, and has the reply")

	master.kill()
	awaitAway(t, true, s)
	awaitAway(t, false, s)
	assert.Equal(t, shared, statetest.Replay(t, s, claim))
}

func TestConformanceOnACluster(t *testing.T) {
	t.Parallel()
	var shards []*server
	for _, slots := range [][2]int{{0, 8191}, {8192, 16383}} {
		bus := freeport.Port(freeport.Addr())
		shard := newServer(t, "cluster-enabled yes", "cluster-port "+bus).start(t)
		require.NoError(t, shard.ClusterAddSlotsRange(t.Context(), slots[0], slots[1]).Err())
		for _, other := range shards {
			require.NoError(t, other.Do(t.Context(), "CLUSTER", "MEET", "127.0.0.1", freeport.Port(shard.addr), bus).Err())
		}
		shards = append(shards, shard)
	}
	for _, shard := range shards {
		statetest.WaitUntil(t, func() bool {
			return strings.Contains(shard.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
		}, "the cluster forms")
	}
	statetest.Run(t, func(t *testing.T) statetest.Nodes {
		settings := config(shards[0].url() + "?addr=" + shards[1].addr)
		settings.Secret = seal.NewSecret() // which gives each test keys of its own
		return statetest.Nodes{A: open(t, settings), B: open(t, settings)}
	})
}
