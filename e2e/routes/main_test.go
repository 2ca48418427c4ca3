// Package routes_test drives routes, stored credentials, mapping, aliases and flow control through the built binary.
package routes_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m, rig.Config{}) }

const (
	passphrase = "correct horse battery staple"
	masterKey  = "X-Proxy-Master-Key: " + passphrase
	async      = "X-Proxy-Async: on"
)

// routesFile returns a file with the one route "r". Each setting is a line of that route.
func routesFile(c *rig.Tenant, settings ...string) string {
	return fmt.Sprintf("tenant: %q\nroutes:\n  - route_key: r\n    %s\n", c.Name, strings.Join(settings, "\n    "))
}

func apply(t *testing.T, c *rig.Tenant, file string) {
	t.Helper()
	c.Gateway.CLI(t, "routes", "apply", "-f", rig.WriteFile(t, "routes.yaml", file))
}

// withRoute returns a new tenant that has the route "r".
func withRoute(t *testing.T, settings ...string) *rig.Tenant {
	t.Helper()
	c := rig.NewTenant(t)
	apply(t, c, routesFile(c, settings...))
	return c
}

// to returns a target of a route, with further "key: value" settings.
func to(url string, settings ...string) string {
	return "{" + strings.Join(append([]string{fmt.Sprintf("target_url: %q", url)}, settings...), ", ") + "}"
}

func targets(all ...string) string { return "targets: [" + strings.Join(all, ", ") + "]" }

// routed returns a call to the route "r": a POST if it has a body.
func routed(body string, header ...string) rig.Request {
	return rig.Request{Body: body, Header: append([]string{"X-Route-Key: r"}, header...)}
}

// addCredential stores the secret "sk_NAME" for one host, and returns the credential's id.
func addCredential(t *testing.T, c *rig.Tenant, name, host string) string {
	t.Helper()
	spec, err := json.Marshal(map[string]any{"name": name, "hosts": []string{host}, "secret": "sk_" + name, "passphrase": passphrase})
	require.NoError(t, err)
	reply := c.Gateway.Admin(t, http.MethodPost, "/v1/credentials/"+url.PathEscape(c.Name), string(spec))
	return rig.Decode[struct{ ID string }](t, reply.Expect(t, http.StatusCreated).Body).ID
}

type job struct {
	State    string
	Attempts int
}

// awaitJob waits for the end of the job that a 202 announced.
func awaitJob(t *testing.T, c *rig.Tenant, accepted *rig.Reply) (ended job) {
	t.Helper()
	path := accepted.Expect(t, http.StatusAccepted).Header.Get("Location")
	rig.WaitUntil(t, "the job's end", func() bool {
		ended = rig.Decode[job](t, c.Do(t, rig.Request{Path: path}).Expect(t, http.StatusOK).Body)
		return ended.State != "waiting" && ended.State != "running"
	})
	return ended
}

func jobResult(t *testing.T, c *rig.Tenant, accepted *rig.Reply) *rig.Reply {
	t.Helper()
	require.Equal(t, "answered", awaitJob(t, c, accepted).State)
	return c.Do(t, rig.Request{Path: accepted.Header.Get("Location") + "/result"})
}

func gzipped(t *testing.T, text string) string {
	t.Helper()
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return out.String()
}
