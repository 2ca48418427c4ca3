package cardguard

import "encoding/binary"

// number is a run of digits in a text, unbroken or in groups.
type number struct {
	start, end int
	grouped    bool
	length     int // may exceed what values holds
	values     [maxDigits + wordSize]byte
}

// read reads what begins at start, and reports whether it has a card's form, prefix, length and check digit.
// next is the position after its first group, or after the character at start if that is no digit.
func (n *number) read(text []byte, start int) (next int, valid bool) {
	n.start, n.end = start, start
	n.readGroup(text)
	next = n.end
	switch n.length {
	case 0:
		_, next = readChar(text, start)
		return next, false
	case 4, 6:
		return next, n.issuedLengths() != 0 && n.readOtherGroups(text)
	}
	return next, n.isValid()
}

func (n *number) readGroup(text []byte) {
	end, length := n.end, n.length
	for {
		// Plain digits are taken eight at a time. What is stored past the last one is never read.
		for run := wordSize; run == wordSize && end+wordSize <= len(text); {
			word := wordAt(text[end:])
			binary.LittleEndian.PutUint64(n.values[min(length, maxDigits):], word^zeros)
			run = leadingDigits(word)
			end, length = end+run, length+run
		}
		if !is(text, end, digit|escapeStart) {
			break
		}
		r, next := readCharInNumber(text, end)
		if !isDigit(r) || length == 0 && text[end] == '=' { // a number does not start with the wrapping of a line
			break
		}
		n.values[min(length, maxDigits)] = byte(r - '0')
		end, length = next, length+1
	}
	n.end, n.length = end, length
}

// readOtherGroups reads on until the groups make a valid number. The same gap must stand between them all:
// "4000-4100 4200-4300" is two ranges.
func (n *number) readOtherGroups(text []byte) bool {
	n.grouped = true
	firstGap, _ := readGap(text, n.end)
	for layout := n.length; n.length < maxDigits; {
		gap, next := readGap(text, n.end)
		if gap == 0 || gap != firstGap {
			return false
		}
		before := n.length
		n.end = next
		n.readGroup(text)
		layout = 100*layout + min(99, n.length-before)
		switch layout { // the groups' sizes, two digits each
		case 4_04, 4_04_04, 4_06, 4_03, 4_03_03:
		case 4_04_04_04:
			if n.isValid() {
				return true
			}
		case 4_04_04_01, 4_04_04_02, 4_04_04_03, 4_04_04_04_01, 4_04_04_04_02, 4_04_04_04_03,
			4_06_04, 4_06_05, 4_03_03_03, 6_13:
			return n.isValid()
		default:
			return false
		}
	}
	return false
}

// readGap reads up to three separators, as in " - ", and returns them packed into an integer.
func readGap(text []byte, i int) (gap, next int) {
	for range 3 {
		r, after := readCharInNumber(text, i)
		if r != ' ' && r != '+' && r != '-' {
			break
		}
		if r == '+' {
			r = ' '
		}
		if gap, i = gap<<8|int(r), after; is(text, i, digit) {
			break
		}
	}
	return gap, i
}

func (n *number) isValid() bool {
	return n.length >= minDigits && n.issuedLengths().has(n.length) && n.luhnSum(n.length) == 0
}

func (n *number) issuedLengths() lengthSet {
	return lengthsByPrefix[valueOfFour(binary.LittleEndian.Uint32(n.values[:]))]
}

// slice returns the value of the digits in [from, to).
func (n *number) slice(from, to int) int {
	value := 0
	for _, v := range n.values[from:to] {
		value = 10*value + int(v)
	}
	return value
}

// luhnSum returns the last digit of the Luhn sum of the first length digits, which is 0 for a card.
func (n *number) luhnSum(length int) uint {
	// Every second digit from the end is doubled, and 9 taken off from 10 up. Adding 1 gives the same last digit.
	doubled := uint64(0x00ff00ff00ff00ff) << (length % 2 * 8)
	var sums uint64
	for at := 0; at < length; at += wordSize {
		values := wordAt(n.values[at:]) & (1<<uint(8*(length-at)) - 1)
		fromFive := (values + 123*eachByte) & topBits >> 7
		sums += (values + (values+fromFive)&doubled) * eachByte >> 56
	}
	return uint(sums % 10)
}
