package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/test/harness"
)

// helloPod serves "Hello from NAME on NODE" on port 8080.
func helloPod(namespace, name, node string) *corev1.Pod {
	pod := harness.Pod(namespace, name, node, "")
	pod.Spec.Containers = []corev1.Container{{Name: "main", Image: image.Hello, Env: []corev1.EnvVar{{Name: "NODE_NAME", Value: node}}}}
	return pod
}

// exposePod makes a Service of the pod's name, whose port 80 leads to the pod's port.
func exposePod(t *testing.T, c *harness.Cluster, pod *corev1.Pod, kind corev1.ServiceType, port int32) *corev1.Service {
	t.Helper()
	service, err := c.Client.CoreV1().Services(pod.Namespace).Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
		Spec:       corev1.ServiceSpec{Type: kind, Selector: pod.Labels, Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(port)}}},
	}, metav1.CreateOptions{})
	harness.Must(t, err)
	return service
}

func TestServicesReachPodsOnOtherNodes(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	namespace := c.Namespace(t)
	for _, node := range []string{"worker-1", "worker-2"} {
		exposePod(t, c, c.CreatePod(t, helloPod(namespace, "on-"+node, node)), corev1.ServiceTypeClusterIP, 8080)
	}
	client := c.RunPod(t, harness.Pod(namespace, "client", "control-plane", harness.Idle))
	for _, node := range []string{"worker-1", "worker-2"} {
		c.AwaitOutput(t, client, "timeout 3 wget -qO- http://on-"+node, "Hello from on-"+node+" on "+node)
	}
}

func TestNodePortAndHostPort(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	namespace := c.Namespace(t)
	server := helloPod(namespace, "server", "worker-1")
	server.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 8080, HostPort: 18080}}
	nodePort := exposePod(t, c, c.CreatePod(t, server), corev1.ServiceTypeNodePort, 8080).Spec.Ports[0].NodePort
	client := c.RunPod(t, harness.Pod(namespace, "client", "worker-2", harness.Idle))

	nodes := c.Spec(t).Nodes
	c.AwaitOutput(t, client, fmt.Sprintf("timeout 3 wget -qO- http://%s:18080", nodes[1].Address), "Hello from server")
	for _, node := range nodes {
		c.AwaitOutput(t, client, fmt.Sprintf("timeout 3 wget -qO- http://%s:%d", node.Address, nodePort), "Hello from server")
	}
}

func TestKubectlReachesIntoPods(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	namespace := c.Namespace(t)
	pod := c.RunPod(t, harness.Pod(namespace, "box", "worker-1", "echo started; httpd -p 8080 -h /tmp; "+harness.Idle))
	kubectl := func(args ...string) harness.Result { return c.Kubectl(append([]string{"-n", namespace}, args...)...) }

	harness.Eventually(t, "the log", func() error { return harness.Contains(kubectl("logs", "box").Stdout, "started") })
	if result := kubectl("exec", "box", "--", "sh", "-c", "hostname; exit 7"); result.Code != 7 || result.Stdout != "box\n" {
		t.Errorf("exec: %s", result)
	}

	sent, fetched := filepath.Join(t.TempDir(), "sent"), filepath.Join(t.TempDir(), "fetched")
	harness.Must(t, os.WriteFile(sent, []byte("cargo"), 0o644))
	kubectl("cp", sent, "box:/tmp/page").OK(t)
	kubectl("cp", "box:/tmp/page", fetched).OK(t)
	if content, _ := os.ReadFile(fetched); string(content) != "cargo" {
		t.Errorf("cp brought back %q", content)
	}

	c.AwaitOutput(t, pod, "wget -qO- http://127.0.0.1:8080/page", "cargo")
	forward := c.Command("kubectl", "-n", namespace, "port-forward", "--address=127.0.0.1", "box", ":8080")
	output, err := forward.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, forward.Start())
	defer func() {
		_ = forward.Process.Kill()
		_ = forward.Wait()
	}()
	var address string
	_, err = fmt.Fscanf(bufio.NewReader(output), "Forwarding from %s", &address)
	harness.Must(t, err)
	response, err := http.Get("http://" + address + "/page")
	harness.Must(t, err)
	defer response.Body.Close()
	if content, _ := io.ReadAll(response.Body); string(content) != "cargo" {
		t.Errorf("port-forward brought %q", content)
	}
}

func TestClusterDescribesItself(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	status := harness.DecodeJSON[cluster.Status](t, c.Raftup("status", "-o", "json"))
	if status.State != cluster.Running || len(status.Nodes) != 3 || !strings.HasPrefix(status.Server, "https://127.0.0.1:") {
		t.Errorf("status = %+v", status)
	}
	version := harness.DecodeJSON[release.Versions](t, c.Raftup("version", "-o", "json")).Kubernetes
	harness.Must(t, harness.Contains(version, "v1.37."))
	for _, reported := range status.Nodes {
		node, err := c.Client.CoreV1().Nodes().Get(t.Context(), reported.Name, metav1.GetOptions{})
		harness.Must(t, err)
		tainted := len(node.Spec.Taints) > 0
		if reported.State != cluster.NodeReady || node.Status.NodeInfo.KubeletVersion != version || tainted != (node.Name == "control-plane") {
			t.Errorf("%s is %s, runs %s and has the taints %v", node.Name, reported.State, node.Status.NodeInfo.KubeletVersion, node.Spec.Taints)
		}
	}
	harness.Must(t, harness.Contains(strings.Join(strings.Fields(c.Raftup("ls").OK(t)), " "), "shared running 3 "+status.Server))
	harness.Must(t, harness.Contains(c.Raftup("status", "-o", "yaml").OK(t), "state: running"))
	harness.Must(t, harness.Contains(c.Raftup("doctor", "--workers", "2").OK(t), "nftables"))
	harness.Must(t, harness.Contains(c.Raftup("completion", "bash").OK(t), "__start_raftup"))
	harness.Must(t, harness.Contains(c.Raftup("__complete", "node", "shell", "").OK(t), "worker-2"))
	harness.Must(t, harness.Contains(c.Kubectl("get", "configmap", "coredns", "-n", "kube-system", "-o", "yaml").OK(t), "Corefile"))
	// --name works on either side of the word kubectl.
	harness.Raftup("--name", c.Name, "kubectl", "get", "nodes").OK(t)
	harness.Raftup("kubectl", "--name="+c.Name, "--", "get", "nodes").OK(t)
}

func TestNodeShellAndLogs(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	if result := c.Shell("worker-2", "hostname; exit 3"); result.Code != 3 || result.Stdout != "worker-2\n" {
		t.Error(result)
	}
	if words := c.Raftup("node", "shell", "worker-1", "--", "printf", "%s|", "a b", "$HOME;", "--name").OK(t); words != "a b|$HOME;|--name|" {
		t.Errorf("the arguments arrived as %q", words)
	}
	c.Shell("worker-1", "touch /usr/bin/from-a-node").Fails(t, "Read-only")
	c.Shell("worker-1", "ls "+harness.Scratch()).Fails(t, "No such file")
	c.Shell("worker-1", "mkdir -p /usr/local/bin /usr/libexec/kubernetes/plugin && test -w /proc/sys/net/ipv4/ip_forward && ! test -w /proc/sys/vm/swappiness").OK(t)
	c.Shell("worker-9", "true").Fails(t, `no node "worker-9"`, "worker-1, worker-2")

	harness.Must(t, harness.Contains(c.Raftup("node", "logs", "worker-1").OK(t), "kubelet | "))
	if lines := c.Raftup("node", "logs", "control-plane", "etcd", "--tail", "2").OK(t); strings.Count(lines, "\n") != 1 {
		t.Errorf("--tail 2 printed %q", lines)
	}
	c.Raftup("node", "logs", "worker-1", "etcd").Fails(t, `no log of "etcd"`, "kubelet")
}

func TestPodsGetIsolationFeatures(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	pod := harness.Pod(c.Namespace(t), "confined", "worker-2", harness.Idle)
	pod.Spec.HostUsers = new(false)
	pod.Spec.SecurityContext = &corev1.PodSecurityContext{SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}}
	pod = c.RunPod(t, pod)
	if got := c.Exec(pod, `awk '/^Seccomp:/ {print $2}' /proc/1/status; awk '{print $2 != 0}' /proc/1/uid_map`).OK(t); got != "2\n1" {
		t.Errorf("want a seccomp filter and a root that is not the host's, got %q", got)
	}
}
