package cardguard

import "bytes"

// fieldTracker follows a text's structure forwards, to name the field at a position. It only moves when asked and
// never goes back, so all the questions about one text cost one pass. Malformed text just gets worse names.
type fieldTracker struct {
	at       int
	sniffed  bool
	format   format
	path     [maxPath]byte
	length   int
	depth    int
	parents  [maxDepth]int // the path's length outside each open object, array or element
	inString bool          // JSON
	inValue  bool          // forms
	key      struct{ start, end int }
}

type format uint8

const (
	formatForm format = iota // also a query, and plain text
	formatJSON
	formatXML
	formatMultipart
)

func sniff(text []byte) format {
	_, content := cutLeading(bytes.TrimPrefix(text, []byte("\ufeff")), space)
	switch {
	case multipartDelimiter(text) != nil:
		return formatMultipart
	case bytes.HasPrefix(content, []byte("{")), bytes.HasPrefix(content, []byte("[")):
		return formatJSON
	case bytes.HasPrefix(content, []byte("<")):
		return formatXML
	}
	return formatForm
}

// pathAt returns the path of the field that holds offset, with room for one more name. It is valid until the next call.
func (t *fieldTracker) pathAt(text []byte, offset int) []byte {
	if !t.sniffed {
		t.format, t.sniffed = sniff(text), true
	}
	switch t.format {
	case formatForm:
		t.followForm(text[:offset])
	case formatJSON:
		if t.inString && t.at < offset { // a string that held one number may well be long, and hold more
			t.at = nextOfRare(text, t.at, `"\`)
		}
		t.followJSON(text[:offset])
	case formatXML:
		t.followXML(text[:offset])
	case formatMultipart:
		t.followMultipart(text[:offset])
	}
	return t.path[:t.length]
}

func (t *fieldTracker) followForm(text []byte) {
	for t.at = nextOf(text, t.at, formSyntax); t.at < len(text); t.at = nextOf(text, t.at+1, formSyntax) {
		switch b := text[t.at]; {
		case b == '&' || b == '\n':
			t.key.start, t.inValue = t.at+1, false
			t.name(nil)
		case b == '=' && !t.inValue:
			t.inValue = true
			if key := text[t.key.start:t.at]; count(key, nameByte) == len(key) {
				t.name(key)
			}
		}
	}
}

func (t *fieldTracker) followJSON(text []byte) {
	at := nextOf(text, t.at, jsonSyntax)
	for ; at < len(text); at = nextOf(text, at+1, jsonSyntax) {
		switch b := text[at]; {
		case t.inString && b == '\\':
			at++
		case t.inString:
			t.inString, t.key.end = b != '"', at
		case b == '"':
			t.inString, t.key.start = true, at+1
		case b == ':':
			t.name(text[t.key.start:t.key.end])
			t.key.start = t.key.end // a run of colons must not read the key again and again
		case b == ',':
			t.name(nil)
		case b == '{' || b == '[':
			t.enter()
		case b == '}' || b == ']':
			t.leave()
		}
	}
	t.at = at
}

func (t *fieldTracker) followXML(text []byte) {
	for t.at = nextOf(text, t.at, xmlSyntax); t.at < len(text); t.at = nextOf(text, t.at+1, xmlSyntax) {
		switch rest := text[t.at:]; {
		case bytes.HasPrefix(rest, []byte("</")), bytes.HasPrefix(rest, []byte("/>")):
			t.leave()
			t.name(nil)
		case rest[0] == '<' && is(rest, 1, letter):
			element, rest := cutLeading(rest[1:], nameByte)
			if local, hasPrefix := bytes.CutPrefix(rest, []byte(":")); hasPrefix {
				element, _ = cutLeading(local, nameByte)
			}
			t.name(element)
			t.enter()
		}
	}
}

func (t *fieldTracker) followMultipart(text []byte) {
	unread := text[t.at:]
	t.at = len(text)
	start := bytes.LastIndex(unread, multipartDelimiter(text))
	if start < 0 {
		return
	}
	header, _, _ := bytes.Cut(unread[start:], []byte("\r\n\r\n"))
	_, value, _ := bytes.Cut(header, []byte(" name="))
	name := bytes.TrimPrefix(value, []byte(`"`))
	if end := bytes.IndexAny(name, "\";\r"); end >= 0 {
		name = name[:end]
	}
	t.name(name)
}

// multipartDelimiter returns the first line of a multipart body, and nil for any other text.
func multipartDelimiter(text []byte) []byte {
	const maxLine = len("--") + 70 + len("\r\n") // RFC 2046, section 5.1.1
	const header = "content-"
	if !bytes.HasPrefix(text, []byte("--")) {
		return nil
	}
	line, rest, _ := bytes.Cut(text[:min(len(text), maxLine+len(header))], []byte("\r\n"))
	if len(rest) < len(header) || !bytes.EqualFold(rest[:len(header)], []byte(header)) {
		return nil
	}
	return line
}

// name replaces the name at the current depth.
func (t *fieldTracker) name(name []byte) {
	if t.depth < maxDepth {
		t.length = len(appendName(t.path[:t.parents[t.depth]], name))
	}
}

func (t *fieldTracker) enter() {
	if t.depth++; t.depth < maxDepth {
		t.parents[t.depth] = t.length
	}
}

func (t *fieldTracker) leave() {
	if t.depth < maxDepth {
		t.length = t.parents[t.depth]
	}
	t.depth = max(0, t.depth-1)
}
