// Package jobs measures jobs: their rate beside River on PostgreSQL, the cost of trimming, and large backlogs.
package jobs

import (
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"mirapi/bench/harness"
)

// Suites lists this package's suites.
var Suites = []harness.Suite{
	{Name: "jobs", Run: throughput},
	{Name: "jobs-trimmed", Run: trimmed, Long: true},
	{Name: "backlog", Run: backlog, Long: true},
	{Name: "backlog-shuffled", Run: shuffled, Long: true},
}

// accepted is the standard load, answered with 202.
func accepted() harness.Load {
	load := harness.SmallPost()
	load.Status = http.StatusAccepted
	return load
}

// course is the upstream and the receiver that every job goes through.
type course struct {
	// headers make a request such a job.
	headers []string
	// delivered counts the callbacks that held the upstream's reply, and latest is when the last came.
	delivered, latest atomic.Int64
}

func newCourse(s *harness.Session) (*course, error) {
	upstream, err := s.StartUpstream()
	if err != nil {
		return nil, err
	}
	c := new(course)
	receiver := s.Serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) == harness.Reply {
			c.delivered.Add(1)
			c.latest.Store(time.Now().UnixNano())
		}
	}))
	c.headers = append(harness.Proxying(upstream.HTTP.URL), "X-Webhook-Callback: "+receiver.URL)
	return c, nil
}

// run submits jobs for a while, and waits for all their callbacks. The rate is over the time until the last of them.
func (c *course) run(s *harness.Session, contender harness.Contender, duration time.Duration) (harness.Result, error) {
	before, err := harness.UsageOf(contender.Processes...)
	if err != nil {
		return harness.Result{}, err
	}
	c.delivered.Store(0)
	began := time.Now()
	submitted, err := s.Wrk(contender, accepted(), duration)
	if err != nil {
		return harness.Result{}, err
	}
	// wrk leaves a few jobs uncounted when it stops, so the end is a silence after at least those that it counted.
	for want := int64(submitted.Rate * duration.Seconds()); ; time.Sleep(50 * time.Millisecond) {
		silence := time.Since(time.Unix(0, max(c.latest.Load(), began.UnixNano())))
		if c.delivered.Load() >= want && silence > 300*time.Millisecond {
			break
		}
		if silence > 30*time.Second {
			return harness.Result{}, fmt.Errorf("%s delivered %d callbacks for %d jobs", contender.Name, c.delivered.Load(), want)
		}
	}
	after, err := harness.UsageOf(contender.Processes...)
	jobs := c.delivered.Load()
	return harness.Result{
		Rate: float64(jobs) / time.Unix(0, c.latest.Load()).Sub(began).Seconds(),
		P50:  submitted.P50,
		P99:  submitted.P99,
		CPU:  (after.CPU - before.CPU) / time.Duration(jobs),
	}, err
}

// rounds warms the contenders up, and returns the medians of their interleaved rounds.
func (c *course) rounds(s *harness.Session, contenders ...harness.Contender) ([]harness.Result, error) {
	for _, contender := range contenders {
		if err := contender.Check(accepted()); err != nil {
			return nil, err
		}
		if _, err := c.run(s, contender, time.Second); err != nil {
			return nil, err
		}
	}
	samples, err := harness.Rounds(s, contenders, func(contender harness.Contender) (harness.Result, error) {
		return c.run(s, contender, s.Duration)
	})
	results := make([]harness.Result, len(samples))
	for i := range samples {
		results[i] = harness.Medians(samples[i])
	}
	return results, err
}

func throughput(s *harness.Session) error {
	course, err := newCourse(s)
	if err != nil {
		return err
	}
	gateway, err := s.StartGateway(harness.GatewayConfig{})
	if err != nil {
		return err
	}
	rivers, err := startRivers(s, course.headers)
	if err != nil {
		return err
	}
	field := append([]harness.Contender{gateway.Contender("mirapi", course.headers...)}, rivers...)
	results, err := course.rounds(s, field...)
	if err != nil {
		return err
	}
	table := harness.Table{
		Title:  "Jobs of 1 KB, from a synced 202 to the delivered callback",
		Header: []string{"Queue", "Jobs/s", "CPU each", "Core busy", "p50 of the 202", "mirapi's rate to this"},
	}
	for i, r := range results {
		table.Add(field[i].Name, harness.Count(r.Rate), harness.Micros(r.CPU), r.Busy(), harness.Micros(r.P50), harness.Ratio(results[0].Rate, r.Rate))
	}
	table.Print()
	return nil
}
