package calls_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

var (
	curlLine  = regexp.MustCompile(`(?m)^\s*(curl .*)\n`)
	requestID = regexp.MustCompile(`(?i)X-MirApi-Request-Id: (\S+)`)
)

func TestTheLinesThatDevPrintsWorkAsPasted(t *testing.T) {
	t.Parallel()
	rig.Need(t, "curl")
	examples := []struct{ output, timeline []string }{
		{[]string{"200 ok", `"method": "get"`}, []string{"answered"}},
		{[]string{"200 ok", "x-rescued: retry", "x-mirapi-attempts: 3"}, []string{"503", "retry"}},
		{[]string{"200 ok", "x-rescued: failover"}, []string{"503", "failover"}},
		{[]string{"200 ok", "x-rescued: cache", "age: "}, []string{"503", "cache"}},
		{[]string{"503 service unavailable", "x-mirapi-error: circuit_open"}, []string{"circuit_open"}},
		{[]string{"400 bad request", "clear-text payment data detected"}, []string{"card_data_detected"}},
		{[]string{"text/event-stream", "data: each\n", "data: itself.\n"}, []string{"answered"}},
		{[]string{"202 accepted", `"job_state": "answered"`, `"rescued": "retry"`}, []string{"503", "callback"}},
	}
	gateway := rig.StartDev(t)
	var lines [][]string
	rig.WaitUntil(t, "the examples", func() bool {
		lines = curlLine.FindAllStringSubmatch(gateway.Processes()[0].Stdout(), -1)
		return len(lines) >= len(examples)
	})
	require.Len(t, lines, len(examples))

	for round := range 2 {
		for i, example := range examples {
			result := rig.Run(t, rig.Command{Path: rig.Need(t, "sh"), Args: []string{"-c", lines[i][1]}})
			require.Empty(t, result.Stderr, lines[i][1])
			assert.True(t, mentions(result.Stdout, example.output), "expected %q in:\n%s", example.output, result.Stdout)
			id := requestID.FindStringSubmatch(result.Stdout)
			require.NotNil(t, id, result.Stdout)
			if round == 0 {
				rig.WaitUntil(t, "the timeline of "+lines[i][1], func() bool {
					return mentions(gateway.Run(t, rig.Command{Args: []string{"requests", "show", id[1]}}).Stdout, example.timeline)
				})
			}
		}
	}
}

func mentions(text string, words []string) bool {
	for _, word := range words {
		if !strings.Contains(strings.ToLower(text), word) {
			return false
		}
	}
	return true
}
