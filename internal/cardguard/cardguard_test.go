package cardguard_test

import (
	"bytes"
	"fmt"
	"mime/multipart"
	"mime/quotedprintable"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/internal/cardguard"
)

// Card numbers in these tests are the issuers' public test numbers, or generated.
const (
	visa     = "4242424242424242"
	long     = "6205500000000000004"
	inGroups = "4242 4242 4242 4242"
)

// place returns where Scan finds a card, or "" if it finds none.
func place(text string, exempt ...string) string {
	finding, found := cardguard.Scan([]byte(text), exempt)
	if !found {
		return ""
	}
	return finding.String()
}

func TestRefuses(t *testing.T) {
	t.Parallel()
	for kind, texts := range map[string][]string{
		"issuers": {
			visa, "4222222222222", "5555555555554444", "2223003122003222", "378282246310005", "6011111111111117",
			"30569309025904", "36227206271667", "3056930009020004", "3566002020360505", "6200000000000005",
			"2200000000000004", "6759649826438453", "5019717010103742", "6062826786276634",
		},
		"groups": {
			inGroups, "4242-4242-4242-4242", "3782 822463 10005", "3782 8224 6310 005", "3056 930902 5904",
			"4222 222 222 222", "4222 2222 2222 2", "6205 5000 0000 0000 004", "620550 0000000000004",
			"4242 - 4242 - 4242 - 4242", "4242  4242  4242  4242", "4242\u00a04242\u00a04242\u00a04242", "4242–4242–4242–4242",
		},
		"beside other numbers": {
			"qty 3 " + inGroups, "2027 " + inGroups, inGroups + " 12/28 123", inGroups + " 1228 1234", "1 " + visa + " 2",
			"7,0," + visa + ",12,28", "0.4242 " + inGroups, "1 2 3 4 5 6 7 8 9 " + inGroups + " 10 20 300",
			inGroups + " " + inGroups, strings.Repeat(inGroups+" ", 9), "AB12 " + inGroups, ";" + visa + "=28121010000?",
		},
		"punctuation": {
			"card no." + visa, "it is ..." + visa + ".", visa + ".0", "card_" + visa, "/cards/" + visa + "/charge", "卡号" + visa + "です",
			"LIKE '%" + visa + "%'", "card=\n" + visa, "\x00\xff" + visa + "\xe2", "&quot;" + visa + "&quot;", "--" + visa + "\r\nthanks",
		},
		"percent and plus": {
			"n=4242+4242+4242+4242", "n=%22" + visa + "%22", "n=4242%204242%204242%204242", "n=4242%2d4242%2D4242%2D4242",
			"n=" + strings.Repeat("%34%32", 8), "u=%2522" + visa + "%2522", "u=4242%2B4242%2B4242%2B4242", "n=%0A" + visa,
			"n=4242%C2%A04242%C2%A04242%C2%A04242", "n=%E5%8F%B7" + visa, "j=%22a%5Cn" + visa,
			"m=Dear+John+Smith+My+Card+Number+Is+" + visa + "+Thank+You+Very+Much",
		},
		"JSON escapes": {
			`"\u0034242424242424242"`, `"` + strings.Repeat(`\u0034\u0032`, 8) + `"`, `"card:\n` + visa + `\nexp"`, `"a\t` + visa + `"`,
			`"{\"a\":\"b\\n` + visa + `\"}"`, `"\u0022` + visa + `\u0022"`, `"\u53f7` + visa + `"`, `"4242\u00a04242\u00a04242\u00a04242"`,
		},
		"quoted-printable": {"n=3D" + visa, "42=\r\n42424242424242", "4242 =\r\n4242 4242 42=\n42", "=E2=80=94" + visa, "ts=1790000000000&n=\n" + visa},
		"named like a card": {
			`{"card":"` + long + `"}`, `{"card":{"exp":1,"number":` + long + `}}`, `{"creditCardNumber": "` + long + `"}`,
			`{"cards":["x","` + long + `"]}`, "card%5Bnumber%5D=" + long, "a=1&cc_num=" + long, "<PAN>" + long + "</PAN>",
			`<card number="` + long + `"/>`, `{"p":"{\"card_no\":\"` + long + `\"}"}`, "p=%7B%22pan%22%3A%22" + long + "%22%7D",
			`{"card_details":{"number":"` + withLuhn("491511234567") + `"}}`,
		},
	} {
		for _, text := range texts {
			assert.NotEmpty(t, place(text), "%s: %q", kind, text)
		}
	}
}

func TestForwards(t *testing.T) {
	t.Parallel()
	texts := []string{
		"", "4242424242424241", "424242424242", visa + "42424", "x" + visa, visa + "x", "code=AB" + visa, "0" + visa, `\u0041` + visa, visa + "%30",
		`{"score":0.` + visa + `}`, "-." + visa, "0%2E" + visa, visa + ".25", visa + "e-5", "30012027093006",
		`{"id":"1350000000000000008"}`, `{"pspReference":"8815000000000008"}`, "To=%2B4915112345678", withLuhn("436641234567"),
		long, `{"id":"` + long + `"}`, `{"card_id":"` + long + `"}`, `{"card":{"a":1},"number":` + long + `}`,
		`{"cardholder":{"number":"` + withLuhn("491511234567") + `"}}`, `{"card_score":0.` + visa + `}`,
		"42424242-4242-4242-4242-424242424242", "42 42 42 42 42 42 42 42", "4242-4242 4242-4242", "4242,4242,4242,4242",
		"4242\n4242\n4242\n4242", "1200 1300 1400 1500 " + inGroups + " 1600 1700 1800 1900",
		"iVBORw0KGgoAAAANSUhEUg+" + visa + "/AAAADUlEQVR42mNkYPhfDwAChwGA", iban("DE", visa+"00"), iban("FR", "2004"+visa+"606"),
	}
	for d := range 10 {
		texts = append(texts, fmt.Sprintf(`{"ts":179000000000%d}`, d), fmt.Sprintf("ref=2027010209300%d", d),
			fmt.Sprintf("ref=20270102093000123%d", d), fmt.Sprintf("3001202709300%d", d))
	}
	for _, text := range texts {
		assert.Empty(t, place(text), "%q", text)
	}
}

func TestEAN13CountsOnlyInACardField(t *testing.T) {
	t.Parallel()
	for body := 400638133000; ; body++ {
		if code := withEAN(fmt.Sprint(body)); luhn(code) {
			assert.Empty(t, place("ean="+code))
			assert.Equal(t, `field "card"`, place("card="+code))
			return
		}
	}
}

func TestANumberThatWasLetPassHidesNoLaterCard(t *testing.T) {
	t.Parallel()
	for _, filler := range []string{"", `,:{\"[\\`, "%20", strings.Repeat("some words, ", 200)} {
		passed := `{"id":"` + long + " " + filler + " " + long + " " + filler + `",`
		assert.Empty(t, place(passed+`"id":"`+long+`"}`))
		assert.Equal(t, `field "card"`, place(passed+`"card":"`+long+`"}`), filler)
		assert.Equal(t, `field "note"`, place(passed+`"note":"x%20`+visa+`"}`), filler)
	}
}

func TestNamesThePlace(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"please charge to: #": "offset 18",
		"a = b, so #":         "offset 10",
		`["#"]`:               "offset 2",
		`{"a":{"b":[1]},"card":{"cvc":"}\"","number":"#"}}`:       `field "card.number"`,
		"\ufeff\r\n {\"items\": [{\"x\": 1}, {\"note\": \"#\"}]}": `field "items.note"`,
		`{"a":1}` + "\n" + `{"b":#}`:                              `field "b"`,
		`{"payload":"{\"n\":\"#\"}"}`:                             `field "payload.n"`,
		`{"a":{"b":1,"#":2}}`:                                     `field "a"`,
		`{"gr\u00f6ße":"#"}`:                                      `field "größe"`,
		"a=1&card[number]=#":                                      `field "card.number"`,
		"items%5B0%5D%5Bnote%5D=pay+with+#":                       `field "items.note"`,
		`<?xml version="1.0"?><s:a><b/><c>1</c><d x="1">#</d>`:    `field "a.d"`,
		`<a><card number="#"/></a>`:                               `field "a.card.number"`,
		strings.Repeat(`{"a":`, 50) + `{"z":#`:                    `field "` + strings.Repeat("a.", 15) + `z"`,
	} {
		assert.Equal(t, want, place(strings.Replace(text, "#", visa, 1)), text)
	}
}

func TestPlaceIsSafeToShow(t *testing.T) {
	t.Parallel()
	assert.Equal(t, `field "x################"`, place(`{"x`+visa+`":"`+visa+`"}`))
	assert.Equal(t, `field "a\x1b<b>"`, place(`{"a\u001b<b>":"`+visa+`"}`))
	assert.Less(t, len(place(strings.Repeat(`{"`+strings.Repeat("k", 500)+`":`, 100)+visa)), 120)
}

func TestExemptFields(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		exempt, text string
		forwarded    bool
	}{
		{"id", `{"order":{"id":#}}`, true},
		{"Order.ID", `{"order":{"id":#}}`, true},
		{"$.items[].id", `{"items":[{"id":#},{"id":"#"}]}`, true},
		{"order[id]", "order%5Bid%5D=#", true},
		{"ids", `{"ids":[#,#,#]}`, true},
		{"id", `{"body":"{\"id\":#}"}`, true},
		{"body", `{"body":"{\"id\":#}"}`, true},
		{"id", "<order><id>#</id></order>", true},
		{"id", `{"id":#,"note":"#"}`, false},
		{"id", `{"id":1,"#":2}`, false},
		{"id", `{"paid":#}`, false},
		{"id", `{"card id":#}`, false},
		{"id", "id=#&n=#", false},
		{"id", "<order><id>1</id>#</order>", false},
		{"order", `{"order":{"card":#}}`, false},
		{"user.id", `{"order":{"id":#}}`, false},
		{"", "#", false},
	} {
		got := place(strings.ReplaceAll(c.text, "#", visa), "other", c.exempt)
		assert.Equal(t, c.forwarded, got == "", "%s in %s", c.exempt, c.text)
	}
}

func TestMultipart(t *testing.T) {
	t.Parallel()
	body := func(name, value string) string {
		var out bytes.Buffer
		w := multipart.NewWriter(&out)
		require.NoError(t, w.SetBoundary("------------------------5555555555554444"))
		file, err := w.CreateFormFile("upload", "a.bin")
		require.NoError(t, err)
		_, err = file.Write([]byte("\x00\xff{[\" name=\"ref\""))
		require.NoError(t, err)
		require.NoError(t, w.WriteField(name, value))
		require.NoError(t, w.Close())
		return out.String()
	}
	assert.Empty(t, place(body("note", "the boundary is no card")))
	assert.Equal(t, `field "note"`, place(body("note", "5555555555554444"), "ref", "upload"))
	assert.Equal(t, `field "card.number"`, place(body("card[number]", long)))
	assert.Empty(t, place(body("ref", visa), "ref"))
	assert.Equal(t, `field "ref card"`, place(body("ref card", visa), "ref"))

	for padding := range 80 {
		var wrapped strings.Builder
		w := quotedprintable.NewWriter(&wrapped)
		_, err := fmt.Fprintf(w, "%s n=%s", strings.Repeat("x", padding), inGroups)
		require.NoError(t, err)
		require.NoError(t, w.Close())
		assert.NotEmpty(t, place(body("mail", wrapped.String())), wrapped.String())
	}
}

// hostile texts make a scanner that looks back or ahead without a bound take hours.
func hostile(size int) map[string][]byte {
	fill := func(prefix, unit string) []byte { return []byte(prefix + strings.Repeat(unit, size/len(unit))) }
	return map[string][]byte{
		"digits":           fill("", "4"),
		"percent signs":    fill("4242", "%"),
		"nested percents":  fill("", "%25"),
		"escaped digits":   fill("", "%34"),
		"backslashes":      fill("4242", `\`),
		"groups":           fill("", "4000 "),
		"exempt array":     fill(`{"id":[`, visa+","),
		"exempt groups":    fill("id=", inGroups+" "),
		"exempt and deep":  fill("", `{"id":`+visa+`,"`+strings.Repeat("k", 50)+`":`),
		"exempt elements":  fill("", "<id>"+visa+"</id>"),
		"exempt multipart": fill("--b\r\nContent-Disposition: form-data; name=id\r\n\r\n", visa+" "),
		"long numbers":     fill(strings.Repeat(" ", size/2), long+" "),
	}
}

func TestHostileTextIsScannedWithoutAllocating(t *testing.T) {
	exempt := []string{"id"}
	for name, text := range hostile(1 << 20) {
		allocations := testing.AllocsPerRun(1, func() {
			if finding, found := cardguard.Scan(text, exempt); found {
				t.Errorf("%s: found a card at %s", name, finding)
			}
		})
		assert.Zero(t, allocations, name)
	}
}
