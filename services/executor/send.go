package executor

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"

	"mirapi/events"
	"mirapi/internal/budget"
	"mirapi/internal/call"
	"mirapi/internal/outbound"
	"mirapi/internal/problem"
	"mirapi/internal/rescue"
	"mirapi/internal/span"
	"mirapi/internal/upstream"
)

// send makes the attempt, and leaves its reply or problem in t.
func (r *run) send(ctx context.Context, t *try) {
	r.setDeadline(t)
	ctx, t.span = r.Tracer.Start(ctx, span.Name(r.call.Method), clientSpan...)

	req := r.request(t)
	var refusal *problem.Problem
	if t.target.Reshape != nil {
		hold := r.newHold()
		defer hold.Release()
		refusal = r.reshapeRequest(t.target, &req, &hold)
	}
	if refusal == nil {
		refusal = r.injectCredential(t.target, &req)
	}
	if refusal != nil {
		if t.fail(events.Cause_NOT_SENDABLE, refusal); refusal.Code == problem.Overloaded {
			t.Cause = events.Cause_OVERLOADED
		}
		return
	}
	resp, err := r.Client.Do(ctx, &req)
	for err == nil && r.call.FollowRedirects && isRedirect(resp) {
		resp, err = r.followRedirect(ctx, t, &req, resp)
	}
	if err == nil {
		err = r.receive(t, resp)
	}
	if err != nil {
		failure := outbound.ErrorOf(err)
		t.Sent = failure.Sent
		t.fail(failure.Cause, t.describe(req.URL.Host, failure))
	}
}

var clientSpan = []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindClient)}

// request builds what this target gets, before its mapping and its stored credential.
func (r *run) request(t *try) outbound.Request {
	c := r.call
	req := outbound.Request{
		Tenant: c.Tenant, Method: c.Method, URL: t.target.URL, Header: t.target.Header, Body: c.Body, Memory: c.Memory,
		Deadline: t.deadline, Traced: c.Traced,
	}
	if c.IsWrite() {
		// Cancelling a write that has been sent would not undo it, and would lose its answer.
		if req.OnceSent = r.lost; r.lost == nil {
			req.OnceSent = context.Background()
		}
	}
	if c.UpstreamKey != "" {
		req.Override = call.Header{{Name: upstream.Lookup(t.Host).KeyHeader, Value: upstream.FitKey(c.UpstreamKey, t.target.MaxKeyLength)}}
	}
	return req
}

// receive sorts the reply into answer or failure, and reads it whole unless it is one to relay as it comes.
func (r *run) receive(t *try, resp outbound.Response) error {
	t.Sent, t.upstreamID = true, upstreamRequestID(resp.Header)
	policy := &r.call.Policy
	if resp.Status >= http.StatusBadRequest || !policy.RetryOn.IsZero() || !policy.FailoverOn.IsZero() {
		t.Advice = rescue.ReadAdvice(resp.Header, time.Now())
	}
	cause := r.plan.Classify(t.progress, resp.Status, t.Advice)

	reply := &call.Reply{Status: resp.Status, Header: resp.Header, Hold: r.newHold()}
	var body io.Reader = resp.Body
	limit, whole := int64(call.MaxKeptReply), r.call.ReadWhole || resp.Length >= 0
	if r.job != nil {
		body, limit, whole = &jobBodyReader{body: resp.Body, hold: &reply.Hold, deadline: t.deadline}, MaxJobResult, true
	} else if resp.Length != 0 && cause == events.Cause_NO_FAILURE && isLive(resp.Header["Content-Type"]) {
		reply.Live, whole = true, false
	}

	if whole {
		var err error
		reply.Body, err = reply.Hold.ReadAll(body, resp.Length, limit)
		// An answer is not thrown away for want of memory: a caller gets it as it comes.
		if errors.Is(err, budget.ErrTooLong) || errors.Is(err, budget.ErrExhausted) && r.job == nil {
			whole = false
		} else if err != nil {
			reply.Close()
			_ = resp.Body.Close()
			return err
		}
	}
	if !whole {
		resp.Body.Relay()
		reply.Rest = resp.Body
	}
	if cause == events.Cause_NO_FAILURE && r.reshapeReply(t.target, reply) {
		cause = events.Cause_SOFT_FAILURE
	}
	t.Status, t.Cause, t.reply = resp.Status, cause, reply
	return nil
}

// jobBodyReader extends an attempt's deadline by the time that it has waited for memory, which is not the upstream's.
type jobBodyReader struct {
	body     *outbound.Body
	hold     *budget.Hold
	deadline time.Time
}

func (j *jobBodyReader) Read(p []byte) (int, error) {
	if waitTime := j.hold.WaitTime(); waitTime > 0 {
		j.body.SetDeadline(j.deadline.Add(waitTime))
	}
	return j.body.Read(p)
}

// isLive reports whether a Content-Type is one whose parts must reach the caller as they come.
func isLive(contentType []string) bool {
	if len(contentType) == 0 {
		return false
	}
	mediaType, _, _ := strings.Cut(contentType[0], ";")
	switch strings.ToLower(strings.TrimSpace(mediaType)) {
	case "text/event-stream", "application/x-ndjson", "application/ndjson", "application/jsonl", "application/x-jsonlines",
		"application/json-seq", "application/stream+json", "application/vnd.amazon.eventstream":
		return true
	}
	return false
}

// upstreamRequestID returns the id that the upstream's support will ask for, if it is short, plain text.
func upstreamRequestID(header http.Header) string {
	for _, name := range [...]string{"Request-Id", "X-Request-Id", "Paypal-Debug-Id", "Twilio-Request-Id", "X-Amzn-Requestid", "Pspreference"} {
		if ids := header[name]; len(ids) > 0 && len(ids[0]) <= 128 && !strings.ContainsFunc(ids[0], func(r rune) bool { return r <= ' ' || r > '~' }) {
			return ids[0]
		}
	}
	return ""
}
