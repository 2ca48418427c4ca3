// Package calls measures waiting calls.
package calls

import (
	"slices"
	"time"

	"mirapi/bench/harness"
)

// Suites lists this package's suites.
var Suites = []harness.Suite{
	{Name: "calls", Run: smallPosts},
	{Name: "https", Run: halfLength(httpsUpstream)},
	{Name: "get", Run: halfLength(smallGets)},
	{Name: "bodies", Run: halfLength(largeBodies)},
	{Name: "replies", Run: halfLength(largeReplies)},
	{Name: "scan", Run: cardScan},
	{Name: "rescue", Run: halfLength(rescues)},
	{Name: "streams", Run: halfLength(eventStreams)},
	{Name: "cores", Run: halfLength(twoCores)},
	{Name: "soak", Run: soak, Long: true},
}

// halfLength shortens the rounds of all but the headline, so that a whole run takes about ten minutes.
func halfLength(run func(*harness.Session) error) func(*harness.Session) error {
	return func(s *harness.Session) error {
		s.Duration = max(time.Second, s.Duration/2)
		return run(s)
	}
}

// startField starts mirapi and the peers in front of origin. mirapi is the first contender.
func startField(s *harness.Session, origin harness.Origin, peers ...harness.Peer) ([]harness.Contender, error) {
	var config harness.GatewayConfig
	if origin.CAFile != "" {
		config.Flags = []string{"--ca-file", origin.CAFile}
	}
	gateway, err := s.StartGateway(config)
	if err != nil {
		return nil, err
	}
	others, err := s.StartPeers(origin, peers...)
	return slices.Insert(others, 0, gateway.Contender("mirapi", harness.Proxying(origin.URL)...)), err
}

// compare runs a load against the field, and prints the rates with mirapi's ratio to each.
func compare(s *harness.Session, title string, load harness.Load, field []harness.Contender) ([]harness.Result, error) {
	results, err := s.Compare(load, field...)
	if err != nil {
		return nil, err
	}
	table := harness.Table{Title: title, Header: []string{"Gateway", "Requests/s", "CPU each", "Core busy", "mirapi's rate to this", "This CPU to mirapi's"}}
	for i, r := range results {
		table.Add(field[i].Name, harness.Count(r.Rate), harness.Micros(r.CPU), r.Busy(), harness.Ratio(results[0].Rate, r.Rate), harness.Ratio(r.CPU, results[0].CPU))
	}
	table.Print()
	return results, nil
}
