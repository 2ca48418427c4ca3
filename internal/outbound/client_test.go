package outbound_test

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/events"
	"mirapi/internal/addrguard"
	"mirapi/internal/buffer"
	"mirapi/internal/call"
	"mirapi/internal/connlimit"
	"mirapi/internal/outbound"
	"mirapi/internal/problem"
)

const ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

// upstream is a raw loopback server. serve gets each request's number and its connection, with the body unread,
// and reports whether to keep the connection.
type upstream struct {
	url             call.URL
	requests, conns atomic.Int32
}

func listen(t *testing.T, serve func(n int32, req *http.Request, conn net.Conn) bool) *upstream {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	up := new(upstream)
	up.url, err = call.ParseURL("http://" + listener.Addr().String())
	require.NoError(t, err)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			up.conns.Add(1)
			go func() {
				defer conn.Close()
				for in := bufio.NewReader(conn); ; {
					req, err := http.ReadRequest(in)
					if err != nil || !serve(up.requests.Add(1), req, conn) {
						return
					}
				}
			}()
		}
	}()
	return up
}

func say(conn net.Conn, text string) bool {
	_, err := io.WriteString(conn, text)
	return err == nil
}

func newClient(t *testing.T, allow ...string) *outbound.Client {
	t.Helper()
	guard, err := addrguard.New(allow, nil, nil)
	require.NoError(t, err)
	client := outbound.New(guard, nil, connlimit.New(1<<20))
	go client.Run(t.Context()) //nolint:errcheck // it only ends with the test
	return client
}

func do(ctx context.Context, client *outbound.Client, req outbound.Request) (string, error) {
	if req.Deadline.IsZero() {
		req.Deadline = time.Now().Add(time.Minute)
	}
	resp, err := client.Do(ctx, &req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func TestOnlyASafeRequestIsSentAgainOnADroppedConnection(t *testing.T) {
	for method, copies := range map[string]int32{"GET": 2, "POST": 1, "PATCH": 1, "PUT": 1, "DELETE": 1} {
		client := newClient(t, "127.0.0.1")
		up := listen(t, func(n int32, _ *http.Request, conn net.Conn) bool { return n != 2 && say(conn, ok) })
		req := outbound.Request{Method: method, URL: up.url, Header: call.Header{{Name: "Idempotency-Key", Value: "k"}}}
		_, err := do(t.Context(), client, req)
		require.NoError(t, err)

		_, err = do(t.Context(), client, req)
		assert.Equal(t, copies, up.requests.Load()-1, method)
		if copies == 1 {
			require.Error(t, err)
			assert.True(t, outbound.ErrorOf(err).Sent)
			assert.Equal(t, events.Cause_RESET, outbound.ErrorOf(err).Cause)
		} else {
			assert.NoError(t, err)
		}
	}
}

func TestAConnectionThatTheUpstreamClosedIsNotUsed(t *testing.T) {
	closed := make(chan bool)
	up := listen(t, func(_ int32, _ *http.Request, conn net.Conn) bool {
		say(conn, ok)
		closed <- conn.Close() == nil
		return false
	})
	client := newClient(t, "127.0.0.1")
	for range 20 {
		_, err := do(t.Context(), client, outbound.Request{Method: "POST", URL: up.url})
		require.NoError(t, err)
		<-closed
	}
}

func TestAConnectionIsKeptOnlyWhenItsReplyEndedCleanly(t *testing.T) {
	for reply, conns := range map[string]int32{
		ok:                                      1,
		"HTTP/1.1 103 Early Hints\r\n\r\n" + ok: 1,
		ok + ok:                                 2,
		strings.Replace(ok, "\r\n", "\r\nConnection: close\r\n", 1): 2,
	} {
		up := listen(t, func(_ int32, _ *http.Request, conn net.Conn) bool { return say(conn, reply) })
		client := newClient(t, "127.0.0.1")
		for range 2 {
			body, err := do(t.Context(), client, outbound.Request{Method: "POST", URL: up.url})
			require.NoError(t, err)
			assert.Equal(t, "ok", body)
		}
		assert.Equal(t, conns, up.conns.Load(), reply)
	}
}

func TestAnEarlyReplyToALargeBodyIsRead(t *testing.T) {
	up := listen(t, func(_ int32, _ *http.Request, conn net.Conn) bool {
		say(conn, ok)
		<-t.Context().Done() // and never reads the body
		return false
	})
	body, err := do(t.Context(), newClient(t, "127.0.0.1"), outbound.Request{Method: "POST", URL: up.url, Body: make([]byte, 32<<20)})
	require.NoError(t, err)
	assert.Equal(t, "ok", body)
}

func TestErrorsNeverQuoteTheUpstream(t *testing.T) {
	for _, reply := range []string{
		"planted\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: planted\r\n\r\n",
		"HTTP/1.1 101 planted\r\n\r\n",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nplanted\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nplanted",
		"HTTP/1.1 200 OK\r\nX: " + string(bytes.Repeat([]byte("planted"), 50_000)) + "\r\n\r\n",
	} {
		up := listen(t, func(_ int32, _ *http.Request, conn net.Conn) bool { return !say(conn, reply) })
		_, err := do(t.Context(), newClient(t, "127.0.0.1"), outbound.Request{Method: "GET", URL: up.url})
		require.Error(t, err)
		assert.Equal(t, events.Cause_RESET, outbound.ErrorOf(err).Cause)
		assert.NotContains(t, err.Error(), "planted")
	}
}

func TestCancellationSparesAWriteThatAsksForIt(t *testing.T) {
	for _, onceSent := range []context.Context{nil, context.Background()} {
		ctx, cancel := context.WithCancel(t.Context())
		up := listen(t, func(_ int32, _ *http.Request, conn net.Conn) bool {
			cancel()
			if onceSent == nil {
				_, _ = conn.Read(make([]byte, 1)) // returns when the client closes
			}
			return say(conn, ok)
		})
		body, err := do(ctx, newClient(t, "127.0.0.1"), outbound.Request{Method: "POST", URL: up.url, OnceSent: onceSent})
		if onceSent == nil {
			require.Error(t, err)
			assert.Equal(t, events.Cause_CANCELLED, outbound.ErrorOf(err).Cause)
		} else {
			assert.Equal(t, "ok", body)
		}
	}
}

func TestRefusalsSendNothing(t *testing.T) {
	up := listen(t, func(_ int32, _ *http.Request, conn net.Conn) bool { return say(conn, ok) })
	byName, err := call.ParseURL(strings.Replace(up.url.String(), "127.0.0.1", "localhost", 1))
	require.NoError(t, err)
	for _, url := range []call.URL{up.url, byName} {
		_, err = do(t.Context(), newClient(t), outbound.Request{Method: "GET", URL: url})
		assert.Equal(t, problem.TargetForbidden, outbound.ErrorOf(err).Refusal.Code)
		assert.Equal(t, problem.TargetForbidden, newClient(t).Check(t.Context(), url).Code)
	}
	injected := call.Header{{Name: "Authorization", Value: "a\r\nX-Injected: b"}}
	_, err = do(t.Context(), newClient(t, "127.0.0.1"), outbound.Request{Method: "GET", URL: up.url, Override: injected})
	assert.Equal(t, problem.InvalidHeader, outbound.ErrorOf(err).Refusal.Code)
	assert.Zero(t, up.conns.Load())
}

func TestABodyKeepsItsMemoryWhileItIsWritten(t *testing.T) {
	t.Parallel()
	const size = 32 << 20 // more than the kernel holds
	goOn, received := make(chan struct{}), make(chan []byte)
	up := listen(t, func(_ int32, req *http.Request, conn net.Conn) bool {
		say(conn, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
		<-goOn
		body, _ := io.ReadAll(req.Body)
		received <- body
		return false
	})
	fill := func(letter string) (*buffer.Buffer, []byte) {
		memory, body := buffer.Get(size)
		copy(body, strings.Repeat(letter, size))
		return memory, body
	}
	memory, body := fill("a")
	resp, err := newClient(t, "127.0.0.1").Do(t.Context(), &outbound.Request{
		Method: http.MethodPost, URL: up.url, Body: body, Memory: memory, Deadline: time.Now().Add(time.Minute),
	})
	require.NoError(t, err)
	defer resp.Body.Close()

	memory.Free()
	fill("b") // another tenant's request
	close(goOn)
	assert.Equal(t, size, bytes.Count(<-received, []byte("a")))
}
