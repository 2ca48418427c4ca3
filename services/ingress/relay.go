package ingress

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/problem"
)

const (
	// A stream starts with a small buffer, since there may be tens of thousands, and gets a large one if it fills that.
	liveBuffer = 2 << 10
	bulkBuffer = 64 << 10
	// writePiece is what a caller must read within stallLimit.
	writePiece = minRate * int(stallLimit/time.Second)
)

// relay writes a reply's body: what has been read, and then the rest as it comes.
func (r *request) relay(reply *call.Reply) {
	out := http.NewResponseController(r.out)
	write := func(data []byte) bool {
		for piece := range slices.Chunk(data, writePiece) {
			_ = out.SetWriteDeadline(r.story.now().Add(stallLimit)) // on a closed connection the write fails too
			if _, err := r.out.Write(piece); err != nil {
				return false
			}
		}
		return true
	}
	if !write(reply.Body) || reply.Rest == nil {
		return
	}

	rest := reply.Rest
	defer context.AfterFunc(r.ctx, func() { _ = rest.Close() })()
	for buffer := make([]byte, liveBuffer); out.Flush() == nil; {
		if r.in.ProtoMajor > 1 { // there a deadline ends the stream even while nothing is being written
			_ = out.SetWriteDeadline(time.Time{})
		}
		n, err := rest.Read(buffer)
		if !write(buffer[:n]) {
			break
		}
		if err != nil {
			r.endRelay(out, err)
			return
		}
		if n == liveBuffer && len(buffer) == liveBuffer {
			buffer = make([]byte, bulkBuffer)
		}
	}
	r.finished().Outcome = events.Outcome_ABANDONED
}

// endRelay ends a relayed body as the upstream ended it.
func (r *request) endRelay(out *http.ResponseController, err error) {
	_ = out.SetWriteDeadline(time.Now().Add(stallLimit)) // the last one may have passed while the upstream was silent
	switch f := r.finished(); {
	case errors.Is(err, io.EOF):
		return
	case r.hungUp():
		f.Outcome = events.Outcome_ABANDONED
	default:
		f.Outcome, f.Code = events.Outcome_FAILED, string(problem.UpstreamReset)
	}
	// Ending the body properly would pass a cut reply off as a whole one.
	_ = out.Flush()
	panic(http.ErrAbortHandler)
}
