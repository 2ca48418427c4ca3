package executor

import (
	"context"
	"errors"
	"time"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/job"
)

// keyLockWait is how long a job is postponed while a synchronous request holds its idempotency key.
const keyLockWait = 500 * time.Millisecond

var errKeyInUse = errors.New("a synchronous request has used the job's idempotency key")

// checkKey returns the outcome that replaces the job's attempt if a synchronous request has used its idempotency key,
// and otherwise nil.
//
// The job is claimed before this reads the key's lock, and the ingress takes that lock before it reads the job. So at
// least one of the two sees the other, and they never send at the same time.
func (s *Jobs) checkKey(ctx context.Context, c *call.Call, j *events.Job) *job.Outcome {
	if c.Key == nil {
		return nil
	}
	// While the store is unavailable the ingress rejects keyed requests, and it has told the job of earlier successes.
	entry, err := s.engine.Locks.Lookup(ctx, c.Key.Key)
	switch {
	case err != nil:
	case entry.Locked:
		return job.Postpone(j, nil, keyLockWait)
	case entry.Shared != nil && entry.Shared.Operation == c.Key.Operation && !j.GetForced():
		return job.ShareResult(j, entry.Shared.Result, entry.Shared.Content == c.Key.Content)
	case entry.Unsettled != nil && entry.Unsettled.Operation == c.Key.Operation:
		if missing := job.MissingWrites(j, entry.Unsettled.Indeterminate); len(missing) > 0 {
			return job.Postpone(j, missing, 0)
		}
	}
	return nil
}
