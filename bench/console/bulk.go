package console

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"mirapi/bench/harness"
)

// The usual sizes. Each command is also timed at ten times these.
const usualJobs, usualRoutes = 5000, 100

type timing struct {
	command string
	took    time.Duration
}

// bulkCommands shows whether the commands that work through many things take more than ten times as long for ten
// times as many.
func bulkCommands(s *harness.Session) error {
	samples, err := harness.Rounds(s, []int{1, 10}, func(scale int) (timings []timing, err error) {
		err = s.Within(func(s *harness.Session) error {
			timings, err = timeBulkCommands(s, scale*usualJobs, scale*usualRoutes)
			return err
		})
		return timings, err
	})
	if err != nil {
		return err
	}
	table := harness.Table{Title: "Commands that work in bulk", Header: []string{
		"Command", fmt.Sprintf("%s jobs, %d routes", harness.Count(usualJobs), usualRoutes), "Ten times as many", "Ratio",
	}}
	for i, first := range samples[0][0] {
		took := func(timings []timing) time.Duration { return timings[i].took.Round(time.Millisecond) }
		usual, tenfold := harness.Median(samples[0], took), harness.Median(samples[1], took)
		table.Add(first.command, usual.String(), tenfold.String(), harness.Ratio(tenfold, usual))
	}
	table.Print()
	return nil
}

func timeBulkCommands(s *harness.Session, jobs, routes int) (timings []timing, err error) {
	upstream, err := s.StartUpstream()
	if err != nil {
		return nil, err
	}
	gateway, err := s.StartGateway(harness.GatewayConfig{})
	if err != nil {
		return nil, err
	}
	g := &subject{Gateway: gateway, upstream: upstream}
	routesFile, err := s.File("routes.yaml", manyRoutes(routes))
	if err != nil {
		return nil, err
	}
	backup := filepath.Join(filepath.Dir(routesFile), "backup")
	restored, err := s.Dir()
	if err == nil {
		err = os.Link(filepath.Join(g.DataDir, "secret"), filepath.Join(restored, "secret"))
	}
	if err == nil {
		err = g.failJobs(jobs)
	}
	if err == nil {
		_, err = send(g.caller("X-Proxy-Delay: 1h"), jobs, func(int) harness.Load { return failing(http.StatusAccepted) })
	}
	if err != nil {
		return nil, err
	}

	allJobs, lastRoute := fmt.Sprint(jobs), fmt.Sprint("route-", routes-1)
	for _, c := range []struct {
		name string
		args []string
		// prints shows that the command did all of its work.
		prints string
	}{
		{"routes apply", []string{"-f", routesFile}, lastRoute},
		{"routes list", nil, lastRoute},
		{"backup", []string{backup}, backup},
		{"restore", []string{backup, "--data-dir", restored}, "Restored"},
		{"jobs replay --dry-run", []string{"--state", "failed"}, allJobs},
		{"jobs cancel", []string{"--state", "waiting", "--yes"}, allJobs},
		{"jobs purge", []string{"--state", "cancelled", "--yes"}, allJobs},
		{"jobs replay", []string{"--state", "failed", "--rate", "100000/1s", "--yes"}, allJobs},
	} {
		began := time.Now()
		printed, err := g.CLI(append(strings.Fields(c.name), c.args...)...)
		if err != nil {
			return nil, err
		} else if !strings.Contains(strings.ReplaceAll(printed, ",", ""), c.prints) {
			return nil, fmt.Errorf("%s did not print %q: %.300s", c.name, c.prints, printed)
		}
		timings = append(timings, timing{c.name, time.Since(began)})
	}
	return timings, nil
}

func manyRoutes(count int) string {
	var file strings.Builder
	fmt.Fprintf(&file, "tenant: %s\nroutes:\n", harness.Tenant)
	for n := range count {
		fmt.Fprintf(&file, "  - {route_key: route-%d, targets: [{target_url: 'http://127.0.0.1:9/a'}, "+
			"{target_url: 'http://127.0.0.1:9/b', body_map: 'messages=>input.messages'}]}\n", n)
	}
	return file.String()
}
