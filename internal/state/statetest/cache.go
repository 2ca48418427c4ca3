package statetest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"mirapi/internal/call"
	"mirapi/internal/state"
)

// NewCached returns a cache entry with a random body of size bytes.
func NewCached(size int) *state.Cached {
	return &state.Cached{Reply: NewShared(size).Result.Reply, At: time.Now().UTC()}
}

var cacheTests = map[string]func(*testing.T, Nodes){
	"the latest entry is found": func(t *testing.T, n Nodes) {
		key, latest := NewDigest(), NewCached(100)
		assert.Nil(t, n.B.Get(t.Context(), key))
		n.A.Put(t.Context(), key, NewCached(100))
		n.A.Put(t.Context(), key, latest)
		assert.Equal(t, latest, n.B.Get(t.Context(), key))
		assert.Nil(t, n.B.Get(t.Context(), NewDigest()))
	},

	"entries are evicted, locks and kept replies never": func(t *testing.T, n Nodes) {
		held, kept, shared := NewClaim(true), NewClaim(true), NewShared(100)
		Hold(t, n.A, held)
		Leave(t, n.A, kept, state.IdempotencyRecord{Shared: shared, Keep: time.Hour})

		const size = CacheSize / 50
		keys := make([]call.Digest, 200)
		for i := range keys {
			keys[i] = NewDigest()
			n.pick(i).Put(t.Context(), keys[i], NewCached(size))
		}
		WaitUntil(t, func() bool {
			found := 0
			for _, key := range keys {
				if n.B.Get(t.Context(), key) != nil {
					found += size
				}
			}
			return found > CacheSize/2 && found <= CacheSize
		}, "the cache is full, and no more than full")

		assert.Equal(t, shared, Replay(t, n.B, kept))
		held.Content = NewDigest()
		assert.ErrorIs(t, acquire(t.Context(), n.B, held).err, state.ErrKeyReused)
	},
}
