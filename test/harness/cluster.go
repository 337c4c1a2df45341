package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

// Cluster is a running cluster, reached as its administrator.
type Cluster struct {
	Name   string
	Folder home.Cluster
	REST   *rest.Config
	Client kubernetes.Interface

	loadBusybox func() error
}

var shared = sync.OnceValues(func() (*Cluster, error) {
	if err := Raftup("create", "--name", "shared", "--workers", "2").Err(); err != nil {
		return nil, err
	}
	return attach("shared")
})

// Shared returns the cluster that tests share: control-plane, worker-1 and
// worker-2. A test keeps to its own namespace there, and stops nothing.
func Shared(t testing.TB) *Cluster {
	t.Helper()
	cluster, err := shared()
	Must(t, err)
	return cluster
}

var clusterCount atomic.Int32

// NewName returns an unused cluster name. A cluster of that name is deleted when the test ends.
func NewName(t testing.TB) string {
	// The run's number keeps cgroup names apart from those of another run.
	run := Scratch()[len(Scratch())-4:]
	name := fmt.Sprintf("test-%s-%d", run, clusterCount.Add(1))
	t.Cleanup(func() { Raftup("delete", "--name", name).OK(t) })
	return name
}

// Create makes a cluster for this test alone, with further arguments of create.
func Create(t testing.TB, args ...string) *Cluster {
	t.Helper()
	name := NewName(t)
	Raftup(append([]string{"create", "--name", name}, args...)...).OK(t)
	return Attach(t, name)
}

// Attach connects to a cluster that the test has created itself.
func Attach(t testing.TB, name string) *Cluster {
	t.Helper()
	cluster, err := attach(name)
	Must(t, err)
	t.Cleanup(func() { cluster.describeFailure(t, "") })
	return cluster
}

func attach(name string) (*Cluster, error) {
	c := &Cluster{Name: name, Folder: Home().Cluster(name)}
	var err error
	if c.REST, err = clientcmd.BuildConfigFromFlags("", c.Folder.Kubeconfig()); err != nil {
		return nil, err
	}
	c.REST.QPS = -1
	c.loadBusybox = sync.OnceValue(func() error {
		archive, err := busyboxArchive()
		if err != nil {
			return err
		}
		return c.Raftup("load-image", archive).Err()
	})
	c.Client, err = kubernetes.NewForConfig(c.REST)
	return c, err
}

// Reattach reads the cluster's kubeconfig again, after it has changed.
func (c *Cluster) Reattach(t testing.TB) {
	t.Helper()
	again, err := attach(c.Name)
	Must(t, err)
	c.REST, c.Client = again.REST, again.Client
}

// Command prepares a run of raftup on this cluster.
func (c *Cluster) Command(args ...string) *exec.Cmd {
	cmd := Command(args...)
	cmd.Env = append(cmd.Environ(), "RAFTUP_NAME="+c.Name)
	return cmd
}

// Raftup runs raftup on this cluster.
func (c *Cluster) Raftup(args ...string) Result { return Run(c.Command(args...)) }

// Kubectl runs the built-in kubectl.
func (c *Cluster) Kubectl(args ...string) Result {
	return c.Raftup(append([]string{"kubectl"}, args...)...)
}

// Apply runs kubectl apply on a manifest.
func (c *Cluster) Apply(namespace, manifest string) Result {
	cmd := c.Command("kubectl", "apply", "--namespace", namespace, "-f", "-")
	cmd.Stdin = strings.NewReader(manifest)
	return Run(cmd)
}

// Shell runs a shell script in a node.
func (c *Cluster) Shell(node, script string) Result {
	return c.Raftup("node", "shell", node, "--", "sh", "-c", script)
}

// Spec is the cluster's stored description.
func (c *Cluster) Spec(t testing.TB) *spec.Cluster {
	t.Helper()
	cluster, err := c.Folder.Load()
	Must(t, err)
	return cluster
}

// Namespace makes a namespace that is ready for pods, and is deleted when the test ends.
func (c *Cluster) Namespace(t testing.TB) string {
	t.Helper()
	namespaces := c.Client.CoreV1().Namespaces()
	namespace, err := namespaces.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
	Must(t, err)
	t.Cleanup(func() {
		c.describeFailure(t, namespace.Name)
		_ = namespaces.Delete(context.Background(), namespace.Name, metav1.DeleteOptions{}) // The cluster may be gone.
	})
	Eventually(t, "the namespace's ServiceAccount", func() error {
		_, err := c.Client.CoreV1().ServiceAccounts(namespace.Name).Get(t.Context(), "default", metav1.GetOptions{})
		return err
	})
	return namespace.Name
}

// Kill sends SIGKILL to a program, such as c.Folder.Keeper() or
// c.Folder.Node("worker-1").Program("agent"), and waits until it is gone.
func Kill(t testing.TB, program process.Record) {
	t.Helper()
	Eventually(t, program.Name+" to run", func() error {
		handle, err := program.Open()
		if err == nil {
			handle.Close()
		}
		return err
	})
	Must(t, program.Stop(t.Context(), syscall.SIGKILL))
}

// DecodeJSON parses what a successful command printed.
func DecodeJSON[T any](t testing.TB, result Result) (value T) {
	t.Helper()
	Must(t, json.Unmarshal([]byte(result.OK(t)), &value))
	return value
}

// describeFailure logs a namespace's pods and events, or with none the cluster's state, if the test has failed.
func (c *Cluster) describeFailure(t testing.TB, namespace string) {
	if !t.Failed() {
		return
	}
	scope := []string{"--namespace", namespace}
	if namespace == "" {
		scope = []string{"--all-namespaces"}
		t.Log(c.Raftup("status"))
		t.Log("the keeper's log:\n" + strings.Join(c.Folder.Keeper().Tail(20), "\n"))
	}
	t.Log(c.Kubectl(slices.Concat([]string{"get", "pods", "-o", "wide"}, scope)...))
	t.Log(c.Kubectl(slices.Concat([]string{"get", "events", "--field-selector", "type=Warning"}, scope)...))
}
