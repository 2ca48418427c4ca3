package control

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"mirapi/internal/call"
	"mirapi/internal/rescue"
)

// parser reads one kind of value at a time and remembers the first fault, so that its callers read as a list.
type parser struct {
	values *Values
	err    error
}

func (p *parser) has(name Name) bool { return p.values[name] != "" }

func (p *parser) is(name Name, word string) bool { return strings.EqualFold(p.values[name], word) }

func (p *parser) fail(name Name, fault string) {
	if p.err == nil {
		p.err = invalid(name, fault)
	}
}

// check runs another package's check on a header that is present.
func (p *parser) check(name Name, check func(string) error) {
	if !p.has(name) {
		return
	}
	if err := check(p.values[name]); err != nil {
		p.fail(name, "is not valid: "+err.Error())
	}
}

func (p *parser) url(name Name) (u call.URL) {
	p.check(name, func(text string) (err error) {
		u, err = call.ParseURL(text)
		return err
	})
	if query, found := strings.CutPrefix(u.Query, "?"); found {
		if rest, _ := cutGatewayKey(query); rest != query {
			u.Query = strings.TrimSuffix("?"+rest, "?")
		}
	}
	return u
}

func (p *parser) callbackURL() (u call.CallbackURL) {
	p.check(WebhookCallback, func(text string) (err error) {
		u, err = call.ParseCallbackURL(text)
		return err
	})
	return u
}

func (p *parser) failures(name Name) (f rescue.Failures) {
	p.check(name, func(text string) (err error) {
		f, err = rescue.ParseFailures(text)
		return err
	})
	return f
}

func switchValue(text string) (on, valid bool) {
	switch strings.ToLower(text) {
	case "on", "true", "yes", "1":
		return true, true
	case "", "off", "false", "no", "0":
		return false, true
	}
	return false, false
}

func (p *parser) onOff(name Name) bool {
	on, valid := switchValue(p.values[name])
	if !valid {
		p.fail(name, "is not on, true, yes or 1, nor off, false, no or 0")
	}
	return on
}

// count returns 0 for an absent header.
func (p *parser) count(name Name, least, most int) int {
	if !p.has(name) {
		return 0
	}
	n, err := strconv.Atoi(p.values[name])
	if err != nil || n < least || n > most {
		p.fail(name, fmt.Sprintf("is not a whole number from %d to %d", least, most))
	}
	return n
}

// parseDuration reads a Go duration in any case and with spaces, except for "M", which could mean months.
func parseDuration(text string) (time.Duration, bool) {
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	return d, err == nil && !strings.HasSuffix(text, "M")
}

func (p *parser) duration(name Name, absent, most time.Duration) time.Duration {
	if !p.has(name) {
		return absent
	}
	d, ok := parseDuration(p.values[name])
	switch {
	case !ok && strings.Trim(p.values[name], "0123456789.") == "":
		p.fail(name, "has no unit; add ms, s, m or h")
	case !ok:
		p.fail(name, "is not a duration, which is a number and one of the units ms, s, m and h")
	case d < 0:
		p.fail(name, "is negative")
	case d > most:
		p.fail(name, "is above its limit of "+strings.TrimSuffix(most.String(), "0m0s"))
	}
	return d
}

func (p *parser) positive(name Name, absent, most time.Duration) time.Duration {
	d := p.duration(name, absent, most)
	if d == 0 && p.has(name) {
		p.fail(name, "must be above zero")
	}
	return d
}

// delay reads X-Proxy-Delay: a duration, or a time, which is due at once if it has passed.
func (p *parser) delay() time.Duration {
	text := p.values[Delay]
	if !strings.Contains(text, ":") {
		return p.duration(Delay, 0, maxJobDelay)
	}
	due, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(text, " ", "T", 1)))
	if err != nil {
		p.fail(Delay, "is neither a duration nor an RFC 3339 time with its zone, such as 2030-01-31T09:00:00Z")
	} else if time.Until(due) > maxJobDelay {
		p.fail(Delay, "is more than 30 days ahead")
	}
	return max(0, time.Until(due))
}

const maxFlow = 1_000_000

func (p *parser) flow() call.FlowLimit {
	limit := call.FlowLimit{Concurrency: p.count(Concurrency, 1, maxFlow)}
	if !p.has(RateLimit) {
		return limit
	}
	count, span, _ := strings.Cut(p.values[RateLimit], "/")
	limit.Rate, _ = strconv.Atoi(strings.TrimSpace(count))
	var ok bool
	if limit.Per, ok = parseDuration(span); !ok && !strings.ContainsAny(span, "0123456789") {
		limit.Per, ok = parseDuration("1" + span) // 100/s
	}
	if !ok || limit.Rate < 1 || limit.Rate > maxFlow || limit.Per <= 0 || limit.Per > 24*time.Hour {
		p.fail(RateLimit, "is not a count from 1 to 1000000, a slash, and a duration of up to 24h")
	}
	return limit
}
