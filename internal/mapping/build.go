package mapping

import "slices"

// Extract builds a new document of at most limit bytes from the rules' destinations. A missing source gives null.
func (m *Map) Extract(text []byte, limit int) ([]byte, error) {
	b := builder{run: newRun(text, limit), rules: m.rules}
	b.build(&m.destinations, nil)
	return b.result()
}

// builder writes a Map's destinations in order, while a cursor for each rule moves through that rule's source.
type builder struct {
	*run
	rules   []rule
	cursors []cursor
	// sparse leaves out a destination whose source is missing.
	sparse bool
	// rootFields saves a pass over the whole document for each row that uses one.
	rootFields map[*piece]value
}

// cursor is where a rule stands: on its source's value or, while loops are left, on the array of the next one.
type cursor struct {
	on value
	// holder is the container that holds on. Templates look there first.
	holder  value
	looping bool
	// after is the rest of the path, for each element of on.
	after path
}

var null = value("null")

// build writes all destinations over base, which may be nil.
func (b *builder) build(destinations *shape, base value) (wrote bool) {
	b.cursors = make([]cursor, len(b.rules))
	b.rootFields = map[*piece]value{}
	for i, r := range b.rules {
		b.cursors[i] = b.advance(b.root, r.source)
	}
	return b.place(destinations, base)
}

func (b *builder) advance(from value, steps path) (c cursor) {
	var before path
	before, c.after, c.looping = steps.cut()
	c.on, c.holder = b.follow(from, before)
	return c
}

// place writes the value of one place, of which base is the present content. If no rule has anything for the place,
// it writes nothing and returns false.
func (b *builder) place(s *shape, base value) (wrote bool) {
	if !b.spend(len(base) + 1) {
		return false
	}
	if s.isEnd {
		return b.leaf(s.rules[0])
	}
	bracket := byte('[')
	switch s.children[0].step.kind {
	case byKey:
		bracket, wrote = '{', b.object(s, base)
	case byIndex:
		wrote = b.places(s, base)
	case each:
		wrote = b.rows(s.children[0], base)
	}
	if wrote && !base.isNull() && !base.is(bracket) {
		b.fail(ErrNoPlace)
	}
	return wrote
}

func (b *builder) leaf(rule int) bool {
	c, template := b.cursors[rule], b.rules[rule].template
	switch {
	case c.on == nil && b.sparse:
		return false
	case c.on.isNull():
		b.write(null)
	case template == nil:
		b.write(c.on)
	default:
		b.writeByte('"')
		for i := range template {
			b.piece(&template[i], c)
		}
		b.writeByte('"')
	}
	return true
}

func (b *builder) piece(p *piece, c cursor) {
	v := c.on
	switch {
	case p.field == nil:
		b.write(p.text)
		return
	case !p.isValue:
		v = b.field(p, c.holder)
	}
	switch {
	case v.isNull():
	case v.is('"'):
		b.write(v[1 : len(v)-1])
	case v.is('{'), v.is('['):
		b.write(appendEscaped(nil, string(v)))
	default:
		b.write(v)
	}
}

// field returns a placeholder's field from beside the source, else from the root.
func (b *builder) field(p *piece, holder value) value {
	if len(holder) != len(b.root) {
		if sibling, _ := b.follow(holder, p.field); sibling != nil {
			return sibling
		}
	}
	v, known := b.rootFields[p]
	if !known {
		v, _ = b.follow(b.root, p.field)
		b.rootFields[p] = v
	}
	return v
}

func (b *builder) object(s *shape, base value) (wrote bool) {
	start := b.begin('{')
	for key, member := range b.members(base) {
		if s.member(key) == nil {
			b.startItem(start, key)
			b.write(member)
		}
	}
	for _, child := range s.children {
		mark := b.startItem(start, child.key)
		present, _ := b.follow(base, path{child.step})
		switch {
		case b.place(child, present):
			wrote = true
		case present != nil:
			b.write(present)
		default:
			b.out = b.out[:mark]
		}
	}
	return b.end(start, '}', wrote)
}

// member returns the child for an object's key, or nil.
func (s *shape) member(key value) *shape {
	for _, child := range s.children {
		if child.step.kind == byKey && string(key.name()) == child.step.key {
			return child
		}
	}
	return nil
}

// places writes an array whose destinations are indexes.
func (b *builder) places(s *shape, base value) (wrote bool) {
	last := slices.MaxFunc(s.children, func(a, b *shape) int { return a.step.index - b.step.index }).step.index
	start, rest := b.begin('['), base.open('[')
	filled := len(b.out)
	for i := 0; b.spend(rowWork + len(s.children)); i++ {
		present := b.next(&rest)
		if present == nil && i > last {
			break
		}
		b.startItem(start, nil)
		at := slices.IndexFunc(s.children, func(c *shape) bool { return c.step.index == i })
		placed := at >= 0 && b.place(s.children[at], present)
		if !placed {
			b.keep(present)
		}
		if wrote = wrote || placed; placed || present != nil {
			filled = len(b.out)
		}
	}
	b.out = b.out[:filled]
	return b.end(start, ']', wrote)
}

// keep holds an element's position when no rule writes to it.
func (b *builder) keep(present value) {
	if present == nil {
		present = null
	}
	b.write(present)
}

// loop is one rule's way through the array that its cursor stood on.
type loop struct {
	rule int
	from cursor
	rest items
}

// rows writes an array by taking one element at a time from each rule's array, for as long as any has one.
// A rule without a loop left repeats its value in every row.
func (b *builder) rows(row *shape, base value) (wrote bool) {
	loops, hasArray := make([]loop, 0, 8), false
	for _, rule := range row.rules {
		if c := b.cursors[rule]; c.looping {
			loops = append(loops, loop{rule: rule, from: c, rest: c.on.open('[')})
			hasArray = hasArray || c.on.is('[')
		}
	}
	if len(loops) > 0 && !hasArray && !b.sparse {
		b.write(null)
		return true
	}
	start, rest := b.begin('['), base.open('[')
	for first := true; b.spend(rowWork * len(row.rules)); first = false {
		present := b.next(&rest)
		onlyRow := first && len(loops) == 0 && base == nil
		if !b.nextRow(loops) && present == nil && !onlyRow {
			break
		}
		b.startItem(start, nil)
		if b.place(row, present) {
			wrote = true
		} else {
			b.keep(present)
		}
	}
	for _, l := range loops {
		b.cursors[l.rule] = l.from
	}
	return b.end(start, ']', wrote || !b.sparse)
}

func (b *builder) nextRow(loops []loop) (found bool) {
	for i := range loops {
		l := &loops[i]
		element := b.next(&l.rest)
		b.spend(len(element))
		b.cursors[l.rule] = b.advance(element, l.from.after)
		found = found || element != nil
	}
	return found
}
