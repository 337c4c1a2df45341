package bench

import (
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/imagetest"
	"raftup.dev/raftup/test/harness"
)

// cloneRows copies a cluster with two workers, a Service and 1 GB of images on each node.
func cloneRows(b *testing.B) []row {
	load, save := row{title: "Four images of 2,500 files each, once", unit: "s"}, row{title: "snapshot save, once", unit: "s"}
	for _, c := range []contender{earlier, today} {
		c.do(b, func(scope testing.TB) {
			if loaded, saved := saveSnapshot(b, scope); c == earlier {
				load.earlier, save.earlier = loaded.Seconds(), saved.Seconds()
			} else {
				load.today, save.today = loaded.Seconds(), saved.Seconds()
			}
		})
		defer c.do(b, func(testing.TB) { harness.Raftup("snapshot", "delete", "bench").OK(b) })
	}
	var restored []float64
	rows := inTurn(b, today, func(scope testing.TB, c contender) []float64 {
		name, port := harness.NewName(scope), harness.FreePort(b)
		syscall.Sync()
		began, done := time.Now(), make(chan harness.Result, 1)
		var returned time.Duration
		go func() {
			result := harness.Raftup("create", "--name", name, "--from", "bench", "--port", port+":30080")
			returned = time.Since(began)
			done <- result
		}()
		harness.PollClosely(b, func() error { return askHello(port, 100*time.Millisecond+time.Since(began)/50) })
		serving := time.Since(began)
		(<-done).OK(b)
		added := addedMegabytes(b, harness.Home().Cluster(name).Dir)
		if c == today {
			syscall.Sync()
			began = time.Now()
			harness.Raftup("snapshot", "restore", "--name", name, "bench").OK(b)
			restored = append(restored, time.Since(began).Seconds())
		}
		return []float64{added, serving.Seconds(), returned.Seconds()}
	}, row{title: "A clone's own disk space", unit: "MB"}, row{title: "A clone's first answer", unit: "s"}, row{title: "create --from returns", unit: "s"})
	return append(rows, inFloors(b, rows[2]).target(2, 2/2.9), load, save, row{title: "snapshot restore", unit: "s", today: median(restored)})
}

func saveSnapshot(b *testing.B, scope testing.TB) (loaded, saved time.Duration) {
	origin := harness.Create(scope, "--workers", "2", "--port", harness.FreePort(b)+":30080")
	for i := range 4 {
		loaded += loadImageOfFiles(b, origin, i)
	}
	origin.Apply("default", helloService).OK(b)
	origin.Kubectl("rollout", "status", "deployment/hello", "--timeout", "5m").OK(b)
	syscall.Sync() // Otherwise the save would be timed writing the images out.
	began := time.Now()
	origin.Raftup("snapshot", "save", "bench").OK(b)
	return loaded, time.Since(began)
}

const helloService = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: hello}
spec:
  selector: {matchLabels: {app: hello}}
  template:
    metadata: {labels: {app: hello}}
    spec: {containers: [{name: hello, image: "` + image.Hello + `"}]}
---
apiVersion: v1
kind: Service
metadata: {name: hello}
spec:
  type: NodePort
  selector: {app: hello}
  ports: [{port: 8080, nodePort: 30080}]
`

// askHello gives up soon, since packets to a pod that is not there yet get no reply.
func askHello(port string, timeout time.Duration) error {
	response, err := (&http.Client{Timeout: timeout}).Get("http://127.0.0.1:" + port)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return harness.Contains(string(body), "Hello from hello-")
}

// loadImageOfFiles loads 250 MB of noise: a large program, and 2,500 files in 250 folders.
func loadImageOfFiles(b *testing.B, c *harness.Cluster, number int) time.Duration {
	noise := rand.NewChaCha8([32]byte{byte(number)})
	file := func(size int) []byte {
		content := make([]byte, size)
		_, _ = noise.Read(content) // It cannot fail.
		return content
	}
	library := imagetest.Files{}
	for i := range 2500 {
		library[fmt.Sprintf("lib/%d/%d", i/10, i)] = file(40_000)
	}
	archive := filepath.Join(harness.Scratch(), "image.tar")
	made := imagetest.New(library, imagetest.Files{"program": file(150_000_000)}).Named(fmt.Sprint("large:", number))
	harness.Must(b, os.WriteFile(archive, imagetest.DockerLayout(made).Tar(), 0o644))
	defer func() { harness.Must(b, os.Remove(archive)) }()
	return timeLoad(b, c, archive)
}

// addedMegabytes is what `du` would add for a clone after counting the snapshots.
// It overstates reflinks, which have inodes of their own.
func addedMegabytes(b *testing.B, clone string) float64 {
	counted := map[uint64]bool{}
	usage := func(dir string) (bytes int64) {
		harness.Must(b, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			var stat syscall.Stat_t
			// A running cluster's files come and go.
			if syscall.Lstat(path, &stat) == nil && !counted[stat.Ino] {
				counted[stat.Ino], bytes = true, bytes+stat.Blocks*512
			}
			return nil
		}))
		return bytes
	}
	usage(harness.Home().SnapshotsDir())
	return float64(usage(clone)) / 1e6
}
