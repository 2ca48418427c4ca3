package gateway

import (
	"context"
	"log/slog"

	"mirapi/events"
	"mirapi/internal/telemetry"
)

func (g *Gateway) startTelemetry(ctx context.Context, logs slog.Handler) (err error) {
	if g.telemetry, err = telemetry.New(ctx, telemetry.Config{Version: g.config.Version, Stderr: logs}); err != nil {
		return err
	}
	g.log = g.telemetry.Log
	g.onStop(g.telemetry.Close)
	return nil
}

func (g *Gateway) watchGauges(context.Context) error {
	sources := telemetry.Sources{
		JournalLost:          g.journal.Lost,
		Circuits:             g.circuits.List,
		Stores:               g.storeUse,
		IdempotencyEvictions: func() int64 { return g.store.RetentionStats().EvictionCount },
		Connections:          g.connections.Stats,
		Buffered: func() telemetry.Use {
			return telemetry.Use{Used: g.budget.Used(), Limit: int64(g.config.MaxBuffered)}
		},
	}
	if g.jobs.store != nil {
		sources.Jobs = g.jobCounts
	}
	return g.telemetry.Watch(sources)
}

func (g *Gateway) jobCounts() telemetry.Jobs {
	f := g.jobs.store.Figures()
	return telemetry.Jobs{
		Waiting: f.Waiting, Running: f.Running, Failed: f.Failed, Overdue: f.OldestDue,
		Undelivered: f.UndeliveredCallbacks, SetAside: f.SetAside,
	}
}

func (g *Gateway) storeUse(ctx context.Context) map[string]telemetry.Use {
	retention := g.store.RetentionStats()
	uses := map[string]telemetry.Use{"idempotency": {Used: retention.Bytes, Limit: retention.MaxBytes}}
	if g.jobs.store != nil {
		f := g.jobs.store.Figures()
		uses["jobs"] = telemetry.Use{Used: f.StoredBytes, Limit: f.MaxBytes}
	}
	if info, err := g.broker.StreamInfo(ctx, events.JournalStream); err == nil {
		uses["journal"] = telemetry.Use{Used: int64(info.State.Bytes), Limit: info.Config.MaxBytes}
	}
	return uses
}
