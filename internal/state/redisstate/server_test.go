package redisstate

import (
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"mirapi/internal/freeport"
	"mirapi/internal/seal"
	"mirapi/internal/state/statetest"
)

var secret = seal.NewSecret()

// server is a redis-server that one test has to itself.
type server struct {
	*redis.Client
	addr string
	args []string
	cmd  *exec.Cmd
}

// newServer describes a server by lines of redis.conf, and does not start it.
func newServer(t *testing.T, settings ...string) *server {
	if _, err := exec.LookPath("redis-server"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("this test needs redis-server, which is not on PATH")
	}
	addr, dir := freeport.Addr(), t.TempDir()
	conf := strings.Join(append([]string{"bind 127.0.0.1", "port {port}", `save ""`, "dir " + dir}, settings...), "\n")
	path := filepath.Join(dir, "redis.conf")
	require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(conf, "{port}", freeport.Port(addr))), 0o600))
	s := &server{Client: redis.NewClient(&redis.Options{Addr: addr}), addr: addr, args: []string{path}}
	t.Cleanup(func() {
		s.kill()
		s.Close()
	})
	return s
}

func (s *server) start(t *testing.T, args ...string) *server {
	s.cmd = exec.Command("redis-server", append(s.args, args...)...)
	require.NoError(t, s.cmd.Start())
	statetest.WaitUntil(t, func() bool {
		conn, err := net.Dial("tcp", s.addr)
		return err == nil && conn.Close() == nil
	}, "Redis listens")
	return s
}

func (s *server) kill() {
	if s.cmd != nil {
		_ = s.cmd.Process.Kill()
		_ = s.cmd.Wait()
	}
}

func (s *server) url() string { return "redis://" + s.addr }

func config(url string) Config {
	return Config{URL: url, Secret: secret, Log: slog.New(slog.DiscardHandler), MaxCache: statetest.CacheSize, MaxRetained: statetest.RetentionSize}
}

func open(t *testing.T, config Config) *Store {
	s, err := Open(t.Context(), config)
	require.NoError(t, err)
	statetest.Start(t, s)
	return s
}

func nodes(t *testing.T, url string) (a, b *Store) { return open(t, config(url)), open(t, config(url)) }

func awaitAway(t *testing.T, away bool, stores ...*Store) {
	t.Helper()
	for _, s := range stores {
		statetest.WaitUntil(t, func() bool { return s.Away() == away }, "the store notices")
	}
}
