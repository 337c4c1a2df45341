package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/test/harness"
)

func startRows(b *testing.B) []row {
	one, three := timeStarts(b, "One node", 0), timeStarts(b, "Three nodes", 2)
	return append(append(one, three...), inFloors(b, three[1]).target(1.7, 0.75))
}

func largeRows(b *testing.B) []row {
	rows := timeStarts(b, "30 nodes", 29)
	return append(rows, inFloors(b, rows[1]).target(8, 8/11.2))
}

// timeStarts gives the times until create returns, and until a pod answers by its Service's name.
func timeStarts(b *testing.B, size string, workers int) []row {
	server, client := "worker-1", fmt.Sprint("worker-", workers)
	if workers == 0 {
		server, client = "control-plane", "control-plane"
	}
	return inTurn(b, today, func(scope testing.TB, _ contender) []float64 {
		began := time.Now()
		c := harness.Create(scope, "--workers", fmt.Sprint(workers))
		created := time.Since(began)
		awaitAnswerByName(b, c, server, client)
		return []float64{created.Seconds(), time.Since(began).Seconds()}
	}, row{title: size + ": create returns", unit: "s"}, row{title: size + ": first answer", unit: "s"})
}

// BenchmarkLifecycle times the other commands on a cluster with two workers.
func BenchmarkLifecycle(b *testing.B) {
	floor(b)
	times := map[string][]time.Duration{}
	for range runs {
		scope := &cleanups{TB: b}
		c := harness.Create(scope, "--workers", "2")
		timed := func(step string) {
			began := time.Now()
			c.Raftup(strings.Split(step, "-")...).OK(b)
			times[step] = append(times[step], time.Since(began))
		}
		awaitAnswerByName(b, c, "worker-1", "worker-2")
		timed("stop")
		timed("start")
		timed("node-add")
		c.Raftup("node", "remove", "worker-3").OK(b)
		runPods(b, c, 20)
		timed("delete")
		scope.run()
	}
	for step, took := range times {
		reportInFloors(b, step, median(took))
	}
}

func helloPod(name string, args ...string) *corev1.Pod {
	pod := harness.Pod("default", name, "", "")
	pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
	pod.Spec.Containers = []corev1.Container{{Name: "main", Image: image.Hello, Args: args}}
	return pod
}

func runPods(b *testing.B, c *harness.Cluster, count int) {
	var pods []*corev1.Pod
	for i := range count {
		pods = append(pods, c.CreatePod(b, helloPod(fmt.Sprint("pod-", i))))
	}
	for _, pod := range pods {
		c.AwaitPod(b, pod, harness.Ready)
	}
}

// awaitAnswerByName runs a server on one node, and on the other a client that ends at its first answer.
func awaitAnswerByName(b *testing.B, c *harness.Cluster, serverNode, clientNode string) {
	schedule := func(pod *corev1.Pod, node string) *corev1.Pod {
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
		return c.CreatePod(b, pod)
	}
	server := schedule(helloPod("server"), serverNode)
	_, err := c.Client.CoreV1().Services("default").Create(b.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "server"},
		Spec:       corev1.ServiceSpec{Selector: server.Labels, Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(8080)}}},
	}, metav1.CreateOptions{})
	harness.Must(b, err)
	client := schedule(helloPod("client", "get", "http://server"), clientNode)
	// The log shows the answer at once. The pod's status would lag by up to a second.
	harness.PollClosely(b, func() error {
		logs, _ := c.Client.CoreV1().Pods("default").GetLogs(client.Name, new(corev1.PodLogOptions)).DoRaw(b.Context())
		return harness.Contains(string(logs), "Hello from server")
	})
}
