package console

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

func TestFindingARequest(t *testing.T) {
	t.Parallel()
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	tenant := rig.Start(t, rig.Config{}).NewTenant(t)
	busy, flaky := rig.NewUpstream(t), rig.NewUpstream(t, rig.Respond(503, ""), rig.Respond(200, "reply-body"))
	wanted := tenant.Post(t, flaky.URL+"/bot-token/send", "request-body", "X-Retry-Count: 2", "X-Identity-Key: Bearer upstream-secret",
		"X-Proxy-Idempotency-Key: order_to_find", "traceparent: 00-"+trace+"-00f067aa0ba902b7-01").Expect(t, 200)
	var last string
	for range 55 {
		last = tenant.Get(t, busy.URL).Expect(t, 200).ID()
	}
	tenant.Gateway.Timeline(t, last)
	b := signedIn(t, tenant.Gateway)

	b.open("/console/requests?tenant=" + tenant.Name)
	assert.Equal(t, 50, b.count("tbody tr"))
	assert.NotContains(t, b.text(), flaky.Host)
	b.press("Older")
	assert.Equal(t, 6, b.count("tbody tr"))
	b.sees(flaky.Host, "by retry")

	b.fill("status", "5xx")
	assert.Equal(t, 422, b.press("Filter"))
	b.sees(`"5xx" is not an HTTP status`)

	find := func(text string) {
		run(b, chromedp.KeyEvent("/"))
		require.Equal(t, "find", evaluate[string](b, "document.activeElement.id"))
		b.fill("q", text) // chromedp types the slash too, although the page has cancelled it
		require.Equal(t, 200, b.load(chromedp.KeyEvent(kb.Enter)))
	}
	for _, text := range []string{trace, "order_to_find"} {
		find(text)
		assert.Equal(t, 1, b.count("tbody tr"), text)
		b.sees(flaky.Host)
	}
	find(wanted.ID())
	b.sees("Attempt 1", "failed with 503", "because retries were left", "Attempt 2", "Rescued by a retry", trace)
	assert.Equal(t, 1, b.count(".waterfall rect.plain"), "one wait")
	assert.Equal(t, 1, b.count(`.waterfall li:last-child [cx="100.00%"]`), "no bar outlasts the ending")
	for _, private := range []string{"bot-token", "request-body", "reply-body", "upstream-secret", tenant.Key} {
		assert.NotContains(t, b.html(), private)
	}
	b.press("Show")
	b.sees("/bot-token/send")
}

func TestTheOverviewIsLiveAndHoldsAHost(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Config{})
	b := signedIn(t, gateway)
	b.sees("Make the first key")

	tenant := gateway.NewTenant(t)
	flaky := rig.NewUpstream(t, rig.Respond(503, ""), rig.Respond(200, ""))
	tenant.Get(t, flaky.URL, "X-Retry-Count: 1").Expect(t, 200)
	b.await("Retry 1")
	b.await("50%")
	b.confirm("Hold")
	b.sees("Held")
	rig.WaitUntil(t, "the hold", func() bool { return tenant.Get(t, flaky.URL).Code() == "circuit_open" })
	b.press("Release")
	rig.WaitUntil(t, "the release", func() bool { return tenant.Get(t, flaky.URL).Status == 200 })

	down := rig.NewUpstream(t, rig.Respond(500, ""))
	tenant.Get(t, down.URL, "X-Retry-Count: 5", "X-Retry-Delay: 1ms").Expect(t, 500)
	b.await(down.Host + " is failing for " + tenant.Name + ". 100% of 6 attempts")

	gateway.Stop(t)
	gateway.Restart(t)
	assert.Equal(t, 200, b.open("/console/?window=1h"), "the session outlasts the process")
	b.await(down.Host + " is failing for " + tenant.Name + ". 100% of 6 attempts")
}

func TestTheBuildersCurlLineWorks(t *testing.T) {
	t.Parallel()
	rig.Need(t, "curl")
	tenant := rig.NewTenant(t)
	upstream := rig.NewUpstream(t, rig.Respond(503, ""), rig.Echo)
	b := signedIn(t, tenant.Gateway)
	b.open("/console/builder")

	b.fill("X-Smart-Cache", "300")
	b.await("X-Smart-Cache has no unit")
	const body = `@it's "$(date)" & more`
	for name, text := range map[string]string{
		"X-Smart-Cache": "300s", "X-Target-URL": upstream.URL + "/x?a=1&b=2", "gateway": tenant.Gateway.URL(), "body": body,
	} {
		b.fill(name, text)
	}
	b.fill("X-Retry-Delay", "20ms")
	b.await("Retry 3 80–120 ms")

	curl := rig.Run(t, rig.Command{
		Path: "sh", Args: []string{"-c", evaluate[string](b, `document.querySelector(".copyable code").textContent`)},
		Env: []string{"MIRAPI_KEY=" + tenant.Key, "UPSTREAM_TOKEN=sk_1"},
	})
	assert.Equal(t, body, curl.Stdout, curl.Stderr)
	require.Equal(t, 2, upstream.Count())
	assert.Equal(t, "/x?a=1&b=2", upstream.Seen()[1].URI)
	assert.Equal(t, "Bearer sk_1", upstream.Seen()[1].Header.Get("Authorization"))
}
