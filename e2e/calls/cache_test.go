package calls_test

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

func TestTheCacheRescuesOnlyAfterTheUpstreamFailed(t *testing.T) {
	t.Parallel()
	cases(t, map[string]string{"a GET": "", "a POST": "n=1"}, func(t *testing.T, c *rig.Tenant, body string) {
		upstream := rig.NewUpstream(t, rig.Respond(200, "old"), rig.Respond(201, "new", "Set-Cookie: s=1", "ETag: 2"), busy, rig.Respond(404, "gone"))
		call := rig.Request{Target: upstream.URL, Body: body, Header: []string{cacheOn}}
		c.Do(t, call)
		fresh := c.Do(t, call)
		assert.Equal(t, "new", fresh.Body)
		assert.Equal(t, "s=1", fresh.Header.Get("Set-Cookie"))

		rescued := c.Do(t, call).Expect(t, 201)

		assert.Equal(t, []string{"new", "cache", "2"}, []string{rescued.Body, rescued.Rescued(), rescued.Header.Get("ETag")})
		assert.Regexp(t, `^\d+$`, rescued.Header.Get("Age"))
		assert.NotContains(t, rescued.Header, "Set-Cookie")
		assertStory(t, c, rescued, "503 give_up", "rescued")
		c.Do(t, call).Expect(t, 404)
	})
}

func TestRetriesThenFailoverThenCache(t *testing.T) {
	t.Parallel()
	c, upstream, failover := rig.NewTenant(t), rig.NewUpstream(t, ok, busy, rig.Drop), rig.NewOtherUpstream(t, rig.Respond(429, ""))
	c.Get(t, upstream.URL, cacheOn)

	reply := c.Get(t, upstream.URL, cacheOn, retries(1), quick, failoverTo(failover))

	assert.Equal(t, "cache", reply.Expect(t, 200).Rescued())
	assertStory(t, c, reply, "503 try_again", "reset next_target", "429 give_up", "rescued")

	failover.Script(rig.Respond(200, "spare"))
	assert.Equal(t, "spare", c.Get(t, upstream.URL, cacheOn, failoverTo(failover)).Body)
}

func TestEachRequestSaysHowOldAReplyMayBe(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t, ok, busy)
	c.Get(t, upstream.URL, cacheOn)
	time.Sleep(2100 * time.Millisecond) // the entry's age is what is tested

	c.Get(t, upstream.URL, "X-Smart-Cache: 1s").Expect(t, 503)
	c.Get(t, upstream.URL).Expect(t, 503)
	age, err := strconv.Atoi(c.Get(t, upstream.URL, "X-Smart-Cache: 10m").Expect(t, 200).Header.Get("Age"))
	require.NoError(t, err)
	assert.GreaterOrEqual(t, age, 2)
}

func TestWhatTheCacheDoesNotServe(t *testing.T) {
	t.Parallel()
	type row struct {
		reply         http.HandlerFunc
		first, second []string
	}
	cases(t, map[string]row{
		"another identity":      {ok, []string{cacheOn, "X-Identity-Key: a"}, []string{"X-Identity-Key: b"}},
		"no identity":           {ok, []string{cacheOn, "X-Identity-Key: a"}, nil},
		"another Authorization": {ok, []string{cacheOn, "Authorization: a"}, []string{"Authorization: b"}},
		"another language":      {ok, []string{cacheOn, "Accept-Language: de"}, []string{"Accept-Language: fr"}},
		"another proxy key":     {ok, []string{cacheOn, keyed}, []string{"X-Proxy-Idempotency-Key: order_790"}},
		"another caller's key":  {ok, []string{cacheOn, "Idempotency-Key: a"}, []string{"Idempotency-Key: b"}},
		"a reply not asked for": {ok, nil, nil},
		"a redirect":            {rig.Respond(302, ""), []string{cacheOn}, nil},
		"a refusal":             {rig.Respond(404, ""), []string{cacheOn}, nil},
	}, func(t *testing.T, c *rig.Tenant, row row) {
		upstream := rig.NewUpstream(t, row.reply, busy)
		c.Post(t, upstream.URL+"/me", "n=1", row.first...)

		assert.Equal(t, "busy", c.Post(t, upstream.URL+"/me", "n=1", append(row.second, cacheOn)...).Body)
	})
}

func TestAFullCacheEvictsEntriesButNotKeys(t *testing.T) {
	t.Parallel()
	const entries = 24
	c := rig.Start(t, rig.Config{Flags: []string{"--max-cache=1MiB"}, Embedded: true}).NewTenant(t)
	charges, pages := rig.NewUpstream(t), rig.NewUpstream(t, rig.Respond(200, numbered(128<<10)))
	c.Post(t, charges.URL, "n=1", keyed, "X-Proxy-Idempotency-TTL: 1h")
	rescued := func() (count int) {
		for n := range entries {
			if c.Get(t, pages.URL+"/"+strconv.Itoa(n), cacheOn).Rescued() == "cache" {
				count++
			}
		}
		return count
	}
	require.Zero(t, rescued())

	pages.Script(busy)

	rig.WaitUntil(t, "the cache to shrink to its limit", func() bool { return rescued() <= 8 })
	assert.Positive(t, rescued())
	assert.True(t, c.Post(t, charges.URL, "n=1", keyed).Replayed())
}

func TestATenantCanNameHeadersThatChangePerCall(t *testing.T) {
	t.Parallel()
	c, upstream := rig.NewTenant(t), rig.NewUpstream(t, ok, busy)
	c.Gateway.CLI(t, "tenants", "set", c.Name, "--volatile-headers", "x-correlation-id")

	c.Get(t, upstream.URL, cacheOn, "X-Correlation-Id: 1")

	assert.Equal(t, "cache", c.Get(t, upstream.URL, cacheOn, "X-Correlation-Id: 2").Rescued())
	assert.Equal(t, []string{"1", "2"}, headerValues("X-Correlation-Id", upstream))
}
