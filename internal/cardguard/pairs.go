package cardguard

// pairSet holds 1 for some pairs of adjacent bytes. Two bytes tell far more than one, for the same single look-up.
type pairSet [1 << 16]uint8

// Each set may hold more pairs than its name says, but never fewer.
var (
	inNumber     pairSet // both within a card number, however it is written
	atAnchor     pairSet // the byte before an anchor, and the anchor
	decimalPoint pairSet // a digit and a point
	inEscape     pairSet // in an escape that ends in a digit: the pair before that digit, and the pair one byte earlier
)

func init() {
	const (
		hexLetters = "abcdefABCDEF"
		utf8Tails  = "\x80\x87\x89\x90\x91\x92\x93\xa0\xaf" // of plainPunctuation's characters
	)
	var notDigits []byte
	for b := range 256 {
		if !isDigit(rune(b)) {
			notDigits = append(notDigits, byte(b))
		}
	}

	// From the end of one digit or separator to the start of the next.
	inNumber.add(digits+separators+utf8Tails+"bdfBDF\n", digits+separators+escapeStarts)
	// Within %2B, %25C2, =E2=80=AF, \u00a0, %5C\u202f and their like, and the wrapping of a line.
	inNumber.add("%=5", digits+"aceACE")
	inNumber.add("aceuACE", digits)
	inNumber.add("0", "aA")
	inNumber.add("2aA", "bdfBDF")
	inNumber.add(`\cC`, `\%u`)
	inNumber.add("\xc2\xe2\x8002", utf8Tails+"%=")
	inNumber.add("=\r", "\r\n")

	atAnchor.add(string(notDigits), firstDigits)
	// The run of digits may start within an escape.
	atAnchor.add("%u"+hexLetters, digits)
	atAnchor.add("=", "89")

	decimalPoint.add(digits, ".")

	inEscape.add(digits+string(notDigits), "%=")
	inEscape.add("%="+digits+hexLetters, digits+hexLetters)
}

func (s *pairSet) add(firsts, seconds string) {
	for _, first := range []byte(firsts) {
		for _, second := range []byte(seconds) {
			s[uint16(first)|uint16(second)<<8] = 1
		}
	}
}
