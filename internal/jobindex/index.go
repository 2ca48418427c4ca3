// Package jobindex is what a node remembers of every job, without requests or results: enough to schedule, list and
// count jobs, and to find each one's latest change in the stream.
package jobindex

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"sync"
	"time"

	"mirapi/events"
	"mirapi/internal/job"
)

// Place is where a change is: its frame's sequence and its position there.
type Place struct {
	Frame    uint64
	Position uint32
}

// Entry is one job in the index.
type Entry struct {
	ID events.ID
	Class
	Place
	// Home is the sequence of the oldest message that the job needs, and Bytes the room that it needs.
	Home  uint64
	Bytes int64
	// Due is when the job or its callback is next to be tried, in Unix nanoseconds.
	Due int64
	// Until is an unfinished job's deadline, or an ended one's expiry, rounded up to a second. 0 is never.
	Until int64
}

// Index is safe for concurrent use.
type Index struct {
	retention job.Retention

	mu      sync.Mutex
	table   table
	classes classes
	// holders has the newest job of each deduplication key.
	holders map[uint64]events.ID
	// unanswered has the failed and replaying jobs of each idempotency key that has not been answered since.
	unanswered  map[uint64][]events.ID
	tenantBytes map[string]int64
}

// New returns an empty index.
func New(retention job.Retention) *Index {
	return &Index{
		retention:   retention,
		classes:     classes{ids: map[Class]classID{}},
		holders:     map[uint64]events.ID{},
		unanswered:  map[uint64][]events.ID{},
		tenantBytes: map[string]int64{},
	}
}

// short returns the first bytes of a hash or random id, or 0 for none.
func short(hash []byte) uint64 {
	if len(hash) < 8 {
		return 0
	}
	return binary.BigEndian.Uint64(hash)
}

// Summary is what the index takes from a change. It shares no memory with the job that could change.
type Summary struct {
	entry entry
	class Class
}

// ID returns the job's id.
func (s *Summary) ID() events.ID { return s.entry.id }

// Summarize reads a job whose encoded state takes stateBytes.
func (x *Index) Summarize(j *events.Job, stateBytes int) Summary {
	e := entry{
		id:    job.ID(j),
		home:  min(HomeOf(j.GetRequest()), HomeOf(j.GetResult())),
		due:   j.GetDueUnixNano(),
		dedup: short(j.GetDedup().GetKey()),
		key:   short(j.GetKeyHash()),
		trace: short(j.GetTrace().GetTraceId()),
		bytes: uint32(int64(stateBytes) + j.GetRequest().GetBytes() + j.GetResult().GetBytes()),
	}
	e.resendMinutes = noResendLimit
	if verdict := job.CheckBulkReplay(j); verdict.IsLimited() {
		e.resendMinutes = uint16(min(max(verdict.Until.Sub(e.id.Time())/time.Minute, 0), noResendLimit-1))
	}
	until := job.Deadline(j)
	if job.Ended(j) {
		e.due, until = j.GetCallback().GetDueUnixNano(), x.retention.Expiry(j)
	}
	if !until.IsZero() {
		e.until = uint32(until.Add(time.Second - 1).Unix())
	}
	return Summary{entry: e, class: classOf(j)}
}

// Put records that a job's latest change is at that place.
func (x *Index) Put(change Summary, at Place) Entry {
	e := change.entry
	e.frame, e.position, e.home = at.Frame, uint16(at.Position), min(e.home, at.Frame)

	x.mu.Lock()
	defer x.mu.Unlock()
	e.class = x.classes.join(change.class)
	if old, replaced := x.table.put(e); replaced {
		x.forget(&old)
	}
	x.tenantBytes[change.class.Tenant] += int64(e.bytes)
	if e.dedup != 0 {
		if holder := x.holders[e.dedup]; compareIDs(&holder, &e.id) < 0 {
			x.holders[e.dedup] = e.id
		}
	}
	if x.awaitsAnswer(&e) {
		x.unanswered[e.key] = append(x.unanswered[e.key], e.id)
	}
	return x.export(&e)
}

// HomeOf returns the sequence of the first message that holds the blob. One that is nil, or that travels in a change
// which has no place yet, comes after all.
func HomeOf(blob *events.JobBlob) uint64 {
	if chunks := blob.GetChunks(); len(chunks) > 0 {
		return chunks[0]
	}
	return cmp.Or(blob.GetFrame(), math.MaxUint64)
}

func (x *Index) awaitsAnswer(e *entry) bool {
	class := &x.classes.all[e.class]
	return e.key != 0 && (class.State == events.Job_FAILED || class.Replaying) && !class.KeyAnswered
}

// forget takes an entry out of the counts.
func (x *Index) forget(e *entry) {
	if x.awaitsAnswer(e) {
		if left := slices.DeleteFunc(x.unanswered[e.key], func(id events.ID) bool { return id == e.id }); len(left) > 0 {
			x.unanswered[e.key] = left
		} else {
			delete(x.unanswered, e.key)
		}
	}
	x.tenantBytes[x.classes.all[e.class].Tenant] -= int64(e.bytes)
	x.classes.leave(e.class)
}

// Remove drops the job, if the index has it.
func (x *Index) Remove(id events.ID) {
	x.mu.Lock()
	defer x.mu.Unlock()
	e := x.table.get(id)
	if e == nil {
		return
	}
	if x.holders[e.dedup] == id {
		delete(x.holders, e.dedup)
	}
	x.forget(e)
	x.table.remove(id)
}

func (x *Index) export(e *entry) Entry {
	return Entry{
		ID:    e.id,
		Class: x.classes.all[e.class].Class,
		Frame: e.frame, Position: uint32(e.position),
		Home:  e.home,
		Bytes: int64(e.bytes),
		Due:   e.due,
		Until: int64(e.until) * int64(time.Second),
	}
}

// Get returns the job's entry.
func (x *Index) Get(id events.ID) (Entry, bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	e := x.table.get(id)
	if e == nil {
		return Entry{}, false
	}
	return x.export(e), true
}

// Holder returns the newest job whose deduplication key starts like this one, or the zero id.
func (x *Index) Holder(key []byte) events.ID {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.holders[short(key)]
}

// Unanswered returns the failed and replaying jobs, of any tenant, whose key hash starts like this one and is not
// marked answered.
func (x *Index) Unanswered(keyHash []byte) []events.ID {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Clone(x.unanswered[short(keyHash)])
}

// TenantBytes returns the room that the tenant's jobs need.
func (x *Index) TenantBytes(tenant string) int64 {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.tenantBytes[tenant]
}

// Bytes returns the room that all jobs need.
func (x *Index) Bytes() (total int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, bytes := range x.tenantBytes {
		total += bytes
	}
	return total
}
