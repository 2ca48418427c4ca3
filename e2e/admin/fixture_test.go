package admin_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
	"mirapi/events"
	"mirapi/internal/seal"
)

// Each format version has a fixture: a backup made by the mirapi of its day, which every later one must restore.
// Within a day its waiting job expires, and is then replayed with the failed one. That one would be removed after
// 14 days, but its callback is still being tried, which keeps a job.

var writeFixture = flag.Bool("write-fixture", false, "rewrite the fixture of this format version")

// fixtureHost is stored in the fixture's route and jobs. Its port is below those that systems hand out.
const fixtureHost = "127.0.0.1:18473"

// fixture is what a test needs beside the backup. Its secrets guard nothing else.
type fixture struct {
	Secret     string `json:"secret"`
	Key        string `json:"key"`
	RevokedKey string `json:"revoked_key"`
	WaitingJob string `json:"waiting_job"`
	FailedJob  string `json:"failed_job"`
}

func fixturePath(version int, extension string) string {
	return filepath.Join(rig.Root(), "e2e", "admin", "testdata", fmt.Sprintf("format-%d.%s", version, extension))
}

// serveFixtureHost serves calls by the handler, and takes a callback only when its job was answered.
func serveFixtureHost(t *testing.T, calls http.HandlerFunc) {
	t.Helper()
	var listener net.Listener
	rig.WaitUntil(t, fixtureHost+" to be free", func() bool {
		var err error
		listener, err = net.Listen("tcp", fixtureHost)
		return err == nil
	})
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/callback" {
			calls(w, r)
		} else if r.Header.Get("X-MirApi-Job-State") != "answered" {
			unavailable(w, r)
		}
	})}
	go server.Serve(listener) //nolint:errcheck // it ends by Close
	t.Cleanup(func() { server.Close() })
}

func TestWriteFixture(t *testing.T) {
	if !*writeFixture {
		t.Skip("make fixture runs this")
	}
	serveFixtureHost(t, unavailable)
	made := fixture{Secret: seal.NewSecret().Base64()}
	g := rig.Start(t, rig.Config{Embedded: true, Env: []string{"MIRAPI_SECRET=" + made.Secret}})
	c, revoked := g.NewKey(t, "acme"), g.NewKey(t, "acme")
	g.CLI(t, "keys", "revoke", revoked.KeyID)
	made.Key, made.RevokedKey = c.Key, revoked.Key
	succeeds(t, addCredential(t, c, "provider", &rig.Upstream{Host: fixtureHost}, "sk_fixture"))
	g.CLI(t, "routes", "apply", "-f", rig.WriteFile(t, "routes.yaml", routesFile(c, "http://"+fixtureHost+"/charges")))

	accept := func(body string) string {
		return c.Do(t, rig.Request{Body: body, Header: []string{
			"X-Route-Key: pay", unlock, "X-Proxy-Idempotency-Key: " + body, "X-Webhook-Callback: http://" + fixtureHost + "/callback",
		}}).Expect(t, http.StatusAccepted).ID()
	}
	made.FailedJob = accept("failed")
	awaitJobs(t, c, 1, "state=failed&callback=pending")
	g.CLI(t, "breakers", "hold", fixtureHost, "--tenant", c.Name)
	made.WaitingJob = accept("waiting")
	awaitJobs(t, c, 1, "state=waiting")

	file := fixturePath(events.FormatVersion, "backup")
	require.NoError(t, os.RemoveAll(file))
	g.CLI(t, "backup", file)
	notes, err := json.MarshalIndent(made, "", "  ")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(fixturePath(events.FormatVersion, "json"), append(notes, '\n'), 0o644))
}

func TestEveryFormatRestoresAndItsJobsFinish(t *testing.T) {
	t.Parallel()
	for version := 1; version <= events.FormatVersion; version++ {
		t.Run(fmt.Sprint("format ", version), func(t *testing.T) { finishFixture(t, version) })
	}
}

func finishFixture(t *testing.T, version int) {
	notes, err := os.ReadFile(fixturePath(version, "json"))
	require.NoError(t, err, "run: make fixture")
	stored := rig.Decode[fixture](t, string(notes))
	var (
		mu    sync.Mutex
		calls []string
	)
	serveFixtureHost(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		calls = append(calls, words(fmt.Sprintln(r.URL.Path, r.Header.Get("Authorization"), string(body), r.Header.Get("Idempotency-Key"))))
		charged(w, r)
	})
	dir := t.TempDir()
	succeeds(t, restore(t, stored.Secret, fixturePath(version, "backup"), "--data-dir", dir, "--resume-jobs"))
	g := rig.Start(t, rig.Config{DataDir: dir, Env: []string{"MIRAPI_SECRET=" + stored.Secret}})
	c, revoked := &rig.Tenant{Gateway: g, Name: "acme", Key: stored.Key}, &rig.Tenant{Gateway: g, Key: stored.RevokedKey}

	g.CLI(t, "breakers", "release", fixtureHost, "--tenant", c.Name)
	awaitJobs(t, c, 2, "state=failed,answered")
	g.CLI(t, "jobs", "replay", "--state", "failed", "--yes")
	awaitJobs(t, c, 2, "state=answered&callback=delivered")
	for _, id := range []string{stored.WaitingJob, stored.FailedJob} {
		assert.Equal(t, "charged", c.Do(t, rig.Request{Path: "/_mirapi/jobs/" + id + "/result"}).Body)
	}

	call := rig.Request{Header: []string{"X-Route-Key: pay", unlock}}
	c.Do(t, call).Expect(t, http.StatusOK)
	revoked.Do(t, call).Expect(t, http.StatusUnauthorized)
	mu.Lock()
	defer mu.Unlock()
	assert.ElementsMatch(t, []string{
		"/charges Bearer sk_fixture waiting waiting", "/charges Bearer sk_fixture failed failed", "/charges Bearer sk_fixture",
	}, calls)
}
