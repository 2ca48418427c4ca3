package cardguard

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// class is a set of kinds of bytes.
type class uint16

const (
	digit class = 1 << iota
	upper
	lower
	separator   // stands between a card's groups
	escapeStart // may open the encoding of a digit or a separator
	escapeRest  // a letter that may continue one
	space
	quote
	nameExtra // what a field's name may hold besides ASCII letters and digits
	base64Punctuation
	jsonSyntax
	formSyntax
	xmlSyntax

	letter       = upper | lower
	alphanumeric = letter | digit
	nameByte     = alphanumeric | nameExtra
)

const (
	digits     = "0123456789"
	separators = " +-"
	// 0xc2 and 0xe2 lead the UTF-8 of the typographic spaces and dashes.
	escapeStarts = "%\\=\xc2\xe2"
)

var classes = func() (table [256]class) {
	const alphabet = "abcdefghijklmnopqrstuvwxyz"
	for kind, members := range map[class]string{
		digit:             digits,
		upper:             strings.ToUpper(alphabet),
		lower:             alphabet,
		separator:         separators,
		escapeStart:       escapeStarts,
		escapeRest:        "uabcdefABCDEF",
		space:             " \t\r\n",
		quote:             `"'`,
		nameExtra:         "_-.[]%$",
		base64Punctuation: "+/-_",
		formSyntax:        "&=\n",
		xmlSyntax:         "</",
		jsonSyntax:        `"\:,{}[]`,
	} {
		for _, b := range []byte(members) {
			table[b] |= kind
		}
	}
	for b := utf8.RuneSelf; b < len(table); b++ {
		table[b] |= nameExtra
	}
	return table
}()

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

// is reports whether text has a byte of that kind at i, which may be out of range.
func is(text []byte, i int, kind class) bool {
	return uint(i) < uint(len(text)) && classes[text[i]]&kind != 0
}

// nextOf returns the position of the first byte of that kind from i on, or else the end of text.
func nextOf(text []byte, i int, kind class) int {
	for c := &classes; i < len(text)-8; i += 8 {
		if b := (*[8]byte)(text[i : i+8]); (c[b[0]]|c[b[1]]|c[b[2]]|c[b[3]]|c[b[4]]|c[b[5]]|c[b[6]]|c[b[7]])&kind != 0 {
			break
		}
	}
	for i < len(text) && classes[text[i]]&kind == 0 {
		i++
	}
	return i
}

// lookAhead is a stretch that bytes.IndexByte crosses in little more than the time that it takes to call it.
const lookAhead = 512

// nextOfRare is nextOf for a few bytes that are far apart. It looks for each in turn, in one stretch at a time.
func nextOfRare(text []byte, i int, members string) int {
	for ; i < len(text); i += lookAhead {
		stretch, found := text[i:min(len(text), i+lookAhead)], false
		for _, member := range []byte(members) {
			if at := bytes.IndexByte(stretch, member); at >= 0 {
				stretch, found = stretch[:at], true
			}
		}
		if found {
			return i + len(stretch)
		}
	}
	return len(text)
}

// cutLeading splits text after the bytes of that kind at its start.
func cutLeading(text []byte, kind class) (run, rest []byte) {
	i := 0
	for is(text, i, kind) {
		i++
	}
	return text[:i], text[i:]
}

// cutTrailing splits text before the bytes of that kind at its end.
func cutTrailing(text []byte, kind class) (run, rest []byte) {
	i := len(text)
	for is(text, i-1, kind) {
		i--
	}
	return text[i:], text[:i]
}

func count(text []byte, kind class) int {
	n := 0
	for i := range text {
		if is(text, i, kind) {
			n++
		}
	}
	return n
}
