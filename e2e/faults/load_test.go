package faults

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"

	"mirapi/e2e/rig"
)

// load keeps plain calls, duplicated keyed charges and jobs going through every ingress, and notes what came of them.
type load struct {
	t       *testing.T
	bank    *bank
	callers []*rig.Tenant
	began   time.Time
	serial  atomic.Int64
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu sync.Mutex
	// successes counts, for each ingress, the good replies to each kind of request.
	successes [][kinds]int
	// failed holds what went wrong with waiting calls.
	failed          []string
	calls, unqueued int
	histories       map[string][]porcupine.Operation
	// jobs holds the order of each accepted job.
	jobs map[string]string
}

const (
	plainCalls = iota
	keyedCalls
	jobs
	kinds
)

func startLoad(t *testing.T, c *rig.Cluster) *load {
	l := &load{t: t, bank: newBank(t), began: time.Now(), histories: map[string][]porcupine.Operation{}, jobs: map[string]string{}}
	tenant := c.NewTenant(t)
	for _, ingress := range c.Nodes("ingress") {
		l.callers = append(l.callers, tenant.Via(ingress))
	}
	l.successes = make([][kinds]int, len(l.callers))
	ctx, stop := context.WithCancel(t.Context())
	l.stop = stop
	t.Cleanup(l.workers.Wait)
	for via := range l.callers {
		for _, request := range slices.Repeat([]func(int){l.plainCall, l.charge, l.job}, pick(2, 4)) {
			l.workers.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(pick(100*time.Millisecond, 50*time.Millisecond)) {
					request(via)
				}
			})
		}
	}
	return l
}

// try gives up sooner than the 60 s for which a dead ingress's lock stays, but later than any other wait.
func (l *load) try(via int, request rig.Request) (*rig.Reply, error) {
	ctx, cancel := context.WithTimeout(l.t.Context(), 20*time.Second)
	defer cancel()
	return l.callers[via].Try(ctx, request)
}

func (l *load) newOrder() string { return fmt.Sprint("order-", l.serial.Add(1)) }

// noteCall reports whether a waiting call was answered. The load is locked.
func (l *load) noteCall(via, kind int, reply *rig.Reply, err error) bool {
	l.calls++
	if err != nil || reply.Status != http.StatusOK {
		l.failed = append(l.failed, fmt.Sprint(reply, err))
		return false
	}
	l.successes[via][kind]++
	return true
}

func (l *load) plainCall(via int) {
	order := l.newOrder()
	reply, err := l.try(via, rig.Request{Target: l.bank.URL + "/balance?" + order})
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.noteCall(via, plainCalls, reply, err) {
		assert.Equal(l.t, order, reply.Body, "a caller got another's reply")
	}
}

// charge sends one order through every ingress at once, and then once more.
func (l *load) charge(last int) {
	order := l.newOrder()
	var duplicates sync.WaitGroup
	for via := range l.callers {
		duplicates.Go(func() { l.chargeVia(via, order) })
	}
	duplicates.Wait()
	l.chargeVia(last, order)
}

func (l *load) chargeVia(via int, order string) {
	start := time.Since(l.began)
	reply, err := l.try(via, rig.Request{
		Target: l.bank.URL + "/charge", Body: order, Header: []string{"X-Proxy-Idempotency-Key: " + order, "X-Proxy-Idempotency-TTL: 1h"},
	})
	end := time.Since(l.began)
	l.mu.Lock()
	defer l.mu.Unlock()
	var how ending
	switch answered := l.noteCall(via, keyedCalls, reply, err); {
	case answered:
		if how.number, _ = strconv.Atoi(reply.Body); reply.Replayed() {
			how.kind = replayed
		}
	case err != nil:
		how.kind = unheard
	case reply.Header.Get("X-MirApi-Maybe-Applied") != "":
		how.kind = doubtful
	default:
		how.kind = refused
		assert.Equal(l.t, http.StatusServiceUnavailable, reply.Status, "%s", reply)
	}
	l.histories[order] = append(l.histories[order], operation(int64(start), int64(end), how))
}

// job has no key of the caller's, so the key that the bank sees is the gateway's doing alone.
func (l *load) job(via int) {
	order := l.newOrder()
	reply, err := l.try(via, rig.Request{
		Target: l.bank.URL + "/charge", Body: order, Header: []string{"X-Webhook-Callback: " + l.bank.URL + "/callback", "X-Retry-Count: 10"},
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil || reply.Status != http.StatusAccepted {
		l.unqueued++
		return
	}
	l.successes[via][jobs]++
	l.jobs[reply.Header.Get("X-MirApi-Job-Id")] = order
}

// awaitHealth waits until every ingress has served several more requests of every kind.
func (l *load) awaitHealth() {
	l.mu.Lock()
	before := slices.Clone(l.successes)
	l.mu.Unlock()
	for via := range before {
		for kind, name := range [kinds]string{"plain calls", "keyed calls", "jobs"} {
			rig.WaitUntil(l.t, fmt.Sprint(name, " to succeed on ingress ", via), func() bool {
				l.mu.Lock()
				defer l.mu.Unlock()
				return l.successes[via][kind] >= before[via][kind]+pick(6, 20)
			})
		}
	}
}

// finish stops the load, checks every promise, and logs the counts.
func (l *load) finish() {
	l.stop()
	l.workers.Wait()
	t, repeats := l.t, 0
	for order, history := range l.histories {
		assert.True(t, porcupine.CheckOperations(keyModel, history), "the history of %s: %+v", order, history)
		excuses := 0
		for _, op := range history {
			if kind := op.Output.(ending).kind; kind == doubtful || kind == unheard {
				excuses++
			}
		}
		assert.LessOrEqual(t, len(l.bank.keysOf(order)), 1+excuses, "%s was sent again, though no caller was in doubt", order)
		repeats += l.checkChargedOnce(order)
	}
	for job := range l.jobs {
		rig.WaitUntil(t, "the callback of job "+job, func() bool { return l.bank.stateOf(job) != "" })
		assert.Equal(t, "answered", l.bank.stateOf(job))
	}
	jobRepeats := 0
	for _, order := range l.jobs {
		assert.NotEmpty(t, l.bank.keysOf(order))
		jobRepeats += l.checkChargedOnce(order)
	}
	t.Logf("calls %d, failed %d; keys %d, sent again %d; jobs accepted %d, not accepted %d, attempts repeated %d",
		l.calls, len(l.failed), len(l.histories), repeats, len(l.jobs), l.unqueued, jobRepeats)
}

// checkChargedOnce returns how many times the order was sent again.
func (l *load) checkChargedOnce(order string) int {
	keys := l.bank.keysOf(order)
	for _, key := range keys {
		assert.True(l.t, key != "" && key == keys[0], "%s was charged twice, under the keys %q", order, keys)
	}
	return max(0, len(keys)-1)
}
