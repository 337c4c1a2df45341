package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/internal/image/imagetest"
	"raftup.dev/raftup/test/harness"
)

// BenchmarkLoadImage loads a 500 MB archive onto three nodes. The extra memory
// is the peak of all that the CLI allocates plus what the keeper adds.
func BenchmarkLoadImage(b *testing.B) {
	archive := writeLargeImage(b, 5, 100_000_000)
	c := harness.Create(b, "--workers", "2")
	keeper, err := c.Folder.Keeper().PID()
	harness.Must(b, err)
	idle := allocatedMiB(keeper)

	load := c.Command("load-image", archive)
	var output strings.Builder
	load.Stderr = &output
	began := time.Now()
	harness.Must(b, load.Start())
	done := make(chan error)
	go func() { done <- load.Wait() }()
	var cliPeak, keeperPeak float64
	for running := true; running; {
		cliPeak, keeperPeak = max(cliPeak, allocatedMiB(load.Process.Pid)), max(keeperPeak, allocatedMiB(keeper)-idle)
		select {
		case err = <-done:
			running = false
		case <-time.After(10 * time.Millisecond):
		}
	}
	if err != nil || cliPeak == 0 || idle == 0 {
		b.Fatalf("%v, with %g MiB seen in the CLI and %g in the keeper: %s", err, cliPeak, idle, &output)
	}
	reportSeconds(b, "load", time.Since(began))
	b.ReportMetric(cliPeak, "cli-MiB")
	b.ReportMetric(keeperPeak, "keeper-extra-MiB")
	b.ReportMetric(cliPeak+keeperPeak, "extra-MiB")
}

// writeLargeImage fills the layers with noise, which no compression shrinks.
func writeLargeImage(b *testing.B, layers, layerSize int) string {
	noise := rand.NewChaCha8([32]byte{})
	var files []imagetest.Files
	for i := range layers {
		content := make([]byte, layerSize)
		_, _ = noise.Read(content) // It cannot fail.
		files = append(files, imagetest.Files{fmt.Sprint("file-", i): content})
	}
	path := filepath.Join(harness.Scratch(), "large.tar")
	harness.Must(b, os.WriteFile(path, imagetest.DockerLayout(imagetest.New(files...).Named("large:1")).Tar(), 0o644))
	b.Cleanup(func() { _ = os.Remove(path) })
	return path
}

// allocatedMiB leaves out the executable's pages, which every process of the cluster shares. It is 0 once the process has ended.
func allocatedMiB(pid int) (mib float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	_, _ = fmt.Sscan(rest, &mib)
	return mib / 1024
}
