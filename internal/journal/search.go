package journal

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"mirapi/events"
)

const (
	// searchFor bounds one page of a search, which reads every frame where the index is still being made.
	searchFor   = 2 * time.Second
	seekTimeout = 5 * time.Second
)

// Query picks the Finished events that match every part of it that is set.
type Query struct {
	// Since and Until bound when the request finished.
	Since, Until time.Time
	Tenant       string
	// Host has a port, or stands for every port.
	Host   string
	Status int
	// Outcomes picks none if it is empty but not nil.
	Outcomes         []events.Outcome
	KeyHash, TraceID []byte

	Limit int
	// From goes on where an earlier page ended.
	From Cursor
}

// Match reports whether the query picks the event.
func (q *Query) Match(event *events.Event) bool {
	end := event.GetFinished()
	return end != nil &&
		!event.At().Before(q.Since) && (q.Until.IsZero() || event.At().Before(q.Until)) &&
		(q.Tenant == "" || q.Tenant == event.GetTenant()) &&
		(q.Host == "" || q.Host == end.GetHost() || q.Host == withoutPort(end.GetHost())) &&
		(q.Status == 0 || q.Status == int(end.GetStatus())) &&
		(q.Outcomes == nil || slices.Contains(q.Outcomes, end.GetOutcome())) &&
		(len(q.KeyHash) == 0 || bytes.Equal(q.KeyHash, end.GetKeyHash())) &&
		(len(q.TraceID) == 0 || bytes.Equal(q.TraceID, end.GetTraceId()))
}

func withoutPort(host string) string {
	name, _, _ := net.SplitHostPort(host)
	return name
}

// picker returns a function that decodes an event if the query picks it, and otherwise returns nil.
// It first looks for the bytes that a match must hold, which is far quicker than decoding.
func (q *Query) picker() func(raw []byte) *events.Event {
	all := [][]byte{q.KeyHash, q.TraceID, wire{}.number(statusField, int64(q.Status)), []byte(q.Host), []byte(q.Tenant)}
	var oneOf [][]byte
	for _, outcome := range q.Outcomes {
		oneOf = append(oneOf, wire{}.number(outcomeField, int64(outcome)))
	}
	return func(raw []byte) *events.Event {
		holds := func(needle []byte) bool { return bytes.Contains(raw, needle) }
		lacks := func(needle []byte) bool { return !holds(needle) }
		if slices.ContainsFunc(all, lacks) || oneOf != nil && !slices.ContainsFunc(oneOf, holds) {
			return nil
		}
		if event := decode(raw); q.Match(event) {
			return event
		}
		return nil
	}
}

// Cursor is a place in the journal: a frame's sequence, and how many of its events have been looked at.
// The zero Cursor is the start of a search when passed in, and its end when returned.
type Cursor uint64

const cursorEventBits = 16

func cursorAt(seq uint64, seen int) Cursor { return Cursor(seq<<cursorEventBits | uint64(seen)) }

func (c Cursor) frame() uint64 { return uint64(c >> cursorEventBits) }
func (c Cursor) seen() int     { return int(c % (1 << cursorEventBits)) }

// Search returns up to Limit Finished events, newest first. A page may be short, or empty, and still have a cursor.
func (r *Reader) Search(ctx context.Context, q Query) ([]*events.Event, Cursor, error) {
	l, err := r.lookupFor(ctx, &q)
	if err != nil {
		return nil, 0, fmt.Errorf("search the journal: %w", err)
	}
	pick, stop := q.picker(), time.Now().Add(searchFor)
	var found []*events.Event
	var encoded [][]byte
	for frame, err := range r.frames(ctx, l) {
		if err != nil {
			return nil, 0, fmt.Errorf("search the journal: %w", err)
		}
		seen := 0
		if frame.Sequence == q.From.frame() {
			seen = q.From.seen()
		}
		for encoded = slices.AppendSeq(encoded[:0], encodedEvents(frame.Data)); seen < len(encoded); seen++ {
			if event := pick(encoded[len(encoded)-1-seen]); event != nil {
				if len(found) == q.Limit {
					return found, cursorAt(frame.Sequence, seen), nil
				}
				found = append(found, event)
			}
		}
		if time.Now().After(stop) {
			return found, cursorAt(frame.Sequence, seen), nil
		}
	}
	return found, 0, nil
}

func (r *Reader) lookupFor(ctx context.Context, q *Query) (l lookup, err error) {
	l, err = r.whole(ctx)
	l.clues = q.clues()
	end := l.last + 1
	if err == nil && !q.Since.IsZero() {
		l.first, err = r.firstSince(ctx, q.Since, end)
	}
	if q.From != 0 {
		end = min(end, q.From.frame()+1)
	} else if err == nil && !q.Until.IsZero() {
		// A frame is stored a little after its events happen.
		end, err = r.firstSince(ctx, q.Until.Add(time.Second), end)
	}
	l.last = end - 1
	return l, err
}

// firstSince returns the sequence of the first frame stored since then, or end if there is none.
// nats.go has no option for this part of the direct-get API.
func (r *Reader) firstSince(ctx context.Context, since time.Time, end uint64) (uint64, error) {
	// NATS compares nanoseconds since 1970, which hold only a few centuries.
	if since.After(time.Now().AddDate(1, 0, 0)) {
		return end, nil
	} else if since.Unix() < 1 {
		since = time.Unix(1, 0)
	}
	ctx, cancel := context.WithTimeout(ctx, seekTimeout)
	defer cancel()
	request := fmt.Appendf(nil, `{"start_time":%q}`, since.UTC().Format(time.RFC3339Nano))
	reply, err := r.broker.Conn.RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"DIRECT.GET."+events.JournalStream, request)
	if err != nil {
		return end, err
	}
	if seq, _ := strconv.ParseUint(reply.Header.Get(jetstream.SequenceHeader), 10, 64); seq > 0 { // a "not found" has none
		return seq, nil
	}
	return end, nil
}
