// Package cardguard finds clear-text card numbers in a body or a query, whatever its format.
//
// A scan has five stages, each rarer and dearer than the one before: samples of the raw bytes (sieve.go), a hint
// in them (hint.go), a number with an issuer's prefix and a check digit (number.go), the text around it
// (lookalike.go), and the name of its field (field.go). The text is read through its escapes in place, and never
// copied whole.
package cardguard

import (
	"fmt"
	"strings"
)

// Finding says where a card number is. It holds none of the digits.
type Finding struct {
	// Field is the dotted name of the field, or empty where the text has no fields.
	Field string
	// Offset is the position of the number's first byte.
	Offset int
}

// String names the place for an error message: `field "card.number"`, or `offset 17`.
func (f Finding) String() string {
	if f.Field == "" {
		return fmt.Sprintf("offset %d", f.Offset)
	}
	return fmt.Sprintf("field %q", f.Field)
}

// Scan returns the first card number in text that is outside the exempt fields. An exempt name matches the end of
// a field's dotted name, in any case: "id" and "order.id" both match {"order":{"id":…}} and order[id]=….
// Scan takes linear time, and allocates only for a finding.
func Scan(text []byte, exemptFields []string) (Finding, bool) {
	s := scanner{text: text, exempt: exemptions{fields: exemptFields}}
	for from, to := range sieve(text) {
		to = min(len(text), to+hintReach)
		for from = max(from, s.at); from < to; from = s.at {
			hint := hints.index(text[from:to])
			if hint < 0 {
				break
			}
			s.at += len(beforeHint(text[s.at : from+hint]))
			if finding, found := s.readTo(from+hint+1, to); found {
				return finding, true
			}
		}
	}
	return Finding{}, false
}

// scanner reads the numbers of a text. It skips ahead, but never goes back.
type scanner struct {
	text      []byte
	at        int
	plainTo   int // how far isPlain has looked
	exempt    exemptions
	cardNames cardNames
	fields    fieldTracker
}

// readTo reads every number that starts before to, and perhaps more up to limit. It returns the first card.
func (s *scanner) readTo(to, limit int) (Finding, bool) {
	// Numbers come in arrays and rows, where reading on to the next one costs less than looking for a hint.
	const nextItem = len(`, -0.1`)
	text := s.text
	for s.at < to {
		if !is(text, s.at, digit|escapeStart) {
			s.at++
			continue
		}
		var n number
		var valid bool
		if s.at, valid = n.read(text, s.at); valid {
			if finding, found := s.judge(&n); found {
				return finding, true
			}
		}
		if n.grouped && is(text, s.at, separator) {
			s.at = skipRow(text, s.at+1)
		}
		if n.length >= minDigits {
			to = max(to, min(limit, s.at+nextItem))
		}
	}
	return Finding{}, false
}

// judge decides from its surroundings whether a valid number is a card.
func (s *scanner) judge(n *number) (Finding, bool) {
	text := s.text
	before, after := text[max(0, n.start-reach):n.start], text[n.end:min(len(text), n.end+reach)]
	if !s.isPlain(n.start-len(before), n.end+len(after)) { // most look-alikes are settled before all of it needs decoding
		var buffers [2][reach]byte
		nearBefore, nearAfter := before[max(0, len(before)-near):], after[:min(len(after), near)]
		if touchesWordOrFraction(decode(buffers[0][:], nearBefore), decode(buffers[1][:], nearAfter)) {
			return Finding{}, false
		}
		before, after = decode(buffers[0][:], before), decode(buffers[1][:], after)
	} else if touchesWordOrFraction(before, after) {
		return Finding{}, false
	}
	if isSomethingElse(before, n, after) || isMultipartBoundary(text, n) {
		return Finding{}, false
	}

	outer := s.fields.pathAt(text, n.start)
	path := appendLabel(outer, before)
	if s.exempt.coversAgain(outer, path) || isDoubtful(before, n, after) && !s.cardNames.has(path) || s.exempt.covers(outer, path) {
		return Finding{}, false
	}
	return Finding{Field: displayName(path), Offset: n.start}, true
}

// isPlain reports whether the text in [from, to) has no escapes. from must never go back.
func (s *scanner) isPlain(from, to int) bool {
	if s.plainTo = max(s.plainTo, from); s.plainTo < to && !is(s.text, s.plainTo, escapeStart) {
		s.plainTo = nextOfRare(s.text[:min(len(s.text), max(to, s.plainTo+lookAhead))], s.plainTo, escapeStarts)
	}
	return s.plainTo >= to
}

// displayName makes a path fit to show. The caller chose it, so it may be long or hold a card number itself.
func displayName(path []byte) string {
	const maxLength, maxDigits = 100, 4
	name := strings.TrimPrefix(string(path), ".")
	if len(name) > maxLength {
		name = "…" + name[len(name)-maxLength:]
	}
	hideDigits := count(path, digit) > maxDigits
	return strings.Map(func(r rune) rune {
		if hideDigits && isDigit(r) {
			return '#'
		}
		return r
	}, name)
}
