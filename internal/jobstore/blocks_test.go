package jobstore

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyReadsFromAllOverTheStreamEmptyTheBlockCache(t *testing.T) {
	t.Parallel()
	const reads = 800
	for name, c := range map[string]struct {
		segmentOfRead func(int) int
		collections   int
	}{
		"back and forth in 32 MB": {func(read int) int { return read % 2 }, 0},
		"in order through 256 MB": {func(read int) int { return read * 16 / reads }, 7},
		"all over 1.6 GB":         {func(read int) int { return read * 37 % 100 }, reads/4 - 1},
	} {
		cache, collections := newBlockCache(), 0
		for read := range reads {
			if cache.overflows(segment{start: uint64(c.segmentOfRead(read)), bytes: fullSegment}) {
				collections++
			}
		}
		assert.Equal(t, c.collections, collections, name)
	}
}
