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

// BenchmarkFirstAnswer times create until a pod answers by its Service's name.
func BenchmarkFirstAnswer(b *testing.B) {
	for _, workers := range []int{0, 2, 29} {
		b.Run(fmt.Sprint("nodes=", workers+1), func(b *testing.B) {
			floor(b)
			times := measureStart(b, workers)
			reportInFloors(b, "create", times.created)
			reportInFloors(b, "answer", times.answered)
		})
	}
}

// startTimes are medians, counted from the start of create.
type startTimes struct{ created, answered time.Duration }

var measuredStarts = map[int]startTimes{}

// firstAnswer is the figure for three nodes, which is measured once in a run.
func firstAnswer(b *testing.B) time.Duration { return measureStart(b, 2).answered }

func measureStart(b *testing.B, workers int) startTimes {
	if times, measured := measuredStarts[workers]; measured {
		return times
	}
	server, client := "worker-1", fmt.Sprint("worker-", workers)
	if workers == 0 {
		server, client = "control-plane", "control-plane"
	}
	var created, answered []time.Duration
	for range runs {
		scope := &cleanups{TB: b}
		began := time.Now()
		c := harness.Create(scope, "--workers", fmt.Sprint(workers))
		created = append(created, time.Since(began))
		awaitAnswerByName(b, c, server, client)
		answered = append(answered, time.Since(began))
		scope.run()
	}
	measuredStarts[workers] = startTimes{median(created), median(answered)}
	return measuredStarts[workers]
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
