package promises_test

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

func redirectTo(status int, location string) http.HandlerFunc {
	return rig.Respond(status, "moved", "Location: "+location)
}

func TestRedirect_MethodAndBody(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		method, expectedMethod string
		status                 int
	}{
		{"POST", "GET", 301},
		{"POST", "GET", 302},
		{"POST", "GET", 303},
		{"POST", "POST", 307},
		{"POST", "POST", 308},
		{"PUT", "PUT", 302},
		{"PUT", "GET", 303},
		{"PATCH", "PATCH", 301},
	} {
		runParallel(t, fmt.Sprint(c.method, c.status), func(t *testing.T, tenant *rig.Tenant) {
			upstream := rig.NewUpstream(t, redirectTo(c.status, "../done?id=%7e"), respondCharged)
			response := tenant.Do(t, rig.Request{
				Method: c.method, Target: upstream.URL + "/v1/charges/new", Body: chargeBody, Header: []string{keyHeader, oldTokenHeader, "Content-Type: text/plain"},
			})
			assert.Empty(t, getMaybeApplied(response.Expect(t, 200)))
			first, second := upstream.Seen()[0], upstream.Seen()[1]
			assert.Equal(t, []string{c.expectedMethod, "/v1/done?id=%7e", "Bearer old"}, []string{second.Method, second.URI, second.Header.Get("Authorization")})
			if c.expectedMethod == c.method {
				assert.Equal(t, []any{chargeBody, first.Header}, []any{second.Body, second.Header})
			} else {
				assert.Equal(t, []any{"", http.Header{"Authorization": {"Bearer old"}}}, []any{second.Body, second.Header})
			}
		})
	}
}

func TestRedirect_Credentials(t *testing.T) {
	t.Parallel()
	runParallel(t, "StayOnFirstDomain", func(t *testing.T, tenant *rig.Tenant) {
		last := rig.NewUpstream(t)
		other := rig.NewOtherUpstream(t, redirectTo(307, last.URL))
		tenant.Post(t, rig.NewUpstream(t, redirectTo(307, other.URL)).URL, chargeBody, oldTokenHeader, "X-Api-Key: old", "Cookie: a=old", "Accept: */*").Expect(t, 200)
		expected := http.Header{"Accept": {"*/*"}, "Content-Length": {strconv.Itoa(len(chargeBody))}}
		assert.Equal(t, expected, other.Only(t).Header)
		assert.Equal(t, expected, last.Only(t).Header, "another domain must not choose where the credentials go")
	})

	runParallel(t, "StoredOneStaysOnItsHosts", func(t *testing.T, tenant *rig.Tenant) {
		uncovered := rig.NewUpstream(t)
		upstream := rig.NewUpstream(t, redirectTo(302, "/next"), redirectTo(302, uncovered.URL))
		tenant.Gateway.CLI(t, "credentials", "add", "provider", "--tenant", tenant.Name, "--host", upstream.URL,
			"--secret-file", rig.WriteFile(t, "secret", "sk_test_1"), "--passphrase-file", rig.WriteFile(t, "passphrase", "a long passphrase"))
		tenant.Get(t, upstream.URL, "X-Proxy-Master-Key: a long passphrase", "X-Proxy-Auth-Header: X-Account").Expect(t, 200)
		assert.Contains(t, upstream.Seen()[1].Header.Get("X-Account"), "sk_test_1")
		assert.Empty(t, uncovered.Only(t).Header)
	})
}

func TestRedirect_Limits(t *testing.T) {
	t.Parallel()
	runParallel(t, "FollowsFive", func(t *testing.T, tenant *rig.Tenant) {
		next := redirectTo(302, "next")
		upstream := rig.NewUpstream(t, next, next, next, next, next, respondCharged, next)
		tenant.Get(t, upstream.URL).Expect(t, 200)
		tenant.Get(t, upstream.URL, formatRetryCount(2)).ExpectProblem(t, 502, "redirect_failed")
		assert.Equal(t, 6+6, upstream.Count())
	})

	t.Run("AddressGuard", func(t *testing.T) {
		t.Parallel()
		tenant := rig.Start(t, rig.Config{PublicOnly: true, Flags: []string{"--allow-target=127.0.0.1"}}).NewTenant(t)
		forbidden := rig.NewOtherUpstream(t)
		tenant.Get(t, rig.NewUpstream(t, redirectTo(302, forbidden.URL)).URL).ExpectProblem(t, 403, "target_forbidden")
		assert.Zero(t, forbidden.Count())
	})
}

func TestRedirect_FailureAfterAcceptedWrite(t *testing.T) {
	t.Parallel()
	for name, getLocation := range map[string]func(*testing.T) string{
		"Connect":      func(t *testing.T) string { return rig.DeadURL(t) },
		"Unavailable":  func(t *testing.T) string { return rig.NewUpstream(t, respondUnavailable).URL },
		"Unauthorized": func(t *testing.T) string { return rig.NewUpstream(t, respondWith(401)).URL },
		"BadLocation":  func(*testing.T) string { return "mailto:nobody" },
	} {
		runParallel(t, name, func(t *testing.T, tenant *rig.Tenant) {
			upstream, failover := rig.NewUpstream(t, redirectTo(303, getLocation(t))), rig.NewOtherUpstream(t)
			header := []string{formatRetryCount(2), shortDelayHeader, "X-Failover-URL: " + failover.URL}
			assert.Equal(t, upstream.Host, getMaybeApplied(tenant.Post(t, upstream.URL, "unkeyed", header...)))
			assert.Equal(t, upstream.Host, getMaybeApplied(tenant.Post(t, upstream.URL, "keyed", append(header, keyHeader)...)))
			tenant.Post(t, upstream.URL, "keyed", append(header, keyHeader)...).ExpectProblem(t, 409, "unsafe_to_repeat")

			id := submitJob(t, tenant, upstream.URL, header...)
			rig.WaitUntil(t, "the job to fail", func() bool { return countJobs(t, tenant, "failed") == 1 })
			require.Equal(t, []string{upstream.Host}, getJob(t, tenant, id).MaybeApplied)
			assert.Equal(t, []int{3, 0}, []int{upstream.Count(), failover.Count()})
		})
	}
}
