package control_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"mirapi/internal/call"
	"mirapi/internal/control"
	"mirapi/internal/problem"
)

const target = "X-Target-URL: https://a.test/x"

func header(lines ...string) http.Header {
	h := http.Header{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ":")
		h.Add(name, value)
	}
	return h
}

func parse(lines ...string) (control.Controls, error) {
	var values control.Values
	if _, _, err := values.Read(nil, header(append(lines, target)...), ""); err != nil {
		return control.Controls{}, err
	}
	return values.Parse()
}

func TestDefaults(t *testing.T) {
	c, err := parse("X-Retry-Count:", "X-Smart-Cache: ")
	require.NoError(t, err)
	assert.Equal(t, 100*time.Millisecond, c.Policy.Delay)
	assert.Equal(t, 10*time.Second, c.Policy.MaxDelay)
	assert.Zero(t, c.Policy.Retries)
	assert.Nil(t, c.Job)
	assert.False(t, c.Solo)

	c, err = parse("X-Proxy-Idempotency-Key: k", "X-Proxy-Async: on")
	require.NoError(t, err)
	assert.Equal(t, time.Minute, c.ReplayFor)
	assert.Equal(t, 24*time.Hour, c.Job.Deadline)
	timeout, _ := c.CapTimeout(0, 30*time.Second)
	assert.Equal(t, 15*time.Minute, timeout)
}

func TestBothSidesOfEachLimit(t *testing.T) {
	const job = "X-Proxy-Async: on"
	for _, c := range []struct{ name, inside, outside, with string }{
		{"X-Retry-Count", "20", "21", ""},
		{"X-Retry-Count", "0", "-1", ""},
		{"X-Retry-Count", "10000", "10001", job},
		{"X-Retry-Max-Delay", "10s", "10001ms", ""},
		{"X-Retry-Max-Delay", "6h", "6h1s", job},
		{"X-Retry-Delay", "0", "-1s", ""},
		{"X-Retry-On", "Connect, 5XX,429", "4xx", ""},
		{"X-Proxy-Timeout", "1h", "0s", ""},
		{"X-Smart-Cache", "168h", "169h", ""},
		{"X-Smart-Cache", "off", "300", ""},
		{"X-Circuit-Breaker", "YES", "enabled", ""},
		{"X-Proxy-Idempotency-Key", strings.Repeat("é", 255), strings.Repeat("k", 256), ""},
		{"X-Proxy-Idempotency-TTL", "24h", "25h", ""},
		{"X-Proxy-Delay", "720h", "721h", ""},
		{"X-Proxy-Delay", "1m", "1M", ""},
		{"X-Proxy-Delay", "2020-01-01T00:00:00Z", "2020-01-01T00:00:00", ""},
		{"X-Proxy-Deadline", "168h", "169h", job},
		{"X-Proxy-Async", "Fallback", "later", ""},
		{"X-Proxy-Rate-Limit", "100/s", "100", ""},
		{"X-Proxy-Concurrency", "1", "0", ""},
		{"X-Failover-URL", "http://b.test", "b.test", ""},
	} {
		with := c.with
		if with == "" {
			with = "Accept: */*"
		}
		_, err := parse(c.name+": "+c.inside, with)
		assert.NoError(t, err, c)
		_, err = parse(c.name+": "+c.outside, with)
		require.Error(t, err, c)
		assert.Equal(t, problem.InvalidHeader, problem.From(err).Code)
		assert.Regexp(t, "^"+c.name+" .*Example: "+c.name+": .", problem.From(err).Detail)
	}
}

func TestNearMisses(t *testing.T) {
	for typed, meant := range map[string]string{
		"X-Retry-Cont": "X-Retry-Count", "X-Retry-Counts": "X-Retry-Count", "X-Rerty-On": "X-Retry-On",
		"X_Identity_Key": "X-Identity-Key", "X-Circuit-Braker": "X-Circuit-Breaker", "X-Credentials-Id": "X-Credential-ID",
	} {
		_, err := parse(typed + ": 1")
		assert.ErrorContains(t, err, "Did you mean "+meant+"?", typed)
	}
	for _, theirs := range []string{"X-Api-Key", "X-My-Api-Key", "X-Request-Id", "X-Stainless-Retry-Count", "X-Amz-Target", "X-RateLimit-Limit", "X-Proxy-Unheard-Of"} {
		_, err := parse(theirs + ": 1")
		assert.NoError(t, err, theirs)
	}
}

func TestOnlyTheCallersOwnHeadersAreForwarded(t *testing.T) {
	var values control.Values
	forward, _, err := values.Read(nil, http.Header{
		"X-Mirapi-Key": {"k"}, "X-Target-Url": {"u"}, "X-Webhook-Other": {"v"}, "X-Attempt-Timeout": {"1s"},
		"Connection": {"x-hop"}, "X-Hop": {"v"}, "Te": {"trailers"}, "Content-Length": {"1"}, "Expect": {"100-continue"},
		"X-Proxy": {"v"}, "Cookie": {"b", "a"},
	}, "")
	require.NoError(t, err)
	assert.Equal(t, call.Header{{Name: "Cookie", Value: "b"}, {Name: "Cookie", Value: "a"}, {Name: "X-Proxy", Value: "v"}}, forward)
}

func TestAliases(t *testing.T) {
	const query = "a=%7e;b&target=https%3A%2F%2Fa.test&retries=2&cb=on&&c=+"
	var values control.Values
	_, rest, err := values.Read(nil, header("X-Retry-Count: 5"), query)
	require.NoError(t, err)
	assert.Equal(t, "a=%7e;b&&c=+", rest)
	assert.Equal(t, control.Values{control.TargetURL: "https://a.test", control.RetryCount: "5", control.CircuitBreaker: "on"}, values)

	values = control.Values{}
	_, rest, err = values.Read(nil, header(target), query)
	require.NoError(t, err)
	assert.Equal(t, query, rest, "with a header that names the target, the query is the upstream's")
	assert.Empty(t, values[control.RetryCount])
}

// However a person types a header, it means the same.
func TestSpellingDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		retries, delay := rapid.IntRange(0, 20).Draw(t, "retries"), rapid.IntRange(1, 5000).Draw(t, "delay")
		clean := []string{
			fmt.Sprint("X-Retry-Count:", retries), fmt.Sprintf("X-Retry-Delay:%dms", delay), "X-Retry-On:connect,5xx,429",
			"X-Circuit-Breaker:" + rapid.SampledFrom([]string{"on", "true", "yes", "1"}).Draw(t, "switch"),
		}
		var typed []string
		for _, line := range rapid.Permutation(clean).Draw(t, "order") {
			line = rapid.SampledFrom([]func(string) string{strings.ToUpper, strings.ToLower}).Draw(t, "case")(line)
			space := rapid.SampledFrom([]string{"", " ", "  \t"}).Draw(t, "space")
			line = strings.NewReplacer(":", ":"+space, ",", ","+space).Replace(line) + space
			for range rapid.IntRange(1, 2).Draw(t, "copies") {
				typed = append(typed, line)
			}
		}
		want, err := parse(clean...)
		require.NoError(t, err)
		require.Equal(t, retries, want.Policy.Retries)
		require.Equal(t, time.Duration(delay)*time.Millisecond, want.Policy.Delay)
		require.True(t, want.Breaker)
		got, err := parse(typed...)
		require.NoError(t, err)
		require.Equal(t, want, got)

		_, err = parse(append(typed, fmt.Sprint("X-Retry-Count: ", retries+1))...)
		require.ErrorContains(t, err, "sent twice")
	})
}

func FuzzControls(f *testing.F) {
	f.Add(uint8(control.RateLimit), "100/1s", "X-Retry-Cont", "target=http://a&cache=1h")
	f.Add(uint8(control.Delay), "2030-01-01T00:00:00Z", "X-Api-Key", "route=r&retries=%zz")
	f.Fuzz(func(t *testing.T, which uint8, value, other, query string) {
		var values control.Values
		h := http.Header{http.CanonicalHeaderKey(other): {"v"}}
		h.Add(control.Name(int(which)%len(values)).String(), value)
		forward, _, err := values.Read(nil, h, query)
		for _, field := range forward {
			require.False(t, control.Reserved(field.Name))
		}
		var c control.Controls
		if err == nil {
			c, err = values.Parse()
		}
		if err != nil {
			require.Equal(t, http.StatusBadRequest, problem.From(err).Code.Status())
			return
		}
		require.True(t, c.Job != nil || c.Policy.Retries <= 20 && c.Policy.MaxDelay <= 10*time.Second)
		require.True(t, c.Policy.Retries >= 0 && c.Policy.Delay >= 0 && c.Policy.MaxDelay > 0 && c.Timeout >= 0 && c.ReplayFor >= 0)
		require.True(t, c.Flow.Rate == 0 || c.Flow.Per > 0)
	})
}
