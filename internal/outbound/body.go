package outbound

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"
)

// RelayIdleLimit is how long a reply that is being relayed may stay silent.
const RelayIdleLimit = 5 * time.Minute

// Body is a reply's body. Read to its end, it returns its connection to the pool; closed sooner, it closes it.
// Close may be called from any goroutine.
type Body struct {
	conn     *conn
	reader   io.Reader
	reusable bool
	relaying bool
	// ctx cancels the exchange for as long as watched is set.
	ctx     context.Context
	watched atomic.Bool
	// written reports on a large request body, which is written while the reply is read.
	written  chan error
	released atomic.Bool
	// end is what Read returns once the connection is no longer this body's.
	end error
}

// Relay frees the body from the request's deadline and context. From now on only silence and Close end it.
func (b *Body) Relay() {
	b.relaying = true
	if !b.stopWatching() {
		b.reusable = false
	}
	b.ctx = context.Background()
}

// SetDeadline replaces the request's deadline. It must not be called concurrently with Read or Close.
func (b *Body) SetDeadline(deadline time.Time) {
	if !b.released.Load() {
		_ = b.conn.socket.SetDeadline(deadline) // on a closed socket the next read fails too
	}
}

func (b *Body) Read(p []byte) (int, error) {
	if b.end != nil {
		return 0, b.end
	}
	if b.relaying && !b.released.Load() {
		_ = b.conn.socket.SetDeadline(time.Now().Add(RelayIdleLimit)) // on a closed socket the read fails too
	}
	n, err := b.reader.Read(p)
	switch {
	case errors.Is(err, io.EOF):
		b.end = io.EOF
		b.release(true)
	case err != nil:
		b.end = b.fail(err, true)
	}
	return n, b.end
}

// Close ends the exchange.
func (b *Body) Close() error {
	b.release(false)
	return nil
}

func (b *Body) fail(err error, sent bool) *Error {
	b.release(false)
	return exchangeError(err, sent, b.ctx.Err() != nil)
}

// release gives up the connection, once.
func (b *Body) release(complete bool) {
	if b.released.Swap(true) {
		return
	}
	if b.stopWatching() && complete && b.reusable && b.conn.reader.Buffered() == 0 && b.requestWritten() {
		b.conn.pool.put(b.conn)
	} else {
		b.conn.close()
	}
}

// stopWatching reports whether it was in time to keep the context from closing the connection.
func (b *Body) stopWatching() bool { return !b.watched.Swap(false) || b.conn.cancellation.Stop() }

// requestWritten reports whether the whole request has left. The writer may need a moment to say so.
func (b *Body) requestWritten() bool {
	if b.written == nil {
		return true
	}
	select {
	case err := <-b.written:
		return err == nil
	case <-time.After(5 * time.Millisecond):
		return false
	}
}
