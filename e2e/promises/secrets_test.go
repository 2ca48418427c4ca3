package promises_test

import (
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

func TestGatewayKeyInQuery(t *testing.T) {
	t.Parallel()
	tenant := rig.NewTenant(t)
	for _, c := range []struct{ targetQuery, inboundQuery, expected string }{
		{inboundQuery: "?a=%7e&mirapi_key=KEY&b", expected: "/?a=%7e&b"},
		{inboundQuery: "?MirApi%5Fkey=KEY", expected: "/"},
		{inboundQuery: "?apiKey=KEY&timeout=3", expected: "/?timeout=3"},
		{inboundQuery: "?apiKey=the-upstreams", expected: "/?apiKey=the-upstreams"},
		{targetQuery: "/v1?mirapi_key=KEY", expected: "/v1"},
	} {
		upstream, withKey := rig.NewUpstream(t), strings.NewReplacer("KEY", tenant.Key).Replace
		tenant.Do(t, rig.Request{Target: upstream.URL + withKey(c.targetQuery), Path: "/" + withKey(c.inboundQuery)}).Expect(t, 200)
		assert.Equal(t, c.expected, upstream.Only(t).URI)
	}
	tenant.Gateway.Do(t, rig.Request{Target: rig.NewUpstream(t).URL, Path: "/?mirapi_key=" + tenant.Key}).Expect(t, 200)
}

func TestCallbackURLWithPassword(t *testing.T) {
	t.Parallel()
	gateway, upstream, receiver := rig.Start(t, rig.Config{}), rig.NewUpstream(t), rig.NewUpstream(t)
	submitJob(t, gateway.NewTenant(t), upstream.URL, "X-Webhook-Callback: http://shop:seeded%40secret@"+receiver.Host+"/hook")

	callback := receiver.Await(t, 1)
	user, password, _ := (&http.Request{Header: callback.Header}).BasicAuth()
	assert.Equal(t, []string{"/hook", "shop", "seeded@secret"}, []string{callback.URI, user, password})
	assert.Empty(t, upstream.Only(t).Header.Get("Authorization"))
	gateway.Stop(t)
	gateway.AssertNoTrace(t, "seeded", strings.TrimPrefix(callback.Header.Get("Authorization"), "Basic "))
}

func TestDevKeyDoesNotOpenServe(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	dev := &rig.Process{Path: "sh", Args: []string{
		"-c", `cd "$1" && exec "$2" dev --listen=127.0.0.1:0 --admin-listen=127.0.0.1:0`, "sh", directory, rig.Binary(t),
	}}
	require.NoError(t, dev.Start())
	t.Cleanup(dev.Kill)
	var key string
	rig.WaitUntil(t, "the printed key", func() bool {
		key = regexp.MustCompile(`la_[0-9a-f]{48}`).FindString(dev.Stdout())
		return key != ""
	})
	listing := rig.Run(t, rig.Command{Args: []string{"keys", "list"}, Dir: directory})
	assert.Contains(t, listing.Stdout, "mirapi dev", "commands find the gateway without a flag: %s", listing.Stderr)
	dev.Kill()
	assert.NoDirExists(t, filepath.Join(directory, "data"))

	serve := rig.Start(t, rig.Config{DataDir: filepath.Join(directory, "data-dev")})
	response := (&rig.Tenant{Gateway: serve, Key: key}).Get(t, rig.NewUpstream(t).URL)
	assert.Contains(t, response.ExpectProblem(t, 401, "unauthorized"), "revoked")
}
