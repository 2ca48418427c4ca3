package registry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"mirapi/events"
)

// Record adds a change that has just been made to the history, and to the log. The change stands whether or not that
// succeeds, so a failure is only logged.
func (r *Registry) Record(ctx context.Context, change *events.Change) {
	change.AtUnixNano = time.Now().UnixNano()
	log := r.log.With("kind", events.Label(change.Kind), "tenant", change.Tenant, "name", change.Name)
	data, err := proto.Marshal(change)
	if err == nil {
		_, err = r.broker.JS.Publish(context.WithoutCancel(ctx), events.ChangeSubject, data)
	}
	if err != nil {
		log.Error("a change was made, but is missing from the history", "error", err)
		return
	}
	log.Info("changed")
}

// Changes returns up to limit changes, newest first, from those before the position before (0 for the newest). It
// also returns the position that the next page starts before, or 0 after the last page.
func (r *Registry) Changes(ctx context.Context, before uint64, limit int) ([]*events.Change, uint64, error) {
	info, err := r.broker.StreamInfo(ctx, events.ChangeStream)
	if err != nil {
		return nil, 0, fmt.Errorf("read the history of changes: %w", err)
	}
	state := info.State
	if before == 0 || before > state.LastSeq {
		before = state.LastSeq + 1
	}
	var changes []*events.Change
	for before > max(state.FirstSeq, 1) {
		if len(changes) == limit {
			return changes, before, nil
		}
		before--
		msg, err := r.changes.GetMsg(ctx, before)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			break // the stream dropped its oldest meanwhile
		}
		change := new(events.Change)
		if err == nil {
			err = proto.Unmarshal(msg.Data, change)
		}
		if err != nil {
			return nil, 0, fmt.Errorf("read change %d: %w", before, err)
		}
		changes = append(changes, change)
	}
	return changes, 0, nil
}
