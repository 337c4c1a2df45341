package harness

import (
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/linux/netns"
)

// PodNetwork opens the network namespace of a running Busybox pod, so that a test
// can listen and connect exactly as the pod's own programs would.
func (c *Cluster) PodNetwork(t testing.TB, pod *corev1.Pod) *netns.Namespace {
	t.Helper()
	identity := c.Exec(pod, "readlink /proc/self/ns/net").OK(t)
	links, err := filepath.Glob("/proc/[0-9]*/ns/net")
	Must(t, err)
	for _, link := range links {
		if target, _ := os.Readlink(link); target != identity {
			continue
		}
		// The process may have ended meanwhile.
		if namespace, err := netns.Open(link); err == nil {
			t.Cleanup(func() { namespace.Close() })
			return namespace
		}
	}
	t.Fatalf("no process is in the network namespace of pod %s", pod.Name)
	return nil
}
