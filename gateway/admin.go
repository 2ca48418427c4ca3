package gateway

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"mirapi/internal/httpserver"
	"mirapi/services/admin"
	"mirapi/services/admin/console"
	"mirapi/services/admin/operate"
)

// adminParts is what the node keeps of its admin service. It is empty without the admin role.
type adminParts struct {
	operations *operate.Operations
	console    *console.Console
}

// startAdmin serves the admin port: health and metrics on every node, and the rest with the admin role.
func (g *Gateway) startAdmin(ctx context.Context) (err error) {
	config := admin.Config{Token: g.config.AdminToken, Ready: g.readiness, Metrics: g.telemetry.Metrics, Log: g.log}
	if g.config.Cluster.has(roleAdmin) {
		g.admin.operations, err = operate.New(ctx, operate.Config{
			Broker: g.broker, Secret: g.secret, Registry: g.registry, Circuits: g.circuits, Jobs: g.jobs.store, Log: g.log,
		})
		if err != nil {
			return err
		}
		g.run("replays", g.admin.operations.Run)
		g.admin.console = g.startConsole()
		config.Operations, config.Console = g.admin.operations, g.admin.console
	}
	server := &http.Server{
		Handler:           admin.Handler(config),
		TLSConfig:         g.adminListener.tls,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(g.log.Handler(), slog.LevelDebug),
	}
	g.run("admin port", func(ctx context.Context) error {
		server.BaseContext = func(net.Listener) context.Context { return ctx } // a tail would never drain
		return httpserver.Serve(ctx, server, g.adminListener, time.Second)
	})
	return nil
}

func (g *Gateway) readiness() error {
	switch {
	case !g.ready.Load():
		return errors.New("the node is starting or stopping")
	case g.broker.Lost():
		return errors.New("the node has lost NATS")
	}
	return nil
}
