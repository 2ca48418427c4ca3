package journal

import (
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"mirapi/events"
)

// wire is protobuf being written. proto.Marshal finds each event's step by reflection, twice, which made it the
// journal's largest cost. A test fills every field of journal.proto and compares the two.
type wire []byte

// event appends a Frame of one event. Frames joined end to end are one frame.
func (w wire) event(e *events.Event) wire {
	w, event := w.open(1)
	w = w.bytes(1, e.GetRequestId())
	if at := e.GetAtUnixNano(); at != 0 {
		w = binary.LittleEndian.AppendUint64(w.tag(2, protowire.Fixed64Type), uint64(at))
	}
	w = w.text(3, e.GetTenant())
	switch step := e.GetStep().(type) {
	case *events.Event_Accepted:
		w = w.accepted(step.Accepted)
	case *events.Event_Attempt:
		w = w.attempt(step.Attempt)
	case *events.Event_Finished:
		w = w.finished(step.Finished)
	case *events.Event_Callback:
		w = w.callback(step.Callback)
	}
	return w.close(event)
}

func (w wire) accepted(a *events.Accepted) wire {
	w, step := w.open(4)
	return w.text(1, a.GetMethod()).
		text(2, a.GetHost()).
		text(3, a.GetRoute()).
		bytes(4, a.GetSealedPath()).
		number(5, a.GetBodyBytes()).
		close(step)
}

func (w wire) attempt(a *events.Attempt) wire {
	w, step := w.open(5)
	return w.number(1, int64(a.GetNumber())).
		number(2, int64(a.GetTarget())).
		text(3, a.GetHost()).
		number(4, int64(a.GetStatus())).
		number(5, int64(a.GetCause())).
		flag(6, a.GetMayHaveArrived()).
		number(7, a.GetDurationNanos()).
		number(8, int64(a.GetAction())).
		number(9, int64(a.GetReason())).
		number(10, a.GetWaitNanos()).
		flag(11, a.GetProbe()).
		text(12, a.GetUpstreamRequestId()).
		number(13, int64(a.GetRedirectCount())).
		close(step)
}

// The fields of Finished that a search looks for.
const (
	outcomeField = 1
	statusField  = 2
)

func (w wire) finished(f *events.Finished) wire {
	w, step := w.open(6)
	w = w.number(outcomeField, int64(f.GetOutcome())).
		number(statusField, int64(f.GetStatus())).
		text(3, f.GetCode()).
		number(4, int64(f.GetRescue())).
		number(5, int64(f.GetAttempts())).
		number(6, f.GetDurationNanos()).
		number(7, f.GetAddedNanos()).
		text(8, f.GetMethod()).
		text(9, f.GetHost()).
		text(10, f.GetRoute()).
		bytes(11, f.GetTraceId()).
		bytes(12, f.GetKeyHash())
	for _, host := range f.GetMaybeApplied() {
		w = w.element(13, host)
	}
	return w.bytes(14, f.GetSharedFrom()).number(15, int64(f.GetRun())).close(step)
}

func (w wire) callback(c *events.Callback) wire {
	w, step := w.open(7)
	return w.number(1, int64(c.GetRun())).
		number(2, int64(c.GetNumber())).
		text(3, c.GetHost()).
		number(4, int64(c.GetStatus())).
		number(5, int64(c.GetCause())).
		number(6, c.GetDurationNanos()).
		number(7, int64(c.GetAction())).
		number(8, c.GetWaitNanos()).
		number(9, c.GetLagNanos()).
		close(step)
}

func (w wire) tag(field protowire.Number, kind protowire.Type) wire {
	return binary.AppendUvarint(w, uint64(field)<<3|uint64(kind))
}

func (w wire) number(field protowire.Number, n int64) wire {
	if n == 0 {
		return w
	}
	return binary.AppendUvarint(w.tag(field, protowire.VarintType), uint64(n))
}

func (w wire) flag(field protowire.Number, set bool) wire {
	return w.number(field, int64(protowire.EncodeBool(set)))
}

func (w wire) bytes(field protowire.Number, b []byte) wire {
	if len(b) == 0 {
		return w
	}
	return append(binary.AppendUvarint(w.tag(field, protowire.BytesType), uint64(len(b))), b...)
}

func (w wire) text(field protowire.Number, s string) wire {
	if s == "" {
		return w
	}
	return w.element(field, s)
}

// element appends a string even if it is empty. One that is not UTF-8 would make decoders refuse the whole frame.
func (w wire) element(field protowire.Number, s string) wire {
	if !utf8.ValidString(s) {
		s = strings.ToValidUTF8(s, string(utf8.RuneError))
	}
	return append(binary.AppendUvarint(w.tag(field, protowire.BytesType), uint64(len(s))), s...)
}

// open begins a message, with one byte for its length, and returns where its fields start.
func (w wire) open(field protowire.Number) (wire, int) {
	w = append(w.tag(field, protowire.BytesType), 0)
	return w, len(w)
}

// close fills in the length of the message whose fields start there.
func (w wire) close(start int) wire {
	size := len(w) - start
	if size < 0x80 {
		w[start-1] = byte(size)
		return w
	}
	var length [binary.MaxVarintLen64]byte
	return slices.Replace(w, start-1, start, binary.AppendUvarint(length[:0], uint64(size))...)
}
