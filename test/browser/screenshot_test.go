package browser

import (
	"flag"
	"os"
	"testing"

	"github.com/chromedp/chromedp"

	"raftup.dev/raftup/internal/monitor/dashboard"
	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/test/harness"
)

var (
	historyFile    = flag.String("history", "", "the history that TestScreenshot shows")
	screenshotFile = flag.String("screenshot", "", "the `FILE` that TestScreenshot writes")
)

// TestScreenshot is run by `make screenshot` alone. It shows the history as it was at its end.
func TestScreenshot(t *testing.T) {
	reader, err := history.OpenReader(t.Context(), *historyFile)
	harness.Must(t, err)
	defer reader.Close()
	info, err := os.Stat(*historyFile)
	harness.Must(t, err)
	reader.Now = info.ModTime
	address, failed := make(chan string), make(chan error, 1)
	go func() {
		failed <- dashboard.Serve(t.Context(), dashboard.From(reader), 0, func(at string) { address <- at })
	}()
	var page tab
	select {
	case err := <-failed:
		t.Fatal(err)
	case at := <-address:
		page = openTab(t, startBrowser(t), at)
	}
	page.open("")
	page.shows(firstRow, "stopped responding")
	picture, err := chromedp.Run(page.ctx, chromedp.FullScreenshot(100))
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(*screenshotFile, picture, 0o644))
}
