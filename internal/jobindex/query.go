package jobindex

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"mirapi/events"
)

// scan visits the entries of the wanted classes before an id, newest first, until visit returns false.
// It holds the lock while it visits, but lets go every few thousand entries so that jobs keep moving.
func (x *Index) scan(before events.ID, want func(*Class) bool, mayHold func(*bounds) bool, visit func(*entry) bool) {
	for more := true; more; {
		x.mu.Lock()
		picked, bits, left := x.classes.pick(want)
		before, more = x.table.descend(before, func(b *bounds) bool { return b.classes&bits != 0 && mayHold(b) }, func(e *entry) bool {
			if !picked[e.class] {
				return true
			}
			left--
			return visit(e) && left > 0
		})
		x.mu.Unlock()
	}
}

func anyPage(*bounds) bool { return true }

// search visits the entries that the filter picks before an id, or from the newest if that is zero.
func (x *Index) search(f *Filter, before events.ID, visit func(*entry) bool) {
	from, to := f.span()
	if !before.IsZero() && compareIDs(&before, &to) < 0 {
		to = before
	}
	now := time.Now()
	x.scan(to, f.picksClass, f.mayPickFrom, func(e *entry) bool {
		return compareIDs(&e.id, &from) >= 0 && (!x.picksEntry(f, e, now) || visit(e))
	})
}

func (x *Index) picksEntry(f *Filter, e *entry, now time.Time) bool {
	return f.picksHashes(e.key, e.trace) &&
		(f.Superseded == nil || *f.Superseded == x.isSuperseded(e)) &&
		(f.Unprotected == nil || *f.Unprotected == x.isUnprotected(e, now))
}

// Matches reports whether the filter picks the job now.
func (x *Index) Matches(f Filter, id events.ID) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	e := x.table.get(id)
	from, to := f.span()
	return e != nil && compareIDs(&id, &from) >= 0 && compareIDs(&id, &to) < 0 &&
		f.picksClass(&x.classes.all[e.class].Class) && x.picksEntry(&f, e, time.Now())
}

// IDs returns up to limit jobs that the filter picks, newest first. They are older than before, unless that is zero.
func (x *Index) IDs(f Filter, before events.ID, limit int) []events.ID {
	var ids []events.ID
	if limit > 0 {
		x.search(&f, before, func(e *entry) bool {
			ids = append(ids, e.id)
			return len(ids) < limit
		})
	}
	return ids
}

// tally reports how many jobs the filter picks of each class. It may report on a class more than once.
func (x *Index) tally(f *Filter, add func(c *Class, jobs int)) {
	if !f.byClassAlone() {
		x.search(f, events.ID{}, func(e *entry) bool {
			add(&x.classes.all[e.class].Class, 1)
			return true
		})
		return
	}
	x.Classes(func(c *Class, jobs int) {
		if f.picksClass(c) {
			add(c, jobs)
		}
	})
}

// Classes visits every class that has jobs. visit must not use the index.
func (x *Index) Classes(visit func(c *Class, jobs int)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for i := range x.classes.all {
		if c := &x.classes.all[i]; c.jobs > 0 {
			visit(&c.Class, c.jobs)
		}
	}
}

// Count returns how many jobs the filter picks.
func (x *Index) Count(f Filter) (count int) {
	x.tally(&f, func(_ *Class, jobs int) { count += jobs })
	return count
}

// Group is the jobs of a tenant that came to the same end at one host.
type Group struct {
	Tenant, Host string
	Failure      events.Job_Failure
	Cause        events.Cause
	Status       int
	// MaybeApplied and KeyAnswered count those of the Jobs that have each mark.
	Jobs, MaybeApplied, KeyAnswered int
}

// Groups returns the jobs that the filter picks by host and cause, the largest group first.
func (x *Index) Groups(f Filter) []Group {
	groups := map[Group]Group{}
	x.tally(&f, func(c *Class, jobs int) {
		key := Group{Tenant: c.Tenant, Host: c.Host, Failure: c.Failure, Cause: c.Cause, Status: int(c.Status)}
		group := cmp.Or(groups[key], key)
		group.Jobs += jobs
		if c.MaybeApplied {
			group.MaybeApplied += jobs
		}
		if c.KeyAnswered {
			group.KeyAnswered += jobs
		}
		groups[key] = group
	})
	return slices.SortedFunc(maps.Values(groups), func(a, b Group) int {
		return cmp.Or(cmp.Compare(b.Jobs, a.Jobs), cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Host, b.Host),
			cmp.Compare(a.Failure, b.Failure), cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Status, b.Status))
	})
}

// Each visits every job of the wanted classes, newest first. Neither function may use the index.
func (x *Index) Each(want func(*Class) bool, visit func(Entry)) {
	x.scan(lastID, want, anyPage, func(e *entry) bool {
		visit(x.export(e))
		return true
	})
}

// Lapsed returns up to limit jobs of the wanted classes that are past their deadline or, having ended, their expiry.
func (x *Index) Lapsed(want func(*Class) bool, now time.Time, limit int) []Entry {
	var lapsed []Entry
	second := uint32(now.Unix())
	x.scan(lastID, want, func(b *bounds) bool { return b.until <= second }, func(e *entry) bool {
		if e.until != 0 && e.until <= second {
			lapsed = append(lapsed, x.export(e))
		}
		return len(lapsed) < limit
	})
	return lapsed
}

// LongestWait returns how long the job of the wanted classes that has been due for longest has been due.
func (x *Index) LongestWait(want func(*Class) bool, now time.Time) time.Duration {
	x.mu.Lock()
	defer x.mu.Unlock()
	picked, bits, _ := x.classes.pick(want)
	earliest := now.UnixNano()
	// Oldest first: the first pages are likely to hold the answer, and their bounds then rule out the rest.
	for _, p := range x.table.pages {
		if p.classes&bits == 0 || p.due >= earliest {
			continue
		}
		p.bounds = noBounds
		for i := range p.entries {
			e := &p.entries[i]
			if p.include(e); picked[e.class] {
				earliest = min(earliest, e.due)
			}
		}
	}
	return time.Duration(now.UnixNano() - earliest)
}

// Any wants every class.
func Any(*Class) bool { return true }
