package main

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"strings"

	"mirapi/gateway"
	"mirapi/internal/datadir"
)

type serveCommand struct {
	gateway.Config `embed:""`
}

func (c *serveCommand) Help() string {
	return "MIRAPI_SECRET (32 bytes, base64) encrypts what the gateway stores, and MIRAPI_ADMIN_TOKEN opens its admin API. " +
		"Without them it makes its own, in the data directory. A node of a cluster needs both."
}

func (c *serveCommand) Run(ctx context.Context) error {
	c.DataDir = cmp.Or(c.DataDir, datadir.Default)
	node, err := start(ctx, c.Config)
	if err != nil {
		return err
	}
	return node.Wait(ctx)
}

func start(ctx context.Context, config gateway.Config) (*gateway.Gateway, error) {
	config.Secret = strings.TrimSpace(os.Getenv("MIRAPI_SECRET"))
	config.AdminToken = strings.TrimSpace(os.Getenv("MIRAPI_ADMIN_TOKEN"))
	tuneRuntime()
	config.Version = buildVersion()
	return gateway.Start(ctx, config, slog.NewJSONHandler(os.Stderr, nil))
}
