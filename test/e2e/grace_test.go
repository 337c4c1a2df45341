package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/test/harness"
)

// flushes is a script that needs some seconds and cluster DNS to end, and then leaves a marker in /data.
func flushes(marker string, seconds int) string {
	return fmt.Sprintf(`trap 'sleep %d; nslookup kubernetes.default.svc.cluster.local && echo flushed >/data/%s; exit' TERM
		umask 077; touch /tmp/ready; sleep 86400 & wait`, seconds, marker)
}

// withData gives a pod ten minutes to end, and its containers the node's /data.
func withData(pod *corev1.Pod) *corev1.Pod {
	pod.Spec.TerminationGracePeriodSeconds = new(int64(600))
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
		HostPath: &corev1.HostPathVolumeSource{Path: "/data", Type: new(corev1.HostPathDirectoryOrCreate)},
	}}}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			containers[i].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
		}
	}
	return pod
}

// runDaemon returns the name of a DaemonSet's pod on that node, once its script has begun.
func runDaemon(t *testing.T, c *harness.Cluster, node, script string) string {
	t.Helper()
	template := withData(harness.Pod("default", "daemon-"+node, node, script))
	c.LoadBusybox(t)
	_, err := c.Client.AppsV1().DaemonSets("default").Create(t.Context(), &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: template.Name},
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: template.Labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: template.Labels}, Spec: template.Spec},
		},
	}, metav1.CreateOptions{})
	harness.Must(t, err)
	var pod corev1.Pod
	harness.Eventually(t, "the DaemonSet's pod", func() error {
		pods, err := c.Client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{LabelSelector: "app=" + template.Name})
		if err != nil || len(pods.Items) == 0 {
			return errors.Join(err, errors.New("there is none"))
		}
		pod = pods.Items[0]
		return c.Exec(&pod, "test -e /tmp/ready").Err()
	})
	return "default/" + pod.Name
}

func runFlusher(t *testing.T, c *harness.Cluster, name, node string, seconds int) {
	t.Helper()
	c.AwaitOutput(t, c.CreatePod(t, withData(harness.Pod("default", name, node, flushes(name, seconds)))), "ls /tmp", "ready")
}

func requirePrivateFile(t *testing.T, path, want string) {
	t.Helper()
	content, err := os.ReadFile(path)
	harness.Must(t, err)
	info, err := os.Stat(path)
	harness.Must(t, err)
	if string(content) != want || info.Mode().Perm() != 0o600 {
		t.Errorf("%s holds %q with mode %s, want %q", path, content, info.Mode(), want)
	}
}

func requireNamed(t *testing.T, result harness.Result, before, pod string) {
	t.Helper()
	result.OK(t)
	for line := range strings.Lines(result.Stderr) {
		if _, names, found := strings.Cut(line, before); found && strings.Contains(names, pod) {
			return
		}
	}
	t.Errorf("want %s named after %q, but %s", pod, before, result)
}

const (
	waitedFor = "for these pods to end:"
	killed    = "these pods are killed:"
)

func TestStopGivesPodsTheirTime(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	c := harness.Create(t, "--workers", "1", "--mount", data+":/data", "--disable", "operator,metrics-server")
	// Longer than init waits for a child that says nothing.
	runFlusher(t, c, "slow", "worker-1", 33)

	note := func(text string) string { return "umask 077; echo " + text + " >>/data/order" }
	ordered := harness.Pod("default", "ordered", "worker-1", "trap 'sleep 1; "+note("main")+"; exit' TERM; touch /tmp/ready; sleep 86400 & wait")
	ordered.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{
		Exec: &corev1.ExecAction{Command: []string{"sh", "-c", note("hook")}},
	}}
	for _, name := range []string{"first", "second"} {
		ordered.Spec.InitContainers = append(ordered.Spec.InitContainers, corev1.Container{
			Name: name, Image: harness.Busybox, RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
			Command: []string{"sh", "-c", "trap '" + note(name) + "; exit' TERM; sleep 86400 & wait"},
		})
	}
	c.AwaitOutput(t, c.CreatePod(t, withData(ordered)), "ls /tmp", "ready")

	called := harness.Pod("default", "called", "control-plane", `mkdir -p /tmp/cgi-bin; cd /tmp
		printf '#!/bin/sh\numask 077; echo "$QUERY_STRING" >/data/called; echo\n' >cgi-bin/end; chmod +x cgi-bin/end; httpd -p 8080; touch ready; `+harness.Idle)
	called.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "web", ContainerPort: 8080}}
	called.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{
		HTTPGet: &corev1.HTTPGetAction{Path: "/cgi-bin/end?now", Port: intstr.FromString("web")},
	}}
	c.AwaitOutput(t, c.CreatePod(t, withData(called)), "ls /tmp", "ready")

	stopped := c.Raftup("stop")
	requirePrivateFile(t, filepath.Join(data, "slow"), "flushed\n")
	requirePrivateFile(t, filepath.Join(data, "order"), "hook\nmain\nsecond\nfirst\n")
	requirePrivateFile(t, filepath.Join(data, "called"), "now\n")
	requireNamed(t, stopped, waitedFor, "default/slow")

	c.Raftup("start").OK(t)
	runFlusher(t, c, "stuck", "worker-1", 590)
	running := findTraces(t, c)
	running.paths = running.paths[:len(running.paths)-1] // All but the cluster's folder.
	requireNamed(t, c.Raftup("stop", "--timeout", "2s"), killed, "default/stuck")
	running.requireGone(t)
}

func TestLongNodesGivePodsTheirTime(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	c := harness.Create(t, "--workers", "2", "--mount", data+":/data", "--disable", "operator,metrics-server")
	runFlusher(t, c, "slow", "worker-1", 12)
	stopped := c.Raftup("node", "stop", "worker-1")
	requirePrivateFile(t, filepath.Join(data, "slow"), "flushed\n")
	requireNamed(t, stopped, waitedFor, "default/slow")

	runFlusher(t, c, "evicted", "worker-2", 3)
	daemon := runDaemon(t, c, "worker-2", flushes("daemon", 12))
	removed := c.Raftup("node", "remove", "worker-2")
	requirePrivateFile(t, filepath.Join(data, "daemon"), "flushed\n")
	requireNamed(t, removed, waitedFor, daemon)
	requireNamed(t, removed, waitedFor, "default/evicted")

	c.Kubectl("delete", "pod", "slow", "--force").OK(t)
	c.Raftup("node", "start", "worker-1").OK(t)
	daemon = runDaemon(t, c, "worker-1", flushes("never", 590))
	requireNamed(t, c.Raftup("node", "stop", "worker-1", "--timeout", "1ms"), killed, daemon)
	if state := stateOf(t, c).Nodes[1].State; state != cluster.NodeStopped {
		t.Errorf("worker-1 is %s", state)
	}
	c.Raftup("node", "start", "worker-1").OK(t)
	c.AwaitOutput(t, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: filepath.Base(daemon)},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}}}, "ls /tmp", "ready")
	requireNamed(t, c.Raftup("node", "remove", "worker-1", "--timeout", "10s"), killed, daemon)
	if nodes := c.Spec(t).Nodes; len(nodes) != 1 {
		t.Errorf("the nodes are %v", nodes)
	}
}

func TestLongMachinesGivePodsTheirTime(t *testing.T) {
	c, lab := harness.Create(t, "--disable", "operator,metrics-server"), harness.NewLab(t)
	office := lab.Subnet(t, "198.18.1", 1500)
	ash, birch := lab.Machine(t, "ash", office, 11), lab.Machine(t, "birch", office, 12)
	harness.Run(lab.Enroll(c, "ash", "birch")).OK(t)

	daemon := runDaemon(t, c, "ash", flushes("daemon", 12))
	removed := c.Raftup("unenroll", "ash")
	requirePrivateFile(t, ash.Root+"/data/daemon", "flushed\n")
	requireNamed(t, removed, waitedFor, daemon)

	// A removal that is broken off leaves a node that works.
	daemon = runDaemon(t, c, "birch", flushes("never", 590))
	removal := harness.StartBackground(t, c.Command("unenroll", "birch"))
	harness.Eventually(t, "the wait for the pod", func() error { return harness.Contains(removal.Log(), daemon) })
	harness.Must(t, removal.Process.Signal(os.Interrupt))
	if removal.Wait() == nil {
		t.Error("the interrupted command has succeeded")
	}
	c.RunPod(t, harness.Pod("default", "later", "birch", harness.Idle))

	requireNamed(t, c.Raftup("unenroll", "birch", "--timeout", "10s"), killed, daemon)
	birch.Shell("test ! -e /opt/raftup && ! ls -l /proc/[0-9]*/exe | grep busybox").OK(t)
}
