package buffer

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestABufferHasItsSizeAndWastesAtMostAnEighth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := max(0, 1<<rapid.IntRange(0, 22).Draw(t, "power")+rapid.IntRange(-5000, 5000).Draw(t, "off"))
		b, bytes := Get(size)
		defer b.Free()
		require.Len(t, bytes, size)
		require.Equal(t, size, cap(bytes), "an earlier user's bytes past the size must be out of reach")
		require.LessOrEqual(t, len(b.bytes), max(least, size+size/8))
	})
}

func TestAFreeBufferIsGarbage(t *testing.T) {
	b, _ := Get(1 << 20)
	self := b.self
	b.Free()
	runtime.GC()
	require.Nil(t, self.Value())

	_, bytes := Get(1 << 20)
	require.Len(t, bytes, 1<<20)
}

func TestNoTwoUsersShareMemory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		type use struct {
			buffer *Buffer
			bytes  []byte
			mark   byte
		}
		var uses []use
		pick := func(t *rapid.T) int {
			if len(uses) == 0 {
				t.Skip()
			}
			return rapid.IntRange(0, len(uses)-1).Draw(t, "use")
		}
		var mark byte
		t.Repeat(map[string]func(*rapid.T){
			"get": func(t *rapid.T) {
				b, bytes := Get(rapid.IntRange(1, 300).Draw(t, "size"))
				mark++
				bytes[0] = mark
				uses = append(uses, use{b, bytes, mark})
			},
			"keep": func(t *rapid.T) {
				kept := uses[pick(t)]
				kept.buffer.Keep()
				uses = append(uses, kept)
			},
			"free": func(t *rapid.T) {
				i := pick(t)
				uses[i].buffer.Free()
				uses = append(uses[:i], uses[i+1:]...)
			},
			"": func(t *rapid.T) {
				for _, u := range uses {
					require.Equal(t, u.mark, u.bytes[0])
				}
			},
		})
	})
}
