package ingress

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"mirapi/internal/state"
)

type watchedLease struct {
	state.Lease
	awaited atomic.Bool
}

func (l *watchedLease) Awaited(context.Context) bool { return l.awaited.Load() }

type traceKey struct{}

// Whenever it is first looked at, and by whichever method, it is a context that ends at the right time.
func TestWorkEndsWhenNobodyWaits(t *testing.T) {
	t.Parallel()
	const hangUp, duplicateLeaves, end, askErr, askDone, derive = 0, 1, 2, 3, 4, 5
	rapid.Check(t, func(r *rapid.T) {
		duplicate, steps := rapid.Bool().Draw(r, "duplicate"), rapid.SliceOfN(rapid.IntRange(hangUp, derive), 1, 8).Draw(r, "steps")
		synctest.Test(t, func(t *testing.T) {
			caller, cancel := context.WithCancel(context.WithValue(t.Context(), traceKey{}, "trace"))
			defer cancel()
			lease := new(watchedLease)
			lease.awaited.Store(duplicate)
			work := &awaited{caller: caller, lease: lease}
			defer work.end()

			ended := false
			var children []context.Context
			for _, step := range steps {
				over := ended || caller.Err() != nil && !lease.awaited.Load()
				for _, child := range children {
					require.Equal(t, over, child.Err() != nil, steps)
				}
				switch step {
				case hangUp:
					cancel()
				case duplicateLeaves:
					lease.awaited.Store(false)
				case end:
					work.end()
					ended = true
				case askErr:
					require.Equal(t, over, work.Err() != nil, steps)
					require.Equal(t, over, context.Cause(work) != nil, steps)
				case askDone:
					select {
					case <-work.Done():
						require.True(t, over, steps)
						require.ErrorIs(t, work.Err(), context.Canceled)
					default:
						require.False(t, over, steps)
					}
				case derive:
					child, stop := context.WithCancel(work)
					defer stop()
					children = append(children, child)
				}
				assert.Equal(t, "trace", work.Value(traceKey{}))
				time.Sleep(2 * awaitedCheck)
			}
		})
	})
}
