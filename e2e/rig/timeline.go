package rig

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Timeline is a request's events, as `mirapi requests show --json` gives them.
type Timeline struct {
	Tenant, Method, Host, Route, Path string
	Steps                             []Step
}

// Step is one event. Its kind is accepted, attempt, finished or callback, and decides which fields it has.
type Step struct {
	Kind, Story, Host      string
	Number, Target, Status int
	Cause, Action, Reason  string
	Probe                  bool
	MayHaveArrived         bool    `json:"may_have_arrived"`
	WaitMS                 float64 `json:"wait_ms"`
	UpstreamRequestID      string  `json:"upstream_request_id"`
	Outcome, Code, Rescue  string
	Attempts, Run          int
	SharedFrom             string   `json:"shared_from"`
	MaybeApplied           []string `json:"maybe_applied"`
}

// Wait returns how long the gateway chose to wait after the step.
func (s Step) Wait() time.Duration { return time.Duration(s.WaitMS * float64(time.Millisecond)) }

// Of returns the steps of one kind.
func (l Timeline) Of(kind string) []Step {
	return slices.DeleteFunc(slices.Clone(l.Steps), func(step Step) bool { return step.Kind != kind })
}

// Attempts returns the tries at upstreams, and those that were held back.
func (l Timeline) Attempts() []Step { return l.Of("attempt") }

// Finished returns the latest end of the request.
func (l Timeline) Finished() Step {
	ends := l.Of("finished")
	return ends[len(ends)-1]
}

// Timeline waits until the journal has a request from its start to an end, with every attempt that the end counts.
// A job's 202 is an end too.
func (g *Gateway) Timeline(t testing.TB, id string) (timeline Timeline) {
	t.Helper()
	require.NotEmpty(t, id, "the request id")
	WaitUntil(t, "the timeline of "+id, func() bool {
		reply := g.Admin(t, http.MethodGet, "/v1/requests/"+id, "")
		if reply.Status == http.StatusNotFound {
			return false
		}
		timeline = Decode[Timeline](t, reply.Expect(t, http.StatusOK).Body)
		return len(timeline.Of("accepted")) > 0 && len(timeline.Of("finished")) > 0 &&
			len(timeline.Attempts()) >= timeline.Finished().Attempts && !timeline.lacksLastTry()
	})
	return timeline
}

// lacksLastTry reports whether the try that ended a call is still on its way from the executor's node. One that was
// held back is not among the attempts that the end counts.
func (l Timeline) lacksLastTry() bool {
	end := l.Finished()
	tried := end.Code == "circuit_open" || end.Code == "" && end.Attempts > 0 && (end.Outcome == "failed" || end.Outcome == "rescued")
	return tried && end.Run == 0 && !slices.ContainsFunc(l.Attempts(), func(try Step) bool {
		return try.Action == "finish" || try.Action == "give_up"
	})
}
