package jobindex

import (
	"mirapi/events"
	"mirapi/internal/job"
)

// Class is what a job has in common with many others. An entry holds only its number, and counts by class answer
// most questions without a look at any entry.
type Class struct {
	Tenant string
	// Host is the first target's. NextHost is where the job or its callback goes next, if anywhere.
	Host, NextHost string
	Lane           uint32
	// Worker is the executor of a running job.
	Worker   uint64
	State    events.Job_State
	Callback events.JobCallback_State
	Failure  events.Job_Failure
	Cause    events.Cause
	Status   int32

	MaybeApplied, KeyAnswered bool
	// Replaying is true for an unfinished job in its second or a later run.
	Replaying bool
}

// Unfinished reports whether the job is waiting or running.
func (c *Class) Unfinished() bool {
	return c.State == events.Job_WAITING || c.State == events.Job_RUNNING
}

// CallbackDue reports whether the job has an outcome that is still to be delivered.
func (c *Class) CallbackDue() bool {
	return !c.Unfinished() && c.Callback == events.JobCallback_PENDING
}

func classOf(j *events.Job) Class {
	c := Class{
		Tenant:       j.GetTenant(),
		Host:         j.GetHost(),
		Worker:       j.GetWorker(),
		State:        j.GetState(),
		Callback:     j.GetCallback().GetState(),
		Failure:      j.GetFailure(),
		Cause:        j.GetCause(),
		Status:       j.GetStatus(),
		MaybeApplied: len(j.GetIndeterminateWrites()) > 0,
		KeyAnswered:  j.GetKeyAnswered(),
	}
	if c.Unfinished() {
		c.NextHost, c.Lane = job.TargetHost(j), j.GetLane()
		c.Replaying = j.GetRun() > 1
	} else if c.CallbackDue() {
		c.NextHost = j.GetCallback().GetHost()
	}
	return c
}

type classID uint32

func (id classID) bit() uint64 { return 1 << (id % 64) }

// classes numbers the classes that have jobs.
type classes struct {
	ids  map[Class]classID
	all  []countedClass
	free []classID
}

type countedClass struct {
	Class
	jobs int
}

// join counts one more job in the class.
func (cs *classes) join(c Class) classID {
	id, known := cs.ids[c]
	if !known {
		if last := len(cs.free) - 1; last >= 0 {
			id, cs.free = cs.free[last], cs.free[:last]
		} else {
			id, cs.all = classID(len(cs.all)), append(cs.all, countedClass{})
		}
		cs.ids[c], cs.all[id].Class = id, c
	}
	cs.all[id].jobs++
	return id
}

// leave counts one job less in the class.
func (cs *classes) leave(id classID) {
	c := &cs.all[id]
	if c.jobs--; c.jobs == 0 {
		delete(cs.ids, c.Class)
		*c = countedClass{}
		cs.free = append(cs.free, id)
	}
}

// pick returns which classes are wanted, by number and as page bits, and how many jobs they hold.
func (cs *classes) pick(want func(*Class) bool) (picked []bool, bits uint64, jobs int) {
	picked = make([]bool, len(cs.all))
	for id := range cs.all {
		if c := &cs.all[id]; c.jobs > 0 && want(&c.Class) {
			picked[id], bits, jobs = true, bits|classID(id).bit(), jobs+c.jobs
		}
	}
	return picked, bits, jobs
}
