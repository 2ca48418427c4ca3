package jobs

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"mirapi/bench/harness"
)

// trimmedRun is a round's rate, and the size of the store at its end.
type trimmedRun struct {
	harness.Result
	stored float64
}

// trimmed measures what it costs to remove jobs and trim the stream as fast as they come. No job expires within a day,
// so they are purged instead, which does all that expiry does and reads each job too.
func trimmed(s *harness.Session) error {
	course, err := newCourse(s)
	if err != nil {
		return err
	}
	samples, err := harness.Rounds(s, []bool{false, true}, func(purging bool) (run trimmedRun, err error) {
		err = s.Within(func(s *harness.Session) error {
			run, err = trimmedRound(s, course, purging)
			return err
		})
		return run, err
	})
	if err != nil {
		return err
	}
	table := harness.Table{
		Title:  "Jobs of 1 KB, while the stream is trimmed",
		Header: []string{"Finished jobs are", "Jobs/s", "CPU each", "Store at the end", "Rate to the first"},
	}
	rate := func(r trimmedRun) float64 { return r.Rate }
	for i, name := range []string{"kept", "purged every second"} {
		table.Add(name, harness.Count(harness.Median(samples[i], rate)),
			harness.Micros(harness.Median(samples[i], func(r trimmedRun) time.Duration { return r.CPU })),
			harness.Megabytes(harness.Median(samples[i], func(r trimmedRun) float64 { return r.stored })),
			harness.Ratio(harness.Median(samples[i], rate), harness.Median(samples[0], rate)))
	}
	table.Print()
	return nil
}

// trimmedRound has a gateway of its own, so that no trim is left over to slow the next round.
func trimmedRound(s *harness.Session, course *course, purging bool) (run trimmedRun, err error) {
	gateway, err := s.StartGateway(harness.GatewayConfig{})
	if err != nil {
		return run, err
	}
	stop := func() error { return nil }
	if purging {
		stop = keepPurging(gateway)
	}
	run.Result, err = course.run(s, gateway.Contender("mirapi", course.headers...), 4*s.Duration)
	if err := errors.Join(err, stop()); err != nil {
		return run, err
	}
	text, err := gateway.CLI("jobs", "backlog", "--json")
	if err != nil {
		return run, err
	}
	var store struct {
		Bytes float64 `json:"stored_bytes"`
	}
	if err := json.Unmarshal([]byte(text), &store); err != nil {
		return run, fmt.Errorf("read the store's size: %w", err)
	}
	run.stored = store.Bytes
	return run, nil
}

// keepPurging removes the jobs that have called back, every second until stop is called.
func keepPurging(gateway *harness.Gateway) (stop func() error) {
	stopped, done := make(chan struct{}), make(chan error, 1)
	go func() {
		defer close(done)
		for tick := time.Tick(time.Second); ; {
			select {
			case <-stopped:
				return
			case <-tick:
			}
			if _, err := gateway.CLI("jobs", "purge", "--callback", "delivered", "--yes"); err != nil {
				done <- err
				return
			}
		}
	}()
	return func() error {
		close(stopped)
		return <-done
	}
}
