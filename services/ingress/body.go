package ingress

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"mirapi/internal/budget"
	"mirapi/internal/problem"
)

const (
	// stallLimit is how long a caller may send or read nothing.
	stallLimit = 30 * time.Second
	// minRate, in bytes a second, keeps a trickle from holding memory and a connection for ever.
	minRate   = 8 << 10
	lingerFor = 5 * time.Second
)

// readBody reads the whole body, since it is scanned, hashed and perhaps sent more than once.
func (s *Service) readBody(r *request) (err error) {
	if r.in.ContentLength == 0 {
		return nil
	}
	r.paced = pacedBody{body: r.in.Body, out: r.out, began: r.story.began}
	if r.call.Body, r.call.Memory, err = r.hold.Borrow(&r.paced, r.in.ContentLength, s.MaxBody); err == nil {
		r.uploaded = time.Since(r.story.began)
		return nil
	}
	r.call.Body = nil
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return problem.New(problem.CallerTooSlow, "The body stalled for %s, or came slower than %s a second.", stallLimit, humanize.IBytes(minRate))
	} else if p := s.sizeProblem(err, "The body"); p != nil {
		return p
	}
	return problem.New(problem.InvalidBody, "The body ended before its Content-Length, or its chunks were malformed.")
}

// bodyUnread reports whether the rest of a body stands between an HTTP/1 connection and its next request.
func (r *request) bodyUnread() bool {
	return r.in.ProtoMajor == 1 && r.in.ContentLength != 0 && r.call.Body == nil
}

// linger throws away a refused body for a while. A client that writes all of it before it reads would otherwise meet
// a reset, and never see why it was refused.
func (s *Service) linger(out http.ResponseWriter, in *http.Request) {
	conn := http.NewResponseController(out)
	if conn.Flush() == nil && conn.SetReadDeadline(time.Now().Add(lingerFor)) == nil {
		_, _ = io.CopyN(io.Discard, in.Body, 4*s.MaxBody) // however this ends, the connection closes
	}
}

// sizeProblem returns the problem for a body that found no room, or nil for any other error.
func (s *Service) sizeProblem(err error, what string) *problem.Problem {
	switch {
	case errors.Is(err, budget.ErrTooLong):
		return problem.New(problem.BodyTooLarge, "%s is above the limit of %s (%d bytes), which --max-body sets.",
			what, humanize.IBytes(uint64(s.MaxBody)), s.MaxBody)
	case errors.Is(err, budget.ErrExhausted):
		return problem.New(problem.Overloaded,
			"The memory for bodies (--max-buffered, half for one tenant) is in use. Nothing was sent; try again shortly.").After(time.Second)
	}
	return nil
}

// pacedBody moves the read deadline on for as long as the caller keeps up.
type pacedBody struct {
	body  io.Reader
	out   http.ResponseWriter
	began time.Time
	read  int64
}

func (b *pacedBody) Read(p []byte) (int, error) {
	if b.read > 0 { // the server's own deadline covers the first read, which is usually the only one
		earned := time.Duration(b.read) * time.Second / minRate
		deadline := b.began.Add(stallLimit + min(earned, time.Since(b.began)))
		if err := http.NewResponseController(b.out).SetReadDeadline(deadline); err != nil {
			return 0, err
		}
	}
	n, err := b.body.Read(p)
	b.read += int64(n)
	return n, err
}
