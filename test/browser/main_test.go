// Package browser uses the dashboard in Chromium, as a reader would.
package browser

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"raftup.dev/raftup/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// serve runs `raftup dashboard` on a history, and returns its address.
func serve(t *testing.T, file string) (string, *harness.Background) {
	dashboard := harness.StartBackground(t, harness.Command("dashboard", "--history", file))
	harness.Eventually(t, "the dashboard's address", func() error { return harness.Contains(dashboard.Printed(), "\n") })
	return strings.TrimSpace(dashboard.Printed()), dashboard
}

func startBrowser(t *testing.T) context.Context {
	profile, err := os.MkdirTemp(harness.Scratch(), "chromium-")
	harness.Must(t, err)
	// chromedp adds --no-sandbox for root alone.
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"), chromedp.UserDataDir(profile), chromedp.DisableGPU, chromedp.StartTimeout(harness.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		// The machine's message buses are reachable from any network namespace.
		chromedp.Env("HOME="+profile, "DBUS_SESSION_BUS_ADDRESS=disabled:", "DBUS_SYSTEM_BUS_ADDRESS=disabled:"),
	)...)
	t.Cleanup(stop)
	browser, closeBrowser := chromedp.NewContext(allocator)
	t.Cleanup(closeBrowser)
	harness.Must(t, chromedp.Do(browser))
	return browser
}

// tab fails its test if the console has anything to say, such as an exception or a refusal under the page's policy.
type tab struct {
	t       *testing.T
	ctx     context.Context
	address string
}

func openTab(t *testing.T, browser context.Context, address string) tab {
	ctx, closeTab := chromedp.NewContext(browser)
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			if err != nil {
				return
			} else if !strings.Contains(message.Text, "ERR_CONNECTION_REFUSED") {
				t.Errorf("the console says: %s", message.Text)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); cancel(); <-done })
	page := tab{t, ctx, address}
	page.do(chromedp.EmulateViewport(1280, 700))
	return page
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	harness.Must(p.t, chromedp.Do(p.ctx, steps...))
}

// load does something that leads to another page, and waits for that.
func (p tab) load(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	_, err := chromedp.RunResponse(p.ctx, steps...)
	harness.Must(p.t, err)
}

func (p tab) open(query string) {
	p.t.Helper()
	p.do(chromedp.Navigate(p.address + query))
}

// follow clicks the first link that has exactly this text, within the element that has the id.
func (p tab) follow(id, text string) {
	p.t.Helper()
	link := fmt.Sprintf(`(//*[@id=%q]//a[normalize-space()=%q])[1]`, id, text)
	if !read[bool](p, fmt.Sprintf(`document.evaluate(%q, document).iterateNext() !== null`, link)) {
		p.t.Fatalf("there is no link %q in %s of: %s", text, id, p.text("main"))
	}
	p.load(chromedp.Click(link))
}

func read[T any](p tab, script string) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](script))
	harness.Must(p.t, err)
	return value
}

// text is what can be seen of the first element that a selector matches.
func (p tab) text(selector string) string {
	p.t.Helper()
	return read[string](p, fmt.Sprintf(`document.querySelector(%q).innerText`, selector))
}

func (p tab) shows(selector string, texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		harness.Must(p.t, harness.Contains(p.text(selector), text))
	}
}

func (p tab) await(selector, text string) {
	p.t.Helper()
	harness.Eventually(p.t, "the page to change", func() error { return harness.Contains(p.text(selector), text) })
}

func (p tab) query() url.Values {
	p.t.Helper()
	values, err := url.ParseQuery(strings.TrimPrefix(read[string](p, `location.search`), "?"))
	harness.Must(p.t, err)
	return values
}

// comeBack is a return to the tab, at which the page refreshes without waiting for its timer.
func (p tab) comeBack() { read[bool](p, `document.dispatchEvent(new Event("visibilitychange"))`) }
