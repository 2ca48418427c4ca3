package rig

import (
	"cmp"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Config says how a gateway differs from `mirapi serve` on free ports with loopback targets allowed.
type Config struct {
	// Flags and Env ("NAME=value") go to every node.
	Flags []string
	Env   []string
	// DataDir is a data directory to use in place of a new one. It implies Embedded.
	DataDir string
	// PublicOnly leaves out --allow-target, so that loopback is forbidden as it is by default.
	PublicOnly bool
	// Embedded keeps to one process under any topology, for tests of what only that form has.
	Embedded bool
	// Split runs the roles as separate processes under any topology.
	Split bool
	// Launcher is a command that changes each node's environment, and then executes the arguments that follow it.
	Launcher []string
}

// layout is the processes that make up one gateway.
type layout struct {
	// nodes are the mirapi processes, not yet started. Stop, Kill and Restart act on all of them.
	nodes []*Process
	// ingress and admin are the nodes that take calls and commands.
	ingress, admin *Process
	// dataDir holds everything that the gateway stores.
	dataDir string
	// release, if set, stops the servers that the nodes stand on.
	release func() error
}

// Split reports whether gateways run as a cluster of separate roles.
func Split() bool { return os.Getenv("MIRAPI_TEST_TOPOLOGY") == "split" }

// node describes one `mirapi serve`. The config's flags and environment come last, so they win.
func (c Config) node(flags, env []string) *Process {
	path, _ := binary() // Start and Shared have checked it
	args := []string{"serve", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"}
	if !c.PublicOnly {
		args = append(args, "--allow-target=127.0.0.0/8")
	}
	command := slices.Concat(c.Launcher, []string{path}, args, flags, c.Flags)
	return &Process{Path: command[0], Args: command[1:], Env: slices.Concat(env, c.Env)}
}

func (c Config) layout(dir string) (*layout, error) {
	if c.Split || Split() && !c.Embedded && c.DataDir == "" {
		return split(c, dir)
	}
	dataDir := cmp.Or(c.DataDir, filepath.Join(dir, "data"))
	node := c.node([]string{"--data-dir=" + dataDir}, nil)
	return &layout{nodes: []*Process{node}, ingress: node, admin: node, dataDir: dataDir}, nil
}

// Gateway is a running mirapi: one process, or several under the split topology.
type Gateway struct {
	*layout
	transport *http.Transport
}

// Start runs a gateway for this test alone. When the test ends it must stop cleanly, with no race or panic logged.
func Start(t testing.TB, config Config) *Gateway {
	t.Helper()
	Binary(t)
	gateway, err := launch(config, t.TempDir())
	require.NoError(t, err)
	gateway.closeAfter(t)
	return gateway
}

// StartDev runs `mirapi dev` for this test alone. What it prints is in its one process's Stdout.
func StartDev(t testing.TB) *Gateway {
	t.Helper()
	dataDir := filepath.Join(t.TempDir(), "data")
	node := &Process{
		Path: Binary(t),
		Args: []string{"dev", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0", "--data-dir=" + dataDir},
	}
	gateway, err := open(&layout{nodes: []*Process{node}, ingress: node, admin: node, dataDir: dataDir})
	require.NoError(t, err)
	gateway.closeAfter(t)
	return gateway
}

func launch(config Config, dir string) (*Gateway, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	processes, err := config.layout(dir)
	if err != nil {
		return nil, err
	}
	return open(processes)
}

func open(processes *layout) (*Gateway, error) {
	g := &Gateway{layout: processes, transport: &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 64}}
	if err := g.start(); err != nil {
		for _, node := range g.nodes {
			node.Kill()
		}
		return nil, errors.Join(err, g.releaseServers())
	}
	return g, nil
}

// starting makes gateways start in turn. A dozen at once would starve the tests that are watching a clock.
var starting = make(chan struct{}, 2)

func (g *Gateway) start() error {
	starting <- struct{}{}
	defer func() { <-starting }()
	for _, node := range g.nodes {
		if node.Running() {
			continue
		}
		if err := node.Start(); err != nil {
			return err
		}
	}
	return g.each((*Process).AwaitReady)
}

func (g *Gateway) each(do func(*Process) error) (err error) {
	for _, node := range g.nodes {
		err = errors.Join(err, do(node))
	}
	return err
}

func (g *Gateway) closeAfter(t testing.TB) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the gateway's log ends:\n%s", tail(g.Logs()))
		}
		assert.NoError(t, g.close())
	})
}

func (g *Gateway) close() error {
	g.transport.CloseIdleConnections()
	return errors.Join(g.each((*Process).Close), g.releaseServers())
}

func (g *Gateway) releaseServers() error {
	if g.release == nil {
		return nil
	}
	return g.release()
}

// Addr returns the host and port that take calls. It changes with a restart.
func (g *Gateway) Addr() string { return g.ingress.Ready().Listen }

// URL returns the base URL for calls. It changes with a restart.
func (g *Gateway) URL() string { return "http://" + g.Addr() }

// AdminURL returns the base URL of the admin API. It changes with a restart.
func (g *Gateway) AdminURL() string { return "http://" + g.admin.Ready().AdminListen }

// AdminToken returns the token from the gateway's environment, or else from its data directory.
func (g *Gateway) AdminToken(t testing.TB) string {
	t.Helper()
	for _, setting := range slices.Backward(g.admin.Env) {
		if token, ok := strings.CutPrefix(setting, "MIRAPI_ADMIN_TOKEN="); ok {
			return token
		}
	}
	token, err := os.ReadFile(filepath.Join(g.dataDir, "admin-token"))
	require.NoError(t, err)
	return strings.TrimSpace(string(token))
}

// DataDir returns the directory that holds everything the gateway stores.
func (g *Gateway) DataDir() string { return g.dataDir }

// Processes returns the gateway's mirapi processes, in the order in which they stop.
func (g *Gateway) Processes() []*Process { return g.nodes }

// Logs returns all that the nodes have logged, over all restarts.
func (g *Gateway) Logs() string {
	var logs strings.Builder
	for _, node := range g.nodes {
		logs.WriteString(node.Logs())
	}
	return logs.String()
}

// LogLines returns the log lines that hold text, such as a request id.
func (g *Gateway) LogLines(text string) (lines []string) {
	for line := range strings.Lines(g.Logs()) {
		if strings.Contains(line, text) {
			lines = append(lines, line)
		}
	}
	return lines
}

// Terminate sends SIGTERM to every node and does not wait. Wait does.
func (g *Gateway) Terminate() {
	g.transport.CloseIdleConnections()
	for _, node := range g.nodes {
		node.Signal(syscall.SIGTERM)
	}
}

// Wait waits for every node to end with status 0.
func (g *Gateway) Wait(t testing.TB) {
	t.Helper()
	require.NoError(t, g.each((*Process).Wait))
}

// Stop ends the gateway by SIGTERM and requires a clean exit.
func (g *Gateway) Stop(t testing.TB) {
	t.Helper()
	g.Terminate()
	g.Wait(t)
}

// Kill ends every node as kill -9 does.
func (g *Gateway) Kill() {
	for _, node := range g.nodes {
		node.Kill()
	}
}

// Stall stops the node that takes calls, until resume is called. Once it returns, that node does nothing more.
func (g *Gateway) Stall(t testing.TB) (resume func()) {
	t.Helper()
	g.ingress.Signal(syscall.SIGSTOP)
	_, err := syscall.Wait4(g.ingress.PID(), nil, syscall.WUNTRACED, nil)
	require.NoError(t, err)
	return func() { g.ingress.Signal(syscall.SIGCONT) }
}

// Restart starts the nodes that Stop or Kill ended, on the same data and on new ports. Tenants follow the move.
func (g *Gateway) Restart(t testing.TB) {
	t.Helper()
	require.NoError(t, g.start())
}

// AssertNoTrace checks that none of the planted texts is in the logs or in any stored file. Stop the gateway first,
// so that all is on disk.
func (g *Gateway) AssertNoTrace(t testing.TB, planted ...string) {
	t.Helper()
	search := func(where, content string) {
		for _, text := range planted {
			assert.False(t, strings.Contains(content, text), "%q is in %s", text, where)
		}
	}
	search("the log", g.Logs())
	require.NoError(t, filepath.WalkDir(g.dataDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		search(path, path+"\n"+string(content))
		return err
	}))
}
