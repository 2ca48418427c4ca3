package journal

import (
	"encoding/binary"
	"math"
	"net"
	"slices"

	"github.com/cespare/xxhash/v2"

	"mirapi/events"
)

// A term stands for something that can be searched for. Terms are short and can collide, so they only tell which
// frames are worth reading. There are two sorts:
//
//   - A mark has 32 bits: the hash of a key or a trace id, or the millisecond in a request's id. A busy frame has a
//     thousand ids, but only twenty such milliseconds.
//   - A kind packs a finished request's tenant, host, port, status and outcome. Because they stay together, a tenant
//     and a status that are each common, but rare as a pair, are found as quickly as anything rare.
//
// Both are part of the stored format.
type term = uint64

// part is some of a kind's bits.
type part struct{ shift, width uint }

var (
	outcomePart = part{0, 3}
	statusPart  = part{3, 10}
	tenantPart  = part{13, 14}
	portPart    = part{27, 4}
	namePart    = part{31, 16}
)

const (
	kindBit = 1 << 47
	// shards is how many parts a segment has. The first holds the kinds, and the marks are spread over the others.
	shards    = 64
	kindShard = 0
)

func (p part) of(value uint64) term { return value & (1<<p.width - 1) << p.shift }
func (p part) mask() term           { return p.of(math.MaxUint64) }

func shardOf(t term) int {
	if t&kindBit != 0 {
		return kindShard
	}
	return 1 + int(t%(shards-1))
}

func markOf(value []byte) term { return term(uint32(xxhash.Sum64(value))) }

// arrivalOf returns the Unix millisecond that leads an id.
func arrivalOf(id events.ID) uint64 { return binary.BigEndian.Uint64(id[:]) >> 16 }

func arrivalMark(arrival uint64) term { return term(uint32(arrival)) }

func (p part) ofText(text string) term { return p.of(xxhash.Sum64String(text)) }

// hostBits returns the parts of a kind that a host sets, and their mask, which lacks the port if the host does.
func hostBits(host string) (bits, mask term) {
	name, port, err := net.SplitHostPort(host)
	if err != nil {
		return namePart.ofText(host), namePart.mask()
	}
	return namePart.ofText(name) | portPart.ofText(port), namePart.mask() | portPart.mask()
}

// frameTerms gathers the terms of one frame.
type frameTerms struct {
	terms          []term
	oldest, newest uint64
	// recent drops most repeats. The others do no harm.
	recent [31]term
}

func (f *frameTerms) add(event *events.Event) {
	arrival := arrivalOf(events.IDOf(event.GetRequestId()))
	if len(f.terms) == 0 {
		f.oldest = arrival
	}
	f.oldest, f.newest = min(f.oldest, arrival), max(f.newest, arrival)
	f.addCommon(arrivalMark(arrival))
	end := event.GetFinished()
	if end == nil {
		return
	}
	host, _ := hostBits(end.GetHost())
	f.addCommon(kindBit | tenantPart.ofText(event.GetTenant()) | host |
		statusPart.of(uint64(end.GetStatus())) | outcomePart.of(uint64(end.GetOutcome())))
	for _, value := range [...][]byte{end.GetKeyHash(), end.GetTraceId()} {
		if len(value) > 0 {
			f.terms = append(f.terms, markOf(value))
		}
	}
}

func (f *frameTerms) addCommon(t term) {
	// It is inverted so that an unused entry is no term.
	if seen := &f.recent[t%uint64(len(f.recent))]; *seen != ^t {
		*seen, f.terms = ^t, append(f.terms, t)
	}
}

// take returns the terms, for a frame of that size whose sequence is still to be set, and starts again.
func (f *frameTerms) take(frameBytes int) *events.FrameTerms {
	taken := &events.FrameTerms{FrameBytes: uint32(frameBytes), Terms: f.terms, OldestArrival: f.oldest, NewestArrival: f.newest}
	*f = frameTerms{terms: make([]term, 0, len(f.terms))}
	return taken
}

// termsOf reads the terms of the frame with that sequence.
func termsOf(seq uint64, frame []byte) *events.FrameTerms {
	var f frameTerms
	for raw := range encodedEvents(frame) {
		f.add(decode(raw))
	}
	found := f.take(len(frame))
	found.Sequence = seq
	return found
}

// clue is a test that some term of each wanted event passes. Only terms of its shard can.
type clue struct {
	shard int
	fits  func(term) bool
}

func markClue(mark term) clue { return clue{shardOf(mark), func(t term) bool { return t == mark }} }

// clues returns none for a query that only times could narrow.
func (q *Query) clues() (clues []clue) {
	for _, value := range [][]byte{q.KeyHash, q.TraceID} {
		if len(value) > 0 {
			clues = append(clues, markClue(markOf(value)))
		}
	}
	mask, want := term(kindBit), term(kindBit)
	if q.Tenant != "" {
		mask, want = mask|tenantPart.mask(), want|tenantPart.ofText(q.Tenant)
	}
	if q.Status != 0 {
		mask, want = mask|statusPart.mask(), want|statusPart.of(uint64(q.Status))
	}
	if q.Host != "" {
		host, hostMask := hostBits(q.Host)
		mask, want = mask|hostMask, want|host
	}
	if mask == kindBit && q.Outcomes == nil {
		return clues
	}
	return append(clues, clue{kindShard, func(t term) bool {
		return t&mask == want && (q.Outcomes == nil || slices.ContainsFunc(q.Outcomes, func(outcome events.Outcome) bool {
			return t&outcomePart.mask() == outcomePart.of(uint64(outcome))
		}))
	}})
}
