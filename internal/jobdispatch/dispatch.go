// Package jobdispatch hands the jobs that are due to a role's workers. The processes of a role divide the jobs among
// them, and take over from one that has gone.
package jobdispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime/debug"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"mirapi/events"
	"mirapi/internal/jobindex"
	"mirapi/internal/jobstore"
	"mirapi/internal/scheduler"
)

const (
	// sweepInterval is how often jobs are looked for that no change announces: those whose executor has gone, and
	// those that pass their deadline in a queue that is held back.
	sweepInterval = time.Second
	maxSwept      = 4096
	// sweptLane is never held back, since its jobs send nothing.
	sweptLane = math.MaxUint32
	// troubleWait is how long a queue waits after work that changed nothing.
	troubleWait = time.Second
)

// Role is a kind of work on jobs.
type Role string

const (
	// Attempts gets waiting jobs, and running ones whose executor has gone.
	Attempts Role = "executor"
	// Callbacks gets jobs whose outcome is to be delivered.
	Callbacks Role = "callback"
)

func (r Role) wants(c *jobindex.Class) bool {
	if r == Callbacks {
		return c.CallbackDue()
	}
	return c.Unfinished()
}

// Work moves a job on, as scheduler.Work does. Its context ends only when a drain has run out of time.
type Work func(ctx context.Context, job *jobstore.Record, admitted func()) (held time.Duration, err error)

// PanicHandler records that Work panicked on the job, which has been read again.
type PanicHandler func(ctx context.Context, job *jobstore.Record) error

// Config is what a Dispatcher works with.
type Config struct {
	Conn  *nats.Conn
	Store *jobstore.Store
	Log   *slog.Logger
	// Limits is scheduler.DefaultLimits when zero.
	Limits scheduler.Limits
	// DrainTimeout is how long work under way may go on once Run's context has ended.
	DrainTimeout time.Duration
}

// Dispatcher runs one role's work in one process.
type Dispatcher struct {
	cfg   Config
	role  Role
	peers *peers
	tasks *scheduler.Scheduler
	// active has the ids of the jobs that are being worked on.
	active sync.Map
}

// New returns a dispatcher for the role.
func New(cfg Config, role Role) *Dispatcher {
	return &Dispatcher{cfg: cfg, role: role, peers: newPeers(cfg.Conn, role)}
}

// Worker returns the name under which this process claims jobs.
func (d *Dispatcher) Worker() uint64 { return d.peers.self }

// Leads is true in one process of the role, most of the time.
func (d *Dispatcher) Leads() bool { return d.peers.owns(events.ID{}) }

// Run dispatches until ctx ends, and then drains. It is called once.
func (d *Dispatcher) Run(ctx context.Context, work Work, onPanic PanicHandler) error {
	work = d.recoverPanics(work, onPanic)
	select {
	case <-d.cfg.Store.Ready():
	case <-ctx.Done():
		return nil
	}
	working, abandon := context.WithCancel(context.WithoutCancel(ctx))
	d.tasks = scheduler.New(cmp.Or(d.cfg.Limits, scheduler.DefaultLimits), func(task scheduler.Task, admitted func()) time.Duration {
		return d.run(working, work, task, admitted)
	})
	d.cfg.Store.Watch(d.queue)
	leave, err := d.peers.join()
	if err != nil {
		abandon()
		return fmt.Errorf("listen for other %s nodes: %w", d.role, err)
	}
	defer leave()
	defer abandon()

	for sweep := time.Tick(sweepInterval); ctx.Err() == nil; {
		select {
		case <-d.peers.changed:
			d.requeueAll()
		case <-sweep:
			d.sweep()
		case <-ctx.Done():
		}
	}
	drained := d.tasks.Stop()
	d.peers.announce(draining)
	select {
	case <-drained:
	case <-time.After(d.cfg.DrainTimeout):
		d.cfg.Log.Warn("work on jobs outlasted the drain, and will be repeated", "role", d.role)
	}
	return nil
}

// recoverPanics confines a panic in work to the job that caused it.
func (d *Dispatcher) recoverPanics(work Work, onPanic PanicHandler) Work {
	return func(ctx context.Context, record *jobstore.Record, admitted func()) (held time.Duration, err error) {
		id, run := events.IDOf(record.GetId()), record.GetRun()
		defer func() {
			value := recover()
			if value == nil {
				return
			}
			d.cfg.Log.Error("job worker panicked", "role", d.role, "request_id", id.String(), "error", fmt.Sprint(value), "stack", string(debug.Stack()))
			if record, err = d.cfg.Store.Get(ctx, id); err == nil && record.GetRun() == run {
				err = onPanic(ctx, record)
			}
		}()
		return work(ctx, record, admitted)
	}
}

// queue schedules the job if it is waiting for this process. Tasks are never withdrawn: run skips a stale one.
func (d *Dispatcher) queue(e jobindex.Entry) {
	if e.State == events.Job_RUNNING || !d.isDue(&e) {
		return
	}
	task := scheduler.Task{ID: e.ID, Due: e.Due}
	if d.tasks.Len() >= largeBacklog {
		task.Due = aligned(&e, time.Now())
	}
	d.tasks.Add(scheduler.Key{Tenant: e.Tenant, Host: e.NextHost, Lane: e.Lane}, task)
}

// isDue reports whether this process is to work on the job when its time comes, given that it is not doing so now.
func (d *Dispatcher) isDue(e *jobindex.Entry) bool {
	switch {
	case !d.role.wants(&e.Class):
		return false
	case e.State == events.Job_RUNNING:
		return e.Worker == d.peers.self || d.peers.isGone(e.Worker) && d.peers.owns(e.ID)
	}
	return d.peers.owns(e.ID)
}

func (d *Dispatcher) requeueAll() {
	d.tasks.Clear()
	d.cfg.Store.Index().Each(d.role.wants, d.queue)
}

func (d *Dispatcher) sweep() {
	index := d.cfg.Store.Index()
	queueSwept := func(e jobindex.Entry) {
		if _, active := d.active.Load(e.ID); !active && d.isDue(&e) {
			d.tasks.Add(scheduler.Key{Tenant: e.Tenant, Host: e.NextHost, Lane: sweptLane}, scheduler.Task{ID: e.ID, Due: e.Due})
		}
	}
	index.Each(func(c *jobindex.Class) bool { return d.role.wants(c) && c.State == events.Job_RUNNING }, queueSwept)
	waiting := func(c *jobindex.Class) bool { return d.role.wants(c) && c.State == events.Job_WAITING }
	for _, e := range index.Lapsed(waiting, time.Now(), maxSwept) {
		queueSwept(e)
	}

	var backlog int
	index.Classes(func(c *jobindex.Class, jobs int) {
		if d.role.wants(c) {
			backlog += jobs
		}
	})
	if d.tasks.Len() > 2*backlog+maxSwept { // most tasks are stale
		d.requeueAll()
	}
}

// run works on the job unless the task is stale.
func (d *Dispatcher) run(ctx context.Context, work Work, task scheduler.Task, admitted func()) (held time.Duration) {
	if _, active := d.active.LoadOrStore(task.ID, nil); active {
		return 0 // whoever has the job queues it again
	}
	index := d.cfg.Store.Index()
	before, found := index.Get(task.ID)
	current := found && (task.Due == before.Due || task.Due == wholeSecond(before.Due)) && d.isDue(&before)
	if current {
		held = d.work(ctx, work, before, admitted)
	}
	d.active.Delete(task.ID)

	switch after, found := index.Get(task.ID); {
	case !found:
	case after.Place != before.Place || !current && after.Due != task.Due && after.Due <= time.Now().UnixNano():
		d.queue(after) // a task for it may have come and gone while the job was active
	case current:
		return cmp.Or(held, troubleWait)
	}
	return 0
}

func (d *Dispatcher) work(ctx context.Context, work Work, e jobindex.Entry, admitted func()) (held time.Duration) {
	job, err := d.cfg.Store.GetAsOf(ctx, e)
	if err == nil {
		held, err = work(ctx, job, admitted)
	}
	overtaken := errors.Is(err, jobstore.ErrMovedOn) || errors.Is(err, jobstore.ErrNotFound)
	if err != nil && !overtaken && !errors.Is(err, context.Canceled) && ctx.Err() == nil {
		d.cfg.Log.Warn("work on a job is put off", "role", d.role, "request_id", e.ID.String(), "error", err)
	}
	return held
}
