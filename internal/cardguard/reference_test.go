package cardguard_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"mirapi/internal/cardguard"
)

var (
	issued = regexp.MustCompile(`^(` + strings.Join([]string{
		`(220[0-4]|352[89]|35[3-8]\d|5[0678]\d\d|6[02357]\d\d|64[4-9]\d|81[0-6]\d|817[01])\d{12,15}`,
		`(222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720|5[1-5]\d\d|9792)\d{12}`,
		`(30[0-5]\d|3095|3[689]\d\d)(\d{10}|\d{12}|\d{15})`,
		`3[47]\d{13}`,
		`4(\d{12}|\d{15}|\d{17,18})`,
		`(5018|5020|5038|5893|6304|6759|676[123])\d{9,11}`,
	}, "|") + `)$`)
	layouts = [][]int{
		{13},
		{14},
		{15},
		{16},
		{4, 4, 4, 1},
		{4, 4, 4, 2},
		{4, 4, 4, 3},
		{4, 4, 4, 4},
		{4, 4, 4, 4, 1},
		{4, 4, 4, 4, 2},
		{4, 4, 4, 4, 3},
		{4, 6, 4},
		{4, 6, 5},
		{4, 3, 3, 3},
		{6, 13},
	}
	fractionBefore = regexp.MustCompile(`(^|[-+ \d,:=(\["])\.$`)
	fractionAfter  = regexp.MustCompile(`^\.([1-9]|0\d)`)
	wordBefore     = regexp.MustCompile(`[[:alnum:]]$`)
	wordAfter      = regexp.MustCompile(`^[[:alnum:]]`)
	digitRun       = regexp.MustCompile(`\d+`)
	dayFirst       = regexp.MustCompile(`^30(0[1-9]|1[0-2])(19|20)\d\d([01]\d|2[0-3])[0-5]\d[0-5]\d$`)
)

// referenceScan tries every layout at every position of a text without escapes, field names or long rows.
func referenceScan(text string) (offset int, found bool) {
	for start := range len(text) {
		for _, layout := range layouts {
			for _, gap := range []string{" ", "-"} {
				digits, end, ok := readLayout(text, start, layout, gap)
				if !ok || !issued.MatchString(digits) || !luhn(digits) {
					continue
				}
				before, after := text[:start], text[end:]
				inContext := wordBefore.MatchString(before) || wordAfter.MatchString(after) ||
					fractionBefore.MatchString(before) || fractionAfter.MatchString(after)
				eanOrPhone := len(digits) == 13 && (withEAN(digits[:12]) == digits || digits[:2] == "49" || digits[:2] == "43")
				if timestamp := len(layout) == 1 && dayFirst.MatchString(digits); !inContext && !eanOrPhone && !timestamp {
					return start, true
				}
			}
		}
	}
	return 0, false
}

func readLayout(text string, at int, layout []int, gap string) (digits string, end int, ok bool) {
	for i, size := range layout {
		if i > 0 {
			if !strings.HasPrefix(text[at:], gap) {
				return "", 0, false
			}
			at += len(gap)
		}
		if at+size > len(text) || strings.Trim(text[at:at+size], "0123456789") != "" {
			return "", 0, false
		}
		digits, at = digits+text[at:at+size], at+size
	}
	return digits, at, true
}

func drawDigits(t *rapid.T, n int) string {
	return rapid.StringOfN(rapid.RuneFrom([]rune("0123456789")), n, n, -1).Draw(t, "digits")
}

// drawText joins a few cards, near misses, small numbers and words by assorted punctuation.
func drawText(t *rapid.T) string {
	var text strings.Builder
	for range rapid.IntRange(1, 3).Draw(t, "pieces") {
		layout := rapid.SampledFrom(append([][]int{{4}, {2}, {12}, {19}, {4, 4, 5}}, layouts...)).Draw(t, "layout")
		length := 0
		for _, size := range layout {
			length += size
		}
		prefix := rapid.SampledFrom([]string{"", "", "4", "4", "2", "3", "30", "37", "5", "6", "6759", "81"}).Draw(t, "prefix")
		number := (prefix + drawDigits(t, length))[:length]
		if rapid.IntRange(0, 3).Draw(t, "check digit") > 0 {
			number = withLuhn(number[:length-1])
		}
		gap := rapid.SampledFrom([]string{" ", "-"}).Draw(t, "gap")
		for i, size := range layout {
			if i > 0 {
				text.WriteString(gap)
			}
			text.WriteString(number[:size])
			number = number[size:]
		}
		text.WriteString(rapid.SampledFrom([]string{" ", "-", ",", ".", "\n", `"`, "x", "e", "", ", and ", ". Then, without digits: "}).Draw(t, "joint"))
	}
	return rapid.SampledFrom([]string{"", "0.", "no.", "f", "words that hold no digit, "}).Draw(t, "lead") + text.String()
}

// escapes are percent and JSON, each once and twice, and JSON in a form.
var escapes = []string{"%%%02X", "%%25%02x", `\u%04x`, `\\u%04X`, "%%5Cu%04x"}

func TestAgreesWithTheReference(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		text := drawText(t)
		if len(slices.DeleteFunc(digitRun.FindAllString(text, -1), func(run string) bool { return len(run) != 4 })) >= 8 {
			t.Skip("a row this long may be a table")
		}
		wantOffset, want := referenceScan(text)
		finding, found := cardguard.Scan([]byte(text), nil)
		require.Equal(t, want, found, text)
		require.Equal(t, wantOffset, finding.Offset, text)

		for _, escape := range escapes {
			var escaped strings.Builder
			for _, b := range []byte(text) {
				if isLetter := b >= 'A'; isLetter || rapid.IntRange(0, 3).Draw(t, "escape") < 3 {
					escaped.WriteByte(b)
				} else {
					fmt.Fprintf(&escaped, escape, b)
				}
			}
			_, found := cardguard.Scan([]byte(escaped.String()), nil)
			require.Equal(t, want, found, escaped.String())
		}
	})
}

func FuzzScan(f *testing.F) {
	for _, seed := range []string{
		`{"a":[{"id":"x\n` + visa + `"}]}`, "a%5Bb%5D=4242+4242%204242=\r\n+4242", `<a b="` + long + `"><c/>`, iban("DE", visa+"00"),
		"--b\r\nContent-Disposition: form-data; name=\"id\"\r\n\r\n" + visa,
	} {
		f.Add([]byte(seed), "id")
	}
	longNumber := regexp.MustCompile(`(\d\D*){5}`)
	f.Fuzz(func(t *testing.T, text []byte, exempt string) {
		if finding, found := cardguard.Scan(text, []string{exempt}); found {
			require.Less(t, finding.Offset, len(text))
			require.True(t, utf8.ValidString(finding.Field))
			require.Less(t, len(finding.Field), 400)
			require.NotRegexp(t, longNumber, finding.Field)
		}
		// Whatever comes first, a card on a later line is found.
		_, found := cardguard.Scan(append(slices.Clip(text), " ;\n; "+visa...), nil)
		require.True(t, found)
	})
}
