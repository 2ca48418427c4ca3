package admin_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"mirapi/e2e/rig"
	"mirapi/services/admin/operate"
)

func TestAKeysLife(t *testing.T) {
	t.Parallel()
	g, upstream := rig.Shared(t), rig.NewUpstream(t)
	made := decode[operate.NewKey](t, g, "keys", "create", "--tenant", "lifetimes", "--label", "checkout", "--expires", "90d")
	assert.Regexp(t, `^whsec_`, made.WebhookSecret)
	assert.InDelta(t, 90*24, made.ExpiresAt.Sub(made.CreatedAt).Hours(), 1)
	first, second := &rig.Tenant{Gateway: g, Key: made.Secret}, g.NewKey(t, "lifetimes")
	first.Get(t, upstream.URL).Expect(t, http.StatusOK)

	assert.Contains(t, g.CLI(t, "keys", "revoke", made.ID), "Revoked "+made.ID)
	first.Get(t, upstream.URL).Expect(t, http.StatusUnauthorized)
	second.Get(t, upstream.URL).Expect(t, http.StatusOK)
	succeeds(t, g.Run(t, rig.Command{Args: []string{"keys", "revoke", "-"}, Stdin: second.Key + "\r\n"}))
	second.Get(t, upstream.URL).Expect(t, http.StatusUnauthorized)

	brief := &rig.Tenant{Gateway: g, Key: decode[operate.NewKey](t, g, "keys", "create", "--tenant", "lifetimes", "--expires", "1s").Secret}
	rig.WaitUntil(t, "the key to expire", func() bool { return brief.Get(t, upstream.URL).Status == http.StatusUnauthorized })

	listed := g.CLI(t, "keys", "list", "--tenant", "lifetimes")
	assert.Regexp(t, `(?s)^ID .* revoked .* checkout\n.* revoked .* expired `, listed)
	assert.NotContains(t, listed, "la_")
	fails(t, run(t, g, "keys", "list", "--tenant", "lifetime"), `there is no tenant "lifetime"`)
	fails(t, run(t, g, "keys", "revoke", "key_0000000000000000"), "there is no key")
	fails(t, run(t, g, "keys", "create", "--tenant", "lifetimes", "--expires", "90"), "expires:")
}

func TestHowACommandFindsItsGateway(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Config{Embedded: true})
	list := func(env ...string) rig.Result {
		return rig.Run(t, rig.Command{Args: []string{"keys", "list", "--json"}, Env: env})
	}
	assert.Equal(t, "[]\n", succeeds(t, list("MIRAPI_DATA_DIR="+g.DataDir())))
	fails(t, list(), "there is no admin token in the data directory")
	fails(t, list("MIRAPI_DATA_DIR="+g.DataDir(), "MIRAPI_ADMIN_TOKEN=wrong"), "the admin token is missing or wrong")
	for url, cause := range map[string]string{
		rig.DeadURL(t): "cannot reach the admin API",
		g.URL():        "must name its admin port",
		g.Addr():       "is not valid",
		rig.NewUpstream(t, rig.Respond(http.StatusNotFound, "<h1>no</h1>")).URL: "is that the admin port",
	} {
		fails(t, list("MIRAPI_ADMIN_URL="+url, "MIRAPI_ADMIN_TOKEN=any"), cause)
	}
}

func TestTenantSettingsTakeEffect(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t)
	g := c.Gateway
	const lookAlike = `{"device":"4242424242424242"}`
	c.Post(t, upstream.URL, lookAlike).Expect(t, http.StatusBadRequest)
	g.CLI(t, "tenants", "set", c.Name, "--card-exempt-fields", "imei, device", "--store-share", "0.25")
	c.Post(t, upstream.URL, lookAlike).Expect(t, http.StatusOK)

	set := decode[operate.Tenant](t, g, "tenants", "set", c.Name, "--card-exempt-fields", "", "--volatile-headers", "x-nonce")
	assert.Equal(t, operate.Tenant{
		Name: c.Name, CreatedAt: set.CreatedAt, CardExemptFields: []string{}, VolatileHeaders: []string{"X-Nonce"}, StoreShare: 0.25,
	}, set)
	c.Post(t, upstream.URL, lookAlike).Expect(t, http.StatusBadRequest)
	fails(t, run(t, g, "tenants", "set", c.Name, "--store-share", "25"), "from 0 to 1")
	fails(t, run(t, g, "tenants", "set", c.Name), "nothing to set")
}

func TestARotatedWebhookSecretOverlaps(t *testing.T) {
	t.Parallel()
	c, upstream, receiver := rig.NewTenant(t), rig.NewUpstream(t), rig.NewUpstream(t)
	assert.Equal(t, c.WebhookSecret+"\n", c.Gateway.CLI(t, "tenants", "webhook-secret", c.Name))
	for i, step := range []struct {
		overlap    string
		signatures int
	}{{"1h", 2}, {"0", 1}} {
		assert.NotContains(t, c.Gateway.CLI(t, "tenants", "rotate-webhook-secret", c.Name, "--overlap", step.overlap), c.WebhookSecret)
		submit(t, c, 1, upstream.URL, "X-Webhook-Callback: "+receiver.URL)
		receiver.Await(t, i+1)
		assert.Len(t, strings.Fields(receiver.Seen()[i].Header.Get("Webhook-Signature")), step.signatures)
	}
}

func TestNamesStayText(t *testing.T) {
	t.Parallel()
	g, upstream := rig.Start(t, rig.Config{}), rig.NewUpstream(t) // its own, since a name like ".." cannot be made unique
	for _, name := range []string{"..", "a/b?c#d%2F", "mirapi.>", "* é <b>$(id)</b>"} {
		c := g.NewKey(t, name)
		assert.Equal(t, name, decode[operate.Tenant](t, g, "tenants", "show", name).Name)
		succeeds(t, addCredential(t, c, name, upstream, "secret"))
		g.CLI(t, "credentials", "delete", name, "--tenant", name)
		g.CLI(t, "breakers", "hold", upstream.URL, "--tenant", name)
		assert.Len(t, decode[[]operate.Breaker](t, g, "breakers", "list", "--tenant", name), 1)
	}
	refused := run(t, g, "keys", "create", "--tenant", "a\x1b[2Jb")
	fails(t, refused, "cannot be shown")
	assert.NotContains(t, refused.Stderr, "\x1b")
}

const (
	passphrase = "correct horse"
	unlock     = "X-Proxy-Master-Key: " + passphrase
)

func addCredential(t *testing.T, c *rig.Tenant, name string, upstream *rig.Upstream, secretFile string) rig.Result {
	t.Helper()
	return c.Gateway.Run(t, rig.Command{Stdin: secretFile, Args: []string{
		"credentials", "add", name, "--tenant", c.Name, "--host", upstream.Host, "--passphrase-file", rig.WriteFile(t, "p", passphrase+"\n"),
	}})
}

func TestSecretsAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("sk_1\r\n")
	require.NoError(t, err)
	for _, file := range []string{"sk_1", "sk_1\n", "\ufeffsk_1\r\n", utf16} {
		c, upstream := rig.NewTenant(t), rig.NewUpstream(t)
		succeeds(t, addCredential(t, c, "pay", upstream, file))
		c.Get(t, upstream.URL, unlock).Expect(t, http.StatusOK)
		assert.Equal(t, "Bearer sk_1", upstream.Only(t).Header.Get("Authorization"))
	}
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t)
	for file, cause := range map[string]string{"\n": "is empty", "a\nb\n": "one line", "sk_\xff": "UTF-8", strings.Repeat("a", 70<<10): "larger than"} {
		fails(t, addCredential(t, c, "pay", upstream, file), cause)
	}
	add := []string{"credentials", "add", "pay", "--tenant", c.Name, "--host", "a.example"}
	fails(t, run(t, c.Gateway, add...), "not both")
	mistaken := run(t, c.Gateway, append(add, "--secret-file", "sk_live_pasted")...)
	fails(t, mistaken, "--secret-file: cannot open the file")
	assert.NotContains(t, mistaken.Stderr, "sk_live_pasted")
}

func routesFile(c *rig.Tenant, target string) string {
	return "tenant: " + c.Name + "\nroutes:\n  - route_key: pay\n    targets:\n      - target_url: " + target + "\n        credential_id: provider\n"
}

func TestRoutesAndCredentialsAreChangedAndRecorded(t *testing.T) {
	t.Parallel()
	g, upstream := rig.Start(t, rig.Config{}), rig.NewUpstream(t)
	c := g.NewTenant(t)
	apply := func(content string) rig.Result {
		return run(t, g, "routes", "apply", "-f", rig.WriteFile(t, "routes.yaml", content))
	}
	call := rig.Request{Header: []string{"X-Route-Key: pay", unlock}}
	good := routesFile(c, upstream.URL+"/planted-path")

	fails(t, apply(good), "routes.yaml:6")
	succeeds(t, addCredential(t, c, "provider", upstream, "planted-first"))
	assert.Contains(t, words(succeeds(t, apply(good))), "Added pay")
	assert.Contains(t, words(succeeds(t, apply(good))), "Unchanged pay")
	fails(t, apply(routesFile(c, upstream.URL+"/moved")+"  - route_key: other\n    targits: []\n"), "routes.yaml:8")

	rotate := []string{"credentials", "rotate", "provider", "--tenant", c.Name, "--secret-file", rig.WriteFile(t, "s", "planted-second")}
	fails(t, g.Run(t, rig.Command{Args: rotate, Stdin: "wrong"}), "passphrase does not open")
	succeeds(t, g.Run(t, rig.Command{Args: rotate, Stdin: passphrase}))
	c.Do(t, call).Expect(t, http.StatusOK)
	assert.Equal(t, "/planted-path", upstream.Only(t).URI)
	assert.Equal(t, "Bearer planted-second", upstream.Only(t).Header.Get("Authorization"))
	assert.Contains(t, words(g.CLI(t, "routes", "list")), c.Name+" pay priority "+upstream.Host)
	assert.NotContains(t, g.CLI(t, "routes", "list")+g.CLI(t, "credentials", "list", "--json"), "planted")

	fails(t, run(t, g, "credentials", "delete", "provider", "--tenant", c.Name), `the route "pay" uses`)
	g.CLI(t, "routes", "delete", "pay", "--tenant", c.Name)
	c.Do(t, call).Expect(t, http.StatusNotFound)
	g.CLI(t, "credentials", "delete", "provider", "--tenant", c.Name)

	var kinds []string
	for _, change := range slices.Backward(decode[[]operate.Change](t, g, "changes")) {
		kinds = append(kinds, change.Kind)
	}
	assert.Equal(t, []string{
		"tenant_created", "key_created", "credential_added", "routes_applied", "credential_rotated", "route_deleted", "credential_deleted",
	}, kinds)
	g.Stop(t)
	g.AssertNoTrace(t, "planted", passphrase, c.Key, c.WebhookSecret)
}

func TestAHeldBreakerHoldsCallsAndJobs(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t)
	g := c.Gateway
	g.CLI(t, "breakers", "hold", upstream.Host, "--tenant", c.Name)
	rig.WaitUntil(t, "the hold to reach the executor", func() bool { return c.Get(t, upstream.URL).Code() == "circuit_open" })
	before := upstream.Count()
	submit(t, c, 1, upstream.URL)
	assert.Contains(t, words(g.CLI(t, "breakers", "--tenant", c.Name)), upstream.Host+" held")
	fails(t, run(t, g, "breakers", "release", "127.0.0.1", "--tenant", c.Name), "no open breaker for 127.0.0.1:443")
	assert.Equal(t, before, upstream.Count())

	assert.Contains(t, g.CLI(t, "breakers", "release", upstream.URL, "--tenant", c.Name), "is closed")
	awaitJobs(t, c, 1, "state=answered")
}
