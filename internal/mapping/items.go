package mapping

import "iter"

// items is what is left of an array's elements, or of an object's keys and values in turn.
type items []byte

// open returns v's items, if it starts with this bracket.
func (v value) open(bracket byte) items {
	if !v.is(bracket) {
		return nil
	}
	return items(v[1 : len(v)-1])
}

// next takes the first of the items, and returns nil at the end.
func (r *run) next(rest *items) value {
	for i, c := range *rest {
		if c > ' ' && c != ',' && c != ':' {
			v := r.first((*rest)[i:])
			*rest = (*rest)[i+len(v):]
			return v
		}
	}
	*rest = nil
	return nil
}

// first returns the value that starts the text. Every rule passes over the same containers on its way, so the latest
// and the few that make up most of the document are measured only once.
func (r *run) first(text []byte) value {
	if text[0] != '{' && text[0] != '[' {
		return text[:length(text)]
	}
	for _, v := range r.measured[:1+r.large] {
		if v != nil && &v[0] == &text[0] {
			return v
		}
	}
	v := text[:containerLength(text)]
	r.measured[0] = v
	if len(v) > len(r.root)/len(r.measured) && r.large+1 < len(r.measured) {
		r.large++
		r.measured[r.large] = v
	}
	return v
}

// members yields an object's keys and values, and nothing for any other value.
func (r *run) members(v value) iter.Seq2[value, value] {
	return func(yield func(key, member value) bool) {
		rest := v.open('{')
		for key := r.next(&rest); key != nil && yield(key, r.next(&rest)); {
			key = r.next(&rest)
		}
	}
}

// child follows one step that is not a loop. Of two equal keys the last counts, as it does for most JSON readers.
func (r *run) child(v value, s step) (found value) {
	if s.kind == byIndex {
		rest := v.open('[')
		for found = r.next(&rest); found != nil && s.index > 0; s.index-- {
			found = r.next(&rest)
		}
		return found
	}
	for key, member := range r.members(v) {
		if string(key.name()) == s.key {
			found = member
		}
	}
	return found
}
