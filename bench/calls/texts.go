package calls

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"mirapi/bench/harness"
	"mirapi/internal/cardguard"
)

// text is a kind of JSON body, as a generator of the items of an array.
type text struct {
	name string
	item func(r *rand.Rand) string
}

var words = strings.Fields(`the customer asked us about a refund for an order that was delivered late, and we agreed
	to send another parcel by Friday with no further charge. Please check whether this has happened yet`)

var (
	prose = text{"prose", func(r *rand.Rand) string {
		var sentence strings.Builder
		for range 40 {
			sentence.WriteString(words[r.IntN(len(words))] + " ")
		}
		return fmt.Sprintf(`"%s%d."`, &sentence, r.IntN(3000))
	}}
	records = text{"digit-heavy JSON", func(r *rand.Rand) string {
		return fmt.Sprintf(`{"id":%d,"ts":%d,"amount":%.2f,"lat":%.6f,"score":%v}`,
			r.IntN(1e9), 1790000000000+r.Int64N(1e10), r.Float64()*1000, r.Float64()*90, r.Float64())
	}}
	embeddings = text{"embeddings", func(r *rand.Rand) string { return fmt.Sprint(r.NormFloat64() / 30) }}
	tokens     = text{"token ids", func(r *rand.Rand) string { return fmt.Sprint(r.IntN(100_000)) }}
	timestamps = text{"timestamps", func(r *rand.Rand) string { return fmt.Sprint(1790000000000 + r.Int64N(1e10)) }}
	longIDs    = text{"random 19-digit ids", func(r *rand.Rand) string { return fmt.Sprint(1e18 + r.Int64N(8e18)) }}
	rows       = text{"rows of 4-digit numbers", func(r *rand.Rand) string {
		// A row's first and last few numbers can pass for a card, and that would end the scan.
		for {
			row := []byte{'"'}
			for range 200 {
				row = fmt.Appendf(row, "%04d ", r.IntN(10_000))
			}
			if _, found := cardguard.Scan(row, nil); !found {
				return string(row) + `"`
			}
		}
	}}
	logs = text{"log lines", func(r *rand.Rand) string {
		at := time.UnixMilli(1790000000000 + r.Int64N(1e10)).UTC().Format("2006-01-02 15:04:05.000")
		return fmt.Sprintf(`"%s GET /orders/%d 200 took=%dms trace=f%015x"`, at, r.IntN(1e7), r.IntN(900), r.Int64N(1<<60))
	}}
	escaped = text{`Cyrillic in \u escapes`, func(r *rand.Rand) string {
		return strconv.QuoteToASCII(strings.Map(func(c rune) rune {
			if unicode.IsLower(c) {
				return c - 'a' + 'а' // Cyrillic
			}
			return c
		}, strings.Trim(prose.item(r), `"`)))
	}}
	forms  = text{"percent-encoded JSON", func(r *rand.Rand) string { return `"` + url.QueryEscape(records.item(r)) + `"` }}
	images = text{"base64", func(r *rand.Rand) string {
		data := make([]byte, 3000)
		for i := range data {
			data[i] = byte(r.Uint32())
		}
		return `"` + base64.StdEncoding.EncodeToString(data) + `"`
	}}
)

// body returns at least size bytes of JSON, the same each time.
func (t text) body(size int) string {
	r := rand.New(rand.NewPCG(1, 1))
	var body strings.Builder
	body.WriteString(`{"reference":"` + harness.Unique + `","items":[` + t.item(r))
	for body.Len() < size {
		body.WriteString("," + t.item(r))
	}
	return body.String() + "]}"
}
