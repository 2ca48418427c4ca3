package gateway

import (
	"context"
	"fmt"
	"time"
)

const (
	devTenant   = "dev"
	devKeyLabel = "mirapi dev"
)

// CreateDevKey returns a key that may be printed, because it works only until the next start on the same data.
func (g *Gateway) CreateDevKey(ctx context.Context) (string, error) {
	if _, err := g.registry.EnsureTenant(ctx, devTenant); err != nil {
		return "", err
	}
	created, err := g.registry.CreateKey(ctx, devTenant, devKeyLabel, time.Time{})
	return created.Secret, err
}

func (g *Gateway) revokeDevKeys(ctx context.Context) error {
	for _, key := range g.registry.Keys(devTenant) {
		if key.Label != devKeyLabel || !key.Revoked.IsZero() {
			continue
		}
		if _, err := g.registry.RevokeKey(ctx, key.ID()); err != nil {
			return fmt.Errorf("revoke the key %s, which mirapi dev printed: %w", key.ID(), err)
		}
		g.log.Info("revoked a key that mirapi dev printed", "key_id", key.ID())
	}
	return nil
}
