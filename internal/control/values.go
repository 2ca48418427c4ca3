package control

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"mirapi/internal/call"
	"mirapi/internal/problem"
)

// Values is the text of a request's control headers. An empty one is absent.
type Values [nameCount]string

// Read takes the control headers from a request, and returns the header, sorted by name, and the query to forward.
// The header is built in room, if it fits. Read fills in what it can even when it fails, so that a request is
// authenticated before it is told of its faults.
func (v *Values) Read(room call.Header, header http.Header, query string) (forward call.Header, rest string, err error) {
	forward = room[:0]
	connection := header["Connection"]
	for field, lines := range header {
		if name, known := byHeader[field]; known {
			for _, line := range lines {
				err = cmp.Or(err, v.set(name, line))
			}
		} else if meant, near := nearMiss(field); near {
			err = problem.New(problem.InvalidHeader, "%s is not a header that the gateway knows. Did you mean %s? Example: %[2]s: %s",
				field, meant, specs[meant].example)
		} else if Forwardable(field, connection) {
			for _, line := range lines {
				forward = append(forward, call.Field{Name: field, Value: line})
			}
		}
	}
	slices.SortStableFunc(forward, func(a, b call.Field) int { return strings.Compare(a.Name, b.Name) })
	if query != "" && v[TargetURL] == "" && v[RouteKey] == "" {
		var aliasErr error
		query, aliasErr = v.readAliases(query)
		err = cmp.Or(err, aliasErr)
	}
	query, key := cutGatewayKey(query)
	v[Key] = cmp.Or(v[Key], key)
	return forward, query, err
}

// Forwardable reports whether a request header, in canonical form, may go to an upstream.
// connection is the request's Connection header.
func Forwardable(header string, connection []string) bool {
	switch header {
	case "Host", "Content-Length", "Expect": // the outbound client frames the request anew
		return false
	}
	return !Reserved(header) && !call.HopByHop(header, connection)
}

func (v *Values) set(name Name, value string) error {
	value = strings.TrimSpace(value)
	switch {
	case v[name] == "":
		v[name] = value
	case value != "" && value != v[name]:
		return invalid(name, "was sent twice with different values; send it once")
	}
	return nil
}

var gatewayKeyPattern = regexp.MustCompile(`^la_[0-9a-f]{48}$`)

// cutGatewayKey removes the gateway's key from a query, and leaves the rest byte for byte. Upstreams have an apiKey
// parameter too, so that alias is removed only if its value has the form of a gateway key.
func cutGatewayKey(query string) (rest, key string) {
	if query == "" {
		return "", ""
	}
	pairs := strings.Split(query, "&")
	kept := slices.DeleteFunc(pairs, func(pair string) bool {
		encodedName, encodedValue, _ := strings.Cut(pair, "=")
		name, _ := url.QueryUnescape(encodedName)
		isOwnName := strings.EqualFold(name, "mirapi_key")
		if !isOwnName && !strings.EqualFold(name, "apiKey") {
			return false
		}
		value, _ := url.QueryUnescape(encodedValue)
		if value = strings.TrimSpace(value); !isOwnName && !gatewayKeyPattern.MatchString(value) {
			return false
		}
		key = cmp.Or(key, value)
		return true
	})
	if len(kept) == len(pairs) {
		return query, ""
	}
	return strings.Join(kept, "&"), key
}

// readAliases takes the aliases out of a query, and leaves the rest of it byte for byte.
func (v *Values) readAliases(query string) (rest string, err error) {
	var aliased Values
	var kept []string
	for pair := range strings.SplitSeq(query, "&") {
		parameter, encoded, _ := strings.Cut(pair, "=")
		name, known := byAlias[parameter]
		if !known {
			kept = append(kept, pair)
		} else if value, badEscape := url.QueryUnescape(encoded); badEscape != nil {
			err = invalid(name, "has an alias, "+parameter+", whose percent-encoding is broken")
		} else {
			err = cmp.Or(err, aliased.set(name, value))
		}
	}
	for name, value := range aliased {
		v[name] = cmp.Or(v[name], value)
	}
	return strings.Join(kept, "&"), err
}

// Fill gives absent headers a route's defaults, whose names are canonical.
func (v *Values) Fill(defaults map[string]string) {
	// The two exclude each other, so a request that chooses one has declined the route's other.
	extracts := v[ExtractMap] != "" || v[ExtractRedirect] != ""
	for header, value := range defaults {
		name, known := byHeader[header]
		if known && v[name] == "" && (!extracts || name != ExtractMap && name != ExtractRedirect) {
			v[name] = value
		}
	}
}

// CheckDefault returns why a route cannot give a header this default, or nil.
func CheckDefault(header, value string) error {
	header = http.CanonicalHeaderKey(header)
	name, known := byHeader[header]
	if !known {
		if meant, near := nearMiss(header); near {
			return fmt.Errorf("%q is not a control header; did you mean %s?", header, meant)
		}
		return fmt.Errorf("%q is not a control header; a target's set_headers sends constants upstream", header)
	}
	if specs[name].perRequest {
		return fmt.Errorf("%s belongs to one request, and cannot have a default", name)
	}
	// A job's ranges are the widest, and only a request shows whether it is one.
	values := Values{RouteKey: "route", Async: "on"}
	values[name] = strings.TrimSpace(value)
	if _, err := values.Parse(); err != nil {
		return errors.New(problem.From(err).Detail)
	}
	return nil
}

// invalid returns the 400 for a header. It does not repeat the value, which may be a secret in the wrong place.
func invalid(name Name, fault string) error {
	return problem.New(problem.InvalidHeader, "%s %s. Example: %[1]s: %[3]s", name, fault, specs[name].example)
}
