package socket

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"mirapi/internal/crowd"
)

// maxLookedAt bounds how many requests act on one look, and so how old it is for the last of them: about 0.3 ms.
const maxLookedAt = 64

// Lookout peeks at the connections of a crowd, many in one system call.
type Lookout struct {
	*crowd.Crowd

	mu      sync.Mutex
	waiting []*Conn
	polled  []unix.PollFd
}

// NewLookout returns a lookout with an empty crowd.
func NewLookout() *Lookout { return &Lookout{Crowd: crowd.New()} }

// sighting is what a lookout knows of a connection. The lookout's lock guards it.
type sighting struct {
	// fd is the socket's number. Should another socket have it by now, this one is closed, and fails when it is used.
	fd             int32
	pending, quiet bool
}

// Peek says what a read would find, without waiting or taking it. One goroutine at a time may peek at a connection.
func (l *Lookout) Peek(c *Conn) Input {
	if l.Pays() && l.quiet(c) {
		return Nothing
	}
	return c.Peek()
}

// quiet steps aside, so that others can ask too. The first to come back looks for all.
func (l *Lookout) quiet(c *Conn) bool {
	l.mu.Lock()
	c.sighting.pending = true
	l.waiting = append(l.waiting, c)
	l.mu.Unlock()

	l.StepAside()

	l.mu.Lock()
	defer l.mu.Unlock()
	for c.sighting.pending {
		l.look()
	}
	return c.sighting.quiet
}

func (l *Lookout) look() {
	first := l.waiting[:min(len(l.waiting), maxLookedAt)]
	l.polled = l.polled[:0]
	for _, c := range first {
		l.polled = append(l.polled, unix.PollFd{Fd: c.sighting.fd, Events: unix.POLLIN})
	}
	_, err := unix.Poll(l.polled, 0)
	for i, c := range first {
		c.sighting.pending, c.sighting.quiet = false, err == nil && l.polled[i].Revents == 0
	}
	l.waiting = slices.Delete(l.waiting, 0, len(first))
}
