package cardguard

import (
	"iter"
	"math/bits"
)

// The sieve rules out most of a text without reading it.
//
// However a card number is written, its first digit shows as a plain digit: %34 and \u0034 end in 4. Its anchor is
// the start of the run of plain digits that holds that one, and at least 13 of its bytes follow from there. The sieve
// cuts the text into cells of 8 bytes, and asks of each whether it may hold an anchor.
const (
	cellSize  = wordSize
	blockSize = 64 * cellSize
	margin    = 2 * cellSize
)

// block holds cells, with a margin on each side. Its fixed size spares the checks of bounds.
type block [margin + blockSize + margin]byte

// pair returns the bytes at i and i+1, as an index into a pairSet.
func (b *block) pair(i int) uint16 { return uint16(b[i]) | uint16(b[i+1])<<8 }

// sieve yields, in order, stretches of text that between them hold every anchor.
func sieve(text []byte) iter.Seq2[int, int] {
	// Where more than this many cells of a block pass, the sieve costs more than it saves, and rests for a while.
	const crowd, rest = 10, 16 * blockSize
	return func(yield func(from, to int) bool) {
		for at := 0; at < len(text); at += blockSize {
			var b *block
			if at >= margin && at-margin+len(b) <= len(text) {
				b = (*block)(text[at-margin:])
			} else {
				b = new(block)
				copy(b[max(0, margin-at):], text[max(0, at-margin):])
			}
			cells := b.keepAnchored(b.cellsNearNumber())
			if bits.OnesCount64(cells) > crowd {
				if !yield(at, at+blockSize+rest) {
					return
				}
				at += rest
				continue
			}
			for ; cells != 0; cells &= cells - 1 {
				if from := at + cellSize*bits.TrailingZeros64(cells); !yield(from, from+cellSize) {
					return
				}
			}
		}
	}
}

// cellsNearNumber has a bit for each cell that may hold the first of 13 bytes of a number. It looks at one pair in
// every four bytes, so three such pairs in a row lie within those 13.
//
// In a text full of numbers the answer is a toss-up, and a wrong guess costs the processor as much as ten cells. So
// the answers are gathered as bits, without a branch.
func (b *block) cellsNearNumber() uint64 {
	// Going forwards suits the prefetcher, and leaves the bits in reverse.
	passes := func(i int) uint64 { return uint64(inNumber[b.pair(i)]) }
	fourCells := func(i int) uint64 {
		return ((passes(i)*2+passes(i+cellSize))*2+passes(i+2*cellSize))*2 + passes(i+3*cellSize)
	}
	var atEnd, afterEnd uint64 // the pairs at each cell's last byte, and four bytes on
	for i := margin + cellSize - 1; i < margin+blockSize-3*cellSize; i += 4 * cellSize {
		atEnd = atEnd<<4 + fourCells(i)
		afterEnd = afterEnd<<4 + fourCells(i+4)
	}
	const firstAndLast = 1 | 1<<63 // their third pair may lie outside the block
	return bits.Reverse64(atEnd & afterEnd & (afterEnd>>1 | atEnd<<1 | firstAndLast))
}

// keepAnchored keeps the cells whose last run of digits may start at an anchor, or go on from one in the same cell.
func (b *block) keepAnchored(cells uint64) (kept uint64) {
	for ; cells != 0; cells &= cells - 1 {
		at := margin + cellSize*(bits.TrailingZeros64(cells)&63)
		isDigit := digitBits(wordAt(b[at:]))
		runs := isDigit &^ (isDigit << 8)
		last := at + (bits.Len64(runs|1)-1)>>3&7
		before := wordAt(b[last-7:]) // ends with the run's first digit
		// In %29.4242 the point follows a bracket.
		isFraction := decimalPoint[uint16(before>>40)] &^ (inEscape[uint16(before>>24)] & inEscape[uint16(before>>16)])
		starts := atAnchor[before>>48] &^ isFraction & inNumber[b.pair(last+7)] & inNumber[b.pair(last+11)]
		goesOn := inNumber[uint16(before>>40)] & inNumber[before>>48] & bit(runs&(runs-1) != 0)
		if starts|goesOn != 0 {
			kept |= cells & -cells
		}
	}
	return kept
}

func bit(set bool) uint8 {
	if set {
		return 1
	}
	return 0
}
