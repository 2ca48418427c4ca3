package cardguard

import (
	"bytes"
	"slices"
)

// A path names a field, with a dot before each part: ".card.number". Names and depths beyond these limits are cut,
// so that a path fits on the stack.
const (
	maxName  = 96
	maxDepth = 16
	maxPath  = (maxDepth + 1) * (maxName + 1)
)

// appendName appends the parts of a name such as items[0][id] or $.items[].id, without the indexes.
func appendName(path, name []byte) []byte {
	if len(name) == 0 {
		return path
	}
	var buffer [maxName]byte
	name = decode(buffer[:], name[:min(len(name), maxName)])
	for start, end := 0, 0; end <= len(name); end++ {
		if end < len(name) && name[end] != '.' && name[end] != '[' && name[end] != ']' {
			continue
		}
		if part := name[start:end]; count(part, digit) < len(part) && string(part) != "$" {
			path = append(append(path, '.'), part...)
		}
		start = end + 1
	}
	return path
}

// appendLabel appends the name that stands directly before a value, as in name=, "name": and name: ", unless the path
// ends with it. That names XML attributes, and the fields of JSON or a query inside another format's value.
func appendLabel(path, before []byte) []byte {
	opening, rest := cutTrailing(before, space|quote)
	if len(rest) == 0 {
		return path
	}
	sign := rest[len(rest)-1]
	closing, rest := cutTrailing(rest[:len(rest)-1], space|quote)
	if isQuoted := count(opening, quote)+count(closing, quote) > 0; sign != '=' && (sign != ':' || !isQuoted) {
		return path
	}
	label, _ := cutTrailing(rest, nameByte)
	labelled := appendName(path, label)
	if bytes.HasSuffix(path, bytes.TrimPrefix(labelled[len(path):], []byte("."))) {
		return path
	}
	return labelled
}

// exemptions holds the names of the exempt fields.
type exemptions struct {
	fields []string
	// The path of the field that matched last, and most likely will again.
	last       [maxName + 1]byte
	lastLength int
}

// covers reports whether an exempt name ends the path of the enclosing field, or that path with its label.
func (e *exemptions) covers(outer, labelled []byte) bool {
	var name [maxName]byte
	for _, field := range e.fields {
		e.lastLength = len(appendName(e.last[:0], name[:copy(name[:], field)]))
		if e.coversAgain(outer, labelled) {
			return true
		}
	}
	return false
}

// coversAgain is covers for the last name alone.
func (e *exemptions) coversAgain(outer, labelled []byte) bool {
	exempt := e.last[:e.lastLength]
	return len(exempt) > 0 && (hasSuffixFold(outer, exempt) || hasSuffixFold(labelled, exempt))
}

func hasSuffixFold(text, suffix []byte) bool {
	return len(text) >= len(suffix) && bytes.EqualFold(text[len(text)-len(suffix):], suffix)
}

var (
	numberWords = []string{"number", "num", "nbr", "no", "nr"}
	cardWords   = []string{"pan", "dpan", "fpan", "cardpan", "cc", "ccn", "acct", "primaryaccount"}
)

// namesCard reports a field such as card, creditCardNumber, cc_num, pan or card_details.number,
// but not card_id or cardholder_phone.
func namesCard(path []byte) bool {
	var buffers [2][maxName]byte
	path, leaf := cutLastPart(buffers[0][:0], path)
	_, parent := cutLastPart(buffers[1][:0], path)
	for _, word := range numberWords {
		if stem, found := bytes.CutSuffix(leaf, []byte(word)); found {
			if len(stem) == 0 {
				return isCardWord(parent) || bytes.Contains(parent, []byte("card")) && !bytes.Contains(parent, []byte("holder"))
			}
			return isCardWord(stem)
		}
	}
	return isCardWord(leaf)
}

// cardNames is namesCard with a memory, since an array or a row brings the same path again and again.
type cardNames struct {
	// other is the last path that named no card.
	other  [maxName]byte
	length int
}

func (c *cardNames) has(path []byte) bool {
	if bytes.Equal(path, c.other[:c.length]) {
		return false
	}
	named := namesCard(path)
	if !named && len(path) <= len(c.other) {
		c.length = copy(c.other[:], path)
	}
	return named
}

func isCardWord(word []byte) bool {
	word = bytes.TrimSuffix(word, []byte("s"))
	return bytes.HasSuffix(word, []byte("card")) || slices.ContainsFunc(cardWords, func(w string) bool { return w == string(word) })
}

// cutLastPart returns the path without its last part, and that part's letters in lower case, appended to dst.
func cutLastPart(dst, path []byte) (rest, letters []byte) {
	start := max(0, bytes.LastIndexByte(path, '.'))
	for i := start; i < len(path); i++ {
		if is(path, i, letter) {
			dst = append(dst, path[i]|('a'-'A'))
		}
	}
	return path[:start], dst
}
