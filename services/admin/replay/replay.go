// Package replay runs jobs again in bulk, on the server. A replay is a record in a bucket, which one admin node at a
// time works through; when that node goes, another takes over, or the same one after its restart.
//
// That a job runs once does not rest on who holds the record: the job store refuses to replay a job that has run since
// the replay began.
package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"mirapi/events"
	"mirapi/internal/broker"
	"mirapi/internal/job"
	"mirapi/internal/jobstore"
	"mirapi/internal/journal"
	"mirapi/internal/refusal"
	"mirapi/internal/seal"
	"mirapi/services/admin/filter"
)

// State is where a replay stands.
type State string

// The states.
const (
	Running   State = "running"
	Done      State = "done"
	Cancelled State = "cancelled"
)

// Status is a replay's progress. It counts the runs that have been started, not how they end. Its JSON is stored.
type Status struct {
	ID           string    `json:"id"`
	State        State     `json:"state" enum:"running,done,cancelled"`
	Picks        string    `json:"picks" doc:"The ids or the filter, and the options"`
	CallbackOnly bool      `json:"callback_only"`
	Rate         string    `json:"rate"`
	StartedAt    time.Time `json:"started_at"`
	EndedAt      time.Time `json:"ended_at,omitzero" required:"false"`

	Total    int    `json:"total"`
	Replayed int    `json:"replayed"`
	Skipped  int    `json:"skipped" doc:"Jobs that had been replayed, purged or answered by the time that their turn came"`
	Failed   int    `json:"failed" doc:"Jobs that could not be replayed"`
	Error    string `json:"error,omitempty" doc:"Why the first of them could not"`
}

// Settled returns how many of the Total have had their turn.
func (s Status) Settled() int { return s.Replayed + s.Skipped + s.Failed }

// record is what is stored of a replay: JSON, sealed.
type record struct {
	Status Status `json:"status"`
	Spec   Spec   `json:"spec"`
	// Owner names the worker that has it, which shows that it is alive by writing the record.
	Owner string `json:"owner,omitempty"`
	// Batch is written before its jobs are replayed, so that a crash loses no count. Reached is the newest id so far.
	Batch   []events.ID `json:"batch,omitempty"`
	Reached events.ID   `json:"reached,omitzero"`
}

// end also drops the spec, which may hold an identity key.
func (rec *record) end(state State) {
	rec.Status.State, rec.Status.EndedAt, rec.Spec = state, time.Now().UTC(), Spec{}
}

// Replays starts and watches replays, and its Run works on them. It is safe for concurrent use.
type Replays struct {
	broker *broker.Broker
	bucket jetstream.KeyValue
	jobs   *jobstore.Store
	box    *seal.Box
	hasher filter.KeyHasher
	log    *slog.Logger
}

// Open sets up the bucket of replays.
func Open(ctx context.Context, b *broker.Broker, secret seal.Secret, jobs *jobstore.Store, log *slog.Logger) (*Replays, error) {
	bucket, err := b.Bucket(ctx, jetstream.KeyValueConfig{
		Bucket: events.ReplayBucket, Description: "Bulk replays and their progress", TTL: job.DefaultRetention.Failed,
	})
	return &Replays{
		broker: b, bucket: bucket, jobs: jobs, box: secret.Box("replay"), hasher: journal.NewCipher(secret), log: log,
	}, err
}

// Start stores a replay, which then runs whether or not anyone watches.
// A job whose run ends after began is not replayed, so replays that share began run a job once between them.
func (r *Replays) Start(ctx context.Context, spec Spec, began time.Time) (Status, error) {
	began = began.UTC()
	spec.Filter, spec.IdentityKey = spec.Filter.Pinned(began), strings.TrimSpace(spec.IdentityKey)
	p, err := r.plan(spec)
	if err != nil {
		return Status{}, err
	}
	preview, err := r.preview(ctx, p)
	if err != nil {
		return Status{}, err
	}
	rec := &record{Spec: spec, Status: Status{
		ID: events.NewID().String(), State: Running, Picks: spec.String(), CallbackOnly: p.callbackOnly,
		Rate: cmp.Or(spec.Rate, defaultRate), StartedAt: began, Total: preview.Replayable,
	}}
	if preview.Replayable == 0 {
		rec.end(Done)
	}
	return rec.Status, r.write(ctx, rec, 0)
}

// String describes the spec for the record, without its secrets.
func (s Spec) String() string {
	text := s.Selection.String()
	if s.IncludeMaybeApplied {
		text += " include_maybe_applied"
	}
	if s.NewKey {
		text += " new_key"
	}
	if s.IdentityKey != "" {
		text += " identity_key=(hidden)"
	}
	return text
}

// Get returns a replay's progress.
func (r *Replays) Get(ctx context.Context, id events.ID) (Status, error) {
	rec, _, err := r.read(ctx, id.String())
	if err != nil {
		return Status{}, err
	}
	return rec.Status, nil
}

// List returns the replays of the last 14 days, newest first.
func (r *Replays) List(ctx context.Context) ([]Status, error) {
	// Not by a watch, whose first pass can miss a key that is written meanwhile, as a running replay's often is.
	info, err := r.broker.StreamInfo(ctx, "KV_"+events.ReplayBucket, jetstream.WithSubjectFilter(">"))
	if err != nil {
		return nil, fmt.Errorf("list the replays: %w", err)
	}
	all := []Status{}
	for subject := range info.State.Subjects {
		// One that has just expired, or does not open, is left out.
		if rec, _, err := r.read(ctx, subject[strings.LastIndexByte(subject, '.')+1:]); err == nil {
			all = append(all, rec.Status)
		}
	}
	slices.SortFunc(all, func(a, b Status) int { return strings.Compare(b.ID, a.ID) })
	return all, ctx.Err()
}

// Cancel stops a replay. The runs that it has started go on.
func (r *Replays) Cancel(ctx context.Context, id events.ID) (Status, error) {
	rec, err := r.update(ctx, id.String(), func(rec *record) error {
		if rec.Status.State != Running {
			return refusal.Conflict("the replay %s is %s already", id, rec.Status.State)
		}
		rec.end(Cancelled)
		return nil
	})
	if err != nil {
		return Status{}, err
	}
	return rec.Status, nil
}

// update edits a record by compare-and-set.
func (r *Replays) update(ctx context.Context, id string, edit func(*record) error) (*record, error) {
	for {
		rec, revision, err := r.read(ctx, id)
		if err == nil {
			err = edit(rec)
		}
		if err == nil {
			err = r.write(ctx, rec, revision)
		}
		if !errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
			return rec, err
		}
	}
}

func (r *Replays) read(ctx context.Context, id string) (*record, uint64, error) {
	entry, err := r.bucket.Get(ctx, id)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, 0, refusal.NotFound("there is no replay %s; `mirapi replays list` shows them", id)
	} else if err != nil {
		return nil, 0, fmt.Errorf("read the replay: %w", err)
	}
	rec, err := r.open(entry)
	return rec, entry.Revision(), err
}

func (r *Replays) open(entry jetstream.KeyValueEntry) (*record, error) {
	plain, err := r.box.Open(entry.Value(), []byte(entry.Key()))
	if err != nil {
		return nil, err
	}
	rec := new(record)
	return rec, json.Unmarshal(plain, rec)
}

func (r *Replays) write(ctx context.Context, rec *record, over uint64) error {
	plain, err := json.Marshal(rec)
	if err == nil {
		_, err = r.bucket.Update(ctx, rec.Status.ID, r.box.Seal(plain, []byte(rec.Status.ID)), over)
	}
	if err != nil {
		return fmt.Errorf("store the replay: %w", err)
	}
	return nil
}
