// Package admin_test operates the built binary through its commands.
package admin_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
	"mirapi/internal/job"
	"mirapi/services/admin/operate"
)

func TestMain(m *testing.M) { rig.Main(m, rig.Config{}) }

func run(t *testing.T, g *rig.Gateway, args ...string) rig.Result {
	t.Helper()
	return g.Run(t, rig.Command{Args: args})
}

// decode runs a command that must succeed, and reads its JSON.
func decode[T any](t *testing.T, g *rig.Gateway, args ...string) T {
	t.Helper()
	return rig.Decode[T](t, g.CLI(t, append(args, "--json")...))
}

// fails asserts that a command failed, and named the cause.
func fails(t *testing.T, result rig.Result, cause string) {
	t.Helper()
	assert.NotZero(t, result.ExitCode, result.Stdout)
	assert.Contains(t, result.Stderr, cause)
}

func succeeds(t *testing.T, result rig.Result) string {
	t.Helper()
	require.Zero(t, result.ExitCode, result.Stderr)
	return result.Stdout
}

// submit hands over that many jobs, whose bodies are all different.
func submit(t *testing.T, c *rig.Tenant, count int, target string, header ...string) (ids []string) {
	t.Helper()
	for i := range count {
		ids = append(ids, c.Post(t, target, "order="+strconv.Itoa(i), append(header, "X-Proxy-Async: on")...).Expect(t, http.StatusAccepted).ID())
	}
	return ids
}

// awaitJobs waits until the tenant has that many jobs that a query such as "state=failed" picks.
func awaitJobs(t *testing.T, c *rig.Tenant, count int, query string) {
	t.Helper()
	rig.WaitUntil(t, strconv.Itoa(count)+" jobs with "+query, func() bool {
		reply := c.Gateway.Admin(t, http.MethodGet, "/v1/jobs/count?tenant="+c.Name+"&"+query, "").Expect(t, http.StatusOK)
		return rig.Decode[operate.JobCount](t, reply.Body).Count == count
	})
}

func idsOf(jobs []job.View) (ids []string) {
	for _, j := range jobs {
		ids = append(ids, j.ID)
	}
	return ids
}

// start runs a command in the background.
func start(t *testing.T, g *rig.Gateway, args ...string) *rig.Process {
	t.Helper()
	command := &rig.Process{Path: rig.Binary(t), Args: args, Env: g.ClientEnv(t)}
	require.NoError(t, command.Start())
	t.Cleanup(command.Kill)
	return command
}

func words(text string) string { return strings.Join(strings.Fields(text), " ") }
