package socket_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/internal/late"
	"mirapi/internal/socket"
)

// listenCrowded returns a listener whose crowd is always large.
func listenCrowded(t *testing.T) socket.Listener {
	t.Helper()
	requests := socket.NewLookout()
	for !requests.Large() {
		requests.Enter()
	}
	return socket.Listener{TCPListener: listen(t), Requests: requests}
}

func dialCrowded(t *testing.T, server *http.Server) net.Conn {
	t.Helper()
	listener := listenCrowded(t)
	server.ConnContext = socket.ConnContext
	go server.Serve(listener) //nolint:errcheck // it ends by Close
	t.Cleanup(func() { server.Close() })
	conn, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn
}

func post(path, body string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s", path, len(body), body)
}

// echo answers with the body and the state of its context, at /slow only when the grace is over.
var echo = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if r.URL.Path == "/slow" {
		<-time.After(3 * late.Grace)
	}
	fmt.Fprintln(w, r.Method, string(body), r.Context().Err())
})

func TestAHangUpInACrowdIsNoticed(t *testing.T) {
	t.Parallel()
	for _, request := range []string{post("/", "body"), "GET / HTTP/1.1\r\nHost: a\r\n\r\n"} {
		arrived, noticed := make(chan struct{}), make(chan struct{})
		conn := dialCrowded(t, &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.ReadAll(r.Body)
			close(arrived)
			<-r.Context().Done()
			close(noticed)
		})})
		_, err := io.WriteString(conn, request)
		require.NoError(t, err)
		<-arrived
		require.NoError(t, conn.Close())
		select {
		case <-noticed:
		case <-time.After(time.Minute):
			t.Fatal("the request's context did not end")
		}
	}
}

func TestNoByteOfALaterRequestIsLost(t *testing.T) {
	t.Parallel()
	paths := strings.Fields("/ /slow / / /slow /slow /")
	// ahead is how many requests are sent before the reply to an earlier one is read.
	for ahead := range 3 {
		conn := dialCrowded(t, &http.Server{Handler: echo})
		replies := bufio.NewReader(conn)
		for i := range len(paths) + ahead {
			if i < len(paths) {
				_, err := io.WriteString(conn, post(paths[i], fmt.Sprint(i)))
				require.NoError(t, err)
			}
			if i >= ahead {
				reply, err := http.ReadResponse(replies, nil)
				require.NoError(t, err)
				body, err := io.ReadAll(reply.Body)
				require.NoError(t, err)
				require.NoError(t, reply.Body.Close())
				assert.Equal(t, fmt.Sprintln("POST", i-ahead, nil), string(body))
			}
		}
	}
}

func TestAnIdleConnectionIsClosedInACrowd(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"/", "/slow"} {
		conn := dialCrowded(t, &http.Server{Handler: echo, IdleTimeout: 20 * time.Millisecond})
		_, err := io.WriteString(conn, post(path, "body"))
		require.NoError(t, err)
		all, err := io.ReadAll(conn)
		require.NoError(t, err, path)
		assert.Contains(t, string(all), "POST body <nil>")
	}
}

// A gateway that has stalled finds requests whose callers are long gone, and may answer them within the grace.
func TestAHangUpBeforeTheRequestWasReadIsKnownAtOnce(t *testing.T) {
	t.Parallel()
	for sequel, gone := range map[string]bool{"": true, post("/", "next"): false} {
		sent, hungUp := make(chan struct{}), make(chan bool, 2)
		conn := dialCrowded(t, &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			<-sent
			_, _ = io.ReadAll(r.Body)
			hungUp <- socket.HungUp(r.Context())
		})})
		_, err := io.WriteString(conn, post("/", "body")+sequel)
		require.NoError(t, err)
		if gone {
			require.NoError(t, conn.Close())
		}
		close(sent)
		assert.Equal(t, gone, <-hungUp)
	}
}

// net/http ends its watch with a deadline in the past, and lifts that when it next runs, which may be after the grace.
func TestADeadlineThatWasLiftedDoesNotEndAConnection(t *testing.T) {
	t.Parallel()
	listener := listenCrowded(t)
	client, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer client.Close()
	server, err := listener.Accept()
	require.NoError(t, err)
	ctx := socket.ConnContext(t.Context(), server)
	defer server.Close()

	n, err := server.Read(make([]byte, 1))
	require.NoError(t, err)
	require.Zero(t, n)
	require.NoError(t, server.SetReadDeadline(time.Unix(1, 0)))
	<-time.After(10 * late.Grace)
	require.NoError(t, server.SetReadDeadline(time.Now().Add(time.Minute)))

	_, err = io.WriteString(client, "next")
	require.NoError(t, err)
	next := make([]byte, 4)
	_, err = io.ReadFull(server, next)
	require.NoError(t, err)
	assert.Equal(t, "next", string(next))
	assert.NoError(t, ctx.Err())
}
