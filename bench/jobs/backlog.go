package jobs

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"mirapi/bench/harness"
)

// backlog compares a gateway that has a million jobs waiting with one that has a thousand.
func backlog(s *harness.Session) error {
	course, err := newCourse(s)
	if err != nil {
		return err
	}
	sizes := []int{1000, 1_000_000}
	var gateways []*harness.Gateway
	var contenders []harness.Contender
	table := harness.Table{Title: "A backlog of waiting jobs of 1 KB", Header: []string{""}}
	for _, size := range sizes {
		gateway, err := s.StartGateway(harness.GatewayConfig{})
		if err != nil {
			return err
		}
		waiting, err := fill(s, gateway, course, size)
		if err != nil {
			return err
		}
		gateways, contenders = append(gateways, gateway), append(contenders, gateway.Contender("mirapi", course.headers...))
		table.Header = append(table.Header, harness.Count(float64(waiting))+" waiting")
	}
	table.Header = append(table.Header, "Ratio")
	addRow := func(name string, format func(float64) string, figure func(i int) (float64, error)) {
		var figures [2]float64
		for i := range figures {
			if err == nil {
				figures[i], err = figure(i)
			}
		}
		table.Add(name, format(figures[0]), format(figures[1]), harness.Ratio(figures[1], figures[0]))
	}
	millis := func(seconds float64) string { return harness.Count(1000*seconds) + " ms" }
	peak := func(i int) (float64, error) {
		usage, err := harness.UsageOf(gateways[i].Process)
		return usage.PeakResident, err
	}

	addRow("Peak resident memory", harness.Megabytes, peak)
	addRow("First page of `jobs list`", millis, func(i int) (float64, error) { return firstPage(s, gateways[i]) })
	var rates []harness.Result
	if err == nil {
		rates, err = course.rounds(s, contenders...)
	}
	addRow("New jobs/s, to the callback", harness.Count, func(i int) (float64, error) { return rates[i].Rate, nil })
	addRow("From kill -9 to the next 202", millis, func(i int) (float64, error) { return restart(gateways[i], course) })
	addRow("Peak resident memory of that restart", harness.Megabytes, peak)
	if err == nil {
		table.Print()
	}
	return err
}

// fill submits jobs that are due in a day until at least that many are waiting, and returns how many are.
func fill(s *harness.Session, gateway *harness.Gateway, course *course, size int) (waiting int, err error) {
	delayed := gateway.Contender("mirapi", append([]string{"X-Proxy-Delay: 24h"}, course.headers...)...)
	const wrkSecond = 20_000 // about as many as a second of wrk brings
	for waiting < size {
		if size < wrkSecond {
			err = submit(delayed, size, harness.NewIDs())
		} else {
			_, err = s.Wrk(delayed, accepted(), time.Duration(min(max((size-waiting)/wrkSecond/2, 1), 10))*time.Second)
		}
		if err != nil {
			return 0, err
		}
		count, err := gateway.CLI("jobs", "count", "--state", "waiting")
		if err != nil {
			return 0, err
		}
		if waiting, err = strconv.Atoi(strings.TrimSpace(count)); err != nil {
			return 0, fmt.Errorf("read the count of jobs: %w", err)
		}
	}
	return waiting, nil
}

func submit(contender harness.Contender, jobs int, id func(n int) string) error {
	conn, err := contender.Dial(accepted())
	if err != nil {
		return err
	}
	defer conn.Close()
	for n := 0; n < jobs && err == nil; n++ {
		_, err = conn.Call(id(n))
	}
	return err
}

// firstPage returns the median seconds that the command takes.
func firstPage(s *harness.Session, gateway *harness.Gateway) (float64, error) {
	var times []float64
	for range 2*s.Rounds + 1 {
		began := time.Now()
		if _, err := gateway.CLI("jobs", "list", "--state", "waiting"); err != nil {
			return 0, err
		}
		times = append(times, time.Since(began).Seconds())
	}
	return harness.Percentile(times, 50), nil
}

// restart returns the seconds from a kill until a job is accepted, which takes a fold of the whole stream.
func restart(gateway *harness.Gateway, course *course) (float64, error) {
	gateway.Process.Kill()
	began := time.Now()
	if err := gateway.Process.Start(); err != nil {
		return 0, err
	}
	if err := gateway.AwaitReady(); err != nil {
		return 0, err
	}
	err := harness.Await(gateway.Process, func() error { return gateway.Contender("mirapi", course.headers...).Check(accepted()) })
	return time.Since(began).Seconds(), err
}
