package browser

import (
	"bytes"
	"flag"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"maps"
	"os"
	"slices"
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
	harness.Must(t, os.WriteFile(*screenshotFile, inFewColours(t, picture), 0o644))
}

// inFewColours keeps a picture's 256 commonest colours, which makes its file much smaller.
func inFewColours(t *testing.T, encoded []byte) []byte {
	picture, err := png.Decode(bytes.NewReader(encoded))
	harness.Must(t, err)
	counts, bounds := map[color.Color]int{}, picture.Bounds()
	for pixel := range bounds.Dx() * bounds.Dy() {
		counts[picture.At(pixel%bounds.Dx(), pixel/bounds.Dx())]++
	}
	colours := slices.SortedFunc(maps.Keys(counts), func(a, b color.Color) int { return counts[b] - counts[a] })
	reduced := image.NewPaletted(bounds, colours[:min(len(colours), 256)])
	draw.Draw(reduced, bounds, picture, image.Point{}, draw.Src)
	var file bytes.Buffer
	harness.Must(t, (&png.Encoder{CompressionLevel: png.BestCompression}).Encode(&file, reduced))
	return file.Bytes()
}
