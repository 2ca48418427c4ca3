package mapping

import "slices"

// Rename moves each rule's source to its destination and keeps the rest, in at most limit bytes. All rules read the
// document as it came, so two fields can swap. A rule whose source is missing does nothing.
func (m *Map) Rename(text []byte, limit int) ([]byte, error) {
	r := newRun(text, limit)
	if r.err != nil {
		return nil, r.err
	}
	r.restart(r.root)
	var rest value
	if r.without([]*shape{&m.sources}, r.root) {
		rest = r.out
	}
	r.restart(r.root)
	b := builder{run: r, rules: m.rules, sparse: true}
	if !b.build(&m.destinations, rest) {
		r.write(r.root)
	}
	return r.result()
}

// without writes v without the values at which the shapes end, and reports whether anything of it is left.
// A container that this empties goes too, so that "input.text=>text" leaves no "input":{} behind.
func (r *run) without(shapes []*shape, v value) (left bool) {
	if slices.ContainsFunc(shapes, func(s *shape) bool { return s.isEnd }) || !r.spend(len(v)) {
		return false
	}
	if len(shapes) == 0 || !v.is('{') && !v.is('[') {
		r.write(v)
		return true
	}
	start, rest := r.begin(v[0]), v.open(v[0])
	inner := make([]*shape, 0, 4)
	count := 0
	for item := r.next(&rest); item != nil && r.spend(rowWork); item = r.next(&rest) {
		var key value
		if v.is('{') {
			key, item = item, r.next(&rest)
		}
		inner = r.descend(inner[:0], shapes, key, count)
		count++
		mark := r.startItem(start, key)
		switch {
		case r.without(inner, item):
			left = true
		case key == nil && !slices.ContainsFunc(inner, func(s *shape) bool { return s.isEnd }):
			// An emptied element holds its place, since rules merge by index.
			r.write([]byte{item[0], item[len(item)-1]})
		default:
			r.out = r.out[:mark]
		}
	}
	return r.end(start, v[len(v)-1], left || count == 0)
}

// descend appends the shapes' children that lead to the item with this key or, in an array, at this index.
func (r *run) descend(inner, shapes []*shape, key value, index int) []*shape {
	for _, s := range shapes {
		r.spend(len(s.children) * (len(key) + 1))
		for _, child := range s.children {
			to := child.step
			if key != nil && to.kind == byKey && string(key.name()) == to.key ||
				key == nil && (to.kind == each || to.kind == byIndex && to.index == index) {
				inner = append(inner, child)
			}
		}
	}
	return inner
}
