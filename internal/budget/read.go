package budget

import (
	"errors"
	"io"

	"mirapi/internal/buffer"
)

// ErrTooLong means that a body went on past the limit given to ReadAll.
var ErrTooLong = errors.New("the body is longer than the limit")

const (
	// firstKnown is the most that a declared length reserves before any of it has arrived.
	firstKnown   = 128 << 10
	firstUnknown = 4 << 10
	growth       = 16
)

// ReadAll reads r to its end, charging the hold as the bytes arrive. length is the declared length, or -1.
// With any error it also returns what it has read, so that the caller can relay that and go on with r.
func (h *Hold) ReadAll(r io.Reader, length, limit int64) ([]byte, error) {
	return h.read(r, length, limit, func(body []byte, size int64) []byte { return append(make([]byte, 0, size), body...) })
}

// Borrow is ReadAll into reused memory, which the caller frees, after an error too.
func (h *Hold) Borrow(r io.Reader, length, limit int64) (body []byte, memory *buffer.Buffer, err error) {
	body, err = h.read(r, length, limit, func(body []byte, size int64) (room []byte) {
		defer memory.Free() // the outgrown one
		memory, room = buffer.Get(int(size))
		return room[:copy(room, body)]
	})
	return body, memory, err
}

// read calls move to put the body so far into a buffer of that capacity.
func (h *Hold) read(r io.Reader, length, limit int64, move func(body []byte, size int64) []byte) ([]byte, error) {
	if length > limit {
		return nil, ErrTooLong
	}
	var body []byte
	for int64(len(body)) != length {
		if len(body) == cap(body) {
			size := nextSize(int64(len(body)), length, limit)
			if err := h.Grow(size - int64(cap(body))); err != nil {
				return body, err
			}
			body = move(body, size)
		}
		n, err := r.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case int64(len(body)) > limit:
			return body, ErrTooLong
		case errors.Is(err, io.EOF) && int64(len(body)) < length:
			return body, io.ErrUnexpectedEOF
		case errors.Is(err, io.EOF):
			return body, nil
		case err != nil:
			return body, err
		}
	}
	return body, nil
}

// nextSize grows a full buffer in proportion to what has arrived, so a sender cannot reserve memory by promising it.
func nextSize(have, length, limit int64) int64 {
	if length < 0 {
		if size := max(firstUnknown, 2*have); size < limit {
			return size
		}
		return limit + 1 // the byte that shows a body to be too long must not cost another copy of all of it
	}
	// Counted down from the length, the sizes before the last are small, and little is copied.
	size := length
	for size > max(firstKnown, growth*have) {
		size = (size + growth - 1) / growth
	}
	return size
}
