package cardguard

import (
	"bytes"
	"strings"
)

// Every card number holds one of these shapes within hintReach bytes of its anchor. A shape lists the bytes that may
// stand at each position, with # for the digits and _ for the separators.
var hints = compileHints(
	"# # # # # # # # # # # # #",
	"# # # # _ # # #",
	"# # # # _ _",
	// A digit or a separator, and then the escape of another, or the wrapping of a line.
	"#_ % 3 #",
	"#_ % 2 05bBdD",
	"#_ % 5 cC",
	`#_ \ u 02 0 0123aA`,
	`#_ \ \%`,
	"#_ \xc2\xe2",
	"#_ %= cCeE 2",
	"#_ = \r\n",
)

const hintReach = 22

// hintMatcher looks for all shapes at once by the shift-and method, whose speed does not depend on the text.
// Each position in each shape is one bit, and a state holds the positions that have matched so far.
type hintMatcher struct {
	accepts     [256]uint64
	first, last uint64
}

func compileHints(shapes ...string) *hintMatcher {
	wildcards := strings.NewReplacer("#", digits, "_", separators)
	var m hintMatcher
	bit := uint64(1)
	for _, shape := range shapes {
		m.first |= bit
		for members := range strings.SplitSeq(shape, " ") {
			for _, b := range []byte(wildcards.Replace(members)) {
				m.accepts[b] |= bit
			}
			bit <<= 1
		}
		m.last |= bit >> 1
	}
	return &m
}

// index returns the position of the last byte of the first hint, or -1.
func (m *hintMatcher) index(text []byte) int {
	first, last := m.first, m.last
	var state uint64
	i := 0
	for firstTwo := 3 * first; i < len(text)-1; i += 2 {
		a, b := m.accepts[text[i]], m.accepts[text[i+1]]
		between := (state<<1 + first) & a
		state = (state<<2 | firstTwo) & ((a<<1 | first) & b)
		if (between|state)&last != 0 {
			return i + int(bit(between&last == 0))
		}
	}
	if i < len(text) && (state<<1+first)&m.accepts[text[i]]&last != 0 {
		return i
	}
	return -1
}

// beforeHint returns text without the hint that it ends in. It steps back over two groups, whole, so that reading
// does not begin in the middle of a group or an escape.
func beforeHint(text []byte) []byte {
	_, text = cutTrailing(beforeGroup(text), separator)
	return beforeGroup(text)
}

func beforeGroup(text []byte) []byte {
	for {
		_, text = cutTrailing(text, digit|escapeStart|escapeRest)
		if !is(text, len(text)-1, space) || !bytes.HasSuffix(text, []byte("=\n")) && !bytes.HasSuffix(text, []byte("=\r\n")) {
			return text
		}
		text = text[:len(text)-2]
	}
}
