package breaker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestThresholds(t *testing.T) {
	now := time.Now()
	opens := func(successes, failures int) bool {
		var w window
		w.add(now, successes, false)
		return w.add(now, failures, true)
	}
	assert.False(t, opens(0, 4))
	assert.True(t, opens(0, 5))
	assert.True(t, opens(5, 5))
	assert.False(t, opens(6, 5))
	assert.False(t, opens(1000, 49))
	assert.True(t, opens(1000, 50))
}

func TestWindowAgreesWithAPlainList(t *testing.T) {
	type attempt struct {
		at     time.Time
		failed bool
	}
	rapid.Check(t, func(t *rapid.T) {
		var w window
		var all []attempt
		now := time.Unix(1_800_000_000, 0)
		for range rapid.IntRange(1, 60).Draw(t, "runs") {
			now = now.Add(time.Duration(rapid.IntRange(0, 40).Draw(t, "seconds")) * time.Second)
			count, failed := rapid.IntRange(1, 130).Draw(t, "count"), rapid.Bool().Draw(t, "failed")
			for range count {
				all = append(all, attempt{now, failed})
			}
			attempts, failures := 0, 0
			for _, a := range all[max(0, len(all)-100):] {
				if now.Sub(a.at) <= time.Minute {
					attempts++
					if a.failed {
						failures++
					}
				}
			}
			require.Equal(t, failed && failures >= 5 && 2*failures >= attempts, w.add(now, count, failed))
			require.LessOrEqual(t, len(w.runs), 100)
		}
	})
}

func TestWindow_IsHealthy(t *testing.T) {
	isHealthy := func(failures, successes int) bool {
		var w window
		w.add(time.Now(), failures, true)
		w.add(time.Now(), successes, false)
		return w.isHealthy()
	}
	assert.False(t, isHealthy(0, 4))
	assert.True(t, isHealthy(1, 5))
	assert.False(t, isHealthy(50, 50))
	assert.True(t, isHealthy(1000, 75))
}
