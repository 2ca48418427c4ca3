package mapping

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
)

const maxDepth = 256

// What can be wrong with a document. None of these quotes it.
var (
	ErrNotJSON = errors.New("the body is not JSON")
	ErrTooDeep = fmt.Errorf("the JSON is nested more than %d deep", maxDepth)
)

// value is the text of one valid JSON value, without space around it. nil is a value that is not there.
// gjson can only push an array's elements, and rules that merge by index must pull from several arrays in step.
type value []byte

// document checks the text, and returns it as a value.
func document(text []byte) (value, error) {
	text = bytes.Trim(bytes.TrimPrefix(text, []byte("\ufeff")), " \t\r\n")
	if isTooDeep(text) { // first, because gjson validates by recursion
		return nil, ErrTooDeep
	}
	if !gjson.ValidBytes(text) {
		return nil, ErrNotJSON
	}
	return text, nil
}

func isTooDeep(text []byte) bool {
	// Counting is many times faster than following, and settles most texts.
	return bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) > maxDepth && length(text) < 0
}

// length returns the length of the value that starts the text, or -1 if it is nested too deep.
func length(text []byte) int {
	switch text[0] {
	case '"':
		return closingQuote(text, 0) + 1
	case '{', '[':
		return containerLength(text)
	}
	for i, c := range text {
		if c == ',' || c <= ' ' {
			return i
		}
	}
	return len(text)
}

var isStructure = [256]bool{'"': true, '{': true, '}': true, '[': true, ']': true}

func containerLength(text []byte) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case !isStructure[c]:
		case c == '"':
			i = closingQuote(text, i)
		case c == '{' || c == '[':
			if depth++; depth > maxDepth {
				return -1
			}
		default:
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}

// closingQuote returns where the string that opens at i ends, or the text's length if it does not.
func closingQuote(text []byte, i int) int {
	// Most strings end before a call to IndexByte would pay.
	const short = 16
	for end := min(len(text), i+short); i+1 < end && text[i+1] != '\\'; i++ {
		if text[i+1] == '"' {
			return i + 1
		}
	}
	for {
		next := bytes.IndexByte(text[i+1:], '"')
		if next < 0 {
			return len(text)
		}
		i += 1 + next
		backslashes := 0
		for text[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i
		}
	}
}

func (v value) is(first byte) bool { return len(v) > 0 && v[0] == first }

func (v value) isNull() bool { return v == nil || v[0] == 'n' }

// text returns what a string says, and any other value as it is written.
func (v value) text() string {
	if v.is('"') {
		return gjson.ParseBytes(v).Str
	}
	return string(v)
}

// name returns what an object's key says. Only one with escapes is copied.
func (v value) name() []byte {
	if slices.Contains(v, '\\') {
		return []byte(v.text())
	}
	return v[1 : len(v)-1]
}

// appendEscaped appends text as it stands between the quotes of a JSON string.
func appendEscaped(out []byte, text string) []byte {
	quoted := gjson.AppendJSONString(nil, text)
	return append(out, quoted[1:len(quoted)-1]...)
}
