package calls_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"mirapi/e2e/rig"
)

// A busy gateway reuses memory between requests, and puts off watching for hang-ups.

func TestConcurrentCallsKeepTheirOwnBodiesAndHeaders(t *testing.T) {
	t.Parallel()
	upstream := rig.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Seen", r.Header.Get("Authorization")+r.URL.Path)
		rig.Echo(w, r)
	})
	var callers sync.WaitGroup
	for _, c := range []*rig.Tenant{rig.NewTenant(t), rig.NewTenant(t)} {
		for caller := range 16 {
			callers.Go(func() {
				for turn, repeats := range []int{1, 20, 900, 3, 9000, 20, 900, 1} {
					mark := fmt.Sprintf("%s-c%d-t%d", c.Name, caller, turn)
					body := strings.Repeat(mark+";", repeats)
					reply, err := c.Try(t.Context(), rig.Request{
						Target: upstream.URL, Path: "/" + mark, Body: body, Header: []string{"X-Identity-Key: " + mark},
					})
					if assert.NoError(t, err) {
						assert.Equal(t, mark+"/"+mark, reply.Header.Get("Seen"))
						assert.True(t, body == reply.Body, "the body of %s came back changed", mark)
					}
				}
			})
		}
	}
	callers.Wait()
}

func TestABusyGatewayKeepsItsCallersConnections(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Config{Env: []string{"GOMAXPROCS=2"}})
	c, upstream := g.NewTenant(t), rig.NewUpstream(t)
	sockets := make([]*rig.Socket, 128)
	for n := range sockets {
		sockets[n] = g.Dial(t)
	}
	for range 30 {
		for n, socket := range sockets {
			socket.Send(t, c.Head("POST", upstream.URL, "Content-Length: 5")+fmt.Sprintf("n=%03d", n))
		}
		for _, socket := range sockets {
			socket.Reply(t).Expect(t, http.StatusOK)
		}
	}
}

func TestCallersThatGaveUpOnAStalledGatewayAreChargedOnce(t *testing.T) {
	t.Parallel()
	const callers = 40
	g := rig.Start(t, rig.Config{Env: []string{"GOMAXPROCS=1"}})
	c, upstream := g.NewTenant(t), rig.NewUpstream(t)
	charge := func(n int) string {
		return c.Head("POST", upstream.URL, "Content-Length: 4") + fmt.Sprintf("n=%02d", n)
	}

	// Calls that hang make the gateway busy, and leave it warm connections to an upstream that answers at once.
	hanging := rig.NewUpstream(t, rig.Hang)
	for n := range callers {
		c.Go(t, rig.Request{Target: fmt.Sprint(hanging.URL, "/", n)})
	}
	hanging.Await(t, callers)
	c.Get(t, upstream.URL)

	for n := range callers {
		resume := g.Stall(t)
		// Close would not take effect while another test's fork has a copy of the socket.
		assert.NoError(t, g.Dial(t).Send(t, charge(n)).Conn.(*net.TCPConn).CloseWrite())
		resume()
		c.Get(t, upstream.URL)
	}
	settle(t, c)
	for n := range callers {
		assert.Equal(t, http.StatusOK, g.Dial(t).Send(t, charge(n)).Reply(t).Status)
	}

	charges := map[string]int{}
	for _, seen := range upstream.Seen() {
		if seen.Method == http.MethodPost {
			charges[seen.Body]++
		}
	}
	assert.Len(t, charges, callers)
	for body, times := range charges {
		assert.Equal(t, 1, times, body)
	}
}
