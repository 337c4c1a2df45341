package bench

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"raftup.dev/raftup/internal/cgroup"
	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/test/harness"
)

// idleAfter is how long a cluster is left alone before its memory is measured.
const idleAfter = 20 * time.Second

// BenchmarkLifecycle times the commands on a cluster with two workers and the default add-ons.
func BenchmarkLifecycle(b *testing.B) {
	floor(b)
	steps := []string{"create", "answer", "stop", "start", "node-add", "delete"}
	times := map[string][]time.Duration{}
	for range runs {
		scope := &cleanups{TB: b}
		began := time.Now()
		c := harness.Create(scope, "--workers", "2")
		times["create"] = append(times["create"], time.Since(began))
		awaitAnswerByName(b, c)
		times["answer"] = append(times["answer"], time.Since(began))
		for _, step := range steps[2:] {
			began := time.Now()
			c.Raftup(strings.Split(step, "-")...).OK(b)
			times[step] = append(times[step], time.Since(began))
		}
		scope.run()
	}
	for _, step := range steps {
		reportInFloors(b, step, median(times[step]))
	}
}

// awaitAnswerByName runs a server on one worker, and on the other a client that ends at its first answer.
func awaitAnswerByName(b *testing.B, c *harness.Cluster) {
	pod := func(name, node string, args ...string) *corev1.Pod {
		pod := harness.Pod("default", name, "", "")
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
		pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
		pod.Spec.Containers = []corev1.Container{{Name: "main", Image: image.Hello, Args: args}}
		return c.CreatePod(b, pod)
	}
	server := pod("server", "worker-1")
	_, err := c.Client.CoreV1().Services("default").Create(b.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "server"},
		Spec:       corev1.ServiceSpec{Selector: server.Labels, Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(8080)}}},
	}, metav1.CreateOptions{})
	harness.Must(b, err)
	client := pod("client", "worker-2", "get", "http://server")
	// The log shows the answer at once. The pod's status would lag by up to a second.
	harness.Eventually(b, "the client's answer", func() error {
		logs, _ := c.Client.CoreV1().Pods("default").GetLogs(client.Name, new(corev1.PodLogOptions)).DoRaw(b.Context())
		return harness.Contains(string(logs), "Hello from server")
	})
}

// BenchmarkIdle adds up the proportional set size of every process of an idle cluster with two workers.
func BenchmarkIdle(b *testing.B) {
	c := harness.Create(b, "--workers", "2")
	time.Sleep(idleAfter)
	group, err := cgroup.Load(c.Folder.CgroupFile())
	harness.Must(b, err)
	var total float64
	harness.Must(b, filepath.WalkDir(group.Dirs[0], func(dir string, _ fs.DirEntry, err error) error {
		members, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
		for pid := range strings.FieldsSeq(string(members)) {
			usage, _ := os.ReadFile("/proc/" + pid + "/smaps_rollup")
			_, rest, _ := strings.Cut(string(usage), "\nPss:")
			var kibibytes float64
			_, _ = fmt.Sscan(rest, &kibibytes)
			total += kibibytes / 1024
		}
		return err
	}))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(total, "PSS-MiB")
}
