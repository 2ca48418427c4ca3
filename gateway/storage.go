package gateway

import (
	"context"
	"fmt"

	"mirapi/internal/broker"
	"mirapi/internal/seal"
	"mirapi/internal/state/localstate"
)

// openStorage gives the node its secret, its broker and its state store.
func (g *Gateway) openStorage(ctx context.Context) (err error) {
	if g.config.Secret != "" {
		if g.secret, err = seal.ParseSecret(g.config.Secret); err != nil {
			return fmt.Errorf("MIRAPI_SECRET: %w", err)
		}
	}
	if g.config.Cluster.NATSURL != "" {
		err = g.joinCluster(ctx)
	} else {
		err = g.embed(ctx)
	}
	if err != nil {
		return err
	}
	if g.config.Cluster.RedisURL != "" {
		return g.openRedis(ctx)
	}
	g.store, err = localstate.Open(ctx, localstate.Config{
		Broker: g.broker, Secret: g.secret, Log: g.log, MaxCache: int64(g.config.MaxCache), MaxRetained: g.config.maxRetainedBytes(),
	})
	return err
}

// embed takes the data directory, makes the secrets that the environment did not give, and starts NATS in it.
func (g *Gateway) embed(ctx context.Context) error {
	dir := g.config.DataDir
	unlock, err := dir.Lock()
	if err != nil {
		return err
	}
	g.onStop(unlock)
	if g.config.Secret == "" {
		if g.secret, err = dir.Secret(); err != nil {
			return err
		}
	}
	if g.broker, err = broker.Embed(string(dir), g.log); err != nil {
		return err
	}
	g.onStop(g.broker.Close)
	if err := g.broker.Verify(ctx, g.secret); err != nil {
		return fmt.Errorf("the data directory %s: %w", dir, err)
	}
	if g.config.AdminToken == "" {
		if g.config.AdminToken, err = dir.EnsureAdminToken(); err != nil {
			return err
		}
	}
	return dir.SetAdminURL(g.AdminURL())
}
