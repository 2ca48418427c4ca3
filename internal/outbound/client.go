// Package outbound is the one HTTP client, for calls and callbacks.
//
// It writes a request on a pooled HTTP/1.1 connection and lets net/http parse the reply. It does not use
// http.Transport, which re-sends a POST that has an Idempotency-Key, adds headers, cannot say whether a request was
// written, and costs two goroutines and four hand-overs per call.
package outbound

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"time"

	"mirapi/events"
	"mirapi/internal/addrguard"
	"mirapi/internal/buffer"
	"mirapi/internal/call"
	"mirapi/internal/connlimit"
	"mirapi/internal/socket"
)

// Client sends requests. It adds nothing but Host and Content-Length, follows no redirect and decodes nothing.
type Client struct {
	guard   *addrguard.Guard
	tls     *tls.Config
	pool    pool
	limiter *connlimit.Limiter
	lookout *socket.Lookout
}

// New returns a client that dials what guard allows, and trusts roots or, if that is nil, the system's.
func New(guard *addrguard.Guard, roots *x509.CertPool, limiter *connlimit.Limiter) *Client {
	c := &Client{
		limiter: limiter,
		guard:   guard,
		lookout: socket.NewLookout(),
		tls: &tls.Config{
			RootCAs:            roots,
			NextProtos:         []string{"http/1.1"},
			ClientSessionCache: tls.NewLRUClientSessionCache(1024),
		},
		pool: pool{idle: map[origin][]*conn{}},
	}
	limiter.SetIdleCloser(c.pool.closeIdle)
	return c
}

// Request is one attempt.
type Request struct {
	// Tenant is charged for a new connection.
	Tenant string
	Method string
	URL    call.URL
	Header call.Header
	// Override is sent in place of Header's fields of the same names.
	Override call.Header
	Body     []byte
	// Memory, when set, holds Body. It is kept for as long as Body is being written, which may be after Do has returned.
	Memory *buffer.Buffer
	// Deadline limits the whole exchange, until Body.Relay is called.
	Deadline time.Time
	// Traced sends the context's span as traceparent.
	Traced bool
	// OnceSent, when set, takes the place of Do's context as soon as the request is being written.
	// A write that must be left to finish passes context.Background.
	OnceSent context.Context
}

// Response is a reply whose body has not been read. Its header has no hop-by-hop fields, and none of those
// that only the gateway may set.
type Response struct {
	Status int
	Header http.Header
	// Length is the body's length, or -1 if it is not known. It is 0 for HEAD, whatever Content-Length says.
	Length int64
	Body   *Body
}

// Do sends the request and reads the reply's head. The caller closes the response's body.
// Every error from Do and from reading the body is an *Error.
func (c *Client) Do(ctx context.Context, req *Request) (Response, error) {
	head, err := encodeHead(ctx, req)
	if err != nil {
		return Response{}, err
	}
	defer head.free()
	c.lookout.Enter()
	defer c.lookout.Leave()
	if ctx.Err() != nil {
		return Response{}, &Error{Cause: events.Cause_CANCELLED, What: "was cancelled"}
	}
	watched := ctx
	if req.OnceSent != nil {
		watched = req.OnceSent
	}
	to := origin{host: req.URL.Host, tls: req.URL.TLS}
	if kept := c.pool.take(to, c.lookout); kept != nil {
		resp, failure := kept.exchange(watched, head, req, c.lookout)
		if failure == nil {
			return resp, nil
		}
		// The upstream may have closed the connection at the moment that it was taken.
		if failure.Cause != events.Cause_RESET || kept.heard() || failure.Sent && !isSafe(req.Method) {
			return Response{}, failure
		}
	}
	fresh, failure := c.dial(ctx, to, req)
	if failure != nil {
		return Response{}, failure
	}
	resp, failure := fresh.exchange(watched, head, req, c.lookout)
	if failure != nil {
		if failure.handshakeAlert && !fresh.heard() {
			return Response{}, &Error{Cause: events.Cause_CONNECT, What: "failed: it rejected the TLS handshake, and may require a client certificate"}
		}
		if !failure.Sent && failure.Cause != events.Cause_CANCELLED {
			failure.Cause = events.Cause_CONNECT
		}
		return Response{}, failure
	}
	return resp, nil
}

func isSafe(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}

// Run closes connections that have been idle too long or that their upstream has closed, and all when ctx ends.
func (c *Client) Run(ctx context.Context) error {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.pool.sweep(maxIdleSweeps)
		case <-ctx.Done():
			c.pool.sweep(0)
			return nil
		}
	}
}
