package mapping_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"mirapi/internal/budget"
	"mirapi/internal/call"
	"mirapi/internal/mapping"
)

func BenchmarkMapping(b *testing.B) {
	const rows = "items[].id=>rows[].id, items[].name=>rows[].label({value} of {total}), currency=>rows[].currency"
	rename := func(rules string) func([]byte) ([]byte, error) {
		return func(body []byte) ([]byte, error) {
			m, err := mapping.ParseRenames(rules)
			if err != nil {
				return nil, err
			}
			return m.Rename(body, 32<<20)
		}
	}
	extract, err := mapping.ParseMap(rows)
	require.NoError(b, err)
	for _, size := range []int{1000, 8_000_000} {
		body := []byte(`{"items":[`)
		for id := 0; len(body) < size; id++ {
			body = fmt.Appendf(body, `{"id":%d,"name":"Blue shirt","price":19.90,"tags":["cotton","sale"]},`, id*id)
		}
		body = append(body[:len(body)-1], `],"total":9000,"currency":"eur"}`...)
		run := func(name string, apply func([]byte) ([]byte, error)) {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				b.SetBytes(int64(len(body)))
				b.ReportAllocs()
				for b.Loop() {
					if _, err := apply(body); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		run("extract rows", func(body []byte) ([]byte, error) { return extract.Extract(body, 32<<20) })
		run("rename rows", rename(rows))
		run("rename fields", rename("total=>amount.value, currency=>amount.currency"))
		run("merge", func(body []byte) ([]byte, error) { return mapping.Merge(body, []byte(`{"channel":"web"}`), 32<<20) })
	}
}

func BenchmarkRequestBody(b *testing.B) {
	c := &call.Call{Body: fmt.Appendf(nil, `{"amount":2000,"currency":"eur","description":"%s"}`, strings.Repeat("Two blue shirts. ", 57))}
	target := &call.Target{Reshape: &call.Reshape{BodyMap: "amount=>charge.amount", SetBody: `{"live":true}`}}
	memory := budget.New(1 << 30)
	b.ReportAllocs()
	for b.Loop() {
		hold := memory.Hold("acme")
		if _, refusal := mapping.RequestBody(c, target, &hold, 32<<20); refusal != nil {
			b.Fatal(refusal)
		}
		hold.Release()
	}
}
