package cardguard

import "unicode/utf8"

const (
	endOfText rune = -1
	// An encoder applied twice or three times, as to a URL in a URL or JSON in a JSON string, is seen through.
	maxPercentLayers = 3
	maxBackslashes   = 8
)

// readChar returns the character at i, read through every escape, and the position after it.
// Nothing says which encodings a text uses, so each is undone wherever it is plausible.
func readChar(text []byte, i int) (rune, int) {
	if i >= len(text) {
		return endOfText, i
	}
	b, next := readByte(text, i)
	switch {
	case b == '\\':
		return readBackslashEscape(text, next)
	case b >= utf8.RuneSelf:
		return readUTF8(text, i)
	}
	return rune(b), next
}

// readByte undoes percent-encoding and quoted-printable. No encoder escapes a letter, so %42 stays as it is.
func readByte(text []byte, i int) (byte, int) {
	switch text[i] {
	case '%':
		at := i + 1
		value, ok := readHex(text, at, 2)
		for layer := 1; ok && value == '%' && layer < maxPercentLayers; layer++ {
			inner, isEscape := readHex(text, at+2, 2)
			if !isEscape || classes[byte(inner)]&letter != 0 {
				break
			}
			value, at = inner, at+2
		}
		if ok && classes[byte(value)]&letter == 0 {
			return byte(value), at + 2
		}
	case '=':
		// The = of a form is followed by hex often enough, so only what a mail encoder would write counts.
		value, ok := readHex(text, i+1, 2)
		inSequence := i >= 3 && text[i-3] == '=' || i+3 < len(text) && text[i+3] == '='
		if ok && (value == '=' || value == '\r' || value == '\n' || value >= utf8.RuneSelf && inSequence) {
			return byte(value), i + 3
		}
	}
	return text[i], i + 1
}

// readBackslashEscape undoes the JSON escape whose first backslash ends at i.
func readBackslashEscape(text []byte, i int) (rune, int) {
	for at, n := i, 0; at < len(text) && n < maxBackslashes; n++ {
		var b byte
		switch b, at = readByte(text, at); b {
		case '\\':
			continue
		case '"', '/':
			return rune(b), at
		case 'n', 'r', 't', 'b', 'f':
			return '\n', at // which control character it is makes no difference here
		case 'u':
			if value, ok := readHex(text, at, 4); ok {
				return plainPunctuation(value), at + 4
			}
		}
		break
	}
	return '\\', i
}

func readUTF8(text []byte, i int) (rune, int) {
	var encoded [utf8.UTFMax]byte
	var ends [utf8.UTFMax]int
	n := 0
	for ; i < len(text) && !utf8.FullRune(encoded[:n]); n++ {
		encoded[n], i = readByte(text, i)
		ends[n] = i
	}
	r, size := utf8.DecodeRune(encoded[:n])
	if size == 1 {
		return '?', ends[0]
	}
	return plainPunctuation(r), ends[size-1]
}

// plainPunctuation maps the spaces and dashes that editors and web pages put into a number to their ASCII forms.
func plainPunctuation(r rune) rune {
	switch r {
	case '\u00a0', '\u2007', '\u2009', '\u202f':
		return ' '
	case '\u2010', '\u2011', '\u2012', '\u2013':
		return '-'
	}
	return r
}

func readHex(text []byte, i, length int) (value rune, ok bool) {
	if i+length > len(text) {
		return 0, false
	}
	for _, b := range text[i : i+length] {
		switch folded := b | ('a' - 'A'); {
		case isDigit(rune(b)):
			value = value<<4 | rune(b-'0')
		case 'a' <= folded && folded <= 'f':
			value = value<<4 | rune(folded-'a'+10)
		default:
			return 0, false
		}
	}
	return value, true
}

// readCharInNumber is readChar that passes over the = and line break with which quoted-printable wraps a line.
func readCharInNumber(text []byte, i int) (rune, int) {
	if i < len(text) && classes[text[i]]&escapeStart == 0 {
		return rune(text[i]), i + 1
	}
	if rest := text[i:]; len(rest) >= 3 && string(rest[:3]) == "=\r\n" {
		i += 3
	} else if len(rest) >= 2 && string(rest[:2]) == "=\n" {
		i += 2
	}
	return readChar(text, i)
}

// decode returns text without its escapes: text itself if it has none, and else a copy in buffer, which is never longer.
func decode(buffer, text []byte) []byte {
	i := nextOf(text, 0, escapeStart)
	if i == len(text) {
		return text
	}
	decoded := buffer[:copy(buffer, text[:i])]
	for i < len(text) {
		if !is(text, i, escapeStart) {
			decoded, i = append(decoded, text[i]), i+1
			continue
		}
		var r rune
		r, i = readChar(text, i)
		decoded = utf8.AppendRune(decoded, r)
	}
	return decoded
}
