package cardguard

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const gapRunes = separators + "\u00a0\u2007\u2009\u202f\u2010\u2011\u2012\u2013"

// requireNothingSkipped compares Scan with reading every number of the text.
func requireNothingSkipped(t require.TestingT, text []byte) {
	var want Finding
	var wantFound bool
	for s := (scanner{text: text}); s.at < len(text) && !wantFound; {
		var n number
		var valid bool
		if s.at, valid = n.read(text, s.at); valid {
			want, wantFound = s.judge(&n)
		}
	}
	got, found := Scan(text, nil)
	require.Equal(t, wantFound, found, "%q", text)
	require.Equal(t, want, got, "%q", text)
}

// drawSpelling writes r in any of the ways that readChar undoes.
func drawSpelling(t *rapid.T, r rune) string {
	drawByte := func(b byte, formats ...string) string {
		if format := rapid.SampledFrom(formats).Draw(t, "format"); format != "" {
			return fmt.Sprintf(format, b)
		}
		return string([]byte{b})
	}
	var spelling string
	if rapid.Bool().Draw(t, "JSON") {
		for range rapid.IntRange(1, maxBackslashes).Draw(t, "backslashes") {
			spelling += drawByte('\\', "", "", "%%%02X", "%%25%02x")
		}
		return spelling + fmt.Sprintf(rapid.SampledFrom([]string{"u%04x", "u%04X"}).Draw(t, "case"), r)
	}
	formats := []string{"", "%%%02X", "%%%02x", "%%25%02X", "%%2525%02x"}
	if r > '~' {
		formats = append(formats, "=%02X", "=%02x")
	}
	for _, b := range []byte(string(r)) {
		spelling += drawByte(b, formats...)
	}
	return spelling
}

func drawEscapedCard(t *rapid.T) []byte {
	lead := rapid.SampledFrom([]string{"", " ", "0.", "7,123.", ").", "é.", "°.", "1", "a", "\n", "=", "=\n", "1=\n", "12 ", "1,2,", "€", "号", "\"", "\x10"})
	card := rapid.SampledFrom([]string{
		"4222222222222", "4222_222_222_222", "4222_2222_2222_2", "378282246310005", "3782_822463_10005", "2223_0031_2200_3222",
		"5555555555554444", "620550_0000000000004", "8171999927660000", "9792000000000003",
	})
	gap := rapid.StringOfN(rapid.RuneFrom([]rune(" -"+gapRunes)), 1, 3, -1)
	plain := lead.Draw(t, "lead") + strings.ReplaceAll(card.Draw(t, "card"), "_", gap.Draw(t, "gap"))

	// The padding puts the card at each place in a cell, at the edges of blocks, and after a crowded one.
	padding := rapid.SampledFrom([]string{"x", "12 "}).Draw(t, "padding")
	length := rapid.SampledFrom([]int{0, 1, 2, 17}).Draw(t, "blocks")*blockSize + rapid.IntRange(-40, 16).Draw(t, "bytes")
	text := []byte(strings.Repeat(padding, max(0, length))[:max(0, length)])
	rarity := rapid.SampledFrom([]int{1, 4, 20}).Draw(t, "rarity")
	for _, r := range plain {
		switch rapid.IntRange(0, 2*rarity).Draw(t, "way") - rarity {
		case 0:
			text = append(text, drawSpelling(t, r)...)
		case 1:
			text = append(text, rapid.SampledFrom([]string{"", "", "=\n", "=\r\n"}).Draw(t, "wrap")+drawSpelling(t, r)...)
		default:
			text = append(text, string(r)...)
		}
	}
	return append(text, strings.Repeat(";", rapid.SampledFrom([]int{0, 1, blockSize}).Draw(t, "tail"))...)
}

func TestSkipsNoCard(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			requireNothingSkipped(t, drawEscapedCard(t))
		}
	})
}

func TestInNumberHoldsEverySpelling(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		text := []byte("4")
		for _, r := range rapid.Permutation([]rune(digits+gapRunes)).Draw(t, "characters") {
			text = append(text, rapid.SampledFrom([]string{"", "", "=\n", "=\r\n"}).Draw(t, "wrap")+drawSpelling(t, r)...)
		}
		for i := range len(text) - 1 {
			require.NotZero(t, inNumber[binary.LittleEndian.Uint16(text[i:])], "%q in %q", text[i:i+2], text)
		}
	})
}

func TestSkipsNoCardInARow(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		text := []byte("card=") // so that no number passes as part of a table
		gap := []string{" ", "-", "+"}[r.IntN(3)]
		sizes := [][]int{{4, 4, 4, 4, 4, 4, 4, 4, 3, 2, 1, 5, 6}, {4, 3, 3}}[r.IntN(2)]
		for range r.IntN(30) {
			size := sizes[r.IntN(len(sizes))]
			text = append(text, strconv.Itoa(1e6 + r.IntN(1e6))[7-size:]+gap...)
		}
		requireNothingSkipped(t, text)
	}
}

func TestFirstDigitsCoverTheIssuers(t *testing.T) {
	t.Parallel()
	for prefix, lengths := range lengthsByPrefix {
		if lengths != 0 {
			require.Contains(t, firstDigits, fmt.Sprint(prefix/1000))
		}
	}
}

func FuzzSkipsNoCard(f *testing.F) {
	for _, seed := range []string{"%29.4222222222222", `4222\u00a0222=C2=A0222%C2%A0222`, "1,42=\r\n22 2%322 222 222"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) { requireNothingSkipped(t, text) })
}
