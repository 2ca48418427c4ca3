package operate

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"mirapi/events"
	"mirapi/services/admin/filter"
	"mirapi/services/admin/replay"
)

// PreviewReplay counts what a replay would do, and changes nothing.
func (o *Operations) PreviewReplay(ctx context.Context, spec replay.Spec) (replay.Preview, error) {
	if err := o.checkTenant(spec.Filter.Tenant); err != nil {
		return replay.Preview{}, err
	}
	return o.replays.Preview(ctx, spec)
}

// StartReplay starts a replay, which runs on the server.
func (o *Operations) StartReplay(ctx context.Context, spec replay.Spec) (replay.Status, error) {
	return o.startReplay(ctx, spec, time.Now())
}

// StartReplays starts a replay for each spec. A job that several of them select runs once.
func (o *Operations) StartReplays(ctx context.Context, specs []replay.Spec) error {
	began := time.Now()
	for _, spec := range specs {
		if _, err := o.startReplay(ctx, spec, began); err != nil {
			return err
		}
	}
	return nil
}

func (o *Operations) startReplay(ctx context.Context, spec replay.Spec, began time.Time) (replay.Status, error) {
	if err := o.checkTenant(spec.Filter.Tenant); err != nil {
		return replay.Status{}, err
	}
	status, err := o.replays.Start(ctx, spec, began)
	if err == nil {
		o.registry.Record(ctx, &events.Change{
			Kind: events.Change_REPLAY_STARTED, Tenant: strings.TrimSpace(spec.Filter.Tenant), Name: status.ID,
			Detail: english.Plural(status.Total, "job", "") + ": " + status.Picks,
		})
	}
	return status, err
}

// Replays returns the replays of the last 14 days, newest first.
func (o *Operations) Replays(ctx context.Context) ([]replay.Status, error) {
	return o.replays.List(ctx)
}

// Replay returns a replay's progress.
func (o *Operations) Replay(ctx context.Context, replayID string) (replay.Status, error) {
	id, err := filter.ParseID(replayID)
	if err != nil {
		return replay.Status{}, err
	}
	return o.replays.Get(ctx, id)
}

// CancelReplay stops a replay. The runs that it has started go on.
func (o *Operations) CancelReplay(ctx context.Context, replayID string) (replay.Status, error) {
	id, err := filter.ParseID(replayID)
	if err != nil {
		return replay.Status{}, err
	}
	status, err := o.replays.Cancel(ctx, id)
	if err == nil {
		o.registry.Record(ctx, &events.Change{
			Kind: events.Change_REPLAY_CANCELLED, Name: status.ID, Detail: fmt.Sprintf("after %d of %d", status.Settled(), status.Total),
		})
	}
	return status, err
}
