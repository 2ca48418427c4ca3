package cardguard

import "bytes"

// reach is how many bytes on each side of a number are looked at. It bounds the work for each number.
const reach = 96

// near is enough for three characters, however they are escaped.
const near = 24

// touchesWordOrFraction settles the commonest look-alikes from the nearest few characters.
func touchesWordOrFraction(before, after []byte) bool {
	return is(before, len(before)-1, alphanumeric) || endsInDecimalPoint(before) || is(after, 0, alphanumeric) || startsWithFraction(after)
}

// endsInDecimalPoint takes "0." and "-.", but not the dot of "no." or "...".
func endsInDecimalPoint(before []byte) bool {
	whole, found := bytes.CutSuffix(before, []byte("."))
	return found && (len(whole) == 0 || bytes.ContainsAny(whole[len(whole)-1:], digits+separators+`,:=(["`))
}

// startsWithFraction leaves out ".0", which is how a spreadsheet or a data frame exports a card number.
func startsWithFraction(after []byte) bool {
	rest, found := bytes.CutPrefix(after, []byte("."))
	fraction, _ := cutLeading(rest, digit)
	return found && len(fraction) > 0 && string(fraction) != "0"
}

// isSomethingElse reports a number that is no card, whatever its field is called.
func isSomethingElse(before []byte, n *number, after []byte) bool {
	if n.grouped {
		return isInIBAN(before, n, after)
	}
	return isDayFirstTimestamp(n) || isInBase64(before, after)
}

// isDoubtful reports a number that counts as a card only in a field that is named like one.
func isDoubtful(before []byte, n *number, after []byte) bool {
	const austria, germany = 43, 49
	if country := n.slice(0, 2); n.length == 13 && (country == austria || country == germany || isEAN13(n)) {
		return true
	}
	if n.grouped {
		return isInTable(before, after)
	}
	return n.length > 16
}

func isEAN13(n *number) bool {
	sum := 0
	for i, v := range n.values[:13] {
		sum += int(v) * (1 + 2*(i%2))
	}
	return sum%10 == 0
}

// isDayFirstTimestamp reports DDMMYYYYhhmmss, which on the 30th of a month starts like a Diners Club card.
func isDayFirstTimestamp(n *number) bool {
	day, month, century := n.slice(0, 2), n.slice(2, 4), n.slice(4, 6)
	return n.length == 14 && day <= 31 && month >= 1 && month <= 12 && (century == 19 || century == 20) &&
		n.slice(8, 10) < 24 && n.slice(10, 12) < 60 && n.slice(12, 14) < 60
}

// isInBase64 reports a number inside a long token of both cases with little punctuation.
// Words joined by + and the parts of a path have far fewer capitals.
func isInBase64(before, after []byte) bool {
	const minLength = 32
	left, _ := cutTrailing(before, alphanumeric|base64Punctuation)
	right, _ := cutLeading(after, alphanumeric|base64Punctuation)
	total := func(kind class) int { return count(left, kind) + count(right, kind) }
	length := len(left) + len(right)
	return length >= minLength && total(upper) >= length/4 && total(lower) >= length/8 && total(base64Punctuation) <= 2+length/12
}

// isInIBAN reports groups that belong to an account number such as DE89 3704 0044 0532 0130 00, by its checksum.
func isInIBAN(before []byte, n *number, after []byte) bool {
	const groupAndSpace, maxGroupsBefore = 5, 5
	for groups := 1; groups <= maxGroupsBefore; groups++ {
		start := len(before) - groups*groupAndSpace
		if !is(before, start, letter) || !is(before, start+1, letter) || count(before[start+2:start+4], digit) != 2 {
			continue
		}
		country := before[start : start+4]
		remainder := mod97(0, before[start+4:])
		for _, v := range n.values[:n.length] {
			remainder = (10*remainder + int(v)) % 97
		}
		// The account number ends with this number, or with one of the next few groups.
		for rest, more := after, maxGroupsBefore-groups; mod97(remainder, country) != 1; more-- {
			if more == 0 || !is(rest, 0, separator) {
				return false
			}
			var group []byte
			group, rest = cutLeading(rest[1:], alphanumeric)
			remainder = mod97(remainder, group)
		}
		return true
	}
	return false
}

// mod97 continues the checksum of ISO 7064, in which the letters stand for 10 to 35.
func mod97(remainder int, text []byte) int {
	for i, b := range text {
		if is(text, i, digit) {
			remainder = (10*remainder + int(b-'0')) % 97
		} else if is(text, i, letter) {
			remainder = (100*remainder + int(b|('a'-'A')-'a') + 10) % 97
		}
	}
	return remainder
}

// isInTable reports groups in a long row of other four-digit numbers, such as coordinates, where one place in
// thirty passes for a card. Two more cards straight after it show that the row is a list of cards.
func isInTable(before, after []byte) bool {
	const minNeighbours = 8
	missing := minNeighbours - countFourDigitNumbers(after, 0, 1, minNeighbours)
	return countFourDigitNumbers(before, len(before)-1, -1, missing) == missing && !startsWithCards(after, 2)
}

// countFourDigitNumbers walks along a row from i, by a step of 1 or -1, until it has found enough.
func countFourDigitNumbers(text []byte, i, step, enough int) (found int) {
	for ; found < enough && is(text, i, digit|separator); i += step {
		start := i
		if first := min(i, i+3*step); first >= 0 && first <= len(text)-wordSize && startsWithFourDigits(wordAt(text[first:])) {
			i += 4 * step
		}
		for is(text, i, digit) {
			i += step
		}
		found += int(bit(i-start == 4*step))
		if !is(text, i, separator) {
			break
		}
	}
	return found
}

func startsWithCards(text []byte, cards int) bool {
	for range cards {
		var n number
		_, text = cutLeading(text, separator)
		if _, valid := n.read(text, 0); !valid {
			return false
		}
		text = text[n.end:]
	}
	return true
}

// isMultipartBoundary reports the random digits that some clients put in the line between parts.
func isMultipartBoundary(text []byte, n *number) bool {
	delimiter := multipartDelimiter(text)
	at := bytes.Index(delimiter, text[n.start:n.end])
	return at >= 0 && bytes.HasSuffix(text[:n.start], delimiter[:at])
}
