package jobstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"mirapi/events"
	"mirapi/internal/job"
	"mirapi/internal/jobindex"
)

// Record is a job as it was read. It belongs to whoever read it.
type Record struct {
	*events.Job
	at jobindex.Place
}

// place notes where the record's change is, which is also where the blobs are that travelled in it.
func (r *Record) place(at jobindex.Place) {
	r.at = at
	for _, blob := range []*events.JobBlob{r.GetRequest(), r.GetResult()} {
		if blob != nil && blob.GetFrame() == 0 && len(blob.GetChunks()) == 0 {
			blob.Frame, blob.Position = at.Frame, at.Position
		}
	}
}

// Get returns the job, which any node may have accepted a moment ago.
func (s *Store) Get(ctx context.Context, id events.ID) (*Record, error) {
	if err := s.awaitReady(ctx); err != nil {
		return nil, err
	}
	if _, found := s.index.Get(id); !found {
		if err := s.CatchUp(ctx); err != nil {
			return nil, err
		}
	}
	return s.load(ctx, id)
}

// GetAsOf returns the job as the entry describes it, or ErrMovedOn.
func (s *Store) GetAsOf(ctx context.Context, entry jobindex.Entry) (*Record, error) {
	r, err := s.load(ctx, entry.ID)
	if err == nil && r.at != entry.Place {
		return nil, ErrMovedOn
	}
	return r, err
}

// load returns the job as this node's index has it.
func (s *Store) load(ctx context.Context, id events.ID) (*Record, error) {
	entry, found := s.index.Get(id)
	for found {
		change, err := s.changeAt(ctx, entry.Place)
		if err == nil {
			r := &Record{Job: new(events.Job)}
			err := proto.Unmarshal(change.GetJob(), r.Job)
			job.Upgrade(r.Job)
			r.place(entry.Place)
			return r, err
		}
		if !errors.Is(err, errTrimmed) && !errors.Is(err, ErrUnreadable) {
			return nil, err
		}
		s.dropIfAt(entry, err)
		entry, found = s.index.Get(id)
	}
	return nil, ErrNotFound
}

// refresh reads the record again, after the job has been moved or marked. A transition makes it ErrMovedOn.
func (s *Store) refresh(ctx context.Context, r *Record) error {
	fresh, err := s.load(ctx, job.ID(r.Job))
	if err != nil {
		return err
	}
	if fresh.GetTurn() != r.GetTurn() {
		return ErrMovedOn
	}
	*r = *fresh
	return nil
}

// Transition changes a job in place, as the functions of package job do. It may be called more than once.
type Transition func(*events.Job) error

// Advance makes a transition, provided that the job has had no other since it was read. It returns once the change
// is durable, and tries until ctx ends. After an error the record is of no further use.
func (s *Store) Advance(ctx context.Context, r *Record, transition Transition) error {
	return s.advanceWith(ctx, r, transition, blobs{})
}

// Conclude records a step of the engine, and its reply if that becomes the job's result.
func (s *Store) Conclude(ctx context.Context, r *Record, outcome *job.Outcome) error {
	result, err := s.resultOf(r.Job, outcome)
	if err != nil {
		return err
	}
	now := time.Now()
	return s.advanceWith(ctx, r, func(j *events.Job) error { return job.Conclude(j, outcome, now) }, blobs{result: result})
}

// resultOf returns the reply sealed, or nil if it is not kept.
func (s *Store) resultOf(j *events.Job, outcome *job.Outcome) (*newBlob, error) {
	if !job.KeepsReply(j, outcome) {
		return nil, nil
	}
	return s.sealResult(job.ID(j), outcome.Reply)
}

// blobs are the parts that a change gives a job. Those that are nil stay as they are.
type blobs struct{ request, result *newBlob }

func (s *Store) advanceWith(ctx context.Context, r *Record, transition Transition, parts blobs) error {
	turn, wasEnded := r.GetTurn(), job.Ended(r.Job)
	for {
		if err := transition(r.Job); err != nil {
			return err
		}
		err := s.save(ctx, r, &proposal{}, parts)
		if err == nil && !wasEnded {
			s.journalEnd(r.Job)
		}
		if !errors.Is(err, errConflict) {
			return err
		}
		r.Turn = turn
		if err := s.refresh(ctx, r); err != nil {
			return err
		}
	}
}

// update reads the job and calls change, again and again while another transition gets in between.
func (s *Store) update(ctx context.Context, id events.ID, change func(*Record) error) (*Record, error) {
	for {
		r, err := s.Get(ctx, id)
		if err != nil {
			return nil, err
		}
		if err := change(r); !errors.Is(err, ErrMovedOn) && !errors.Is(err, errConflict) {
			return r, err
		}
	}
}

// save proposes the record in place of the one that was read.
func (s *Store) save(ctx context.Context, r *Record, p *proposal, parts blobs) (err error) {
	p.id, p.replaces, p.change = job.ID(r.Job), r.at, &events.JobChange{Creates: r.at.Frame == 0}
	if parts.request != nil {
		if r.Request, p.change.Request, err = s.attach(ctx, p, parts.request); err != nil {
			return err
		}
	}
	if parts.result != nil {
		if r.Result, p.change.Result, err = s.attach(ctx, p, parts.result); err != nil {
			return err
		}
	}
	if p.change.Job, err = proto.Marshal(r.Job); err == nil {
		p.effect, err = s.effectOf(p.change, r.Job)
	}
	if err != nil {
		return fmt.Errorf("encode the job: %w", err)
	}
	at, err := s.propose(ctx, p)
	if err == nil {
		r.place(at)
	}
	return err
}

// remove proposes that the job is no more, provided that this is still its latest change.
func (s *Store) remove(ctx context.Context, id events.ID, at jobindex.Place) error {
	_, err := s.propose(ctx, &proposal{id: id, replaces: at, change: &events.JobChange{Removes: id[:]}})
	return err
}

// journalEnd records the end of the job's run, if it has ended.
func (s *Store) journalEnd(j *events.Job) {
	if !job.Ended(j) {
		return
	}
	finished := &events.Finished{
		Status:        j.GetStatus(),
		Rescue:        j.GetRescue(),
		Attempts:      j.GetAttempts(),
		DurationNanos: j.GetEndedUnixNano() - j.GetStartedUnixNano(),
		Method:        j.GetMethod(),
		Host:          j.GetHost(),
		Route:         j.GetRoute(),
		TraceId:       j.GetTrace().GetTraceId(),
		KeyHash:       j.GetKeyHash(),
		MaybeApplied:  job.Progress(j).MaybeApplied(),
		Run:           j.GetRun(),
	}
	switch {
	case j.GetState() == events.Job_CANCELLED:
		finished.Outcome = events.Outcome_ABANDONED
	case j.GetState() == events.Job_FAILED:
		finished.Outcome, finished.Code = events.Outcome_FAILED, events.Label(j.GetFailure())
	case j.GetRescue() != events.Rescue_NO_RESCUE:
		finished.Outcome = events.Outcome_RESCUED
	}
	s.cfg.Journal.Record(&events.Event{
		RequestId:  j.GetId(),
		AtUnixNano: j.GetEndedUnixNano(),
		Tenant:     j.GetTenant(),
		Step:       &events.Event_Finished{Finished: finished},
	})
}
