package conformance

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"raftup.dev/raftup/test/harness"
)

var (
	focus = flag.String("focus", "", "run only the specs that match this regular expression")
	skip  = flag.String("skip", "", "leave out the specs that match this regular expression")
	procs = flag.String("procs", "6", "how many specs run at once")
)

// leftOut matches the specs that cannot run here. Disruptive ones restart the kubelet
// over SSH, the features are snapshots, Windows and the like, and the one for
// data sources deploys a volume populator from a registry.
const leftOut = `\[Disruptive\]|\[Feature:|with any volume data source`

// TestStorage runs the External Storage suite for each built-in class.
func TestStorage(t *testing.T) {
	cluster := harness.Shared(t)
	loadImages(t, cluster)
	cluster.Raftup("volume", "create", "operator-is-up").OK(t)
	// The suite runs kubectl for some steps.
	kubectl := filepath.Join(harness.Scratch(), "kubectl")
	harness.Must(t, os.Symlink(harness.Executable(), kubectl))

	for _, class := range []string{"standard", "sized"} {
		t.Run(class, func(t *testing.T) {
			definition, err := filepath.Abs("storage-" + class + ".yaml")
			harness.Must(t, err)
			suite := exec.Command(built("ginkgo"), "--no-color", "--grace-period=10s", "--silence-skips", "--fail-on-empty", "--procs="+*procs, "--timeout="+timeLeft(t).String(),
				"--focus=External Storage.*"+*focus, "--skip="+strings.TrimSuffix(leftOut+"|"+*skip, "|"),
				built("e2e.test"), "--",
				"-storage.testdriver="+definition, "-kubeconfig="+cluster.Folder.Kubeconfig(), "-kubectl-path="+kubectl)
			suite.Stdout, suite.Stderr = os.Stdout, os.Stderr
			harness.Must(t, suite.Run())
		})
	}
}

// built returns the path of a program that `make conformance-storage` builds.
func built(name string) string { return filepath.Join(harness.Root(), "bin", name) }

// timeLeft ends the suite before the test's deadline, so that it still reports its results.
func timeLeft(t *testing.T) time.Duration {
	if deadline, limited := t.Deadline(); limited {
		return time.Until(deadline) - 45*time.Second
	}
	return 24 * time.Hour
}
