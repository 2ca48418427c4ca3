// Package console tests the operator's console in Chromium, against the built binary.
package console

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"mirapi/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m, rig.Config{}) }

// browsers bounds how many run at once, since each is a dozen processes.
var browsers = make(chan struct{}, 3)

// browser is a Chromium of one test's own. A script error or a violation of the content security policy fails the test.
type browser struct {
	t       *testing.T
	ctx     context.Context
	gateway *rig.Gateway

	mu         sync.Mutex
	complaints []string
}

func newBrowser(t *testing.T, gateway *rig.Gateway) *browser {
	t.Helper()
	path := rig.Need(t, "chromium")
	browsers <- struct{}{}
	b := &browser{t: t, gateway: gateway}
	var cancel context.CancelFunc
	// chromedp turns background networking off, and the sandbox too for root alone.
	b.ctx, cancel = chromedp.NewContext(context.Background(), chromedp.WithListener(b.hear), chromedp.WithAllocatorOptions(
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	))
	t.Cleanup(func() {
		cancel()
		<-browsers
		assert.Empty(t, b.takeComplaints())
	})
	require.NoError(t, chromedp.Do(b.ctx))
	return b
}

// signedIn returns a browser that shows the overview.
func signedIn(t *testing.T, gateway *rig.Gateway) *browser {
	t.Helper()
	b := newBrowser(t, gateway)
	b.open("/console/")
	b.fill("token", gateway.AdminToken(t))
	require.EqualValues(t, 200, b.press("Sign in"))
	return b
}

func (b *browser) hear(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch event := event.(type) {
	case *runtime.EventExceptionThrown:
		b.complaints = append(b.complaints, event.ExceptionDetails.Exception.Description)
	case *log.EventEntryAdded:
		// A page that answers 401 or 422 is logged as a network error, and tests ask for those.
		if entry := event.Entry; entry.Level == "error" && (entry.Source != "network" || strings.Contains(entry.URL, "/assets/")) {
			b.complaints = append(b.complaints, entry.Text+" "+entry.URL)
		}
	}
}

func (b *browser) takeComplaints() (taken []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken, b.complaints = b.complaints, nil
	return taken
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, rig.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(b.t, err)
	return result
}

func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](expression))
}

// load runs an action that leads to another page, and returns that page's status.
func (b *browser) load(action chromedp.Action[chromedp.Void]) int {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, rig.Patience)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, action)
	require.NoError(b.t, err)
	return int(response.Status)
}

func (b *browser) open(path string) int {
	b.t.Helper()
	return b.load(chromedp.Navigate(b.gateway.AdminURL() + path))
}

// click clicks the first link, button or summary in sight whose text holds label.
func (b *browser) click(label string) chromedp.Action[chromedp.Void] {
	b.t.Helper()
	control := fmt.Sprintf(`[...(document.querySelector("dialog[open]") ?? document.querySelector("main"))
		.querySelectorAll("a, button, summary")].find((e) => e.checkVisibility() && e.innerText.includes(%q))`, label)
	require.True(b.t, evaluate[bool](b, "!!"+control), "nothing to click says %q in:\n%s", label, b.text())
	// Finding and clicking are one step, so that a live update cannot come between them.
	return chromedp.Evaluate[chromedp.Void](control + ".click()")
}

// press clicks something that leads to another page, and returns that page's status.
func (b *browser) press(label string) int {
	b.t.Helper()
	return b.load(b.click(label))
}

// confirm presses a button that asks first.
func (b *browser) confirm(label string) {
	b.t.Helper()
	run(b, b.click(label))
	require.True(b.t, evaluate[bool](b, `!!document.querySelector("dialog[open]")`), "%q did not ask", label)
	require.Equal(b.t, 200, b.press(label))
}

// fill replaces the text of the first field in sight with that name, as pasting does.
func (b *browser) fill(name, text string) {
	b.t.Helper()
	run(b, chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`{
		const field = [...document.getElementsByName(%q)].find((e) => e.checkVisibility());
		field.select();
		document.execCommand("insertText", false, %q);
	}`, name, text)))
}

func (b *browser) text() string {
	b.t.Helper()
	return evaluate[string](b, `document.body.innerText.replace(/\s+/g, " ")`)
}

func (b *browser) html() string {
	b.t.Helper()
	return evaluate[string](b, `document.documentElement.outerHTML`)
}

func (b *browser) count(selector string) int {
	b.t.Helper()
	return evaluate[int](b, fmt.Sprintf(`document.querySelectorAll(%q).length`, selector))
}

func (b *browser) sees(texts ...string) {
	b.t.Helper()
	shown := b.text()
	for _, text := range texts {
		assert.Contains(b.t, shown, text)
	}
}

// await waits for the page to show text by itself, without a reload.
func (b *browser) await(text string) {
	b.t.Helper()
	rig.WaitUntil(b.t, fmt.Sprintf("the page to show %q", text), func() bool { return strings.Contains(b.text(), text) })
}
