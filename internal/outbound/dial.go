package outbound

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"strconv"
	"syscall"
	"time"

	"mirapi/internal/call"
	"mirapi/internal/problem"
	"mirapi/internal/socket"
)

// dial opens a connection. The guard sees each address just before it is dialled, so a name cannot resolve one way
// for the check and another way for the call.
func (c *Client) dial(ctx context.Context, to origin, req *Request) (*conn, *Error) {
	release, ok := c.limiter.AcquireOutbound(req.Tenant)
	if !ok {
		return nil, overloadedError(to.host)
	}
	ctx, cancel := context.WithDeadline(ctx, req.Deadline)
	defer cancel()
	dialer := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		addr, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return c.guard.Check(to.host, addr)
	}}
	dialled, err := dialer.DialContext(ctx, "tcp", to.host)
	if err != nil {
		release()
		return nil, dialError(ctx, to.host, err)
	}
	plain := socket.New(dialled.(*net.TCPConn))
	var stream net.Conn = plain
	if to.tls {
		config := c.tls.Clone()
		config.ServerName, _, _ = net.SplitHostPort(to.host)
		secure := tls.Client(plain, config)
		stream, err = secure, secure.HandshakeContext(ctx)
	}
	if err != nil {
		_ = plain.Close()
		release()
		return nil, dialError(ctx, to.host, err)
	}
	return newConn(&c.pool, to, plain, stream, release), nil
}

// CheckLiteral returns the refusal that a URL with an IP address would meet when it is dialled, or nil.
func (c *Client) CheckLiteral(u call.URL) *problem.Problem {
	addr, err := netip.ParseAddrPort(u.Host)
	if err != nil {
		return nil
	}
	return refusal(u.Host, c.guard.Check(u.Host, addr))
}

// Check resolves a URL that will be called later, and returns the refusal that it would meet now, or nil.
// A name that does not resolve passes: it may do so later, and the guard looks again when it is dialled.
func (c *Client) Check(ctx context.Context, u call.URL) *problem.Problem {
	if _, err := netip.ParseAddrPort(u.Host); err == nil {
		return c.CheckLiteral(u)
	}
	if c.pool.has(origin{host: u.Host, tls: u.TLS}) {
		return nil // it was dialled a moment ago
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	name, portText, _ := net.SplitHostPort(u.Host)
	port, _ := strconv.ParseUint(portText, 10, 16)
	addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	var refused error
	for _, addr := range addrs {
		if refused = c.guard.Check(u.Host, netip.AddrPortFrom(addr, uint16(port))); refused == nil {
			break
		}
	}
	return refusal(u.Host, refused)
}
