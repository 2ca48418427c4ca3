package mapping

import (
	"errors"
	"strings"

	"mirapi/internal/call"
)

// Why a document gives no redirect.
var (
	ErrNoValue = errors.New("none of the paths holds a value")
	ErrNotURL  = errors.New("the value is not an http or https URL")
)

// maxURL is what common servers and proxies take in a header.
const maxURL = 8 << 10

// Redirect is a list of paths such as "a.url || b.url".
type Redirect struct{ paths []path }

// ParseRedirect reads the paths of X-Extract-Redirect. The error is a *SyntaxError.
func ParseRedirect(text string) (*Redirect, error) {
	p := newParser(text)
	paths := []path{p.path()}
	for p.takeSpaced("||") {
		if len(paths) == maxRules {
			p.failAt(p.at, "there are more than %d paths", maxRules)
		}
		paths = append(paths, p.path())
	}
	if !p.atEnd() {
		p.expected("|| before the next path")
	}
	if p.err != nil {
		return nil, p.err
	}
	return &Redirect{paths: paths}, nil
}

// URL returns the first value that is not empty, if it is an http or https URL.
func (rd *Redirect) URL(text []byte) (string, error) {
	r := newRun(text, 0)
	for _, steps := range rd.paths {
		found := r.find(r.root, steps, func(v value) bool { return !v.isNull() && strings.TrimSpace(v.text()) != "" })
		if found == nil {
			continue
		}
		location := strings.TrimSpace(found.text())
		if _, err := call.ParseURL(location); err != nil || len(location) > maxURL {
			return "", ErrNotURL
		}
		return location, nil
	}
	r.fail(ErrNoValue)
	return "", r.err
}

// Field is one path, such as "errors[].code".
type Field struct{ path path }

// ParseField reads the path of fallback_field. The error is a *SyntaxError.
func ParseField(text string) (*Field, error) {
	p := newParser(text)
	steps := p.path()
	if !p.atEnd() {
		p.expected("the end of the path")
	}
	if p.err != nil {
		return nil, p.err
	}
	return &Field{path: steps}, nil
}

// Holds reports whether the document has a value at the path that contains want, in any case. A number, true, false
// or null must equal it, so that 1 is not found in 100. What is not JSON holds nothing.
func (f *Field) Holds(text []byte, want string) bool {
	want = strings.ToLower(want)
	r := newRun(text, 0)
	return r.find(r.root, f.path, func(v value) bool {
		have := strings.ToLower(v.text())
		return have == want || (v.is('"') || v.is('{') || v.is('[')) && strings.Contains(have, want)
	}) != nil
}

// find returns the first value at the path that is wanted, or nil.
func (r *run) find(from value, steps path, wanted func(value) bool) value {
	before, after, looping := steps.cut()
	v, _ := r.follow(from, before)
	if !looping {
		if v != nil && r.spend(len(v)) && wanted(v) {
			return v
		}
		return nil
	}
	rest := v.open('[')
	for element := r.next(&rest); element != nil && r.spend(rowWork+len(element)); element = r.next(&rest) {
		if found := r.find(element, after, wanted); found != nil {
			return found
		}
	}
	return nil
}
