// Package gateway wires the services into one running node.
package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"

	"mirapi/internal/broker"
	"mirapi/internal/budget"
	"mirapi/internal/call"
	"mirapi/internal/circuit"
	"mirapi/internal/connlimit"
	"mirapi/internal/journal"
	"mirapi/internal/neighbours"
	"mirapi/internal/outbound"
	"mirapi/internal/registry"
	"mirapi/internal/seal"
	"mirapi/internal/state"
	"mirapi/internal/tally"
	"mirapi/internal/telemetry"
	"mirapi/services/breaker"
	"mirapi/services/executor"
	"mirapi/services/ingress"
)

// Gateway is one running node. It has no global state, so one process can hold several.
type Gateway struct {
	parts
	config Config
	log    *slog.Logger
	// ready is true from the end of Start until the node begins to stop.
	ready atomic.Bool

	callListener, adminListener listener
	neighbours                  neighbours.Config

	secret      seal.Secret
	telemetry   *telemetry.Telemetry
	broker      *broker.Broker
	store       state.Store
	registry    *registry.Registry
	circuits    *circuit.Circuits
	journal     *journal.Writer
	budget      *budget.Budget
	client      *outbound.Client
	connections *connlimit.Limiter
	// engine is nil on a node without the executor role. executor is the engine, or the way to one.
	engine   *executor.Engine
	executor call.Executor
	jobs     jobParts
	admin    adminParts
}

// Start starts a node, and returns when it takes calls. ctx bounds the start only. logs gets every log line.
func Start(ctx context.Context, config Config, logs slog.Handler) (*Gateway, error) {
	g := &Gateway{config: config, failed: make(chan error, 1), budget: budget.New(int64(config.MaxBuffered))}
	for _, step := range []func(context.Context) error{
		func(ctx context.Context) error { return g.startTelemetry(ctx, logs) },
		g.openPorts,
		g.openStorage,
		g.startShared,
		g.revokeDevKeys,
		g.handOverReplies,
		g.startExecutor,
		g.startJobs,
		g.startBreaker,
		g.startAdmin,
		g.startIngress,
		g.watchGauges,
	} {
		if err := step(ctx); err != nil {
			g.stop()
			return nil, err
		}
	}
	g.ready.Store(true)
	attrs := []slog.Attr{slog.String("admin_listen", g.adminListener.Addr().String()), slog.String("version", config.Version)}
	if g.config.Cluster.has(roleIngress) {
		attrs = append(attrs, slog.String("listen", g.callListener.Addr().String()))
	}
	g.log.LogAttrs(ctx, slog.LevelInfo, "ready", attrs...)
	return g, nil
}

// Wait runs the node until ctx ends or a part of it fails. Then it drains and stops.
func (g *Gateway) Wait(ctx context.Context) (err error) {
	select {
	case <-ctx.Done():
	case err = <-g.failed:
	}
	g.ready.Store(false)
	g.log.Info("stopping")
	g.stop()
	return err
}

// URL returns the base URL for calls.
func (g *Gateway) URL() string { return g.callListener.url() }

// AdminURL returns the base URL of the admin API.
func (g *Gateway) AdminURL() string { return g.adminListener.url() }

// openPorts comes before the storage, so that a taken port stops the start before anything is written.
func (g *Gateway) openPorts(context.Context) (err error) {
	c := &g.config
	if c.Cluster.has(roleIngress) {
		if g.callListener, err = g.listen("--listen", c.Listen, c.TLSCert, c.TLSKey); err != nil {
			return err
		}
	}
	if g.adminListener, err = g.listen("--admin-listen", c.AdminListen, c.AdminTLSCert, c.AdminTLSKey); err != nil {
		return err
	}
	descriptorLimit, err := connlimit.ProcessLimit()
	if err != nil {
		return fmt.Errorf("read the limit on file descriptors: %w", err)
	}
	g.connections = connlimit.New(descriptorLimit)
	g.client, err = g.newClient()
	return err
}

// startShared starts what every role stands on.
func (g *Gateway) startShared(ctx context.Context) (err error) {
	g.run("outbound client", g.client.Run)
	g.run("state store", g.store.Run)
	if g.registry, err = registry.Open(ctx, g.broker, g.secret, g.log); err != nil {
		return err
	}
	g.run("registry", g.registry.Run)
	if g.circuits, err = circuit.Open(ctx, g.broker); err != nil {
		return err
	}
	g.run("circuits", g.circuits.Run)
	counter := tally.NewCounter()
	observers := journal.Observers{
		Counters:  []journal.Observer{g.telemetry.Observe, counter.Observe},
		Listeners: []journal.Observer{journal.LogTrouble(g.log), g.observeForJobs},
	}
	if g.journal, err = journal.NewWriter(ctx, g.broker, g.log, observers); err != nil {
		return err
	}
	g.run("tally", func(ctx context.Context) error { return counter.Run(ctx, g.broker, g.journal.Lost) })
	g.run("journal", g.journal.Run)
	return nil
}

func (g *Gateway) startExecutor(ctx context.Context) error {
	if g.config.Cluster.has(roleExecutor) {
		g.engine = executor.New(executor.Config{
			Client: g.client, Circuits: g.circuits, Journal: g.journal, Cache: g.store, Flow: g.store, Locks: g.store, Budget: g.budget,
			Credentials: g.registry, Tracer: g.telemetry.Tracer,
			MaxTimeout: g.config.MaxTimeout, MaxBody: int64(g.config.MaxBody),
		})
		g.executor = g.engine
	}
	return g.startCallQueue(ctx)
}

func (g *Gateway) startBreaker(context.Context) error {
	if g.config.Cluster.has(roleBreaker) {
		g.run("breaker", breaker.New(breaker.Config{Broker: g.broker, Circuits: g.circuits, Log: g.log}).Run)
	}
	return nil
}

func (g *Gateway) startIngress(context.Context) error {
	if g.config.Cluster.has(roleIngress) {
		g.run("ingress", ingress.New(ingress.Config{
			Listener: g.callListener.TCPListener, TLS: g.callListener.tls,
			Broker: g.broker, Secret: g.secret, Registry: g.registry, Locks: g.store,
			Executor: g.executor, Jobs: g.jobs.store, Client: g.client, Budget: g.budget, Journal: g.journal,
			Connections: g.connections, Tracer: g.telemetry.Tracer, Log: g.log,
			MaxBody: int64(g.config.MaxBody), MaxTimeout: g.config.MaxTimeout, DrainTimeout: g.config.DrainTimeout,
		}).Run)
	}
	return nil
}
