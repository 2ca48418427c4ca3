package console

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

func TestSignInAndOut(t *testing.T) {
	t.Parallel()
	gateway := rig.Shared(t)
	tenant := gateway.NewTenant(t)
	b := newBrowser(t, gateway)

	assert.Equal(t, 401, b.open("/console/tenants"))
	assert.NotContains(t, b.html(), tenant.Name)
	b.fill("token", "a-wrong-token")
	assert.Equal(t, 401, b.press("Sign in"))
	b.sees("That is not the admin token")
	assert.NotContains(t, b.html(), "a-wrong-token")

	b.fill("token", " "+gateway.AdminToken(t)+" ")
	assert.Equal(t, 200, b.press("Sign in"))
	b.sees(tenant.Name)
	assert.Empty(t, evaluate[string](b, "document.cookie"), "scripts cannot read the session")

	// The gateway's port is on the same host, and forwards cookies like any header.
	upstream := rig.NewUpstream(t)
	b.load(chromedp.Navigate(gateway.URL() + "/?" + url.Values{"mirapi_key": {tenant.Key}, "target_url": {upstream.URL}}.Encode()))
	assert.Empty(t, upstream.Only(t).Header.Get("Cookie"))

	assert.Equal(t, 200, b.open("/"))
	assert.Equal(t, 401, b.load(chromedp.Click(chromedp.CSS(`[aria-label="Sign out"]`))))
	assert.Equal(t, 401, b.open("/console/tenants"))
}

// ask sends a request as no browser would, and follows no redirect.
func ask(t *testing.T, method, address string, form url.Values, header ...string) *answer {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(form.Encode()))
	require.NoError(t, err)
	for _, line := range append(header, "Content-Type: application/x-www-form-urlencoded") {
		name, value, _ := strings.Cut(line, ": ")
		request.Header.Set(name, value)
	}
	request.Close = true
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return &answer{response.StatusCode, response.Header, response.Cookies()}
}

type answer struct {
	status  int
	header  http.Header
	cookies []*http.Cookie
}

func signIn(t *testing.T, gateway *rig.Gateway, next string, header ...string) *answer {
	t.Helper()
	reply := ask(t, "POST", gateway.AdminURL()+"/console/sign-in", url.Values{"token": {gateway.AdminToken(t)}, "next": {next}}, header...)
	require.Len(t, reply.cookies, 1)
	return reply
}

func (a *answer) session() string { return "Cookie: " + a.cookies[0].Name + "=" + a.cookies[0].Value }

func TestTheDevLinkWorksOnce(t *testing.T) {
	t.Parallel()
	gateway := rig.StartDev(t)
	var link string
	rig.WaitUntil(t, "the link", func() bool {
		link = regexp.MustCompile(`http://\S+/console/sign-in\S+`).FindString(gateway.Processes()[0].Stdout())
		return link != ""
	})
	assert.NotContains(t, link, gateway.AdminToken(t))
	assert.Equal(t, 401, ask(t, "GET", link+"X", nil).status)

	first := ask(t, "GET", link, nil)
	require.Len(t, first.cookies, 1)
	assert.Equal(t, 200, ask(t, "GET", gateway.AdminURL()+first.header.Get("Location"), nil, first.session()).status)
	second := ask(t, "GET", link, nil)
	assert.Equal(t, 401, second.status)
	assert.Empty(t, second.cookies)
}

func TestTheSessionOpensOnlyTheConsole(t *testing.T) {
	t.Parallel()
	gateway := rig.Shared(t)
	reply := signIn(t, gateway, "")
	assert.True(t, reply.cookies[0].HttpOnly)
	assert.Equal(t, http.SameSiteLaxMode, reply.cookies[0].SameSite)
	assert.False(t, reply.cookies[0].Secure)
	assert.Equal(t, 401, ask(t, "GET", gateway.AdminURL()+"/v1/keys", nil, reply.session()).status)

	behindTLS := signIn(t, gateway, "", "Origin: https://console.example", "Sec-Fetch-Site: same-origin")
	assert.True(t, behindTLS.cookies[0].Secure)
}

func TestSignInLeadsOnlyIntoTheConsole(t *testing.T) {
	t.Parallel()
	for next, want := range map[string]string{
		"/console/jobs?state=failed":    "/console/jobs?state=failed",
		"https://elsewhere.example/":    "/console/",
		"//elsewhere.example/":          "/console/",
		`/console/../\elsewhere.test`:   "/console/",
		"/console/../\t/elsewhere.test": "/console/",
		"/console/..//elsewhere.test":   "/console/",
	} {
		assert.Equal(t, want, signIn(t, rig.Shared(t), next).header.Get("Location"), "%q", next)
	}
}

func TestAnotherSiteCannotUseTheSession(t *testing.T) {
	t.Parallel()
	gateway := rig.Shared(t)
	b := signedIn(t, gateway)
	// Another port of the same host is the hard case: the browser does send it a SameSite cookie.
	other := rig.NewUpstream(t, rig.Respond(200, fmt.Sprintf(
		`<main><form method="post" action="%s/console/tenants"><input name="tenant" value="forged"><button>Win</button></form></main>`,
		gateway.AdminURL()), "Content-Type: text/html"))
	b.load(chromedp.Navigate(other.URL))
	assert.Equal(t, 403, b.press("Win"))

	// Over plain HTTP to another machine, a browser sends Origin alone.
	form, session := url.Values{"tenant": {"forged"}}, signIn(t, gateway, "").session()
	assert.Equal(t, 403, ask(t, "POST", gateway.AdminURL()+"/console/tenants", form, session, "Origin: "+other.URL).status)
	assert.Equal(t, 401, ask(t, "POST", gateway.AdminURL()+"/console/tenants", form).status)
	assert.NotContains(t, gateway.CLI(t, "keys", "list"), "forged")
}

func TestInlineScriptsAndStylesAreBlocked(t *testing.T) {
	t.Parallel()
	b := signedIn(t, rig.Shared(t))
	run(b, chromedp.Evaluate[chromedp.Void](`{
		document.head.append(Object.assign(document.createElement("script"), {textContent: "window.ran = true"}));
		document.body.setAttribute("style", "display: none");
	}`))
	assert.False(t, evaluate[bool](b, `"ran" in window || !document.body.checkVisibility()`))

	// This also shows that a violation would fail the other tests.
	var heard []string
	rig.WaitUntil(t, "both violations", func() bool {
		heard = append(heard, b.takeComplaints()...)
		return len(heard) >= 2
	})
	assert.Contains(t, heard[0], "Content Security Policy")
}
