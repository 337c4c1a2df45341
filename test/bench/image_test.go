package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"raftup.dev/raftup/internal/image/imagetest"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/test/harness"
)

// imageRows loads a 500 MB archive onto three nodes, and unpacks it with tar in the same turn.
func imageRows(b *testing.B) []row {
	archive := writeLargeImage(b, 5, 100_000_000)
	var plain []float64
	load := inTurn(b, today, func(scope testing.TB, _ contender) []float64 {
		plain = append(plain, unpackPlainly(b, archive).Seconds())
		c := harness.Create(scope, "--workers", "2")
		time.Sleep(settleTime)
		return []float64{timeLoad(b, c, archive).Seconds()}
	}, row{title: "A 500 MB image onto three nodes", unit: "s"})[0]
	return []row{{title: "Unpacking that image with tar", unit: "s", today: median(plain)}, load, load.per("unpackings", median(plain)).target(1.3, 0)}
}

// timeLoad waits for the disk, since release 0.1.0 returned before the files were on it.
func timeLoad(b *testing.B, c *harness.Cluster, archive string) time.Duration {
	syscall.Sync()
	began := time.Now()
	c.Raftup("load-image", archive).OK(b)
	syscall.Sync()
	return time.Since(began)
}

// unpackPlainly takes the layers out of the archive and the files out of the layers, and waits for the disk.
func unpackPlainly(b *testing.B, archive string) time.Duration {
	dir, err := os.MkdirTemp(harness.Scratch(), "plain-")
	harness.Must(b, err)
	defer func() { harness.Must(b, disk.RemoveTree(dir)) }()
	unpack := exec.Command("sh", "-ec", `tar -xf "$1"; find . -type f -size +1M > layers; mkdir files; xargs -n 1 tar -C files -xf < layers; test -e files/file-4`, "sh", archive)
	unpack.Dir = dir
	syscall.Sync()
	began := time.Now()
	harness.Run(unpack).OK(b)
	syscall.Sync()
	return time.Since(began)
}

// BenchmarkLoadMemory loads a 500 MB archive onto three nodes. The extra memory
// is the peak of all that the CLI allocates plus what the keeper adds.
func BenchmarkLoadMemory(b *testing.B) {
	archive := writeLargeImage(b, 5, 100_000_000)
	c := harness.Create(b, "--workers", "2")
	keeper, err := c.Folder.Keeper().PID()
	harness.Must(b, err)
	idle := allocatedMiB(keeper)

	load := c.Command("load-image", archive)
	var output strings.Builder
	load.Stderr = &output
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
	b.ReportMetric(0, "ns/op")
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
