package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"mirapi/internal/broker"
	"mirapi/internal/callqueue"
	"mirapi/internal/neighbours"
	"mirapi/internal/pause"
	"mirapi/internal/state/localstate"
	"mirapi/internal/state/redisstate"
)

// Role is one of the services that a node can run.
type Role string

const (
	roleIngress  Role = "ingress"
	roleExecutor Role = "executor"
	roleCallback Role = "callback"
	roleBreaker  Role = "breaker"
	roleAdmin    Role = "admin"
)

// ClusterConfig makes the node one of several.
type ClusterConfig struct {
	Role []Role `default:"ingress,executor,callback,breaker,admin" enum:"ingress,executor,callback,breaker,admin" help:"The services that this node runs: any of ${enum}."`

	NATSURL   string `name:"nats-url" placeholder:"URL" help:"NATS servers to use in place of the embedded one, with commas between them."`
	NATSCreds string `name:"nats-creds" placeholder:"FILE" help:"A NATS credentials file."`
	NATSCA    string `name:"nats-ca" placeholder:"FILE" help:"PEM roots to trust for NATS."`
	NATSCert  string `name:"nats-cert" and:"nats-tls" placeholder:"FILE" help:"PEM certificate that identifies this node to NATS."`
	NATSKey   string `name:"nats-key" and:"nats-tls" placeholder:"FILE" help:"Its private key."`

	RedisURL string `name:"redis-url" placeholder:"URL" help:"Redis for locks, replies, the cache and flow limits."`
	RedisCA  string `name:"redis-ca" placeholder:"FILE" help:"PEM roots to trust for Redis."`
}

func (c *ClusterConfig) has(role Role) bool { return slices.Contains(c.Role, role) }

// Validate refuses a node that could not reach its other roles, or share its locks with them.
func (c *ClusterConfig) Validate() error {
	switch roles := len(slices.Compact(slices.Sorted(slices.Values(c.Role)))); {
	case roles == 0:
		return errors.New("--role names no role; leave it out to run them all")
	case c.NATSURL == "" && roles < len([]Role{roleIngress, roleExecutor, roleCallback, roleBreaker, roleAdmin}):
		return errors.New("--role needs --nats-url, since no other node can reach the embedded NATS server")
	case c.NATSURL != "" && c.RedisURL == "":
		return errors.New("--nats-url needs --redis-url, so that idempotency keys and flow limits hold across nodes")
	}
	return nil
}

// joinCluster sets g.broker, verifies the secret against it, and meets the other nodes.
func (g *Gateway) joinCluster(ctx context.Context) (err error) {
	if g.config.Secret == "" || g.config.AdminToken == "" {
		return errors.New("a node of a cluster needs MIRAPI_SECRET and MIRAPI_ADMIN_TOKEN, the same on every node; " +
			"make each with: openssl rand -base64 32")
	}
	c := &g.config.Cluster
	remote := broker.Remote{URL: c.NATSURL, CredsFile: c.NATSCreds, CAFile: c.NATSCA, CertFile: c.NATSCert, KeyFile: c.NATSKey}
	if g.broker, err = broker.Connect(ctx, remote, g.log); err != nil {
		return err
	}
	g.onStop(g.broker.Close)
	if err := g.broker.Verify(ctx, g.secret); err != nil {
		return fmt.Errorf("join the cluster: %w", err)
	}
	g.neighbours.Conn, g.neighbours.Secret = g.broker.Conn, g.secret
	node, err := neighbours.Join(g.neighbours)
	if err != nil {
		return err
	}
	g.run("neighbours", node.Run)
	return nil
}

// openRedis sets g.store.
func (g *Gateway) openRedis(ctx context.Context) (err error) {
	g.store, err = redisstate.Open(ctx, redisstate.Config{
		URL: g.config.Cluster.RedisURL, CAFile: g.config.Cluster.RedisCA,
		Secret: g.secret, Log: g.log, MaxCache: int64(g.config.MaxCache), MaxRetained: g.config.maxRetainedBytes(),
	})
	return err
}

// handOverReplies moves the keyed replies of a gateway that had no Redis into Redis. The node takes no calls until
// that is done, since a repeat would run again.
func (g *Gateway) handOverReplies(ctx context.Context) error {
	if g.config.Cluster.RedisURL == "" {
		return nil
	}
	for {
		err := localstate.HandOver(ctx, g.broker, g.secret, g.store)
		if err == nil {
			return nil
		}
		g.log.Warn("waiting to move the replies kept under idempotency keys into Redis", "error", err)
		if !pause.For(ctx, time.Second) {
			return ctx.Err()
		}
	}
}

// startCallQueue serves other nodes' calls with g.engine, or sets g.executor on an ingress that has no engine.
func (g *Gateway) startCallQueue(context.Context) error {
	config := callqueue.Config{Broker: g.broker, Secret: g.secret, Budget: g.budget, Tracer: g.telemetry.Tracer, Log: g.log}
	switch c := &g.config.Cluster; {
	case c.NATSURL == "":
	case c.has(roleExecutor):
		server, err := callqueue.NewServer(config, g.engine, g.config.DrainTimeout)
		if err != nil {
			return err
		}
		g.run("call queue", server.Run)
	case c.has(roleIngress):
		client, err := callqueue.NewClient(config)
		if err != nil {
			return err
		}
		g.executor = client
		g.run("call queue", client.Run)
	}
	return nil
}
