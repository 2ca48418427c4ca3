package journal

import (
	"context"
	"encoding/hex"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"mirapi/events"
)

// LogTrouble returns a listener that writes one line for each request that was refused, failed or was rescued.
// Requests without a valid key get ten lines a second at most, or anyone could fill the log. Metrics count them all.
func LogTrouble(log *slog.Logger) Observer {
	strangers := rate.NewLimiter(10, 100)
	return func(event *events.Event) {
		finished := event.GetFinished()
		level := slog.LevelInfo
		switch finished.GetOutcome() {
		case events.Outcome_FAILED:
			level = slog.LevelWarn
		case events.Outcome_RESCUED, events.Outcome_REFUSED:
		default:
			return
		}
		if event.GetTenant() == "" && !strangers.Allow() {
			return
		}
		attrs := []slog.Attr{
			slog.String("request_id", events.IDOf(event.GetRequestId()).String()),
			slog.Int("status", int(finished.GetStatus())),
			slog.Int("attempts", int(finished.GetAttempts())),
			slog.Int64("duration_ms", time.Duration(finished.GetDurationNanos()).Milliseconds()),
		}
		optional := func(name, value string) {
			if value != "" {
				attrs = append(attrs, slog.String(name, value))
			}
		}
		optional("tenant", event.GetTenant())
		optional("method", finished.GetMethod())
		optional("host", finished.GetHost())
		optional("code", finished.GetCode())
		optional("trace_id", hex.EncodeToString(finished.GetTraceId()))
		if rescue := finished.GetRescue(); rescue != events.Rescue_NO_RESCUE {
			attrs = append(attrs, slog.String("rescue", events.Label(rescue)))
		}
		if hosts := finished.GetMaybeApplied(); len(hosts) > 0 {
			attrs = append(attrs, slog.Any("maybe_applied", hosts))
		}
		log.LogAttrs(context.Background(), level, "request "+events.Label(finished.GetOutcome()), attrs...)
	}
}
