package call

import (
	"context"
	"io"
	"net/http"
	"time"

	"mirapi/events"
	"mirapi/internal/budget"
	"mirapi/internal/problem"
	"mirapi/internal/rescue"
)

// MaxKeptReply is the largest body that is read whole for a waiting call, cached or replayed.
const MaxKeptReply = 8 << 20

// Executor runs waiting calls: in this process, or across NATS.
type Executor interface {
	// Execute runs the call to its end. When ctx ends nobody waits any more: no new attempt starts, a POST or PATCH
	// already sent is left to finish, and other attempts are cancelled. The caller closes the result.
	Execute(ctx context.Context, c *Call) *Result
	// TryOnce makes only the first attempt of a call that will go on as a job. Unless the result is Answered, its
	// Progress and Wait say where and when the job goes on.
	TryOnce(ctx context.Context, c *Call) *Result
}

// Result is how a call ended: with a Reply or with a Problem.
type Result struct {
	Reply   *Reply           `cbor:"1,keyasint,omitempty"`
	Problem *problem.Problem `cbor:"2,keyasint,omitempty"`
	// Answered says that Reply is an upstream's answer: not a failure, and not from the cache.
	Answered bool            `cbor:"3,keyasint,omitempty"`
	Rescue   events.Rescue   `cbor:"4,keyasint,omitempty"`
	Progress rescue.Progress `cbor:"5,keyasint"`
	// Abandoned says that the call was cut short because nobody waited for it.
	Abandoned bool `cbor:"6,keyasint,omitempty"`
	// Elsewhere is the time spent on upstreams and deliberate waits, which the gateway did not add.
	Elsewhere time.Duration `cbor:"7,keyasint,omitempty"`
	// Again and Wait are set after one step of a job, when attempts are left.
	Again bool          `cbor:"8,keyasint,omitempty"`
	Wait  time.Duration `cbor:"9,keyasint,omitempty"`
	// Cause is how the attempt failed, and Reason why the call ended or goes on.
	Cause  events.Cause  `cbor:"10,keyasint,omitempty"`
	Reason events.Reason `cbor:"11,keyasint,omitempty"`
	// Interrupted is true if the executor was lost during the call.
	Interrupted bool `cbor:"12,keyasint,omitempty"`
}

// IsKeyResult reports whether the result completes the operation that its idempotency key names.
func (r *Result) IsKeyResult() bool {
	return r.Answered && rescue.IsKeyResult(r.Reply.Status, len(r.Progress.Indeterminate) > 0)
}

// Failed returns the result of a call that the gateway ended itself.
func Failed(p *problem.Problem) *Result { return &Result{Problem: p} }

// Status returns the status that the caller gets.
func (r *Result) Status() int {
	if r.Reply != nil {
		return r.Reply.Status
	}
	return r.Problem.Code.Status()
}

// Close closes the reply, if there is one.
func (r *Result) Close() { r.Reply.Close() }

// Reply is an upstream's reply, without hop-by-hop headers. Its header and body are never changed in place, since
// duplicates and the cache share them.
type Reply struct {
	Status int         `cbor:"1,keyasint"`
	Header http.Header `cbor:"2,keyasint,omitempty"`
	// Body is the whole body when Rest is nil, and otherwise the part that has been read.
	Body []byte `cbor:"3,keyasint,omitempty"`
	// Live marks an event stream or NDJSON, which is never cached or shared.
	Live bool `cbor:"4,keyasint,omitempty"`
	// Rest is the rest of a body that is relayed as it comes. Closing it, from any goroutine, ends a blocked Read.
	Rest io.ReadCloser `cbor:"-"`
	// Hold is Body's share of the memory budget.
	Hold budget.Hold `cbor:"-"`
}

// Close frees the upstream connection and the memory budget. Status, Header and Body stay readable.
// It may be called on nil, and more than once.
func (r *Reply) Close() {
	if r == nil {
		return
	}
	if r.Rest != nil {
		_ = r.Rest.Close() // nothing is lost by failing to close what was only read
	}
	r.Hold.Release()
}

// Detached returns a reply with the same status, header and body that owns nothing, for others to keep and share.
func (r *Reply) Detached() *Reply { return &Reply{Status: r.Status, Header: r.Header, Body: r.Body} }
