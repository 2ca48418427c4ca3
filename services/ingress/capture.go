package ingress

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"mirapi/internal/budget"
	"mirapi/internal/call"
	"mirapi/internal/state"
)

// worthCapturing reports whether a reply that is relayed as it comes may yet be shared, once it has all come.
// A read that nobody else waits for is let go at once: it may be an endless feed, which a second reader must not wait on.
func (r *request) worthCapturing(result *call.Result, lease state.Lease) bool {
	reply := result.Reply
	if reply == nil || reply.Rest == nil || reply.Live || r.call.ReadWhole ||
		len(reply.Header["Content-Length"]) > 0 || len(reply.Header["Set-Cookie"]) > 0 {
		return false
	}
	return r.call.IsWrite() || r.controls.ReplayFor > 0 || lease.Awaited(r.ctx)
}

// capture is a reply's rest that keeps a copy of what is read from it, and releases the lease when it has all of it.
// It gives the copy up when the reply is too large or takes longer than an attempt may.
type capture struct {
	rest io.ReadCloser
	body []byte
	hold budget.Hold
	// settled ends when the lease has been released.
	settled context.Context
	settle  func(whole bool)
}

// capture puts a capture in the place of the reply's rest.
func (s *Service) capture(r *request, result *call.Result, lease state.Lease) *capture {
	c := &capture{rest: result.Reply.Rest, body: result.Reply.Body, hold: s.Budget.Hold(r.call.Tenant)}
	result.Reply.Rest = c
	var once sync.Once // also keeps a late timer away from the request, which is reused
	var markSettled func()
	c.settled, markSettled = context.WithCancel(context.Background())
	c.settle = func(whole bool) {
		once.Do(func() {
			defer markSettled()
			left := *result
			if whole {
				left.Reply = result.Reply.Detached()
				left.Reply.Body = c.body
			}
			s.release(r, lease, r.buildIdempotencyRecord(&left))
		})
	}
	timer := time.AfterFunc(r.call.Targets[0].Timeout, func() { c.settle(false) })
	context.AfterFunc(c.settled, func() { timer.Stop() })
	return c
}

func (c *capture) Read(p []byte) (int, error) {
	n, err := c.rest.Read(p)
	if c.settled.Err() != nil {
		c.body = nil
		c.hold.Release()
		return n, err
	}
	if len(c.body)+n > call.MaxKeptReply || c.hold.Grow(int64(n)) != nil {
		c.settle(false)
		return n, err
	}
	c.body = append(c.body, p[:n]...)
	if err != nil {
		c.settle(errors.Is(err, io.EOF))
	}
	return n, err
}

// Close takes effect once the lease is released: the caller's hanging up does not end what duplicates wait for.
func (c *capture) Close() error {
	context.AfterFunc(c.settled, func() { _ = c.rest.Close() })
	return nil
}

// finish reads what the caller did not stay for.
func (c *capture) finish() {
	defer c.hold.Release()
	_ = c.Close()
	for scratch := []byte(nil); c.settled.Err() == nil; {
		if scratch == nil {
			scratch = make([]byte, liveBuffer)
		}
		_, _ = c.Read(scratch) // an error settles it
	}
}
