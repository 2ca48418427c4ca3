// Package job is a job's state machine. It is pure: each transition changes an events.Job in place, or returns an
// error and leaves it as it was.
package job

import (
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/rescue"
)

// maxHistory bounds the steps that a job carries. Every change repeats them, and the journal has them all.
const maxHistory = 20

// The reasons for which a transition is refused.
var (
	ErrEnded         = errors.New("the job has already ended")
	ErrNotEnded      = errors.New("the job has not ended")
	ErrRunning       = errors.New("the job is running")
	ErrNotRunning    = errors.New("the job is not running")
	ErrNoCallback    = errors.New("the job has no callback to send")
	ErrCallbackIsDue = errors.New("the job's callback is still being tried")
)

// New returns a job for the call, whose first run is due then and may be tried for lifetime after that.
// It keeps no pointer into the call.
func New(c *call.Call, due time.Time, lifetime time.Duration, now time.Time) *events.Job {
	j := &events.Job{
		Id:                  slices.Clone(c.ID[:]),
		Tenant:              c.Tenant,
		Method:              c.Method,
		Host:                c.Targets[0].URL.Host,
		Route:               c.Route,
		Traced:              c.Traced,
		Lane:                laneOf(c),
		LifetimeNanos:       int64(lifetime),
		Run:                 1,
		RecordsServerErrors: true,
		StartedUnixNano:     now.UnixNano(),
		DueUnixNano:         due.UnixNano(),
		DeadlineUnixNano:    due.Add(lifetime).UnixNano(),
	}
	setProgress(j, rescue.Progress{Indeterminate: c.Indeterminate})
	return j
}

// laneOf sorts calls by what can hold them back, so that one which waits for a breaker or a rate does not make
// others wait that asked for neither. A race is held back only when all its hosts are.
func laneOf(c *call.Call) uint32 {
	if !c.Breaker && c.Flow == (call.FlowLimit{}) && !c.Race {
		return 0
	}
	hash := fnv.New32a()
	fmt.Fprint(hash, c.Breaker, c.Flow, Racing(c))
	return hash.Sum32()
}

// Racing returns the hosts that one step of the call may reach, if it is a race.
func Racing(c *call.Call) (hosts []string) {
	if c.Race {
		for _, target := range c.Targets {
			hosts = append(hosts, target.URL.Host)
		}
	}
	return hosts
}

// ID returns the job's id.
func ID(j *events.Job) events.ID { return events.IDOf(j.GetId()) }

// Ended reports whether the job's latest run is over.
func Ended(j *events.Job) bool {
	return j.GetState() != events.Job_WAITING && j.GetState() != events.Job_RUNNING
}

// TargetHost returns the host whose turn it is.
func TargetHost(j *events.Job) string {
	if j.GetTargetHost() != "" {
		return j.GetTargetHost()
	}
	return j.GetHost()
}

// Deadline returns the time from which the run is no longer tried.
func Deadline(j *events.Job) time.Time { return time.Unix(0, j.GetDeadlineUnixNano()) }

// Progress returns what the run remembers of its attempts.
func Progress(j *events.Job) rescue.Progress {
	p := rescue.Progress{Target: int(j.GetTarget()), Tries: int(j.GetTries()), Attempts: int(j.GetAttempts())}
	for _, w := range j.GetIndeterminateWrites() {
		p.Indeterminate = append(p.Indeterminate, rescue.IndeterminateWrite{
			Host: w.GetHost(), Endpoint: int(w.GetEndpoint()), Cause: w.GetCause(), Status: int(w.GetStatus()),
			At: time.Unix(0, w.GetAtUnixNano()), Consent: w.GetConsent(), KeyReplaced: w.GetKeyReplaced(),
		})
	}
	for _, target := range j.GetOutOfRace() {
		p.OutOfRace = append(p.OutOfRace, int(target))
	}
	return p
}

func setProgress(j *events.Job, p rescue.Progress) {
	j.Target, j.Tries, j.Attempts = int32(p.Target), int32(p.Tries), int32(p.Attempts)
	j.IndeterminateWrites, j.OutOfRace = nil, nil
	for _, target := range p.OutOfRace {
		j.OutOfRace = append(j.OutOfRace, int32(target))
	}
	for _, w := range p.Indeterminate {
		j.IndeterminateWrites = append(j.IndeterminateWrites, &events.JobIndeterminateWrite{
			Host: w.Host, Endpoint: int32(w.Endpoint), Cause: w.Cause, Status: int32(w.Status),
			AtUnixNano: w.At.UnixNano(), Consent: w.Consent, KeyReplaced: w.KeyReplaced,
		})
	}
}

func isWrite(j *events.Job) bool { return call.IsWriteMethod(j.GetMethod()) }

// note adds a step to the history, and counts the transition that it belongs to.
func note(j *events.Job, step *events.JobStep, now time.Time) {
	step.AtUnixNano, step.Run = now.UnixNano(), j.GetRun()
	if step.GetHost() == j.GetHost() {
		step.Host = ""
	}
	if j.History = append(j.History, step); len(j.History) > maxHistory {
		j.History = j.History[1:]
		j.EarlierSteps++
	}
	j.Turn++
}

// Retention is how long jobs are kept after they end.
type Retention struct {
	// Failed is for failed jobs and undelivered callbacks, which can be replayed. Done is for all others.
	Done, Failed time.Duration
}

// DefaultRetention is the gateway's retention.
var DefaultRetention = Retention{Done: 24 * time.Hour, Failed: 14 * 24 * time.Hour}

// Expiry returns when the job is removed, or the zero time while it or its callback has work left.
func (r Retention) Expiry(j *events.Job) time.Time {
	callback := j.GetCallback()
	switch {
	case !Ended(j), callback.GetState() == events.JobCallback_PENDING:
		return time.Time{}
	case callback.GetState() == events.JobCallback_UNDELIVERED:
		return time.Unix(0, callback.GetEndedUnixNano()).Add(r.Failed)
	case j.GetState() == events.Job_FAILED:
		return time.Unix(0, j.GetEndedUnixNano()).Add(r.Failed)
	}
	return time.Unix(0, j.GetEndedUnixNano()).Add(r.Done)
}
