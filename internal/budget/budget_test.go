package budget_test

import (
	"bytes"
	"context"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"mirapi/internal/budget"
)

func TestATenantGetsHalf(t *testing.T) {
	b := budget.New(100)
	first, second, third := b.Hold("a"), b.Hold("b"), b.Hold("c")
	require.NoError(t, first.Grow(50))
	assert.ErrorIs(t, first.Grow(1), budget.ErrExhausted)
	require.NoError(t, second.Grow(50))
	assert.ErrorIs(t, third.Grow(1), budget.ErrExhausted)
	first.Release()
	first.Release()
	assert.NoError(t, third.Grow(50))
	assert.EqualValues(t, 100, b.Used())
}

func TestBlockingHold(t *testing.T) {
	t.Run("OneOwnerAtATimeExceedsTheLimit", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			b := budget.New(100)
			first, second := b.BlockingHold(t.Context(), "a", [16]byte{1}), b.BlockingHold(t.Context(), "a", [16]byte{2})
			require.NoError(t, first.Grow(25))
			require.NoError(t, second.Grow(25))
			require.NoError(t, first.Grow(25), "two partial bodies must not wait for each other")
			sameOwner := b.BlockingHold(t.Context(), "a", [16]byte{1})
			require.NoError(t, sameOwner.Grow(5))
			sameOwner.Release()

			grown := make(chan error, 1)
			go func() { grown <- second.Grow(25) }()
			time.Sleep(time.Minute)
			require.Empty(t, grown)
			first.Release()
			require.NoError(t, <-grown)
			assert.GreaterOrEqual(t, second.WaitTime(), time.Minute)
			second.Release()
			assert.Zero(t, b.Used())
		})
	})
	t.Run("StopsWaitingWhenContextEnds", func(t *testing.T) {
		b := budget.New(100)
		ctx, cancel := context.WithCancel(t.Context())
		first, second := b.BlockingHold(ctx, "a", [16]byte{1}), b.BlockingHold(ctx, "a", [16]byte{2})
		require.NoError(t, first.Grow(60))
		cancel()
		assert.ErrorIs(t, second.Grow(1), budget.ErrExhausted)
	})
}

func TestADeclaredLengthReservesLittle(t *testing.T) {
	b := budget.New(1 << 30)
	hold := b.Hold("a")
	_, err := hold.ReadAll(strings.NewReader("x"), 32<<20, 32<<20)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.LessOrEqual(t, b.Used(), int64(128<<10))
}

func TestAnEndlessBodyIsNotCopiedOnceMoreAtTheLimit(t *testing.T) {
	const limit = 8 << 20
	hold, source := budget.New(1<<30).Hold("a"), bytes.NewReader(make([]byte, 2*limit))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := hold.ReadAll(source, -1, limit)
	runtime.ReadMemStats(&after)
	require.ErrorIs(t, err, budget.ErrTooLong)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(limit*5/2))
}

func TestReadAllLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		body := bytes.Repeat([]byte("0123456"), rapid.IntRange(0, 50_000).Draw(t, "repeats"))
		size := int64(len(body))
		length := rapid.SampledFrom([]int64{-1, size}).Draw(t, "length")
		limit := max(0, size+rapid.Int64Range(-2, 2).Draw(t, "slack"))
		b := budget.New(rapid.SampledFrom([]int64{20_000, 1 << 30}).Draw(t, "budget"))
		hold, source := b.Hold("a"), iotest.HalfReader(bytes.NewReader(body))

		read, err := hold.ReadAll(source, length, limit)
		rest, _ := io.ReadAll(source)
		require.Equal(t, string(body), string(read)+string(rest))
		require.GreaterOrEqual(t, b.Used(), int64(len(read)))
		if err == nil {
			require.Empty(t, rest)
			require.LessOrEqual(t, size, limit)
		} else if size <= limit {
			require.ErrorIs(t, err, budget.ErrExhausted)
		}
		hold.Release()
		require.Zero(t, b.Used())
	})
}
