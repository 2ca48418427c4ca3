package cardguard_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"mirapi/internal/cardguard"
)

func BenchmarkScan(b *testing.B) {
	const size = 1 << 20 // more than a branch predictor can learn
	r := rand.New(rand.NewPCG(1, 1))
	fill := func(item func() string) []byte {
		text := []byte(`{"id":[`)
		for len(text) < size {
			text = append(text, item()...)
		}
		return text
	}
	moment := func() time.Time { return time.UnixMilli(1790000000000 + r.Int64N(1e10)) }
	record := func(colon, comma string) string {
		return strings.NewReplacer(":", colon, ",", comma).Replace(fmt.Sprintf(`{"id":%d,"ts":%d,"amount":%.2f,"lat":%.6f,"score":%v},`,
			r.IntN(1e9), moment().UnixMilli(), r.Float64()*1000, r.Float64()*90, r.Float64()))
	}
	foreign := func() string {
		return join(20, " ", func() string {
			return pick(r, "клиент", "возврат", "客户要求退款", "注文の配送", "—", "l’été", "größer")
		}) + fmt.Sprint(r.IntN(3000))
	}
	texts := map[string][]byte{
		"prose": fill(func() string {
			return join(40, " ", func() string { return pick(r, "the", "customer", "asked", "about", "a", "refund,") }) + fmt.Sprint(" ", r.IntN(3000), ". ")
		}),
		"embeddings":     fill(func() string { return fmt.Sprint(r.NormFloat64()/30, ",") }),
		"tokens":         fill(func() string { return fmt.Sprint(r.IntN(100000), ",") }),
		"timestamps":     fill(func() string { return fmt.Sprint(1790000000000+r.Int64N(1e10), ",") }),
		"64-bit ids":     fill(func() string { return fmt.Sprint(r.Int64(), ",") }),
		"small rows":     fill(func() string { return fmt.Sprint(r.IntN(1000), " ") }),
		"4-digit row":    fill(func() string { return fmt.Sprint(r.IntN(10000), " ") }),
		"hashes":         fill(func() string { return fmt.Sprintf(`"%x",`, randomBytes(r, 32)) }),
		"base64":         fill(func() string { return base64.StdEncoding.EncodeToString(randomBytes(r, 300)) }),
		"binary":         randomBytes(r, size),
		"dashed row":     fill(func() string { return fmt.Sprint(1000+r.IntN(9000), "-") }),
		"records":        fill(func() string { return record(":", ",") }),
		"spaced JSON":    fill(func() string { return record(": ", ", ") }),
		"indented":       fill(func() string { return record(": ", ",\n        ") }),
		"JSON in JSON":   fill(func() string { return strconv.Quote(record(":", ",")) + "," }),
		"JSON in a form": fill(func() string { return url.QueryEscape(record(":", ",")) }),
		"form": fill(func() string {
			return fmt.Sprintf("items%%5B%d%%5D%%5Bamount%%5D=%d&created=%d&note=order+%d&", r.IntN(20), r.IntN(1e5), moment().Unix(), r.IntN(1e6))
		}),
		"logs": fill(func() string {
			return fmt.Sprintf("%s INFO 10.0.%d.%d GET /orders/%d 200 %d took=%dms trace=%x\n",
				moment().Format("2006-01-02 15:04:05.000"), r.IntN(256), r.IntN(256), r.IntN(1e7), r.IntN(1e5), r.IntN(900), randomBytes(r, 8))
		}),
		"CSV": fill(func() string {
			return fmt.Sprintf("%d,%s,%.2f,%v,+1 415 555 %04d\r\n", r.IntN(1e6), moment().Format(time.DateOnly), r.Float64()*1e4, r.Float64()*360-180, r.IntN(1e4))
		}),
		"UUIDs": fill(func() string {
			return fmt.Sprintf(`"%08x-%04x-%04x-%04x-%012x",`, r.Uint32(), r.IntN(1<<16), r.IntN(1<<16), r.IntN(1<<16), r.Int64N(1<<48))
		}),
		"non-ASCII":           fill(foreign),
		"non-ASCII escaped":   fill(func() string { return strconv.QuoteToASCII(foreign()) }),
		"non-ASCII in a form": fill(func() string { return url.QueryEscape(foreign()) }),
	}
	b.Run("SHA-256", func(b *testing.B) {
		b.SetBytes(size)
		for b.Loop() {
			sha256.Sum256(texts["binary"])
		}
	})
	benchmarkScans(b, texts)
}

func BenchmarkSmallBody(b *testing.B) {
	const start = `{"amount":2000,"created":1790000000,"description":"`
	benchmarkScans(b, map[string][]byte{"1 KB": []byte(start + strings.Repeat("Order 1042 for two blue shirts, to be sent on 12 March. ", 17))})
}

func BenchmarkHostile(b *testing.B) { benchmarkScans(b, hostile(32<<20)) }

func benchmarkScans(b *testing.B, texts map[string][]byte) {
	exempt := append(slices.Repeat([]string{"order.reference"}, 30), "id")
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		text := texts[name]
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if finding, found := cardguard.Scan(text, exempt); found {
					b.Fatal("the scan stopped at", finding)
				}
			}
		})
	}
}
