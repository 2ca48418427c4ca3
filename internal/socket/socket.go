// Package socket is a TCP connection that costs less for each request that it carries. On loopback, a request's
// deadlines, hang-up watch and way into the kernel take a tenth of its time with a plain net.TCPConn.
package socket

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Conn is a net.Conn.
type Conn struct {
	// Conn is an interface, so that no method of the TCP connection's that would pass the deadlines by is promoted.
	net.Conn
	raw           syscall.RawConn
	reads, writes direction
	more          atomic.Bool
	// peek sets peeked.
	peek     func(fd uintptr)
	peeked   Input
	sighting sighting
}

// Input is what a read would find.
type Input int

// The kinds of Input.
const (
	Nothing Input = iota
	Data
	// End is the end of the other side's data, or a broken connection.
	End
)

// direction is the reading or the writing half. Its step is made once, since a closure for each use is allocated.
type direction struct {
	deadline
	turn sync.Mutex
	// step makes system calls on data until it is done, or reports that it must wait. It sets moved and fault.
	step  func(fd uintptr) (done bool)
	data  []byte
	moved int
	fault syscall.Errno
}

// New takes over a connection.
func New(tcp *net.TCPConn) *Conn {
	raw, _ := tcp.SyscallConn() // fails only for a nil connection
	c := &Conn{Conn: tcp, raw: raw}
	_ = raw.Control(func(fd uintptr) { c.sighting.fd = int32(fd) })
	r, w := &c.reads, &c.writes
	r.arm, w.arm = tcp.SetReadDeadline, tcp.SetWriteDeadline
	r.step = func(fd uintptr) bool {
		r.moved, r.fault = receive(fd, r.data, 0)
		return r.fault != syscall.EAGAIN
	}
	w.step = func(fd uintptr) bool {
		for w.fault = 0; w.fault == 0 && w.moved < len(w.data); {
			var n int
			n, w.fault = send(fd, w.data[w.moved:], c.more.Load())
			w.moved += n
		}
		return w.fault != syscall.EAGAIN
	}
	scratch := make([]byte, 1)
	c.peek = func(fd uintptr) {
		if n, fault := receive(fd, scratch, syscall.MSG_PEEK); n > 0 {
			c.peeked = Data
		} else if fault == syscall.EAGAIN {
			c.peeked = Nothing
		}
	}
	return c
}

func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	n, err := c.reads.move("read", p, c.raw.Read)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (c *Conn) Write(p []byte) (int, error) { return c.writes.move("write", p, c.raw.Write) }

// move runs the step on data. repeat is the RawConn's method that waits for the socket between steps.
func (d *direction) move(op string, data []byte, repeat func(func(fd uintptr) bool) error) (moved int, err error) {
	d.turn.Lock()
	defer d.turn.Unlock()
	d.data, d.moved = data, 0
	for again := true; again; again = d.end(err) {
		d.begin()
		err = repeat(d.step)
	}
	d.data = nil
	if err == nil && d.fault != 0 {
		err = &net.OpError{Op: op, Net: "tcp", Err: d.fault}
	} else if failure, ok := err.(*net.OpError); ok { //nolint:errorlint // RawConn returns it bare
		failure.Op = op // net/http tells a caller that has gone by this
	}
	return d.moved, err
}

// Peek says what a read would find, without waiting or taking it. It is for one goroutine at a time.
func (c *Conn) Peek() Input {
	c.peeked = End
	_ = c.raw.Control(c.peek) // fails only on a closed socket
	return c.peeked
}

// ExpectMore says whether what is written from now on will be followed at once, and so may wait to share a packet.
func (c *Conn) ExpectMore(more bool) { c.more.Store(more) }

// CloseWrite ends the sending half, as net/http does before it closes a connection with unread input.
func (c *Conn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

// SetDeadline implements net.Conn.
func (c *Conn) SetDeadline(t time.Time) error { return errors.Join(c.reads.set(t), c.writes.set(t)) }

// SetReadDeadline implements net.Conn.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.reads.set(t) }

// SetWriteDeadline implements net.Conn.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.writes.set(t) }
