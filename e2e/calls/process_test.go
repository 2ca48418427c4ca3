package calls_test

import (
	"encoding/base64"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

// failedStart runs a serve that must not start, and returns its message.
func failedStart(t *testing.T, dataDir string, flags []string, env ...string) string {
	t.Helper()
	args := append([]string{"serve", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0", "--data-dir=" + dataDir}, flags...)
	result := rig.Run(t, rig.Command{Args: args, Env: env})
	assert.Positive(t, result.ExitCode)
	assert.NotContains(t, result.Stderr, `"msg":"ready"`)
	return result.Stderr
}

func TestATakenPortStopsTheStart(t *testing.T) {
	t.Parallel()
	taken := rig.NewUpstream(t).Host
	for _, flag := range []string{"--listen", "--admin-listen"} {
		message := failedStart(t, t.TempDir(), []string{flag + "=" + taken})
		assert.Contains(t, message, taken)
		assert.Contains(t, message, "in use")
		assert.Contains(t, message, flag)
	}
}

func TestAnUnusableDataDirectoryStopsTheStart(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	message := failedStart(t, filepath.Join(file, "data"), nil)
	assert.Contains(t, message, file)
	assert.Contains(t, message, "not a directory")

	if os.Geteuid() != 0 { // root may write anywhere
		readOnly := t.TempDir()
		require.NoError(t, os.Chmod(readOnly, 0o500))
		assert.Contains(t, failedStart(t, filepath.Join(readOnly, "data"), nil), "permission denied")
	}
}

func TestBadSettingsStopTheStart(t *testing.T) {
	t.Parallel()
	missing := filepath.Join(t.TempDir(), "missing.pem")
	for flag, value := range map[string]string{
		"--allow-target": "127.0.0.0/33", "--max-body": "lots", "--max-timeout": "0s", "--role": "janitor", "--ca-file": missing, "--tls-cert": missing,
	} {
		assert.Contains(t, failedStart(t, t.TempDir(), []string{flag + "=" + value}), flag)
	}
	message := failedStart(t, t.TempDir(), nil, "MIRAPI_SECRET=hunter2")
	assert.Contains(t, message, "MIRAPI_SECRET")
	assert.NotContains(t, message, "hunter2")
}

func TestADataDirectoryHasOneOwnerAndOneSecret(t *testing.T) {
	t.Parallel()
	gateway, upstream := rig.Start(t, rig.Config{Embedded: true}), rig.NewUpstream(t)
	c := gateway.NewTenant(t)
	for _, name := range []string{"secret", "admin-token"} {
		info, err := os.Stat(filepath.Join(gateway.DataDir(), name))
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), info.Mode(), name)
	}

	locked := failedStart(t, gateway.DataDir(), nil)
	assert.Contains(t, locked, gateway.DataDir())
	assert.Regexp(t, "in use|locked|another", locked)
	c.Get(t, upstream.URL).Expect(t, 200)

	gateway.Stop(t)
	another := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("s", 32)))
	wrong := failedStart(t, gateway.DataDir(), nil, "MIRAPI_SECRET="+another)
	assert.Regexp(t, "(?i)secret", wrong)
	assert.NotContains(t, wrong, another)

	gateway.Restart(t)
	c.Get(t, upstream.URL).Expect(t, 200)
}

func TestSIGTERMDrainsCallsInFlight(t *testing.T) {
	t.Parallel()
	gateway, gate := rig.Start(t, rig.Config{}), rig.NewGate()
	c := gateway.NewTenant(t)
	charges := rig.NewUpstream(t, gate.Then(busy), rig.Respond(201, "charged"))
	events := rig.NewUpstream(t, rig.Steps(rig.Chunk("data: 1\n\n", sse), gate.Then(rig.Chunk("data: 2\n\n"))))
	call := rig.Request{Target: charges.URL, Body: "n=1", Header: []string{keyed, "X-Proxy-Idempotency-TTL: 1h", retries(1), quick}}
	charge, stream := c.Go(t, call), c.Stream(t, rig.Request{Target: events.URL})
	defer stream.Body.Close()
	charges.Await(t, 1)

	gateway.Terminate()
	rig.WaitUntil(t, "the listener to close", func() bool {
		conn, err := net.Dial("tcp", gateway.Addr())
		return err != nil || conn.Close() != nil
	})
	gate.Open()

	reply := charge.Reply(t).Expect(t, 201)
	streamed, err := io.ReadAll(stream.Body)
	require.NoError(t, err)
	assert.Equal(t, "data: 1\n\ndata: 2\n\n", string(streamed))
	gateway.Wait(t)

	gateway.Restart(t)
	assertStory(t, c, reply, "503 try_again", "201 finish", "rescued")
	assert.True(t, c.Do(t, call).Replayed())
}

func TestKeyedRepliesSurviveACrash(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Config{})
	c, upstream := gateway.NewTenant(t), rig.NewUpstream(t, rig.Chunk("data: 1\n\n", sse), rig.Echo)
	call := func(key, body string) *rig.Reply {
		return c.Post(t, upstream.URL, body, "X-Proxy-Idempotency-Key: "+key, "X-Proxy-Idempotency-TTL: 1h")
	}
	large := numbered(3 * mib / 2)
	call("stream", "prompt").Expect(t, 200)
	call("large", large).Expect(t, 200)
	call("small", "n=1").Expect(t, 200)

	gateway.Kill()
	gateway.Restart(t)

	assert.Equal(t, "n=1", call("small", "n=1").Body)
	assert.True(t, call("large", large).Body == large, "the replayed reply differs")
	call("small", "n=2").ExpectProblem(t, 422, "idempotency_key_reused")
	call("stream", "prompt").ExpectProblem(t, 409, "idempotent_reply_not_kept")
	assert.Equal(t, 3, upstream.Count())
}

func TestCallsCanComeOverTLS(t *testing.T) {
	t.Parallel()
	upstream := rig.NewTLSUpstream(t, rig.Echo)
	gateway := rig.Start(t, rig.Config{Flags: []string{"--tls-cert=" + upstream.CAFile, "--tls-key=" + upstream.KeyFile, "--ca-file=" + upstream.CAFile}})

	result := rig.Run(t, rig.Command{Path: rig.Need(t, "curl"), Args: []string{
		"-sS", "--cacert", upstream.CAFile, "https://" + gateway.Addr(), "-H", gateway.NewTenant(t).KeyHeader(), "-H", "X-Target-URL: " + upstream.URL, "-d", "n=1",
	}})

	assert.Equal(t, rig.Result{Stdout: "n=1"}, result)
}
