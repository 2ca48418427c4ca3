package faults

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

// fault breaks a cluster for a while. Whatever it has stopped is started again afterwards.
type fault struct {
	name string
	// harmless says that no waiting call may fail.
	harmless bool
	inflict  func(*testing.T, *rig.Cluster)
}

// outage is how long a fault lasts. The long one outlasts every timeout short of a lock's lease.
func outage() { time.Sleep(pick(2*time.Second, 15*time.Second)) }

// twoOfEach returns two nodes for each entry of roles, on three NATS servers.
func twoOfEach(t *testing.T, roles ...string) *rig.Cluster {
	if !long && !rig.Race() { // several such clusters at once would starve each other
		t.Parallel()
	}
	return rig.NewCluster(t, rig.Config{}, 3, slices.Repeat(roles, 2)...)
}

// threeKinds has every role, in fewer processes.
var threeKinds = []string{"ingress", "executor", "callback,breaker,admin"}

func underLoad(t *testing.T, c *rig.Cluster, faults ...fault) {
	c.Up(t)
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			load := startLoad(t, c)
			load.awaitHealth()
			for range pick(1, 2) {
				f.inflict(t, c)
				c.Up(t)
				load.awaitHealth()
			}
			load.finish()
			if f.harmless {
				assert.Empty(t, load.failed)
			}
		})
	}
}

func kill(role string, harmless bool) fault {
	return fault{"kill " + role, harmless, func(_ *testing.T, c *rig.Cluster) {
		c.Nodes(role)[0].Kill()
		outage()
	}}
}

func TestKilledNodes(t *testing.T) {
	underLoad(t, twoOfEach(t, rig.Roles...),
		kill("callback", true), kill("breaker", true), kill("admin", true), kill("executor", false), kill("ingress", false))
}

func TestKilledServers(t *testing.T) {
	underLoad(t, twoOfEach(t, threeKinds...),
		fault{"kill the NATS leader of the jobs", true, killLeader("MIRAPI_JOBS")},
		fault{"kill the NATS leader of the calls", true, killLeader("MIRAPI_CALLS")},
		fault{"kill Redis", false, func(_ *testing.T, c *rig.Cluster) {
			c.Redis.Kill()
			outage()
		}})
}

func killLeader(name string) func(*testing.T, *rig.Cluster) {
	return func(t *testing.T, c *rig.Cluster) {
		info := settledStream(t, c, name)
		leader, err := strconv.Atoi(strings.TrimPrefix(info.Cluster.Leader, "nats"))
		require.NoError(t, err)
		c.NATS[leader].Kill()
		outage()
	}
}

// awaitJetStream waits until the servers can hold a stream of three replicas.
func awaitJetStream(t *testing.T, c *rig.Cluster) jetstream.JetStream {
	conn, err := nats.Connect(strings.Join(c.NATSAddrs, ","), nats.RetryOnFailedConnect(true))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	rig.WaitUntil(t, "JetStream", func() bool {
		_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "PROBE", Storage: jetstream.MemoryStorage, Replicas: 3})
		return err == nil
	})
	return js
}

// settledStream waits until the stream has a leader and two replicas that have caught up.
func settledStream(t *testing.T, c *rig.Cluster, name string) (info *jetstream.StreamInfo) {
	js := awaitJetStream(t, c)
	rig.WaitUntil(t, "three current replicas of "+name, func() bool {
		stream, err := js.Stream(t.Context(), name)
		if err != nil {
			return false
		}
		info = stream.CachedInfo()
		followers := info.Cluster.Replicas
		return info.Cluster.Leader != "" && len(followers) == 2 && followers[0].Current && followers[1].Current
	})
	return info
}

func TestPausedAndRestartedNodes(t *testing.T) {
	underLoad(t, twoOfEach(t, threeKinds...),
		fault{"restart the executors in turn", true, restart("executor")},
		fault{"restart every node in turn", false, restart(threeKinds...)},
		fault{"pause an executor", false, func(_ *testing.T, c *rig.Cluster) {
			c.Nodes("executor")[0].Signal(syscall.SIGSTOP)
			outage()
			c.Nodes("executor")[0].Signal(syscall.SIGCONT)
		}})
}

func restart(roles ...string) func(*testing.T, *rig.Cluster) {
	return func(t *testing.T, c *rig.Cluster) {
		for _, role := range roles {
			for _, node := range c.Nodes(role) {
				require.NoError(t, node.Stop())
				c.Up(t)
			}
		}
	}
}

func TestBadLinks(t *testing.T) {
	c := twoOfEach(t, threeKinds...)
	executorToNATS := reroute(t, c.Nodes("executor")[0], "MIRAPI_NATS_URL=nats://", c.NATSAddrs[0])
	ingressToNATS := reroute(t, c.Nodes("ingress")[0], "MIRAPI_NATS_URL=nats://", c.NATSAddrs[1])
	ingressToRedis := reroute(t, c.Nodes("ingress")[0], "MIRAPI_REDIS_URL=redis://", c.RedisAddr)
	underLoad(t, c,
		fault{"slow links to NATS and Redis", true, poison(slow, executorToNATS, ingressToNATS, ingressToRedis)},
		fault{"cut an executor from NATS", false, poison(cut, executorToNATS)},
		fault{"cut an ingress from NATS", false, poison(cut, ingressToNATS)},
		fault{"cut an ingress from Redis", false, poison(cut, ingressToRedis)})
}
