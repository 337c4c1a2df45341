package conformance

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	upstream "k8s.io/kubernetes/test/utils/image"

	"raftup.dev/raftup/test/conformance/standin"
	"raftup.dev/raftup/test/harness"
)

var (
	focus = flag.String("focus", "", "run only the specs that match this regular expression")
	procs = flag.String("procs", "6", "how many specs run at once")
	other = flag.String("kubernetes", "", "test this minor version, such as 1.34, in place of the built-in one")
	rack  = flag.Bool("rack", false, "test a cluster with three control planes, a worker and an enrolled machine")
)

// built returns the path of something that make builds.
func built(name string) string { return filepath.Join(harness.Root(), "bin", name) }

// upstreamCommand keeps a program's temporary files in the run's folder, since each process of the suite leaves some.
func upstreamCommand(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(built(name), args...)
	cmd.Env = append(os.Environ(), "TMPDIR="+harness.Scratch())
	return cmd
}

// clusterWith returns a cluster with two workers, once it holds stand-ins for the images.
func clusterWith(t *testing.T, images []upstream.ImageID) *harness.Cluster {
	var cluster *harness.Cluster
	switch {
	case *rack:
		lab := harness.NewLab(t)
		lab.Machine(t, "ash", lab.Subnet(t, "198.18.1", 1500), 11)
		cluster = harness.Create(t, "--control-planes", "3", "--workers", "1")
		harness.Run(lab.Enroll(cluster, "ash")).OK(t)
	case *other != "":
		cluster = harness.Create(t, "--workers", "2", "--kubernetes-from", harness.Kubernetes(t, *other))
	default:
		cluster = harness.Shared(t)
	}
	layout := filepath.Join(harness.Scratch(), t.Name()+"-images")
	harness.Must(t, standin.Write(layout, built(""), images))
	cluster.Raftup("load-image", layout).OK(t)
	return cluster
}

// ginkgo prepares a run of upstream's suite, with further flags for Ginkgo and for the suite.
func ginkgo(t *testing.T, cluster *harness.Cluster, ginkgoFlags, suiteFlags []string) *exec.Cmd {
	kubectl := filepath.Join(harness.Scratch(), "kubectl")
	if err := os.Symlink(harness.Executable(), kubectl); !errors.Is(err, fs.ErrExist) {
		harness.Must(t, err)
	}
	suite := upstreamCommand("ginkgo", slices.Concat(
		[]string{"--no-color", "--grace-period=10s", "--silence-skips", "--fail-on-empty", "--procs=" + *procs, "--timeout=" + timeLeft(t).String()},
		ginkgoFlags,
		[]string{built("e2e.test"), "--", "-kubeconfig=" + cluster.Folder.Kubeconfig(), "-kubectl-path=" + kubectl},
		suiteFlags,
	)...)
	suite.Stdout, suite.Stderr = os.Stdout, os.Stderr
	return suite
}

// timeLeft ends the suite before the test's deadline, so that it still reports its results.
func timeLeft(t *testing.T) time.Duration {
	if deadline, limited := t.Deadline(); limited {
		return time.Until(deadline) - 45*time.Second
	}
	return 24 * time.Hour
}
