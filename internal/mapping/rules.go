package mapping

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// maxPlace bounds an index in a destination, since the places before it are filled with null.
const maxPlace = 999

// Map is a list of rules such as "data.id=>id, items[].n=>rows[].name(No. {value})". It is safe for concurrent use.
type Map struct {
	rules []rule
	// sources and destinations are the rules' paths, merged where they start alike.
	sources, destinations shape
}

type rule struct {
	source path
	// template is nil when the value is copied as it is.
	template []piece
}

// piece is a part of a template: the source's value, another field, or text that is already escaped for JSON.
type piece struct {
	isValue bool
	field   path
	text    []byte
}

// shape is a tree of paths.
type shape struct {
	step     step
	key      value // the step's, as JSON
	children []*shape
	// isEnd says that a path ends here, and rules lists the rules whose paths come through.
	isEnd bool
	rules []int
}

// add reports whether the path can be written beside the earlier ones: no place gets two values, and none is both
// an object and an array.
func (s *shape) add(steps path, rule int) bool {
	s.rules = append(s.rules, rule)
	if len(steps) == 0 {
		s.isEnd = true
		return len(s.rules) == 1
	}
	fits := !s.isEnd && (len(s.children) == 0 || s.children[0].step.kind == steps[0].kind)
	i := slices.IndexFunc(s.children, func(c *shape) bool { return c.step == steps[0] })
	if i < 0 {
		i, s.children = len(s.children), append(s.children, &shape{step: steps[0], key: gjson.AppendJSONString(nil, steps[0].key)})
	}
	return s.children[i].add(steps[1:], rule) && fits
}

// ParseMap reads the rules of X-Extract-Map or extract_map. The error is a *SyntaxError.
func ParseMap(text string) (*Map, error) { return parseRules(text, true) }

// ParseRenames reads the rules of body_map, where a path alone would mean nothing. The error is a *SyntaxError.
func ParseRenames(text string) (*Map, error) { return parseRules(text, false) }

func parseRules(text string, allowLonePath bool) (*Map, error) {
	p, m := newParser(text), &Map{}
	for {
		p.rule(m, allowLonePath && len(m.rules) == 0)
		comma := p.takeSpaced(",")
		switch {
		case p.err != nil:
			return nil, p.err
		case p.atEnd():
			return m, nil
		case !comma:
			p.expected("a comma before the next rule")
		case len(m.rules) == maxRules:
			p.failAt(p.at, "there are more than %d rules", maxRules)
		}
	}
}

func (p *parser) rule(m *Map, allowLonePath bool) {
	r := rule{source: p.path()}
	destination := path{{kind: byKey, key: "extracted"}}
	arrow := p.takeSpaced("=>")
	start := p.at
	if arrow {
		destination = p.path()
	}
	if p.skipSpace(); p.take("(") {
		r.template = p.template()
	}
	// Loops that the destination does not place collect their values in an array: "items[].id=>ids".
	for range r.source.loops() - destination.loops() {
		destination = append(destination, step{kind: each})
	}
	m.sources.add(r.source, len(m.rules))
	switch {
	case !arrow && (!allowLonePath || !p.atEnd()):
		p.failAt(start, "expected => and a destination")
	case len(destination) == 0:
		p.failAt(start, "the destination needs a name")
	case slices.ContainsFunc(destination, func(s step) bool { return s.index > maxPlace }):
		p.failAt(start, "an index in a destination can be at most %d", maxPlace)
	case !m.destinations.add(destination, len(m.rules)):
		p.failAt(start, "the destination collides with that of an earlier rule")
	}
	m.rules = append(m.rules, r)
}

// template reads up to the parenthesis that closes the one just taken.
func (p *parser) template() (pieces []piece) {
	start := p.at - 1
	var text strings.Builder
	endText := func() {
		pieces = append(pieces, piece{text: appendEscaped(nil, text.String())})
		text.Reset()
	}
	for depth := 1; p.rest() != ""; {
		if p.take("{") {
			endText()
			pieces = append(pieces, p.placeholder())
			continue
		}
		switch {
		case len(p.rest()) > 1 && p.take(`\`):
		case p.text[p.at] == '(':
			depth++
		case p.text[p.at] == ')':
			depth--
		}
		if p.at++; depth == 0 {
			endText()
			return pieces
		}
		text.WriteByte(p.text[p.at-1])
	}
	p.failAt(start, "the parenthesis is not closed")
	return nil
}

func (p *parser) placeholder() piece {
	start := p.at
	field := p.path()
	if len(field) == 0 || field.loops() > 0 {
		p.failAt(start, "a placeholder names one field, as in {value} or {total}")
	}
	if p.skipSpace(); !p.take("}") {
		p.expected("}")
	}
	return piece{field: field, isValue: len(field) == 1 && field[0].key == "value"}
}
