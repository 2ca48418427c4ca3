package jobs_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

// fill submits jobs of 20 KB until one is refused, and returns those that were not.
func fill(t *testing.T, c *rig.Tenant, target string, header ...string) (ids []string, refusal string) {
	for n := 0; ; n++ {
		reply := c.Post(t, target, fmt.Sprint(n, strings.Repeat(" x", 10_000)), header...)
		if reply.Status != 202 {
			assert.NotEmpty(t, reply.Header.Get("Retry-After"))
			return ids, reply.ExpectProblem(t, 503, "store_full")
		}
		ids = append(ids, jobOf(t, reply))
		require.Less(t, n, 1000, "the store never filled")
	}
}

func TestAFullStoreFinishesEveryAcceptedJob(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Config{Flags: []string{"--max-store=2MiB"}})
	c, upstream := g.NewTenant(t), rig.NewUpstream(t, rig.Respond(503, ""))
	ids, refusal := fill(t, c, upstream.URL, async, "X-Proxy-Deadline: 1h", "X-Retry-Delay: 1s", "X-Retry-Max-Delay: 2s")
	assert.Contains(t, refusal, "--max-store")

	answers := make(chan string, 2*len(ids))
	upstream.Script(rig.Steps(func(_ http.ResponseWriter, r *http.Request) { answers <- r.Header.Get("Idempotency-Key") }, rig.Echo))
	for _, id := range ids {
		ended(t, c, id, "answered")
	}
	var answered []string
	for len(answers) > 0 {
		answered = append(answered, <-answers)
	}
	assert.ElementsMatch(t, ids, answered, "one answered call each")

	g.CLI(t, "jobs", "purge", "--state", "answered", "--yes")
	rig.WaitUntil(t, "room for a new job", func() bool { return c.Post(t, upstream.URL, "n=1", async).Status == 202 })
}

func TestATenantsShareLeavesRoomForOthers(t *testing.T) {
	t.Parallel()
	c, target := rig.NewTenant(t), rig.DeadURL(t)
	c.Gateway.Admin(t, "PATCH", "/v1/tenants/"+c.Name, `{"store_share":0.00001}`).Expect(t, 200) // 107 KB
	ids, refusal := fill(t, c, target, "X-Proxy-Delay: 1h")
	assert.Len(t, ids, 6)
	assert.Contains(t, refusal, "share")
	submit(t, rig.NewTenant(t), target, "n=1", "X-Proxy-Delay: 1h")
}

// smallDisk mounts a file system of the test's own. That takes privileges which many machines do not give.
func smallDisk(t *testing.T, size string) string {
	dir := t.TempDir()
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size="+size, "tmpfs", dir).CombinedOutput(); err != nil {
		t.Skipf("this test needs to mount a tmpfs: %v: %s", err, out)
	}
	t.Cleanup(func() { assert.NoError(t, exec.Command("umount", dir).Run()) })
	return dir
}

func TestAFullDiskRefusesJobsAndLosesNone(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t, "130m") // new jobs stop at 128 MiB free
	g := rig.Start(t, rig.Config{DataDir: filepath.Join(disk, "data"), Flags: []string{"--drain-timeout=1s"}})
	gate := rig.NewGate()
	c, bystander, upstream := g.NewTenant(t), g.NewTenant(t), rig.NewUpstream(t, gate.Then(rig.Echo))
	ids, refusal := fill(t, c, upstream.URL, async)
	assert.Contains(t, refusal, "disk")
	require.NotEmpty(t, ids)
	upstream.Await(t, len(ids))

	// Something else takes the rest, so that not even the results fit.
	ballast := filepath.Join(disk, "ballast")
	require.Error(t, os.WriteFile(ballast, make([]byte, 130<<20), 0o600))
	gate.Open()
	rig.WaitUntil(t, "the complaint", func() bool { return len(g.LogLines("the job store cannot be written to")) > 0 })
	c.Post(t, upstream.URL, "n=1", async).Expect(t, 503)
	healthy := rig.NewUpstream(t)
	for range 2 { // waiting calls go on, and a key that could not be stored still does not run twice
		bystander.Post(t, healthy.URL, "n=1").Expect(t, 200)
		_, err := bystander.Try(t.Context(), rig.Request{Target: healthy.URL, Body: "n=2", Header: []string{"X-Proxy-Idempotency-Key: k"}})
		require.NoError(t, err)
	}
	assert.Equal(t, 3, healthy.Count())

	require.NoError(t, os.Remove(ballast))
	g.Kill()
	g.Restart(t)
	for _, id := range ids {
		ended(t, c, id, "answered")
	}
	assert.Subset(t, ids, keysSeen(upstream), "repeats keep their keys")
}
