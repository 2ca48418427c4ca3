package jobindex

import (
	"encoding/binary"
	"net"
	"slices"
	"strings"
	"time"

	"mirapi/events"
)

// Filter picks jobs. A job must match every part that is set, so the zero Filter picks all.
type Filter struct {
	States    []events.Job_State
	Callbacks []events.JobCallback_State
	Failures  []events.Job_Failure
	Causes    []events.Cause
	// Status is the upstream's.
	Status int
	Tenant string
	// Host is the first target's, with its port or without.
	Host string
	// Since and Until bound when the job was accepted. Until is not included.
	Since, Until time.Time
	// KeyHash is the journal's hash of the caller's idempotency key.
	KeyHash []byte
	TraceID []byte
	// MaybeApplied and KeyAnswered pick the jobs with that mark, or those without it.
	MaybeApplied, KeyAnswered *bool
	// Unprotected picks the jobs whose write may have been applied and has no idempotency key that protects a resend,
	// or the others. Superseded picks the jobs whose key a newer job has, or the others.
	Unprotected, Superseded *bool
}

func (f *Filter) picksClass(c *Class) bool {
	return oneOf(f.States, c.State) && oneOf(f.Callbacks, c.Callback) && oneOf(f.Failures, c.Failure) &&
		oneOf(f.Causes, c.Cause) &&
		(f.Status == 0 || f.Status == int(c.Status)) &&
		(f.Tenant == "" || f.Tenant == c.Tenant) &&
		(f.Host == "" || namesHost(f.Host, c.Host)) &&
		(f.MaybeApplied == nil || *f.MaybeApplied == c.MaybeApplied) &&
		(f.KeyAnswered == nil || *f.KeyAnswered == c.KeyAnswered)
}

func oneOf[T comparable](wanted []T, value T) bool {
	return len(wanted) == 0 || slices.Contains(wanted, value)
}

func namesHost(text, host string) bool {
	name, _, _ := net.SplitHostPort(host)
	return strings.EqualFold(text, host) || strings.EqualFold(text, name)
}

// byClassAlone reports whether the filter picks whole classes.
func (f *Filter) byClassAlone() bool {
	return f.Since.IsZero() && f.Until.IsZero() && len(f.KeyHash) == 0 && len(f.TraceID) == 0 &&
		f.Unprotected == nil && f.Superseded == nil
}

// Picks reports whether the filter picks the job as it is now. It ignores Unprotected and Superseded, which depend
// on other jobs: see Index.Matches.
func (f *Filter) Picks(j *events.Job) bool {
	class, id := classOf(j), events.IDOf(j.GetId())
	from, to := f.span()
	return f.picksClass(&class) && compareIDs(&id, &from) >= 0 && compareIDs(&id, &to) < 0 &&
		f.picksHashes(short(j.GetKeyHash()), short(j.GetTrace().GetTraceId()))
}

func (f *Filter) picksHashes(key, trace uint64) bool {
	return (len(f.KeyHash) == 0 || key != 0 && key == short(f.KeyHash)) &&
		(len(f.TraceID) == 0 || trace != 0 && trace == short(f.TraceID))
}

func (f *Filter) mayPickFrom(page *bounds) bool {
	return page.hashes.mayHave(short(f.KeyHash)) && page.hashes.mayHave(short(f.TraceID))
}

// lastID sorts after the id of every job.
var lastID = events.ID{0xff}

// CanHold reports whether an id lies where the index's searches look, as every request's does.
func CanHold(id events.ID) bool { return !id.IsZero() && compareIDs(&id, &lastID) < 0 }

// span returns the ids that Since and Until leave: from the first, and before the second.
func (f *Filter) span() (from, to events.ID) {
	if f.Until.IsZero() {
		return firstIDAt(f.Since), lastID
	}
	return firstIDAt(f.Since), firstIDAt(f.Until)
}

// firstIDAt returns the lowest id of a millisecond, which is what an id's first six bytes hold.
func firstIDAt(t time.Time) (id events.ID) {
	binary.BigEndian.PutUint64(id[:], uint64(max(t.UnixMilli(), 0))<<16)
	return id
}
