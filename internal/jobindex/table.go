package jobindex

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"sort"

	"mirapi/events"
)

// pageSize keeps a page at 20 KB: cheap to shift on an insert, and a million jobs are 4,000 pages.
const pageSize = 256

// entry is what the index keeps of a job: 80 bytes and no pointers, so the collector never looks inside a page.
type entry struct {
	id events.ID
	// frame and position locate the job's latest change. home is the oldest message that the job needs.
	frame, home uint64
	// due is when the job or its callback is next to be tried, in Unix nanoseconds.
	due int64
	// These are the first bytes of hashes and of the trace id.
	dedup, key, trace uint64
	// until is the Unix second of an unfinished job's deadline, or of an ended one's expiry. 0 is never.
	until uint32
	bytes uint32
	class classID
	// position fits, because a message of 1 MiB cannot hold 65,536 changes.
	position uint16
	// resendMinutes is how long after the job was accepted a replay by filter cannot apply its write twice, or noResendLimit.
	resendMinutes uint16
}

const noResendLimit = math.MaxUint16

type page struct {
	entries []entry
	bounds
}

// bounds let a search skip a page. They only widen as entries change, until a search has seen the whole page again.
type bounds struct {
	// classes has the bit of every entry's class.
	classes uint64
	// due and until are no later than those of any entry that has one.
	due    int64
	until  uint32
	hashes hashSet
}

var noBounds = bounds{due: math.MaxInt64, until: math.MaxUint32}

func (b *bounds) include(e *entry) {
	b.classes |= e.class.bit()
	b.hashes.add(e.key)
	b.hashes.add(e.trace)
	if e.due != 0 {
		b.due = min(b.due, e.due)
	}
	if e.until != 0 {
		b.until = min(b.until, e.until)
	}
}

// table holds entries in the order of their ids, which is that of their arrival.
type table struct{ pages []*page }

func compareIDs(a, b *events.ID) int {
	if x, y := binary.BigEndian.Uint64(a[:]), binary.BigEndian.Uint64(b[:]); x != y {
		return cmp.Compare(x, y)
	}
	return bytes.Compare(a[8:], b[8:])
}

// seek returns the page and offset where the id is, or would go. There must be a page.
func (t *table) seek(id events.ID) (at, offset int, found bool) {
	at = sort.Search(len(t.pages)-1, func(i int) bool { return compareIDs(&t.pages[i+1].entries[0].id, &id) > 0 })
	entries := t.pages[at].entries
	offset, found = sort.Find(len(entries), func(i int) int { return compareIDs(&id, &entries[i].id) })
	return at, offset, found
}

// get returns the entry in place, or nil. The pointer is good until the table changes.
func (t *table) get(id events.ID) *entry {
	if len(t.pages) == 0 {
		return nil
	}
	at, offset, found := t.seek(id)
	if !found {
		return nil
	}
	return &t.pages[at].entries[offset]
}

// put stores the entry, and returns the one that it replaces.
func (t *table) put(e entry) (old entry, replaced bool) {
	if len(t.pages) == 0 {
		t.pages = []*page{newPage(nil)}
	}
	at, offset, found := t.seek(e.id)
	p := t.pages[at]
	if found {
		p.include(&e)
		old, p.entries[offset] = p.entries[offset], e
		return old, true
	}
	if len(p.entries) == pageSize {
		// Jobs come nearly in order. Splitting near the end leaves pages almost full, with room for latecomers.
		split := pageSize / 2
		if at == len(t.pages)-1 {
			split = pageSize - pageSize/16
		}
		next := newPage(p.entries[split:])
		p.entries = p.entries[:split]
		t.pages = slices.Insert(t.pages, at+1, next)
		if offset > split {
			p, offset = next, offset-split
		}
	}
	p.include(&e)
	p.entries = slices.Insert(p.entries, offset, e)
	return entry{}, false
}

func newPage(entries []entry) *page {
	p := &page{entries: append(make([]entry, 0, pageSize), entries...), bounds: noBounds}
	for i := range entries {
		p.include(&entries[i])
	}
	return p
}

// remove deletes an entry that is in the table.
func (t *table) remove(id events.ID) {
	at, offset, _ := t.seek(id)
	p := t.pages[at]
	switch p.entries = slices.Delete(p.entries, offset, offset+1); {
	case len(p.entries) == 0:
		t.pages = slices.Delete(t.pages, at, at+1)
	case len(p.entries) < cap(p.entries)/4: // a few long-lived jobs must not pin a whole page
		p.entries = slices.Clone(p.entries)
	}
}

// descend visits entries before the id, newest first, on pages whose bounds are wanted, until visit returns
// false or maxVisits is reached. Only in the latter case is there more, before next.
func (t *table) descend(before events.ID, wanted func(*bounds) bool, visit func(*entry) bool) (next events.ID, more bool) {
	const maxVisits = 16 * pageSize
	if len(t.pages) == 0 {
		return next, false
	}
	first, offset, _ := t.seek(before)
	for at, visits := first, 0; at >= 0; at-- {
		p := t.pages[at]
		if !wanted(&p.bounds) {
			continue
		}
		if at != first {
			offset = len(p.entries)
		}
		seen := noBounds
		for i := offset - 1; i >= 0; i-- {
			if seen.include(&p.entries[i]); !visit(&p.entries[i]) {
				return next, false
			}
		}
		if offset == len(p.entries) {
			p.bounds = seen
		}
		if visits += offset; visits >= maxVisits {
			return p.entries[0].id, true
		}
	}
	return next, false
}
