package socket_test

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/nettest"

	"mirapi/internal/socket"
)

func listen(t *testing.T) *net.TCPListener {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// pair returns the two ends of a loopback connection.
func pair(t *testing.T) (near, far *net.TCPConn) {
	t.Helper()
	listener := listen(t)
	near, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	require.NoError(t, err)
	far, err = listener.AcceptTCP()
	require.NoError(t, err)
	t.Cleanup(func() { near.Close(); far.Close() })
	return near, far
}

func TestItBehavesAsANetConn(t *testing.T) {
	t.Parallel()
	nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
		near, far := pair(t)
		return socket.New(near), socket.New(far), func() { near.Close(); far.Close() }, nil
	})
}

func TestADeadlineThatWasMovedOnCutsNothingShort(t *testing.T) {
	t.Parallel()
	for name, later := range map[string]time.Time{"later": time.Now().Add(time.Hour), "none": {}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			near, far := pair(t)
			conn := socket.New(near)
			// These leave the socket with a deadline that has passed.
			require.NoError(t, conn.SetDeadline(time.Now().Add(-time.Second)))
			_, err := conn.Read(make([]byte, 8))
			require.ErrorIs(t, err, os.ErrDeadlineExceeded)
			_, err = conn.Write([]byte("late"))
			require.ErrorIs(t, err, os.ErrDeadlineExceeded)

			require.NoError(t, conn.SetDeadline(later))
			go io.Copy(far, far) //nolint:errcheck // it ends with the test
			_, err = conn.Write([]byte("echo"))
			require.NoError(t, err)
			got, err := io.ReadAll(io.LimitReader(conn, 4))
			require.NoError(t, err)
			assert.Equal(t, "echo", string(got))
		})
	}
}

func TestAWriteGoesOnWhereAnOldDeadlineStoppedIt(t *testing.T) {
	t.Parallel()
	near, far := pair(t)
	conn := socket.New(near)
	old := time.Now().Add(200 * time.Millisecond)
	require.NoError(t, conn.SetDeadline(old))
	_, _ = conn.Write(nil) // arms it
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Hour)))

	sent := make([]byte, 32<<20) // more than the kernel holds, so the write waits for the reader
	rand.Read(sent)
	received := make(chan []byte)
	time.AfterFunc(time.Until(old)+50*time.Millisecond, func() {
		all, _ := io.ReadAll(far)
		received <- all
	})
	n, err := conn.Write(sent)
	require.NoError(t, err)
	require.NoError(t, conn.CloseWrite())
	assert.Equal(t, len(sent), n)
	assert.True(t, bytes.Equal(sent, <-received))
}

func TestFailuresAreThoseOfATCPConn(t *testing.T) {
	t.Parallel()
	near, far := pair(t)
	conn := socket.New(near)
	assert.Equal(t, socket.Nothing, conn.Peek())
	require.NoError(t, far.SetLinger(0))
	require.NoError(t, far.Close())

	var failure *net.OpError
	_, err := conn.Read(make([]byte, 8))
	require.ErrorAs(t, err, &failure)
	assert.Equal(t, "read", failure.Op)
	require.ErrorIs(t, err, syscall.ECONNRESET)
	assert.Equal(t, socket.End, conn.Peek())
	n, err := conn.Write([]byte("anyone?"))
	assert.Zero(t, n)
	require.ErrorIs(t, err, syscall.EPIPE)

	require.NoError(t, conn.Close())
	_, err = conn.Read(make([]byte, 8))
	require.ErrorAs(t, err, &failure)
	assert.Equal(t, "read", failure.Op)
	assert.ErrorIs(t, err, net.ErrClosed)
}

// Not parallel, since it takes all cores but one from the process.
func TestALookoutTellsEachOfACrowdItsOwnState(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	lookout := socket.NewLookout()
	start := make(chan struct{})
	var peekers sync.WaitGroup
	for n := range 150 {
		near, far := pair(t)
		conn, want := socket.New(near), socket.Input(n%3)
		switch want {
		case socket.Data:
			_, err := far.Write([]byte("x"))
			require.NoError(t, err)
		case socket.End:
			require.NoError(t, far.CloseWrite())
		}
		require.Eventually(t, func() bool { return conn.Peek() == want }, time.Minute, time.Millisecond)
		lookout.Enter()
		peekers.Go(func() {
			<-start
			for range 3 {
				assert.Equal(t, want, lookout.Peek(conn), n)
			}
		})
	}
	require.True(t, lookout.Pays())
	close(start)
	peekers.Wait()
}
