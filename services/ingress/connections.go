package ingress

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"time"

	"mirapi/internal/problem"
)

const (
	// maxRejecting connections at a time get a response, on descriptors that the limiter has reserved. The rest wait
	// in the kernel's queue.
	maxRejecting  = 16
	rejectTimeout = 250 * time.Millisecond
)

// admitConnection counts a client's connection, or rejects and closes it if no descriptor is left for it.
func (s *Service) admitConnection(conn *net.TCPConn) (release func(), ok bool) {
	if release, ok = s.Connections.AcquireInbound(); ok {
		return release, true
	}
	if s.TLS != nil { // a failed handshake tells the client that nothing was sent
		_ = conn.Close()
		return nil, false
	}
	s.rejecting <- struct{}{}
	go func() {
		defer func() { <-s.rejecting }()
		rejectConnection(conn)
	}()
	return nil, false
}

// rejectConnection reads the request first, because clients discard a response that comes before it.
func rejectConnection(conn *net.TCPConn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(rejectTimeout)) // on a closed connection the read fails too
	request, err := http.ReadRequest(bufio.NewReader(io.LimitReader(conn, maxHeaderBytes)))
	if err != nil {
		return
	}
	rejection := problem.New(problem.Overloaded, "The gateway has no file descriptor left for another connection. Nothing was sent.")
	body := rejection.JSON("")
	response := http.Response{
		Request: request, StatusCode: rejection.Code.Status(), ProtoMajor: 1, ProtoMinor: 1, Close: true,
		Header:        http.Header{"Content-Type": {problem.ContentType}, "X-MirApi-Error": {string(rejection.Code)}, "Retry-After": {"1"}},
		ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
	}
	if response.Write(conn) == nil {
		_, _ = io.Copy(io.Discard, request.Body) // closing with unread data would reset the connection
	}
}
