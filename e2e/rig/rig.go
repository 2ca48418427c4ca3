// Package rig tests mirapi as its users meet it: through the built binary, over sockets, against upstreams on
// loopback.
//
//	func TestMain(m *testing.M) { rig.Main(m, rig.Config{}) }
//
//	func TestRetry(t *testing.T) {
//		t.Parallel()
//		upstream := rig.NewUpstream(t, rig.Respond(503, "busy"), rig.Respond(200, "ok"))
//		reply := rig.NewTenant(t).Get(t, upstream.URL, "X-Retry-Count: 1")
//		assert.Equal(t, "ok", reply.Body)
//		assert.Equal(t, 2, upstream.Count())
//	}
//
// MIRAPI_TEST_BINARY names a binary to test in place of a fresh build. MIRAPI_TEST_TOPOLOGY=split runs each role as
// its own process.
package rig

import (
	"compress/gzip"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience is how long the rig waits for something that must happen. It is long because a starved machine is no fault.
const Patience = 90 * time.Second

// suite is what the tests of one package share.
var suite struct {
	dir    string
	config Config

	once    sync.Once
	gateway *Gateway
	err     error
}

// Main is the whole of a package's TestMain. The config is that of the gateway which Shared returns.
func Main(m *testing.M, shared Config) {
	// These tests mostly wait, so far more of them fit than there are cores. A -parallel flag still wins.
	check(flag.Set("test.parallel", "24"))
	dir, err := os.MkdirTemp("", "mirapi-test-")
	check(err)
	suite.dir, suite.config = dir, shared

	code := m.Run()
	if suite.gateway != nil {
		if err := suite.gateway.close(); err != nil {
			fmt.Println("FAIL: the shared gateway:", err)
			code = 1
		}
	}
	check(os.RemoveAll(dir))
	os.Exit(code)
}

func check(err error) {
	if err != nil {
		fmt.Println("FAIL:", err)
		os.Exit(1)
	}
}

// Shared returns the package's gateway, started on first use. A test that stops, kills or reconfigures a gateway
// uses Start.
func Shared(t testing.TB) *Gateway {
	t.Helper()
	Binary(t)
	suite.once.Do(func() { suite.gateway, suite.err = launch(suite.config, filepath.Join(suite.dir, "shared")) })
	require.NoError(t, suite.err)
	return suite.gateway
}

// Need returns the path of a program. Without it the test is skipped, or fails when CI=true.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		unavailable(t, program+", which is not on PATH")
	}
	return path
}

func unavailable(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal("this test needs " + what)
	}
	t.Skip("this test needs " + what)
}

// WaitUntil polls until done reports true, for what gives no signal. It runs done on the test's goroutine, so done
// may use require.
func WaitUntil(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; !done(); pause = min(2*pause, 250*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// Receive returns the channel's next value, and fails the test if none comes.
func Receive[T any](t testing.TB, what string, from <-chan T) T {
	t.Helper()
	var value T
	select {
	case value = <-from:
	case <-time.After(Patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

// WriteFile puts content in a file of that name in a new directory, and returns its path.
func WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Gzip returns text compressed.
func Gzip(t testing.TB, text string) string {
	t.Helper()
	var packed strings.Builder
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return packed.String()
}
