package socket

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"

	"mirapi/internal/late"
)

// Listener accepts callers' connections for an http.Server whose ConnContext is this package's.
type Listener struct {
	*net.TCPListener
	// Requests counts those that the server is handling.
	Requests *Lookout
	// Admit, when set, decides whether a new connection is served, and closes one that is not. release is called when
	// a connection that was served is closed.
	Admit func(*net.TCPConn) (release func(), ok bool)
}

// Accept implements net.Listener.
func (l Listener) Accept() (net.Conn, error) {
	for {
		tcp, err := l.AcceptTCP()
		if err != nil {
			return nil, err
		}
		release, ok := func() {}, true
		if l.Admit != nil {
			release, ok = l.Admit(tcp)
		}
		if ok {
			return &caller{Conn: New(tcp), requests: l.Requests, release: release}, nil
		}
	}
}

type callerKey struct{}

// ConnContext returns the context of a connection's requests, which ends when its caller hangs up.
func ConnContext(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn() // TLS never reads one byte, so net/http's own watch stays
	} else {
		ctx = context.WithValue(ctx, callerKey{}, conn)
	}
	c := conn.(*caller)
	ctx, c.hangUp = context.WithCancel(ctx)
	return ctx
}

// HungUp reports whether a request's caller has gone, even if that was too lately for its context to have ended.
// It asks the kernel, and is for one goroutine at a time.
func HungUp(ctx context.Context) bool {
	c, plain := ctx.Value(callerKey{}).(*caller)
	return plain && c.requests.Peek(c.Conn) == End || ctx.Err() != nil
}

// caller is a connection that a server reads requests from.
//
// To notice a hang-up, net/http keeps a read of one byte waiting during each request, and interrupts it afterwards.
// That takes a system call and four goroutine switches. In a crowd, this read is answered with nothing, which ends
// net/http's watch, and is really made only for a request that outlasts late.Grace.
type caller struct {
	*Conn
	requests *Lookout
	hangUp   context.CancelFunc
	release  func()

	// putOff says that ahead has been started. That is made when it is first needed.
	putOff bool
	ahead  *late.Task[[]byte]
}

func (c *caller) Read(p []byte) (int, error) {
	switch {
	case c.putOff:
		c.putOff = false
		if data, _ := c.ahead.Stop(); len(data) > 0 {
			return copy(p, data), nil
		}
	case len(p) == 1 && c.requests.Large():
		c.putOff = true
		if c.ahead == nil {
			c.ahead = late.NewTask(c.readAhead)
		}
		c.ahead.Start()
		return 0, nil
	}
	return c.Conn.Read(p)
}

// readAhead keeps no error. A deadline that it met may have been lifted by the next Read, which meets any other anew.
func (c *caller) readAhead() []byte {
	data := make([]byte, 1)
	n, err := c.Conn.Read(data)
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.hangUp()
	}
	return data[:n]
}

func (c *caller) Write(p []byte) (int, error) {
	c.requests.StepAside()
	return c.Conn.Write(p)
}

// Close also ends the connection's context, which would otherwise stay registered with the server's.
func (c *caller) Close() error {
	c.hangUp()
	defer c.release()
	return c.Conn.Close()
}
