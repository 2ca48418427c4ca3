package jobindex

import (
	"slices"
	"time"
)

// anySibling reports whether match is true of another failed or replaying job with the same tenant, host and
// idempotency key. The index is locked.
func (x *Index) anySibling(e *entry, match func(sibling *entry) bool) bool {
	class := &x.classes.all[e.class]
	for _, id := range slices.Backward(x.unanswered[e.key]) { // the latest change is the likeliest to match
		if id == e.id {
			continue
		}
		sibling := x.table.get(id)
		if other := &x.classes.all[sibling.class]; other.Tenant == class.Tenant && other.Host == class.Host && match(sibling) {
			return true
		}
	}
	return false
}

// isSuperseded reports whether another job stands for this one's operation, so that replaying both would send it twice.
func (x *Index) isSuperseded(e *entry) bool {
	if e.key == 0 {
		return false
	}
	if holder, found := x.holders[e.dedup]; found && holder != e.id {
		return true
	}
	return x.anySibling(e, func(sibling *entry) bool {
		return compareIDs(&sibling.id, &e.id) > 0 || x.classes.all[sibling.class].Replaying
	})
}

// isUnprotected reports whether a replay could apply a write of this job, or of one that it supersedes, a second time.
func (x *Index) isUnprotected(e *entry, now time.Time) bool {
	expired := func(e *entry) bool {
		return e.resendMinutes == 0 || e.resendMinutes != noResendLimit && now.Sub(e.id.Time()) >= time.Duration(e.resendMinutes)*time.Minute
	}
	return expired(e) || x.anySibling(e, expired)
}
