package journal

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"mirapi/events"
)

// Timeline returns a request's events in the order that they happened: none if it is unknown or has aged out.
func (r *Reader) Timeline(ctx context.Context, id events.ID) ([]*events.Event, error) {
	l, err := r.whole(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the journal: %w", err)
	}
	l.arrival = arrivalOf(id)
	l.clues = []clue{markClue(arrivalMark(l.arrival))}
	var found []*events.Event
	for frame, err := range r.frames(ctx, l) {
		if err != nil {
			return nil, fmt.Errorf("read the journal: %w", err)
		}
		var own []*events.Event
		for raw := range encodedEvents(frame.Data) {
			if !bytes.Contains(raw, id[:]) {
				continue
			}
			if event := decode(raw); events.IDOf(event.GetRequestId()) == id {
				own = append(own, event)
			}
		}
		found = append(own, found...)
	}
	// Nodes publish on their own, so the stream's order is not the request's.
	slices.SortStableFunc(found, func(a, b *events.Event) int { return cmp.Compare(a.GetAtUnixNano(), b.GetAtUnixNano()) })
	return found, nil
}
