package journal_test

import (
	"context"
	"log/slog"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"mirapi/events"
	"mirapi/internal/broker/brokertest"
	"mirapi/internal/journal"
	"mirapi/internal/seal"
	"mirapi/internal/tally"
	"mirapi/internal/telemetry"
)

// BenchmarkCall measures all that the journal does for a call, down to the file store and the index.
// Run it with -cpu 1, and read cpu-ns/op.
func BenchmarkCall(b *testing.B) {
	log, nats := slog.New(slog.DiscardHandler), brokertest.New(b)
	metrics, err := telemetry.New(b.Context(), telemetry.Config{Stderr: slog.DiscardHandler})
	require.NoError(b, err)
	w, err := journal.NewWriter(b.Context(), nats, log, journal.Observers{
		Counters:  []journal.Observer{metrics.Observe, tally.NewCounter().Observe},
		Listeners: []journal.Observer{journal.LogTrouble(log)},
	})
	require.NoError(b, err)
	ctx, stop := context.WithCancel(b.Context())
	stopped := make(chan error)
	go func() { stopped <- w.Run(ctx) }()
	r, err := journal.NewReader(ctx, nats, log)
	require.NoError(b, err)
	go func() { stopped <- r.Run(ctx) }()
	cipher := journal.NewCipher(seal.NewSecret())
	const host = "api.example.com:443"
	id := events.NewID()
	first := &events.Accepted{Method: "POST", Host: host, BodyBytes: 1024}
	steps := []*events.Event{
		{Step: &events.Event_Accepted{Accepted: first}},
		{Step: &events.Event_Attempt{Attempt: &events.Attempt{Number: 1, Host: host, Status: 200, DurationNanos: 1e6}}},
		ending(&events.Finished{Status: 200, Attempts: 1, DurationNanos: 1e6, AddedNanos: 2e4, Method: "POST", Host: host}),
	}
	b.ReportAllocs()
	b.ResetTimer()
	began := cpuTime(b)
	for i := range b.N {
		first.SealedPath = cipher.AppendSealedPath(first.GetSealedPath()[:0], id, "/v1/charges")
		w.CountAttempt("acme", host, 0, false)
		for _, step := range steps {
			step.RequestId, step.Tenant, step.AtUnixNano = id[:], "acme", int64(i)
			w.Record(step)
		}
		if i%1000 == 0 {
			time.Sleep(5 * time.Millisecond) // as waits for the network would, this lets the writer and NATS keep up
		}
	}
	stop()
	require.NoError(b, <-stopped)
	require.NoError(b, <-stopped)
	require.Zero(b, w.Lost())
	b.ReportMetric(float64(cpuTime(b)-began)/float64(b.N), "cpu-ns/op")
}

func cpuTime(b *testing.B) int64 {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}
