package executor

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"mirapi/events"
	"mirapi/internal/budget"
	"mirapi/internal/call"
	"mirapi/internal/contentcoding"
	"mirapi/internal/mapping"
)

const (
	extractErrorHeader = "X-MirApi-Extract-Error"
	// maxExtracted bounds a reply as it is decoded, and again as it is mapped.
	maxExtracted = MaxJobResult
)

var errNotWhole = errors.New("the reply is a stream, or too large to be read whole")

// extraction makes a new JSON body of a reply's decoded one. With a location, the reply becomes a redirect.
type extraction func(body []byte) (extracted []byte, location string, err error)

// extract applies X-Extract-Map or X-Extract-Redirect to a final result.
func (r *run) extract(result *call.Result) {
	switch {
	case !result.Answered && result.Rescue != events.Rescue_CACHE:
	case r.call.ExtractMap != "":
		r.rewrite(result.Reply, mapBy(r.call.ExtractMap))
	case r.call.ExtractRedirect != "":
		r.rewrite(result.Reply, redirectBy(r.call.ExtractRedirect))
	}
}

func mapBy(rules string) extraction {
	return func(body []byte) ([]byte, string, error) {
		m, err := mapping.ParseMap(rules)
		if err != nil {
			return nil, "", err
		}
		extracted, err := m.Extract(body, maxExtracted)
		return extracted, "", err
	}
}

func redirectBy(paths string) extraction {
	return func(body []byte) ([]byte, string, error) {
		redirect, err := mapping.ParseRedirect(paths)
		if err != nil {
			return nil, "", err
		}
		location, err := redirect.URL(body)
		if err != nil {
			return nil, "", err
		}
		// A job's callback carries the body, and not the Location.
		extracted, err := json.Marshal(map[string]string{"location": location})
		return extracted, location, err
	}
}

// rewrite replaces a 2xx reply's body. If it cannot, the call has still happened, so the reply stays and says why.
func (r *run) rewrite(reply *call.Reply, extract extraction) {
	// A request's rules are written for what the route's rules give, so they do not run where those have failed.
	_, failed := reply.Header[extractErrorHeader] //nolint:staticcheck // the gateway keeps its own spelling of its headers
	if failed || reply.Status >= http.StatusMultipleChoices {
		return
	}
	header := http.Header{} // the cache may share the old one
	maps.Copy(header, reply.Header)
	reply.Header = header

	scratch, hold := r.newHold(), r.newHold()
	defer scratch.Release()
	var location string
	body, err := decoded(reply, &scratch)
	if err == nil {
		body, location, err = extract(body)
	}
	if err == nil {
		err = hold.Grow(int64(cap(body)))
	}
	if err != nil {
		header[extractErrorHeader] = []string{err.Error()}
		return
	}

	reply.Hold.Release()
	reply.Body, reply.Hold = body, hold
	for _, name := range bodyHeaders {
		delete(header, name)
	}
	header.Set("Content-Type", jsonType)
	header.Set("Content-Length", strconv.Itoa(len(body)))
	if location != "" {
		reply.Status = http.StatusFound
		header.Set("Location", location)
	}
}

func decoded(reply *call.Reply, hold *budget.Hold) ([]byte, error) {
	if reply.Rest != nil {
		return nil, errNotWhole
	}
	return contentcoding.Decode(hold, strings.Join(reply.Header["Content-Encoding"], ","), reply.Body, maxExtracted)
}
