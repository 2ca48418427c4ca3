package mapping

import (
	"errors"
	"strings"
	"time"

	"github.com/maypok86/otter/v2"

	"mirapi/internal/budget"
	"mirapi/internal/call"
	"mirapi/internal/contentcoding"
	"mirapi/internal/problem"
)

// bodyMaps holds parsed rules by their text. A stored job, or a call from another node, brings the text and no route.
var bodyMaps = otter.Must(&otter.Options[string, *Map]{MaximumSize: 256})

// RequestBody returns the call's body after a target's body_map and set_body, without any Content-Encoding, and
// charges it to hold. It returns nil when the body goes as it came.
func RequestBody(c *call.Call, target *call.Target, hold *budget.Hold, limit int64) ([]byte, *problem.Problem) {
	body, err := requestBody(c, target, hold, limit)
	switch {
	case errors.Is(err, budget.ErrExhausted):
		return nil, problem.New(problem.Overloaded, "The memory for bodies is in use, so this one could not be mapped. Try again.").After(time.Second)
	case err != nil:
		return nil, problem.New(problem.BodyNotMappable, "The route's body_map or set_body for %s cannot be applied: %v.", target.URL.Host, err)
	}
	return body, nil
}

func requestBody(c *call.Call, target *call.Target, hold *budget.Hold, limit int64) ([]byte, error) {
	rules := target.Reshape
	if rules == nil || rules.BodyMap == "" && rules.SetBody == "" {
		return nil, nil
	}
	var encodings []string
	for _, field := range target.Header {
		if field.Name == "Content-Encoding" {
			encodings = append(encodings, field.Value)
		}
	}
	body, err := contentcoding.Decode(hold, strings.Join(encodings, ","), c.Body, limit)
	if err != nil {
		return nil, err
	}
	if len(body) == 0 {
		if rules.SetBody == "" || !c.IsWrite() {
			return nil, nil
		}
		body = []byte("{}")
	}
	if body, err = reshape(body, rules, int(limit)); err != nil {
		return nil, err
	}
	return body, hold.Grow(int64(cap(body)))
}

func reshape(body []byte, rules *call.Reshape, limit int) ([]byte, error) {
	if rules.BodyMap == "" {
		return Merge(body, []byte(rules.SetBody), limit)
	}
	renames, known := bodyMaps.GetIfPresent(rules.BodyMap)
	if !known {
		var err error
		if renames, err = ParseRenames(rules.BodyMap); err != nil {
			return nil, err
		}
		bodyMaps.Set(rules.BodyMap, renames)
	}
	body, err := renames.Rename(body, limit)
	if err != nil || rules.SetBody == "" {
		return body, err
	}
	// What Rename wrote is valid, but may be deeper than what it read.
	if isTooDeep(body) {
		return nil, ErrTooDeep
	}
	return runOver(body, limit).mergeConstants([]byte(rules.SetBody))
}
