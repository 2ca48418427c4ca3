package mapping_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/internal/budget"
	"mirapi/internal/call"
	"mirapi/internal/mapping"
	"mirapi/internal/problem"
)

func TestRequestBodyRenamesAndThenMerges(t *testing.T) {
	t.Parallel()
	reshape := func(rules, body string) (string, *problem.Problem) {
		target := &call.Target{Reshape: &call.Reshape{BodyMap: rules, SetBody: `{"b":{"live":true}}`}}
		hold := budget.New(limit).Hold("acme")
		defer hold.Release()
		mapped, refusal := mapping.RequestBody(&call.Call{Body: []byte(body)}, target, &hold, limit)
		return string(mapped), refusal
	}
	for range 2 { // the second time, the rules are known
		for rules, want := range map[string]string{"a=>b.c": `{"b":{"c":1,"live":true}}`, "a=>b.d": `{"b":{"d":1,"live":true}}`} {
			mapped, refusal := reshape(rules, `{"a":1}`)
			require.Nil(t, refusal)
			assert.Equal(t, want, mapped)
		}
	}

	atTheLimit := `{"a":` + strings.Repeat("[", 255) + strings.Repeat("]", 255) + "}"
	_, refusal := reshape("a=>c", atTheLimit)
	require.Nil(t, refusal)
	_, refusal = reshape("a=>b.c.d", atTheLimit)
	require.NotNil(t, refusal)
	assert.Equal(t, problem.BodyNotMappable, refusal.Code)
}
