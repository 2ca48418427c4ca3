package jobs_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

var (
	crashJobs  = flag.Int("crash.jobs", 600, "how many jobs the crash test has accepted")
	crashKills = flag.Int("crash.kills", 3, "how often the crash test kills the gateway")
)

// bank is an upstream that charges once for each idempotency key. An order is charged twice if it comes under two.
type bank struct {
	mu       sync.Mutex
	receipts map[string]string
	charges  map[string]int
	repeats  int
}

func (b *bank) charge(w http.ResponseWriter, r *http.Request) {
	if rand.IntN(10) == 0 {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	key, order := r.Header.Get("Idempotency-Key"), r.URL.Query().Get("order")
	b.mu.Lock()
	if _, known := b.receipts[key]; known && key != "" {
		b.repeats++
	} else {
		b.receipts[key] = "receipt for " + order
		b.charges[order]++
	}
	receipt := b.receipts[key]
	b.mu.Unlock()
	time.Sleep(rand.N(30 * time.Millisecond)) // so that kills fall between a charge and its answer
	rig.Respond(http.StatusOK, receipt)(w, r)
}

func TestKillsLoseNoJobAndChargeNoneTwice(t *testing.T) {
	t.Parallel()
	// The store is small enough that the stream is trimmed between the kills, and killed while it is.
	g := rig.Start(t, rig.Config{Flags: []string{fmt.Sprintf("--max-store=%dKiB", 3**crashJobs)}})
	b := &bank{receipts: map[string]string{}, charges: map[string]int{}}
	c, upstream, receiver := g.NewTenant(t), rig.NewUpstream(t, b.charge), rig.NewUpstream(t)

	// Every other order has a key, and is sent until it is accepted. One without is not sent again: its caller
	// cannot know whether it was.
	var accepted sync.Map
	var orders, count atomic.Int64
	var callers sync.WaitGroup
	var killsDone atomic.Bool
	for range 16 {
		callers.Go(func() {
			for t.Context().Err() == nil && (count.Load() < int64(*crashJobs) || !killsDone.Load()) {
				n := orders.Add(1)
				order := strconv.FormatInt(n, 10)
				request := rig.Request{Target: upstream.URL + "/?order=" + order, Body: "amount=1", Header: []string{
					callbackTo(receiver), "X-Retry-Count: 20", "X-Retry-Delay: 10ms", "X-Proxy-Idempotency-TTL: 1h",
				}}
				if n%2 == 0 {
					request.Header = append(request.Header, "X-Proxy-Idempotency-Key: order_"+order)
				}
				for again := true; again; again = n%2 == 0 && t.Context().Err() == nil {
					if reply, err := c.Try(t.Context(), request); err == nil && reply.Status == http.StatusAccepted {
						accepted.Store(reply.Header.Get("X-MirApi-Job-Id"), order)
						count.Add(1)
						break
					}
					time.Sleep(50 * time.Millisecond)
				}
			}
		})
	}
	stretch := *crashJobs / (*crashKills + 1)
	for kill := range *crashKills {
		at := int64(kill*stretch + stretch/2 + rand.IntN(stretch))
		for deadline := time.Now().Add(rig.Patience); count.Load() < at; time.Sleep(time.Millisecond) {
			require.True(t, time.Now().Before(deadline), "jobs are no longer accepted")
		}
		g.Kill()
		g.Restart(t)
	}
	killsDone.Store(true)
	callers.Wait()

	jobs := func(filter ...string) string {
		return strings.TrimSpace(g.CLI(t, append([]string{"jobs", "count"}, filter...)...))
	}
	rig.WaitUntil(t, "every callback", func() bool { return jobs("--callback", "pending") == "0" })
	assert.Equal(t, jobs(), jobs("--state", "answered", "--callback", "delivered"))
	receipts := map[string]string{}
	for _, callback := range receiver.Seen() {
		receipts[callback.Header.Get("X-MirApi-Job-Id")] = callback.Body
	}
	for id, order := range accepted.Range {
		require.Equal(t, fmt.Sprint("receipt for ", order), receipts[id.(string)], "the callback of job %s", id)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for order, charges := range b.charges {
		require.Equal(t, 1, charges, "charges for order %s", order)
	}
	assert.Equal(t, strconv.Itoa(len(b.charges)), jobs(), "one job for each order")
	t.Logf("%d jobs accepted, %d kills, %d attempts repeated under their key, %d callbacks repeated",
		count.Load(), *crashKills, b.repeats, receiver.Count()-len(receipts))
}
