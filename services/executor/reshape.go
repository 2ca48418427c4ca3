package executor

import (
	"slices"
	"strings"

	"mirapi/internal/budget"
	"mirapi/internal/call"
	"mirapi/internal/mapping"
	"mirapi/internal/outbound"
	"mirapi/internal/problem"
)

// bodyHeaders describe a body's exact bytes, and so are false of a rewritten one.
var bodyHeaders = []string{
	"Content-Length", "Content-Encoding", "Content-Range", "Accept-Ranges", "Etag",
	"Content-Md5", "Digest", "Content-Digest", "Repr-Digest",
}

const jsonType = "application/json"

// reshapeRequest applies a target's body_map and set_body. The ingress has scanned their result for cards.
func (r *run) reshapeRequest(target *call.Target, req *outbound.Request, hold *budget.Hold) *problem.Problem {
	body := target.Mapped
	if body == nil {
		var refusal *problem.Problem
		if body, refusal = mapping.RequestBody(r.call, target, hold, r.MaxBody); body == nil {
			return refusal
		}
	}
	req.Body = body
	req.Header = slices.DeleteFunc(slices.Clone(req.Header), func(f call.Field) bool { return slices.Contains(bodyHeaders, f.Name) })
	if !strings.Contains(strings.ToLower(req.Header.Get("Content-Type")), "json") {
		req.Header = req.Header.With("Content-Type", jsonType)
	}
	return nil
}

// reshapeReply applies a target's extract_map to an answer, or reports that its fallback field makes it a failure.
func (r *run) reshapeReply(target *call.Target, reply *call.Reply) (softFailure bool) {
	rules := target.Reshape
	if rules == nil {
		return false
	}
	if rules.FallbackField != "" && r.holdsFallbackValue(reply, rules) {
		return true
	}
	if rules.ExtractMap != "" {
		r.rewrite(reply, mapBy(rules.ExtractMap))
	}
	return false
}

// holdsFallbackValue is false for a reply that cannot be read: an answer is not thrown away on a guess.
func (r *run) holdsFallbackValue(reply *call.Reply, rules *call.Reshape) bool {
	field, err := mapping.ParseField(rules.FallbackField)
	if err != nil {
		return false
	}
	hold := r.newHold()
	defer hold.Release()
	body, err := decoded(reply, &hold)
	return err == nil && field.Holds(body, rules.FallbackValue)
}
