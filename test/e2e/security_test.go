package e2e

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

func credentialsOf(c *harness.Cluster, node string) identity.CredentialsDir {
	return identity.CredentialsDir(c.Folder.Node(node).Path(nodefs.CredentialsDir))
}

func clientWith(c *harness.Cluster, pair string) kubernetes.Interface {
	config := rest.AnonymousClientConfig(c.REST)
	config.CertFile, config.KeyFile = pair, pair
	return kubernetes.NewForConfigOrDie(config)
}

func TestComponentsHaveOnlyTheirOwnRights(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	wantForbidden := func(what string, err error) {
		t.Helper()
		if !apierrors.IsForbidden(err) {
			t.Errorf("%s: want Forbidden, got %v", what, err)
		}
	}
	worker, controlPlane := credentialsOf(c, "worker-1"), credentialsOf(c, "control-plane")
	for _, pair := range []string{
		"", worker.Pair(identity.ForKubelet), worker.Pair(identity.ForProxy), worker.Pair(identity.ForAgent),
		controlPlane.Pair(identity.ForScheduler), controlPlane.Pair(identity.ForSigner), controlPlane.Pair(identity.ForKubeletClient),
	} {
		_, err := clientWith(c, pair).CoreV1().Secrets("kube-system").List(t.Context(), metav1.ListOptions{})
		wantForbidden("listing Secrets with "+pair, err)
	}

	label := func(node, key string) error {
		patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: "x"}}}`, key)
		_, err := clientWith(c, worker.Pair(identity.ForKubelet)).CoreV1().Nodes().
			Patch(t.Context(), node, types.MergePatchType, patch, metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	harness.Must(t, label("worker-1", "example.com/own"))
	wantForbidden("labelling another node", label("worker-2", "example.com/own"))
	wantForbidden("giving itself a role", label("worker-1", "node-role.kubernetes.io/control-plane"))
	wantForbidden("deleting a Host", clientWith(c, worker.Pair(identity.ForAgent)).CoreV1().RESTClient().
		Delete().AbsPath("/apis/raftup.dev/v1/hosts/worker-1").Param("dryRun", metav1.DryRunAll).Do(t.Context()).Error())
}

func TestNodeServersCheckTheirCallers(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	pid, err := c.Folder.Sandbox("worker-2").PID()
	harness.Must(t, err)
	network, err := netns.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	harness.Must(t, err)
	defer network.Close()
	trusted, err := pki.LoadPool(credentialsOf(c, "worker-2").Authority())
	harness.Must(t, err)
	get := func(port int, certificates ...tls.Certificate) (status int, err error) {
		var conn *tls.Conn
		address := fmt.Sprintf("%s:%d", c.Spec(t).Nodes[1].Address, port)
		if err := network.Do(func() (err error) {
			conn, err = tls.Dial("tcp", address, &tls.Config{RootCAs: trusted, Certificates: certificates})
			return err
		}); err != nil {
			return 0, err
		}
		defer conn.Close()
		var version string
		_, writeErr := fmt.Fprint(conn, "GET /pods HTTP/1.0\r\n\r\n")
		_, err = fmt.Fscan(conn, &version, &status)
		return status, errors.Join(writeErr, err)
	}
	otherAgent, err := pki.LoadPair(credentialsOf(c, "worker-2").Pair(identity.ForAgent))
	harness.Must(t, err)

	if status, err := get(10250); status != http.StatusUnauthorized {
		t.Errorf("the kubelet answered a stranger with %d, %v", status, err)
	}
	if status, err := get(10250, *otherAgent); status != http.StatusForbidden {
		t.Errorf("the kubelet answered another node with %d, %v", status, err)
	}
	if status, err := get(nodefs.AgentPort, *otherAgent); status != 0 || !strings.Contains(err.Error(), "bad certificate") {
		t.Errorf("the agent answered another node with %d, %v", status, err)
	}
}

func TestEtcdAndAPIListenOnlyWhereTheyMust(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	sockets := c.Shell("control-plane", "ss -Hltnp").OK(t)
	if !strings.Contains(sockets, "kube-apiserver") || strings.Contains(sockets, "etcd") {
		t.Errorf("want the API server and not etcd on a TCP port:\n%s", sockets)
	}
	pod := harness.Pod(c.Namespace(t), "on-host-network", "control-plane", "! grep '@.*etcd' /proc/net/unix && ! test -e "+nodefs.RunDir)
	pod.Spec.HostNetwork, pod.Spec.RestartPolicy = true, corev1.RestartPolicyNever
	if pod = c.AwaitPod(t, c.CreatePod(t, pod), harness.Ended); pod.Status.Phase != corev1.PodSucceeded {
		t.Errorf("a pod can see a socket of etcd's: %s", c.Logs(t, pod))
	}

	port := c.Spec(t).API.Port
	listeners := harness.Run(exec.Command("ss", "-Hltn", fmt.Sprint("sport = :", port))).OK(t)
	if fields := strings.Fields(listeners); len(fields) != 5 || fields[3] != fmt.Sprint("127.0.0.1:", port) {
		t.Errorf("want the API on 127.0.0.1 alone:\n%s", listeners)
	}
}

func TestKeysAreForRootAloneAsRoot(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	if info, err := os.Stat(c.Folder.Dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the cluster's folder: %v, %v", info.Mode(), err)
	}
	keys := 0
	for _, root := range []string{c.Folder.Kubeconfig(), c.Folder.AuthorityDir(), string(credentialsOf(c, "control-plane")), string(credentialsOf(c, "worker-1"))} {
		harness.Must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
			if content, _ := os.ReadFile(path); bytes.Contains(content, []byte("PRIVATE KEY")) || bytes.Contains(content, []byte("client-key-data")) {
				keys++
				if info.Mode().Perm() != 0o600 {
					t.Errorf("%s has mode %v", path, info.Mode())
				}
			}
			return err
		}))
	}
	if keys < 15 {
		t.Errorf("found only %d keys", keys)
	}
	c.Shell("worker-1", "ls "+nodefs.AuthorityDir).Fails(t, "No such file")
}

func TestLinksInANodeLeadNowhereOnTheHost(t *testing.T) {
	t.Parallel()
	c := harness.Create(t, "--workers", "1", "--disable", "operator,metrics-server")
	c.Raftup("node", "stop", "worker-1").OK(t)
	node, host := c.Folder.Node("worker-1"), t.TempDir()
	private := filepath.Join(host, "records", "kubelet.log")
	harness.Must(t, disk.WriteFile(private, []byte("the host's own"), 0o600))
	link := func(inside, target string) {
		harness.Must(t, errors.Join(os.RemoveAll(node.Path(inside)), os.Symlink(target, node.Path(inside))))
	}

	link(nodefs.LogDir+"/kubelet.log", private)
	if shown := c.Raftup("node", "logs", "worker-1", "kubelet"); strings.Contains(shown.Stdout, "host's own") {
		t.Error(shown)
	}
	link(nodefs.LogDir, filepath.Dir(private))
	c.Raftup("node", "logs", "worker-1", "kubelet").Fails(t, "symbolic link")
	link(nodefs.StateDir, host)
	c.Raftup("node", "start", "worker-1").Fails(t, "symbolic link")
	c.Raftup("delete").OK(t)
	if left := harness.Run(exec.Command("find", host, "-type", "f")).OK(t); left != private {
		t.Errorf("the host's folder now holds %q", left)
	}
}
