package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"mirapi/bench/harness"
)

const (
	connections = 64
	// Each planted value is on one request, from the middle of the journal.
	plantedKey    = "order_789"
	plantedTrace  = "4bf92f3577b34da6a3ce929d0e0e4736"
	plantedTenant = "seldom"
	plantedHost   = "localhost"
	// tracePrefix and a request's own id make its trace id, so that there are as many to search as there are requests.
	tracePrefix = "0af7651916cd43dd8448e"
)

// subject is a gateway that holds a known amount, and some ids in it to look up.
type subject struct {
	*harness.Gateway
	upstream *harness.Upstream
	browser  *http.Client
	// job is a failed job, and request the one with plantedKey. Each is from the middle of its kind.
	job, request string
	// These are the requests of plantedTenant, to plantedHost, and the only one that was refused.
	stranger, elsewhere, refusal string
}

// sentInAll gives each request an id in hex, as a trace id needs.
var sentInAll atomic.Int64

// caller sends to the upstream, with these headers.
func (g *subject) caller(headers ...string) harness.Contender {
	return g.Contender("mirapi", append(headers, "X-Target-URL: "+g.upstream.HTTP.URL)...)
}

func traceparent(traceID string) string { return "traceparent: 00-" + traceID + "-b7ad6b7169203331-00" }

// send makes that many calls, each connection with the load that pick gives it, and returns the id of the middle one.
func send(caller harness.Contender, calls int, pick func(connection int) harness.Load) (id string, err error) {
	var group errgroup.Group
	var sent atomic.Int64
	for connection := range connections {
		group.Go(func() error {
			conn, err := caller.Dial(pick(connection))
			if err != nil {
				return err
			}
			defer conn.Close()
			for n := int(sent.Add(1)); n <= calls; n = int(sent.Add(1)) {
				header, err := conn.Call(fmt.Sprintf("a%010x", sentInAll.Add(1)))
				if err != nil {
					return err
				}
				if n == calls/2+1 {
					id = header.Get("X-MirApi-Request-Id")
				}
			}
			return nil
		})
	}
	err = group.Wait()
	return id, err
}

func answered(int) harness.Load { return harness.SmallPost() }

func failing(status int) harness.Load {
	load := harness.SmallPost()
	load.Path, load.Status = "/down", status
	return load
}

func oneInTenFails(connection int) harness.Load {
	if connection%10 == 0 {
		return failing(http.StatusServiceUnavailable)
	}
	return answered(connection)
}

// failJobs returns when that many jobs have failed.
func (g *subject) failJobs(jobs int) (err error) {
	if g.job, err = send(g.caller("X-Proxy-Async: on"), jobs, func(int) harness.Load { return failing(http.StatusAccepted) }); err != nil {
		return err
	}
	for deadline := time.Now().Add(10 * time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		failed, err := g.CLI("jobs", "count", "--state", "failed")
		if err != nil || strings.TrimSpace(failed) == strconv.Itoa(jobs) {
			return err
		}
	}
	return fmt.Errorf("the %d jobs did not all fail", jobs)
}

// plant makes the requests that the searches look for.
func (g *subject) plant() error {
	made, err := g.CLI("keys", "create", "--tenant", plantedTenant, "--json")
	var tenant struct{ Key string }
	if err = errors.Join(err, json.Unmarshal([]byte(made), &tenant)); err != nil {
		return err
	}
	stranger := g.caller()
	stranger.Headers[0] = "X-MirApi-Key: " + tenant.Key
	elsewhere := g.Contender("mirapi", "X-Target-URL: "+strings.Replace(g.upstream.HTTP.URL, "127.0.0.1", plantedHost, 1))

	var tenantErr, hostErr, refusedErr error
	g.stranger, tenantErr = send(stranger, 1, answered)
	g.elsewhere, hostErr = send(elsewhere, 1, answered)
	g.refusal, refusedErr = send(g.caller("X-Retry-Count: many"), 1, func(int) harness.Load { return failing(http.StatusBadRequest) })
	g.request, err = send(g.caller("X-Proxy-Idempotency-Key: "+plantedKey, traceparent(plantedTrace)), 1, answered)
	return errors.Join(tenantErr, hostErr, refusedErr, err)
}

// fill makes the failed jobs and then the requests, and reports the memory after each quarter of the requests.
func (g *subject) fill(requests, jobs int) (resident []float64, err error) {
	if err := g.failJobs(jobs); err != nil {
		return nil, err
	}
	for quarter := range 4 {
		if quarter == 2 {
			err = g.plant()
		}
		_, sendErr := send(g.caller(traceparent(tracePrefix+harness.Unique)), requests/4, oneInTenFails)
		usage, usageErr := harness.UsageOf(g.Process)
		if err := errors.Join(err, sendErr, usageErr); err != nil {
			return nil, err
		}
		resident = append(resident, usage.Resident)
	}
	return resident, nil
}
