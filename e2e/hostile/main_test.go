// Package hostile_test sends a gateway of its own the worst input that callers and upstreams can give it.
// MIRAPI_TEST_FULL=1 raises the counts from dozens to thousands.
package hostile_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m, rig.Config{}) }

const (
	mib = 1 << 20
	// usualMemory is the cap for input that the gateway has no reason to hold.
	usualMemory = 300 * mib
	// slack allows for what comes and goes by itself. Each test makes many more calls than this.
	slack = 12
)

// size picks a number for the short form or the full one.
func size(short, full int) int {
	if os.Getenv("MIRAPI_TEST_FULL") != "" {
		return full
	}
	return short
}

// withstand runs load against a new gateway. Meanwhile another tenant's calls must all succeed and each process must
// stay under the memory cap, or it is killed. Afterwards goroutines and open files must fall back to where they were.
func withstand(t *testing.T, config rig.Config, memoryCap int, load func(t *testing.T, c *rig.Tenant)) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("this test reads peak memory from /proc")
	}
	if rig.Race() {
		memoryCap *= 6 // the detector's shadow memory
	}
	gateway := rig.Start(t, config)
	hostile, bystander, upstream := gateway.NewTenant(t), gateway.NewTenant(t), rig.NewUpstream(t)
	gateway.Timeline(t, bystander.Post(t, upstream.URL, "n=1").Expect(t, 200).ID())
	before := measure(t, gateway)

	ctx, stop := context.WithCancel(t.Context())
	var watchers sync.WaitGroup
	watchers.Go(func() { keepCalling(ctx, t, bystander, upstream) })
	watchers.Go(func() { capMemory(ctx, t, gateway, memoryCap) })
	t.Run("load", func(t *testing.T) { load(t, hostile) })
	stop()
	watchers.Wait()

	var after usage
	defer func() { t.Logf("before %+v, after %+v", before, after) }()
	rig.WaitUntil(t, "goroutines and files to be released", func() bool {
		after = measure(t, gateway)
		return after.goroutines <= before.goroutines+slack && after.files <= before.files+slack
	})
	hostile.Post(t, upstream.URL, "n=1").Expect(t, 200)
}

func keepCalling(ctx context.Context, t *testing.T, c *rig.Tenant, upstream *rig.Upstream) {
	var calls int
	var slowest time.Duration
	for ; calls == 0 || ctx.Err() == nil; calls++ {
		start := time.Now()
		reply, err := c.Try(t.Context(), rig.Request{Target: upstream.URL, Body: "n=1"})
		if !assert.NoError(t, err, "another tenant's call") || !assert.Equal(t, 200, reply.Status, "another tenant got %s", reply) {
			return
		}
		slowest = max(slowest, time.Since(start))
		time.Sleep(100 * time.Millisecond)
	}
	t.Logf("another tenant made %d calls; the slowest took %v", calls, slowest.Round(time.Millisecond))
}

var peakMemory = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

func capMemory(ctx context.Context, t *testing.T, gateway *rig.Gateway, limit int) {
	peak := 0
	for last := false; !last; time.Sleep(100 * time.Millisecond) {
		last = ctx.Err() != nil
		for _, process := range gateway.Processes() {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID())) // a process that ended fails the test anyway
			peak = max(peak, number(peakMemory, string(status))<<10)
		}
		if !assert.LessOrEqual(t, peak/mib, limit/mib, "MiB of resident memory") {
			gateway.Kill()
			return
		}
	}
	assert.Positive(t, peak)
	t.Logf("resident memory peaked at %d MiB", peak/mib)
}

// number returns the pattern's first group as a number, or 0.
func number(pattern *regexp.Regexp, text string) (value int) {
	if match := pattern.FindStringSubmatch(text); match != nil {
		value, _ = strconv.Atoi(match[1]) // the group is digits
	}
	return value
}

type usage struct{ goroutines, files int }

var (
	goroutines = regexp.MustCompile(`(?m)^mirapi_goroutines\S* (\d+)$`)
	openFiles  = regexp.MustCompile(`(?m)^mirapi_process_open_fds\S* (\d+)$`)
)

func measure(t *testing.T, gateway *rig.Gateway) (total usage) {
	t.Helper()
	for _, page := range gateway.Metrics(t) {
		total.goroutines += number(goroutines, page)
		total.files += number(openFiles, page)
	}
	require.Positive(t, min(total.goroutines, total.files), "the metrics have no such figures")
	return total
}

// flood opens count sockets and then writes to all at once. A write may fail: the gateway need not read to the end.
func flood(t *testing.T, c *rig.Tenant, count int, write func(n int, socket io.Writer)) []*rig.Socket {
	sockets := make([]*rig.Socket, count)
	for n := range sockets {
		sockets[n] = c.Gateway.Dial(t)
	}
	for n, socket := range sockets {
		go write(n, socket)
	}
	return sockets
}

// sending writes the same text to each socket.
func sending(text string) func(int, io.Writer) {
	data := []byte(text)
	return func(_ int, socket io.Writer) { _, _ = socket.Write(data) }
}

// repeat writes text with a pause between, until the other side has had enough.
func repeat(w io.Writer, text string, pause time.Duration) {
	for data := []byte(text); ; time.Sleep(pause) {
		if _, err := w.Write(data); err != nil {
			return
		}
	}
}

// requireClosed reads to the end of each socket, which must come within the time.
func requireClosed(t *testing.T, sockets []*rig.Socket, within time.Duration) {
	t.Helper()
	deadline := time.Now().Add(within)
	for _, socket := range sockets {
		require.NoError(t, socket.SetReadDeadline(deadline))
		_, err := io.Copy(io.Discard, socket)
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded, "the gateway kept the connection open")
	}
}

// endless is a step that sends a reply with no end.
func endless(text string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		rig.Chunk("", header...)(w, r)
		repeat(w, text, 0)
	}
}
