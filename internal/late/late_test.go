package late_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"mirapi/internal/late"
)

func TestAWatchActsOnlyOnWorkThatOutlastsTheGrace(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var acted atomic.Bool
		watch := late.NewWatch(func() { acted.Store(true) }) // one for all, since each use must leave it ready for the next
		for _, c := range []struct {
			cancelled bool
			lasts     time.Duration
			acts      bool
		}{
			{true, late.Grace - 1, false},
			{true, late.Grace + 1, true},
			{false, time.Hour, false},
			{false, 0, false},
			{true, time.Hour, true},
		} {
			ctx, cancel := context.WithCancel(t.Context())
			acted.Store(false)
			watch.Start(ctx)
			if c.cancelled {
				cancel()
			}
			time.Sleep(c.lasts)
			assert.Equal(t, !c.acts, watch.Stop(), c)
			cancel()
			time.Sleep(time.Hour)
			assert.Equal(t, c.acts, acted.Load(), c)
		}
	})
}
