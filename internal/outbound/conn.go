package outbound

import (
	"bufio"
	"context"
	"errors"
	"math"
	"net"
	"net/http"
	"strings"

	"mirapi/internal/buffer"
	"mirapi/internal/call"
	"mirapi/internal/late"
	"mirapi/internal/socket"
)

// maxHeadBytes bounds a reply's head, with those of any 1xx replies before it.
const maxHeadBytes = 256 << 10

var (
	errHeadTooLong = errors.New("the reply's head is too long")
	errBadStatus   = errors.New("the reply's status is not valid here")
	headRequest    = &http.Request{Method: http.MethodHead}
)

// conn is one connection, used by one exchange at a time.
type conn struct {
	pool   *pool
	origin origin
	// socket is the TCP connection, and stream the same or the TLS on top of it.
	socket *socket.Conn
	stream net.Conn
	reader *bufio.Reader
	// allowance is how much more the reader may take from the stream.
	allowance int64
	// idleSweeps counts the sweeps that have found the connection idle.
	idleSweeps int
	// cancellation closes the connection when its exchange's context ends.
	cancellation *late.Watch
	// releaseSlot returns the connection's slot to the limiter.
	releaseSlot func()
}

func newConn(p *pool, to origin, plain *socket.Conn, stream net.Conn, releaseSlot func()) *conn {
	c := &conn{pool: p, origin: to, socket: plain, stream: stream, releaseSlot: releaseSlot}
	c.reader, c.cancellation = bufio.NewReader(c), late.NewWatch(c.close)
	return c
}

// close closes the socket. TLS's own goodbye could block, and HTTP does not need it.
func (c *conn) close() {
	_ = c.socket.Close()
	c.releaseSlot()
}

// heard reports whether the upstream sent anything in the last exchange.
func (c *conn) heard() bool { return c.allowance != maxHeadBytes }

func (c *conn) Read(p []byte) (int, error) {
	if c.allowance <= 0 {
		return 0, errHeadTooLong
	}
	n, err := c.stream.Read(p)
	c.allowance -= int64(n)
	return n, err
}

// exchange writes the request and reads the reply's head. The connection then belongs to the response's body.
func (c *conn) exchange(ctx context.Context, h *head, req *Request, lookout *socket.Lookout) (Response, *Error) {
	body := &Body{conn: c, ctx: ctx}
	if ctx != context.Background() {
		body.watched.Store(true)
		c.cancellation.Start(ctx)
	}
	c.allowance = maxHeadBytes
	_ = c.socket.SetDeadline(req.Deadline) // fails only on a closed socket, which the write then reports

	bodyFollows := len(req.Body) > inlineBody
	if bodyFollows {
		c.socket.ExpectMore(true)
	}
	if n, err := c.stream.Write(h.bytes); err != nil {
		// TLS does not count the bytes of a record that it wrote in part, but such a record cannot be decrypted.
		return Response{}, body.fail(err, n > 0)
	}
	if bodyFollows {
		c.socket.ExpectMore(false)
		// An upstream may reply before it has read a large body, and stop reading.
		body.written = make(chan error, 1)
		req.Memory.Keep()
		go c.writeRest(req.Body, req.Memory, body.written)
	}

	lookout.StepAside()
	resp, err := c.readHead(req.Method) //nolint:bodyclose // Body closes the connection instead, without draining it
	if err != nil {
		return Response{}, body.fail(err, true)
	}
	c.allowance = math.MaxInt64
	connection := resp.Header["Connection"]
	for name := range resp.Header {
		if call.HopByHop(name, connection) || name == "X-Rescued" || strings.HasPrefix(name, "X-Mirapi-") {
			delete(resp.Header, name)
		}
	}
	body.reader, body.reusable = resp.Body, !resp.Close
	if resp.Body == http.NoBody {
		resp.ContentLength = 0
		body.release(true)
	}
	return Response{Status: resp.StatusCode, Header: resp.Header, Length: resp.ContentLength, Body: body}, nil
}

func (c *conn) writeRest(body []byte, memory *buffer.Buffer, done chan<- error) {
	_, err := c.stream.Write(body)
	memory.Free()
	done <- err
}

// readHead reads the final reply's head, past any informational ones.
func (c *conn) readHead(method string) (*http.Response, error) {
	var asked *http.Request
	if method == http.MethodHead {
		asked = headRequest
	}
	for {
		resp, err := http.ReadResponse(c.reader, asked)
		switch {
		case err != nil:
			return nil, err
		case resp.StatusCode >= http.StatusOK:
			return resp, nil
		case resp.StatusCode < http.StatusContinue || resp.StatusCode == http.StatusSwitchingProtocols:
			return nil, errBadStatus
		}
	}
}
