package ingress

import (
	"strings"
	"time"

	"mirapi/events"
	"mirapi/internal/control"
	"mirapi/internal/span"
)

// story holds a request's first and last event.
type story struct {
	id    events.ID
	began time.Time

	first, last  events.Event
	acceptedStep events.Event_Accepted
	accepted     events.Accepted
	finishedStep events.Event_Finished
	finished     events.Finished
}

// now is the time, for half of what time.Now costs.
func (st *story) now() time.Time { return st.began.Add(time.Since(st.began)) }

// maxMethodBytes bounds what the journal keeps of a method, which can be any word.
const maxMethodBytes = 16

// recordAccepted writes the first event, with as much as is known of where the request goes.
func (s *Service) recordAccepted(r *request) {
	st := &r.story
	a := &st.accepted
	a.Method, a.Route, a.BodyBytes = r.in.Method[:min(len(r.in.Method), maxMethodBytes)], r.call.Route, int64(len(r.call.Body))
	target := r.controls.Target.Join(r.path, "")
	if len(r.call.Targets) > 0 {
		target = r.call.Targets[0].URL
	}
	a.Host, a.SealedPath = target.Host, s.cipher.AppendSealedPath(r.room.bytes[:0], st.id, target.Path)
	st.acceptedStep.Accepted = a
	st.first.RequestId, st.first.Tenant, st.first.AtUnixNano, st.first.Step = st.id[:], r.call.Tenant, st.began.UnixNano(), &st.acceptedStep
	s.Journal.Record(&st.first)
}

// finish writes the last event and frees what the request held.
func (s *Service) finish(r *request) {
	r.hold.Release()
	r.call.Memory.Free()
	st := &r.story
	f := &st.finished
	if r.tenant != nil {
		if st.first.Step == nil {
			s.recordAccepted(r)
		}
		if !strings.HasPrefix(r.path, ownPrefix) { // reading or cancelling a job is not a request under its key
			f.KeyHash = s.cipher.HashKey(r.values[control.IdempotencyKey])
		}
		if f.KeyHash == nil && r.call.CallerKeyed {
			f.KeyHash = s.cipher.HashKey(r.ownKey())
		}
	}
	now := st.now()
	f.Method, f.Host, f.Route, f.DurationNanos = st.accepted.GetMethod(), st.accepted.GetHost(), r.call.Route, int64(now.Sub(st.began))
	if spanContext := r.span.SpanContext(); spanContext.IsValid() {
		traceID := spanContext.TraceID()
		f.TraceId = traceID[:]
	}
	st.finishedStep.Finished = f
	st.last.RequestId, st.last.Tenant, st.last.AtUnixNano, st.last.Step = st.id[:], r.call.Tenant, now.UnixNano(), &st.finishedStep
	span.EndRequest(r.span, &st.last)
	s.Journal.Record(&st.last)
	*r = request{}
	s.requests.Put(r)
}
