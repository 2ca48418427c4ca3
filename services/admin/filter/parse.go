package filter

import (
	"fmt"
	"net/netip"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"mirapi/internal/call"
	"mirapi/internal/refusal"
)

// Direction says which way from now a duration counts.
type Direction time.Duration

// The directions.
const (
	Ago   Direction = -1
	Ahead Direction = 1
)

// ParseTime reads an RFC 3339 time, a date (its midnight, UTC), or a duration from now. Empty text is the zero time.
// A time of day without a zone is refused, since the operator's zone need not be the server's.
func ParseTime(text string, now time.Time, direction Direction) (time.Time, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return time.Time{}, nil
	}
	if span, err := ParseDuration(text); err == nil {
		return now.Add(span * time.Duration(direction)), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", time.DateOnly} {
		if at, err := time.Parse(layout, strings.ToUpper(text)); err == nil && at.Unix() > 0 {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.60q is not a duration (90m, 6h, 2d), a date (2027-01-31) or a time with its zone (2027-01-31T09:00:00Z)", text)
}

// maxDays keeps a number of days within a time.Duration.
const maxDays = 36500

// ParseDuration reads a Go duration that is not negative, or a number of days such as "30d".
func ParseDuration(text string) (time.Duration, error) {
	number, inDays := strings.CutSuffix(strings.ToLower(strings.TrimSpace(text)), "d")
	if inDays && strings.Trim(number, "0123456789.") == "" {
		if span, err := time.ParseDuration(number + "h"); err == nil && span <= maxDays*time.Hour {
			return 24 * span, nil
		}
	} else if span, err := time.ParseDuration(number); err == nil && span >= 0 && !inDays {
		return span, nil
	}
	return 0, fmt.Errorf("%.60q is not a duration, such as 90m, 6h or 2d", text)
}

// ParseHost reads a host or a URL, and returns the host as events spell it. A bare host keeps its port only if it
// was written with one.
func ParseHost(text string) (string, error) {
	text = strings.TrimSpace(text)
	if addr, err := netip.ParseAddr(text); err == nil && addr.Is6() {
		text = "[" + text + "]"
	}
	bare := !strings.Contains(text, "://")
	if bare {
		text = "https://" + text
	}
	u, err := call.ParseURL(text)
	if err != nil {
		return "", refusal.Invalid("host: %v; write it like api.example.com or api.example.com:443", err)
	}
	if bare && u.Authority != u.Host {
		return u.Hostname(), nil
	}
	return u.Host, nil
}

type enum interface {
	~int32
	protoreflect.Enum
}

// parseKinds reads a list of an enum's labels, in any case.
func parseKinds[E enum](part, text string) ([]E, error) {
	var kinds []E
	values := E(0).Descriptor().Values()
	for label := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		value := values.ByName(protoreflect.Name(strings.ToUpper(strings.ReplaceAll(label, "-", "_"))))
		if value == nil {
			known := make([]string, values.Len())
			for i := range known {
				known[i] = strings.ToLower(string(values.Get(i).Name()))
			}
			return nil, refusal.Invalid("%s: %.60q is not one of %s", part, label, strings.Join(known, ", "))
		}
		kinds = append(kinds, E(value.Number()))
	}
	if kinds == nil && strings.TrimSpace(text) != "" {
		return nil, refusal.Invalid("%s: the list is empty", part)
	}
	return kinds, nil
}
