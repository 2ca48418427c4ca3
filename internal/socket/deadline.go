package socket

import (
	"errors"
	"os"
	"sync"
	"time"
)

// deadline is one direction's deadline. A connection's user moves it several times for each request, nearly always
// to a later time, and each move of a real one reads the clock and changes a timer. So the real one is left where it
// is for as long as it is not too late, and is moved on when it runs out.
type deadline struct {
	arm func(time.Time) error

	mu sync.Mutex
	// wanted is what the user asked for, and armed what the socket has. The zero time is none.
	wanted, armed time.Time
	// inUse says that a read or write is under way, and must meet a new deadline at once.
	inUse bool
}

func (d *deadline) set(t time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wanted = t
	if !d.inUse {
		return nil
	}
	return d.tighten()
}

// tighten arms the wanted deadline if the armed one would come after it.
func (d *deadline) tighten() error {
	if d.wanted.IsZero() || !d.armed.IsZero() && !d.wanted.Before(d.armed) {
		return nil
	}
	d.armed = d.wanted
	return d.arm(d.armed)
}

// begin comes before a read or write.
func (d *deadline) begin() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.inUse = true
	_ = d.tighten() // fails only on a closed socket, which the read or write then reports
}

// end comes after it, and reports whether it was cut short by a deadline that no longer holds.
func (d *deadline) end(err error) (again bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.inUse = false
	if err == nil || d.armed.Equal(d.wanted) || !errors.Is(err, os.ErrDeadlineExceeded) {
		return false
	}
	d.armed = d.wanted
	return d.arm(d.armed) == nil
}
