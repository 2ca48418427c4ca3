// Package console measures whether the console's pages and the list commands slow down as the gateway fills up.
package console

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"time"

	"mirapi/bench/harness"
)

// Suites has the measurement at its full size, and at a tenth of that for a quick look.
var Suites = []harness.Suite{
	{Name: "bulk", Run: bulkCommands, Long: true},
	{Name: "console", Run: func(s *harness.Session) error { return scale(s, 1_000_000, 200_000) }},
	{Name: "console-tenth", Long: true, Run: func(s *harness.Session) error { return scale(s, 100_000, 20_000) }},
}

const (
	// few is the number of requests, and of failed jobs, in the gateway to compare with.
	few        = 1000
	adminToken = "the-benchmark-signs-in-with-this-token"
	// repeats is how often a view is fetched in one round.
	repeats = 3
	// rest is longer than NATS keeps a block of a stream in memory.
	rest = 12 * time.Second
)

// view is a page, if it starts with a slash, or else a command. Its output must hold shows, lest an error be timed.
type view struct{ address, shows string }

var (
	byKey       = view{"/console/requests?key=" + plantedKey, "REQUEST"}
	jobTimeline = view{"/console/requests/JOB", "Attempt 1"}
)

var views = []view{
	{"/console/", "Breaker"},
	{"/console/?window=1h", "Breaker"},
	{"/console/requests", "Older"},
	{"/console/requests?outcome=failed", "Older"},
	byKey,
	{"/console/requests?trace=" + plantedTrace, "REQUEST"},
	{"/console/requests?tenant=" + plantedTenant, "STRANGER"},
	{"/console/requests?host=" + plantedHost, "ELSEWHERE"},
	{"/console/requests?status=400", "REFUSAL"},
	{"/console/requests?outcome=refused", "REFUSAL"},
	{"/console/requests?outcome=failed&status=200", "No request matches"},
	{"/console/requests/REQUEST", "Attempt 1"},
	jobTimeline,
	{"/console/jobs", "Older"},
	{"/console/jobs?state=failed", "Older"},
	{"/console/jobs?key=" + plantedKey, "No job matches"},
	{"/console/jobs?host=" + plantedHost, "No job matches"},
	{"/console/failed", "Status 503"},
	{"/console/replay?group=state%3Dfailed", "000 jobs"},
	{"/console/tenants", harness.Tenant},
	{"/console/tenant?tenant=" + harness.Tenant, "Revoke"},
	{"/console/builder", "curl -X"},
	{"requests list", "answered"},
	{"requests list --outcome failed", "failed"},
	{"requests list --key " + plantedKey, "answered"},
	{"requests list --trace " + plantedTrace, "REQUEST"},
	{"requests show REQUEST", "Attempt 1"},
	{"requests show JOB", "Attempt 1"},
	{"jobs list --state failed", "failed"},
	{"jobs count --state failed", "000"},
}

func scale(s *harness.Session, requests, jobs int) error {
	upstream, err := s.StartUpstream()
	if err != nil {
		return err
	}
	small, _, err := start(s, upstream, few, few)
	if err != nil {
		return err
	}
	large, resident, err := start(s, upstream, requests, jobs)
	if err != nil {
		return err
	}
	memory := harness.Table{
		Title:  fmt.Sprintf("Memory as the journal grows, beside %s failed jobs", harness.Count(float64(jobs))),
		Header: []string{"Requests", "Resident", "Of the first"},
	}
	for i, bytes := range resident {
		memory.Add(harness.Count(float64(requests*(i+1)/len(resident))), harness.Megabytes(bytes), harness.Ratio(bytes, resident[0]))
	}
	memory.Print()

	times := harness.Table{
		Title: "Console pages and list commands",
		Header: []string{
			"Page or command", "1,000 requests, 1,000 failed jobs",
			fmt.Sprintf("%s requests, %s failed jobs", harness.Count(float64(requests)), harness.Count(float64(jobs))), "Ratio",
		},
	}
	defer times.Print()
	add := func(name string, before, after time.Duration) {
		times.Add(name, harness.Micros(before), harness.Micros(after), harness.Ratio(after, before))
	}
	for _, v := range views {
		samples, err := harness.Rounds(s, []*subject{small, large}, func(g *subject) (time.Duration, error) { return v.time(g, repeats) })
		if err != nil {
			return err
		}
		add("`"+v.address+"`", harness.Percentile(samples[0], 50), harness.Percentile(samples[1], 50))
	}
	for _, v := range []view{byKey, jobTimeline} {
		time.Sleep(rest)
		before, smallErr := v.time(small, 1)
		after, largeErr := v.time(large, 1)
		if err := errors.Join(smallErr, largeErr); err != nil {
			return err
		}
		add("`"+v.address+"`, once after a rest", before, after)
	}
	return nil
}

// start returns a filled gateway with a session on its console, and its memory as it filled.
func start(s *harness.Session, upstream *harness.Upstream, requests, jobs int) (*subject, []float64, error) {
	gateway, err := s.StartGateway(harness.GatewayConfig{Env: []string{"MIRAPI_ADMIN_TOKEN=" + adminToken}})
	if err != nil {
		return nil, nil, err
	}
	jar, _ := cookiejar.New(nil) // it never fails
	g := &subject{Gateway: gateway, upstream: upstream, browser: &http.Client{Jar: jar}}
	reply, err := g.browser.PostForm("http://"+g.AdminAddress+"/console/sign-in", url.Values{"token": {adminToken}})
	if err != nil {
		return nil, nil, err
	}
	reply.Body.Close()
	resident, err := g.fill(requests, jobs)
	time.Sleep(2 * time.Second) // for the last events and tallies to be stored
	return g, resident, err
}

// time returns the mean time to fetch the view.
func (v view) time(g *subject, repeats int) (time.Duration, error) {
	ids := strings.NewReplacer("REQUEST", g.request, "JOB", g.job, "STRANGER", g.stranger, "ELSEWHERE", g.elsewhere, "REFUSAL", g.refusal)
	address, shows := ids.Replace(v.address), ids.Replace(v.shows)
	began := time.Now()
	for range repeats {
		shown, err := g.fetch(address)
		if err != nil || !strings.Contains(shown, shows) {
			return 0, errors.Join(fmt.Errorf("%s does not show %q", address, shows), err)
		}
	}
	return time.Since(began) / time.Duration(repeats), nil
}

func (g *subject) fetch(address string) (string, error) {
	if !strings.HasPrefix(address, "/") {
		return g.CLI(strings.Fields(address)...)
	}
	reply, err := g.browser.Get("http://" + g.AdminAddress + address)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the console answered %s", reply.Status)
	}
	body, err := io.ReadAll(reply.Body)
	return string(body), err
}
