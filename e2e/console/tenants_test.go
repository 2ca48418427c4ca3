package console

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

func (b *browser) createTenant(name, label string) *rig.Tenant {
	b.t.Helper()
	b.open("/console/tenants")
	b.fill("tenant", name)
	b.fill("label", label)
	require.Equal(b.t, 200, b.press("Create key"))
	return &rig.Tenant{Gateway: b.gateway, Name: name, Key: regexp.MustCompile(`la_[0-9a-f]{48}`).FindString(b.text())}
}

// submit opens a folded form, fills it in from pairs of name and text, and presses its button.
func (b *browser) submit(summary, button string, fields ...string) int {
	b.t.Helper()
	run(b, chromedp.Evaluate[chromedp.Void](fmt.Sprintf(
		`document.querySelectorAll("details").forEach((e) => e.open = e.firstElementChild.innerText == %q)`, summary)))
	for i := 0; i < len(fields); i += 2 {
		b.fill(fields[i], fields[i+1])
	}
	return b.load(chromedp.Click(chromedp.JSPath(fmt.Sprintf(
		`[...document.querySelectorAll("button")].find((e) => e.checkVisibility() && e.innerText == %q)`, button))))
}

func TestSettingUpATenant(t *testing.T) {
	t.Parallel()
	b := signedIn(t, rig.Start(t, rig.Config{}))
	upstream := rig.NewUpstream(t)
	tenant := b.createTenant("set-up", "checkout")
	tenant.Get(t, upstream.URL).Expect(t, 200)
	b.load(chromedp.Reload())
	assert.Equal(t, 1, b.count("#keys tbody tr"), "a reload makes no second key")
	assert.NotContains(t, b.html(), tenant.Key)

	credential := []string{"name", "provider", "secret", "first-secret", "passphrase", "a long passphrase", "hosts"}
	assert.Equal(t, 422, b.submit("Add a credential", "Store", append(credential, "not a host")...))
	assert.Contains(t, b.html(), `value="provider"`, "what was typed is kept")
	assert.NotContains(t, b.html(), "first-secret", "but not a secret")
	assert.Equal(t, 200, b.submit("Add a credential", "Store", append(credential, "127.0.0.1")...))
	assert.Equal(t, 200, b.submit("Replace a secret", "Replace", "secret", "second-secret", "passphrase", "a long passphrase"))

	routes := "tenant: set-up\nroutes:\n  - route_key: chat\n    targets:\n      - target_url: " + upstream.URL +
		"/path-token?query-token\n        credential_id: provider\n        set_headers: {X-Team: header-token}\n"
	assert.Equal(t, 422, b.submit("Apply a routes file", "Apply", "routes", routes+"        timeout: 1\n"))
	b.sees("routes:8:")
	assert.Equal(t, 200, b.submit("Apply a routes file", "Apply", "routes", routes))
	b.sees("1 added", upstream.Host)
	for _, private := range []string{"path-token", "query-token", "header-token", "second-secret", "a long passphrase", "whsec_"} {
		assert.NotContains(t, b.html(), private)
	}
	byRoute := rig.Request{Header: []string{"X-Route-Key: chat", "X-Proxy-Master-Key: a long passphrase"}}
	tenant.Do(t, byRoute).Expect(t, 200)
	assert.Equal(t, "Bearer second-secret", upstream.Seen()[1].Header.Get("Authorization"))

	const lookAlike = `{"ref":"4242424242424242"}`
	tenant.Post(t, upstream.URL, lookAlike).Expect(t, 400)
	assert.Equal(t, 200, b.submit("", "Save settings", "card_exempt_fields", "order, ref"))
	tenant.Post(t, upstream.URL, lookAlike).Expect(t, 200)

	b.confirm("Delete")
	tenant.Do(t, byRoute).Expect(t, 404)
	b.confirm("Delete")
	assert.Zero(t, b.count("#credentials tbody tr"))
	b.confirm("Revoke")
	tenant.Get(t, upstream.URL).Expect(t, 401)
}
