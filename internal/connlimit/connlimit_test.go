package connlimit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/internal/connlimit"
)

// acquireAll returns the release of each connection that acquire grants.
func acquireAll(acquire func() (func(), bool)) (releases []func()) {
	for release, ok := acquire(); ok; release, ok = acquire() {
		releases = append(releases, release)
	}
	return releases
}

func TestLimiter(t *testing.T) {
	acquireFor := func(l *connlimit.Limiter, tenant string) func() (func(), bool) {
		return func() (func(), bool) { return l.AcquireOutbound(tenant) }
	}
	t.Run("LeavesDescriptorsForStorage", func(t *testing.T) {
		l := connlimit.New(2048)
		openCount := len(acquireAll(l.AcquireInbound))
		for _, tenant := range []string{"a", "b", "c", "d"} {
			openCount += len(acquireAll(acquireFor(l, tenant)))
		}
		assert.Equal(t, 2048-256, openCount)
		assert.EqualValues(t, 5, l.Stats().RejectedCount)
	})
	t.Run("OneTenantCannotBlockOthers", func(t *testing.T) {
		l := connlimit.New(2048)
		acquireAll(acquireFor(l, "greedy"))
		assert.NotEmpty(t, acquireAll(l.AcquireInbound))
		assert.NotEmpty(t, acquireAll(acquireFor(l, "other")))
	})
	t.Run("ClosesIdleConnectionAtLimit", func(t *testing.T) {
		l := connlimit.New(128)
		releases := acquireAll(acquireFor(l, "a"))
		l.SetIdleCloser(func() bool {
			releases[0]()
			releases[0]()
			return true
		})
		_, ok := l.AcquireOutbound("a")
		require.True(t, ok)
		assert.EqualValues(t, len(releases), l.Stats().OpenCount)
	})
}
