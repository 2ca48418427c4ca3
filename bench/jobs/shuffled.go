package jobs

import (
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"mirapi/bench/harness"
)

// shuffled measures a backlog that falls due in another order than it was stored in, as jittered retries do.
func shuffled(s *harness.Session) error {
	const jobs, senders = 350_000, 100
	table := harness.Table{
		Title:  "350,000 jobs of 1 KB that fall due in random order",
		Header: []string{"Due within", "Jobs/s", "Core busy", "Peak resident memory"},
	}
	for _, spread := range []time.Duration{time.Minute, 15 * time.Minute} {
		err := s.Within(func(s *harness.Session) error {
			course, err := newCourse(s)
			if err != nil {
				return err
			}
			gateway, err := s.StartGateway(harness.GatewayConfig{})
			if err != nil {
				return err
			}
			delayed := gateway.Contender("mirapi", append([]string{"X-Proxy-Delay: " + harness.Unique}, course.headers...)...)
			// The delay stands in the body too, so it is as long as what it replaces.
			delay := func(int) string { return fmt.Sprintf("%0*dus", len(harness.Unique)-2, rand.N(spread).Microseconds()) }
			var sending errgroup.Group
			for range senders {
				sending.Go(func() error { return submit(delayed, jobs/senders, delay) })
			}
			if err := sending.Wait(); err != nil {
				return err
			}

			before, err := harness.UsageOf(gateway.Process)
			if err != nil {
				return err
			}
			watched := 4 * s.Duration
			course.delivered.Store(0)
			time.Sleep(watched)
			after, err := harness.UsageOf(gateway.Process)
			table.Add(spread.String(), harness.Count(float64(course.delivered.Load())/watched.Seconds()),
				fmt.Sprintf("%.0f%%", 100*(after.CPU-before.CPU).Seconds()/watched.Seconds()), harness.Megabytes(after.PeakResident))
			return err
		})
		if err != nil {
			return err
		}
	}
	table.Print()
	return nil
}
