package gather

import "iter"

// Frames cuts a batch into runs of items. A run ends with the item that brings its bytes to full or more.
func Frames[T any](batch []T, full int, bytes func(T) int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for rest := batch; len(rest) > 0; {
			var count int
			for sum := 0; count < len(rest) && sum < full; count++ {
				sum += bytes(rest[count])
			}
			if !yield(rest[:count]) {
				return
			}
			rest = rest[count:]
		}
	}
}
