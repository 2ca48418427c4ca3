package ingress

import (
	"maps"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/problem"
	"mirapi/internal/state"
)

// refuse answers a request that a step of the pipeline turned away.
func (s *Service) refuse(r *request, err error) {
	p := problem.From(err)
	if p.Code == problem.Internal && !r.hungUp() {
		s.Log.ErrorContext(r.ctx, "a request failed inside the gateway", "request_id", r.id, "error", err)
	}
	if r.bodyUnread() {
		r.out.Header().Set("Connection", "close") // or net/http would wait for the body before it replies
	}
	result := call.Failed(p)
	result.Progress.Indeterminate = r.call.Indeterminate
	result.Abandoned = p.Code == problem.Internal && r.hungUp()
	s.reply(r, result)
}

// replay gives the caller another request's result.
func (s *Service) replay(r *request, shared *state.Shared) {
	r.out.Header()["Idempotent-Replayed"] = []string{"true"}
	r.finished().Outcome, r.finished().SharedFrom = events.Outcome_REPLAYED, shared.From[:]
	s.send(r, shared.Result)
}

// reply gives the caller its own result, and notes for the journal how the request ended.
func (s *Service) reply(r *request, result *call.Result) {
	f := r.finished()
	f.Rescue, f.Attempts, f.MaybeApplied = result.Rescue, int32(result.Progress.Attempts), result.Progress.MaybeApplied()
	f.AddedNanos = int64(max(0, time.Since(r.story.began)-r.uploaded-result.Elsewhere))
	switch {
	case result.Abandoned:
		f.Outcome = events.Outcome_ABANDONED
		panic(http.ErrAbortHandler) // a caller that only half closed its connection must not get an empty 200
	case result.Rescue != events.Rescue_NO_RESCUE:
		f.Outcome = events.Outcome_RESCUED
	case result.Answered:
		f.Outcome = events.Outcome_ANSWERED
	case result.Progress.Attempts == 0:
		f.Outcome = events.Outcome_REFUSED
	default:
		f.Outcome = events.Outcome_FAILED
	}
	s.send(r, result)
}

// send writes a result: the upstream's status, headers and body as they came, or the gateway's problem.
func (s *Service) send(r *request, result *call.Result) {
	header := r.out.Header()
	reply := result.Reply
	if reply == nil {
		reply = r.problemReply(result)
	}
	maps.Copy(header, reply.Header)
	// A name with no value keeps net/http from adding one of its own.
	for _, name := range [...]string{"Content-Type", "Date"} {
		if _, sent := header[name]; !sent && result.Reply != nil {
			header[name] = nil
		}
	}
	header["X-MirApi-Request-Id"] = []string{r.id}
	if result.Rescue != events.Rescue_NO_RESCUE {
		header["X-Rescued"] = []string{events.Label(result.Rescue)}
	}
	if result.Progress.Attempts > 1 {
		header["X-MirApi-Attempts"] = []string{strconv.Itoa(result.Progress.Attempts)}
	}
	if hosts := result.Progress.MaybeApplied(); len(hosts) > 0 {
		header["X-MirApi-Maybe-Applied"] = []string{strings.Join(hosts, ", ")}
	}
	if _, sent := header["Content-Length"]; !sent && reply.Rest == nil && len(reply.Body) > 0 {
		header["Content-Length"] = []string{strconv.Itoa(len(reply.Body))}
	}
	r.finished().Status = int32(reply.Status)
	r.out.WriteHeader(reply.Status)
	r.relay(reply)
}

func (r *request) problemReply(result *call.Result) *call.Reply {
	p := result.Problem
	r.finished().Code = string(p.Code)
	header := http.Header{"Content-Type": {problem.ContentType}, "X-MirApi-Error": {string(p.Code)}}
	if p.RetryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(int(math.Ceil(p.RetryAfter.Seconds()))))
	}
	if result.Cause == events.Cause_OVERLOADED {
		header.Set("Connection", "close") // this connection holds a file descriptor too
	}
	// SDKs retry a 5xx and a 409 by themselves, which would multiply the gateway's count or repeat a write.
	if result.Progress.Attempts > 1 || len(result.Progress.Indeterminate) > 0 || p.MayHaveArrived || p.Code == problem.ReplyNotKept {
		header.Set("X-Should-Retry", "false")
		header.Set("Stripe-Should-Retry", "false")
	}
	return &call.Reply{Status: p.Code.Status(), Header: header, Body: p.JSON(r.id)}
}
