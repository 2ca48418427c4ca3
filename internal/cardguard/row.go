package cardguard

// groupSums holds what a group adds to the Luhn sum of a number in fours, which depends on whether the number's
// length is even or odd. A short group counts as if zeros followed it.
var groupSums = func() (table [10000]struct{ even, odd uint8 }) {
	for v := range table {
		n := number{values: [len(number{}.values)]byte{byte(v / 1000), byte(v / 100 % 10), byte(v / 10 % 10), byte(v % 10)}}
		table[v].even, table[v].odd = uint8(n.luhnSum(4)), uint8(n.luhnSum(5))
	}
	return table
}()

// row holds a byte for each of a row's latest groups, the last one lowest.
type row struct {
	// A step is a group and its separator.
	steps, lengths, evenSums, oddSums uint64
}

// with returns the row after one more group, whose value counts as if zeros followed a short one.
func (r row) with(value uint32, size uint, lengths lengthSet) row {
	group := groupSums[value]
	return row{r.steps<<8 | uint64(size+1), r.lengths<<8 | uint64(lengths), r.evenSums<<8 | uint64(group.even), r.oddSums<<8 | uint64(group.odd)}
}

// mayBeCard reports whether the latest groups, the last of that size and the others of four, have an issuer's prefix and
// a check digit.
func (r row) mayBeCard(groups, size uint) bool {
	const multiplesOfTen = 1 | 1<<10 | 1<<20 | 1<<30 | 1<<40
	sums := r.evenSums
	if size%2 == 1 {
		sums = r.oddSums
	}
	sums *= eachByte // each byte is now the sum of those up to it
	first, length := 8*(groups-1), 4*(groups-1)+size
	return r.lengths>>((first+length-minDigits)&63)&(multiplesOfTen>>(sums>>first&63))&1 != 0
}

// skipRow passes over a row of plain numbers of up to four digits, and returns the first at which a card may start.
// Each could be any of a card's five groups, but is read only once.
func skipRow(text []byte, at int) int {
	var r row
	for rest := text[at:]; len(rest) >= wordSize; {
		word := wordAt(rest)
		values := uint32(word ^ zeros)
		if startsWithFourDigits(word) { // as a branch, so that the next group need not wait for this one
			if classes[rest[4]]&separator == 0 {
				break
			}
			value := valueOfFour(values)
			r, rest = r.with(value, 4, lengthsByPrefix[value]), rest[5:]
			if at += int(byte(r.steps >> 32)); r.mayBeCard(4, 4) {
				break
			}
			continue
		}
		size := uint(leadingDigits(word)) & 3
		if size == 0 || classes[rest[size]]&separator == 0 {
			break
		}
		r, rest = r.with(valueOfFour(values&(1<<(8*size)-1)), size, 0), rest[size+1:]
		if r.mayBeCard(5, size) {
			break
		}
		if at += int(byte(r.steps >> 32)); r.mayBeCard(4, size) || uint32(r.steps) == 0x05_04_04_04 { // or 4-3-3-3
			break
		}
	}
	return at
}
