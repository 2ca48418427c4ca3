package telemetry_test

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collecttraces "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"mirapi/e2e/rig"
)

const poll = 50 * time.Millisecond

// caller is the application's span, which the gateway's continue.
type caller struct{ trace, span string }

func newCaller() caller {
	var ids [24]byte
	rand.Read(ids[:])
	return caller{hex.EncodeToString(ids[:16]), hex.EncodeToString(ids[16:])}
}

func (c caller) traceparent() string { return "00-" + c.trace + "-" + c.span + "-01" }
func (c caller) header() string      { return "traceparent: " + c.traceparent() }

// span is a span with the process that made it.
type span struct {
	*tracepb.Span
	process string
}

func (s span) trace() string { return hex.EncodeToString(s.GetTraceId()) }
func (s span) id() string    { return hex.EncodeToString(s.GetSpanId()) }

func (s span) traceparent() string { return caller{s.trace(), s.id()}.traceparent() }

func (s span) text(key string) string  { return attribute(s.GetAttributes(), key).GetStringValue() }
func (s span) number(key string) int64 { return attribute(s.GetAttributes(), key).GetIntValue() }

// String is a line such as "client POST 503 error".
func (s span) String() string {
	line := strings.ToLower(strings.TrimPrefix(s.GetKind().String(), "SPAN_KIND_")) + " " + s.GetName()
	if attribute(s.GetAttributes(), "mirapi.callback").GetBoolValue() {
		line += " callback"
	}
	if status := s.number("http.response.status_code"); status != 0 {
		line += fmt.Sprint(" ", status)
	}
	if s.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR {
		line += " error"
	}
	return line
}

// spans returns all spans, in the order in which they started.
func (c *collector) spans() (spans []span) {
	for _, request := range exports[*collecttraces.ExportTraceServiceRequest](c) {
		for _, node := range request.GetResourceSpans() {
			process := attribute(node.GetResource().GetAttributes(), "service.instance.id").GetStringValue()
			for _, scope := range node.GetScopeSpans() {
				for _, s := range scope.GetSpans() {
					spans = append(spans, span{s, process})
				}
			}
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.GetStartTimeUnixNano(), b.GetStartTimeUnixNano()) })
	return spans
}

func (c *collector) trace(id string) []span {
	return slices.DeleteFunc(c.spans(), func(s span) bool { return s.trace() != id })
}

// awaitSpan returns the first span whose line is the given one.
func (c *collector) awaitSpan(t *testing.T, line string) span {
	t.Helper()
	var found []span
	rig.WaitUntil(t, "the span "+line, func() bool {
		found = slices.DeleteFunc(c.spans(), func(s span) bool { return s.String() != line })
		return len(found) > 0
	})
	return found[0]
}

// expectTree waits for the caller's trace, and requires that it is exactly the tree, with a space for each level.
func (c *collector) expectTree(t *testing.T, root caller, tree string) []span {
	t.Helper()
	tree = strings.TrimPrefix(tree, "\n")
	var spans []span
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		spans = c.trace(root.trace)
		assert.GreaterOrEqual(t, len(spans), strings.Count(tree, "\n"), draw(spans, root.span, ""))
	}, rig.Patience, poll)
	require.Equal(t, tree, draw(spans, root.span, ""))
	require.Len(t, spans, strings.Count(tree, "\n"), "some spans hang from nothing")
	return spans
}

func draw(spans []span, parent, indent string) (tree string) {
	for _, s := range spans {
		if hex.EncodeToString(s.GetParentSpanId()) == parent {
			tree += indent + s.String() + "\n" + draw(spans, s.id(), indent+" ")
		}
	}
	return tree
}
