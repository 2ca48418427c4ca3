package cardguard

const (
	minDigits = 13
	maxDigits = 19
	// firstDigits holds the digits that the issuers' ranges start with.
	firstDigits = "2345689"
)

// issuers gives the lengths in use for each range of the first four digits. UATP (1, at 15 digits) is left out:
// it is no bank card, and Unix times start with 1.
var issuers = []struct {
	from, to int
	lengths  []int
}{
	{2200, 2204, []int{16, 17, 18, 19}}, // Mir
	{2221, 2720, []int{16}},             // Mastercard
	{3000, 3059, []int{14, 16, 19}},     // Diners Club
	{3095, 3095, []int{14, 16, 19}},     // Diners Club
	{3400, 3499, []int{15}},             // American Express
	{3528, 3589, []int{16, 17, 18, 19}}, // JCB
	{3600, 3699, []int{14, 16, 19}},     // Diners Club
	{3700, 3799, []int{15}},             // American Express
	{3800, 3999, []int{14, 16, 19}},     // Diners Club
	{4000, 4999, []int{13, 16, 18, 19}}, // Visa
	{5000, 5099, []int{16, 17, 18, 19}}, // Maestro, Dankort, Elo, RuPay, Verve
	{5100, 5599, []int{16}},             // Mastercard
	{5600, 5899, []int{16, 17, 18, 19}}, // Maestro
	{6000, 6099, []int{16, 17, 18, 19}}, // Discover, Hipercard, RuPay
	{6200, 6399, []int{16, 17, 18, 19}}, // UnionPay, Elo, Hiper, Maestro
	{6440, 6599, []int{16, 17, 18, 19}}, // Discover, RuPay
	{6700, 6799, []int{16, 17, 18, 19}}, // Maestro
	{8100, 8171, []int{16, 17, 18, 19}}, // UnionPay
	{9792, 9792, []int{16}},             // Troy

	// Short Maestro numbers count only under its own prefixes: phone numbers fill the rest of 50 to 69.
	{5018, 5018, []int{13, 14, 15}},
	{5020, 5020, []int{13, 14, 15}},
	{5038, 5038, []int{13, 14, 15}},
	{5893, 5893, []int{13, 14, 15}},
	{6304, 6304, []int{13, 14, 15}},
	{6759, 6759, []int{13, 14, 15}},
	{6761, 6763, []int{13, 14, 15}},
}

// lengthSet has a bit for each length from minDigits to maxDigits.
type lengthSet uint8

func (s lengthSet) has(length int) bool {
	return s>>uint(length-minDigits)&1 != 0
}

var lengthsByPrefix = func() (table [10000]lengthSet) {
	for _, issuer := range issuers {
		for prefix := issuer.from; prefix <= issuer.to; prefix++ {
			for _, length := range issuer.lengths {
				table[prefix] |= 1 << (length - minDigits)
			}
		}
	}
	return table
}()
