package routes_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"mirapi/e2e/rig"
)

func TestACredentialIsPickedByHostOrByName(t *testing.T) {
	t.Parallel()
	up, c := rig.NewUpstream(t), rig.NewTenant(t)
	sent := func(header ...string) http.Header {
		c.Get(t, up.URL, append(header, masterKey)...).Expect(t, 200)
		return up.Await(t, up.Count()).Header
	}
	addCredential(t, c, "live", "127.0.0.1")
	assert.Equal(t, http.Header{"Authorization": {"Bearer sk_live"}}, sent("Authorization: Bearer placeholder"))
	assert.Equal(t, http.Header{"X-Api-Key": {"key=sk_live"}}, sent("X-Proxy-Auth-Header: x-api-key", "X-Proxy-Auth-Template: key={{secret}}"))

	id := addCredential(t, c, "test", "127.0.0.1")
	assert.Contains(t, c.Get(t, up.URL, masterKey).ExpectProblem(t, 403, "credential_refused"), "both cover")
	assert.Equal(t, "Bearer sk_live", sent("X-Credential-ID: live").Get("Authorization"))
	assert.Equal(t, "Bearer sk_test", sent("X-Credential-ID: "+id).Get("Authorization"))
}

func TestNothingIsSentWithoutTheRightPassphraseHostAndTenant(t *testing.T) {
	t.Parallel()
	own, other := rig.NewUpstream(t), rig.NewOtherUpstream(t)
	c, stranger := rig.NewTenant(t), rig.NewTenant(t)
	id := "X-Credential-ID: " + addCredential(t, c, "a", "127.0.0.1")
	apply(t, c, routesFile(c, targets(to(other.URL), to(own.URL, "credential_id: a"))))

	for _, reply := range []*rig.Reply{
		c.Get(t, own.URL, "X-Proxy-Master-Key: wrong"),
		c.Get(t, own.URL, "X-Proxy-Master-Key: wrong", async),
		c.Get(t, own.URL, id),
		c.Get(t, own.URL, masterKey, "X-Credential-ID: unknown"),
		c.Get(t, other.URL, masterKey),
		c.Get(t, other.URL, masterKey, id),
		c.Do(t, rig.Request{Method: http.MethodTrace, Target: own.URL, Header: []string{masterKey}}),
		c.Do(t, routed("")),
		c.Do(t, routed("", "X-Proxy-Master-Key: wrong")),
		c.Do(t, routed("", masterKey, "X-Credential-ID: unknown")),
		stranger.Get(t, own.URL, masterKey),
		stranger.Get(t, own.URL, masterKey, id),
	} {
		reply.ExpectProblem(t, 403, "credential_refused")
	}
	c.Get(t, own.URL, masterKey, "X-Identity-Key: Bearer x").ExpectProblem(t, 400, "invalid_header")
	c.Get(t, own.URL, masterKey, "X-Proxy-Auth-Header: Idempotency-Key").ExpectProblem(t, 400, "invalid_header")
	stranger.Do(t, routed("", masterKey)).ExpectProblem(t, 404, "route_not_found")
	assert.Zero(t, own.Count()+other.Count())
}

func TestEachTargetSeesOnlyItsOwnCredential(t *testing.T) {
	t.Parallel()
	down := rig.Respond(503, "")
	a, none, b := rig.NewUpstream(t, down), rig.NewOtherUpstream(t, down), rig.NewOtherUpstream(t)
	c := rig.NewTenant(t)
	addCredential(t, c, "a", a.Host)
	addCredential(t, c, "b", b.Host)
	apply(t, c, routesFile(c, targets(to(a.URL, "credential_id: a"), to(none.URL),
		to(b.URL, "credential_id: b", "auth_header: X-Api-Key", `auth_template: "{{secret}}"`))))

	request := routed("", masterKey, "X-Session-Token: mine")
	request.Path = "/?api_key=mine&page=2"
	c.Do(t, request).Expect(t, 200)
	assert.Equal(t, http.Header{"Authorization": {"Bearer sk_a"}, "X-Session-Token": {"mine"}}, a.Only(t).Header)
	assert.Empty(t, none.Only(t).Header)
	assert.Equal(t, http.Header{"X-Api-Key": {"sk_b"}}, b.Only(t).Header)
	assert.Equal(t, "/?page=2", b.Only(t).URI)

	c.Get(t, a.URL, masterKey, "X-Credential-ID: a", "X-Failover-URL: "+none.URL).Expect(t, 503)
	assert.Empty(t, none.Await(t, 2).Header)
	c.Get(t, a.URL, masterKey, "X-Credential-ID: a", "X-Proxy-Auth-Header: X-A", "X-Failover-URL: "+b.URL).Expect(t, 200)
	assert.Equal(t, http.Header{"Authorization": {"Bearer sk_b"}}, b.Await(t, 2).Header)
	c.Get(t, a.URL, masterKey, "X-Failover-URL: "+b.URL, "X-Failover-Identity-Key: Bearer given").Expect(t, 200)
	assert.Equal(t, http.Header{"Authorization": {"Bearer given"}}, b.Await(t, 3).Header)
}

func TestAWrongPassphraseGetsNoSharedOrCachedReply(t *testing.T) {
	t.Parallel()
	up, c := rig.NewUpstream(t, rig.Respond(200, "private"), rig.Respond(200, "private"), rig.Respond(503, "")), rig.NewTenant(t)
	addCredential(t, c, "a", up.Host)
	const key, cache = "X-Proxy-Idempotency-Key: k", "X-Smart-Cache: 1h"
	c.Get(t, up.URL, masterKey, key).Expect(t, 200)
	c.Get(t, up.URL, masterKey, cache).Expect(t, 200)

	c.Get(t, up.URL, "X-Proxy-Master-Key: wrong", key).Expect(t, 403)
	c.Get(t, up.URL, "X-Proxy-Master-Key: wrong", cache).Expect(t, 403)
	c.Get(t, up.URL, key).Expect(t, 422)
	c.Get(t, up.URL, cache).Expect(t, 503)
	assert.True(t, c.Get(t, up.URL, masterKey, key).Replayed())
	assert.Equal(t, "cache", c.Get(t, up.URL, masterKey, cache).Rescued())
}

func TestAWaitingJobFollowsRotationAndDeletion(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Config{})
	c := g.NewTenant(t)
	up := rig.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer sk_rotated" || r.URL.Path == "/never" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	addCredential(t, c, "payments", up.Host)
	patient := []string{masterKey, async, "X-Retry-Count: 10000", "X-Retry-Max-Delay: 100ms"}
	rotated, deleted := c.Get(t, up.URL, patient...), c.Get(t, up.URL+"/never", patient...)
	assert.Equal(t, "Bearer sk_payments", up.Await(t, 1).Header.Get("Authorization"))
	g.Stop(t)
	g.Restart(t)

	path := "/v1/credentials/" + c.Name + "/payments"
	g.Admin(t, http.MethodPut, path+"/secret", fmt.Sprintf(`{"secret":"sk_rotated","passphrase":%q}`, passphrase)).Expect(t, 200)
	jobResult(t, c, rotated).Expect(t, 200)
	c.Get(t, up.URL, masterKey).Expect(t, 200)

	g.Admin(t, http.MethodDelete, path, "").Expect(t, 204)
	c.Get(t, up.URL, masterKey).ExpectProblem(t, 403, "credential_refused")
	assert.Equal(t, "failed", awaitJob(t, c, deleted).State)
	g.Stop(t)
	g.AssertNoTrace(t, passphrase, "sk_payments", "sk_rotated")
}

func TestAFloodOfWrongPassphrasesLeavesRightOnesWorking(t *testing.T) {
	t.Parallel()
	up, flooded, bystander := rig.NewUpstream(t), rig.NewTenant(t), rig.NewTenant(t)
	addCredential(t, flooded, "a", up.Host)
	addCredential(t, bystander, "a", up.Host)
	flooded.Get(t, up.URL, masterKey).Expect(t, 200)

	ctx, stop := context.WithCancel(t.Context())
	var flood sync.WaitGroup
	var turnedAway atomic.Int32
	for i := range 200 {
		flood.Go(func() {
			reply, err := flooded.Try(ctx, rig.Request{Target: up.URL, Header: []string{fmt.Sprint("X-Proxy-Master-Key: wrong ", i)}})
			if err == nil && reply.Status != http.StatusForbidden && assert.Equal(t, "rate_limited", reply.Code()) {
				turnedAway.Add(1)
			}
		})
	}
	rig.WaitUntil(t, "a full queue", func() bool { return turnedAway.Load() > 0 })
	flooded.Get(t, up.URL, masterKey).Expect(t, 200)
	bystander.Get(t, up.URL, masterKey).Expect(t, 200)
	stop()
	flood.Wait()
	assert.Equal(t, 3, up.Count())
}
