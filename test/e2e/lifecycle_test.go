package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/test/harness"
)

func stateOf(t *testing.T, c *harness.Cluster) cluster.Status {
	t.Helper()
	return harness.DecodeJSON[cluster.Status](t, c.Raftup("status", "-o", "json"))
}

// expireKubeconfig gives every user in the file a certificate that ran out a year ago.
func expireKubeconfig(t *testing.T, c *harness.Cluster, path string) {
	authority, err := identity.AuthorityDir(c.Folder.AuthorityDir()).Cluster()
	harness.Must(t, err)
	old, err := authority.Issue(pki.Subject{User: identity.Admin, Groups: []string{identity.AdminGroup}}, time.Now().AddDate(-2, 0, 0), identity.AdminLifetime)
	harness.Must(t, err)
	config, err := clientcmd.LoadFromFile(path)
	harness.Must(t, err)
	for _, user := range config.AuthInfos {
		user.ClientCertificateData, user.ClientKeyData = old.Certificate, old.Key
	}
	harness.Must(t, clientcmd.WriteToFile(*config, path))
}

func TestStopAndStart(t *testing.T) {
	t.Parallel()
	kubeconfig, port, data := filepath.Join(t.TempDir(), "config"), "18631", t.TempDir()
	c := harness.Create(t, "--workers", "1", "--kubeconfig", kubeconfig, "--port", port+":30080", "--mount", data+":/data", "--disable", "operator,metrics-server")
	pod := harness.Pod("default", "keeps", "worker-1", "trap 'echo ended >> /data/log; exit' TERM; echo began >> /data/log; httpd -f -p 80 -h /data & wait")
	pod.Spec.TerminationGracePeriodSeconds = new(int64(30))
	pod.Spec.Containers[0].ImagePullPolicy = corev1.PullNever
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}}}}
	c.RunPod(t, pod)
	c.Kubectl("create", "service", "nodeport", "keeps", "--tcp=80:80", "--node-port=30080").OK(t)
	c.Kubectl("label", "configmap", "coredns", "-n", "kube-system", "k8s-app=edited", "--overwrite").OK(t)
	before := c.Spec(t)
	requireServing := func(wantLog string) {
		t.Helper()
		harness.Eventually(t, "the pod behind the published port", func() error {
			return harness.Contains(harness.Run(exec.Command("timeout", "3", "busybox", "wget", "-qO-", "http://127.0.0.1:"+port+"/log")).Stdout, wantLog)
		})
		kubectl := &exec.Cmd{Path: harness.Executable(), Args: []string{"kubectl", "--kubeconfig", kubeconfig, "get", "configmap", "coredns", "-n", "kube-system", "--show-labels"}}
		harness.Must(t, harness.Contains(harness.Run(kubectl).OK(t), "k8s-app=edited"))
		if diff := cmp.Diff(fmt.Sprint(before), fmt.Sprint(c.Spec(t))); diff != "" {
			t.Errorf("the cluster's description has changed:\n%s", diff)
		}
	}
	requireServing("began\n")

	running := findTraces(t, c)
	running.paths = running.paths[:len(running.paths)-1] // All but the cluster's folder.
	c.Raftup("stop").OK(t)
	running.requireGone(t)
	c.Raftup("stop").OK(t)
	if state := stateOf(t, c).State; state != cluster.Stopped {
		t.Errorf("the cluster is %s", state)
	}
	c.Kubectl("get", "nodes").Fails(t, "is stopped", "raftup start")
	c.Raftup("node", "add").Fails(t, "is stopped")

	squatter, err := net.Listen("tcp", "127.0.0.1:"+port)
	harness.Must(t, err)
	c.Raftup("start").Fails(t, port)
	squatter.Close()

	// A port whose address has gone holds up neither the start nor the other ports.
	roaming := func(verb string) {
		testnet.IP(t, testnet.Host(t), "address "+verb+" 192.0.2.77/32 dev lo")
	}
	roaming("add")
	c.Raftup("port", "add", "192.0.2.77:18632:30080").OK(t)
	roaming("del")
	before = c.Spec(t)

	// Meanwhile two years pass, and the host gets another address, inside the cluster's own range.
	ageCertificates(t, c, "control-plane", identity.AllPurposes(), 730*24*time.Hour)
	ageCertificates(t, c, "worker-1", identity.NodePurposes, 730*24*time.Hour)
	expireKubeconfig(t, c, kubeconfig)
	expireKubeconfig(t, c, c.Folder.Kubeconfig())
	address := before.ControlPlane().Address.String() + "/32"
	testnet.IP(t, testnet.Host(t), "address add "+address+" dev lo")
	started := c.Raftup("start")
	harness.Must(t, errors.Join(started.Err(), harness.Contains(started.Stderr, "192.0.2.77:18632/tcp stays closed")))
	requireServing("began\nended\nbegan\n")
	roaming("add")
	defer roaming("del")
	harness.Eventually(t, "the port to open with its address", func() error {
		return harness.Run(exec.Command("timeout", "3", "busybox", "wget", "-qO-", "http://192.0.2.77:18632/log")).Err()
	})
	testnet.IP(t, testnet.Host(t), "address del "+address+" dev lo")

	// Crashes before a reboot do not count against the start after it.
	for range 3 {
		harness.Kill(t, c.Folder.Node("worker-1").Program("kube-proxy"))
	}
	pidOf(t, c.Folder.Node("worker-1").Program("kube-proxy"))
	harness.Kill(t, c.Folder.Init())
	c.Raftup("start").OK(t)
	requireServing("began\nended\nbegan\nbegan\n")
	c.Raftup("start").OK(t)
}

func TestRemoveOnStop(t *testing.T) {
	t.Parallel()
	args := []string{"--rm", "--disable", "coredns,operator,metrics-server"}
	c := harness.Create(t, args...)
	// One that stopped unasked, as at a reboot, gives way to a new one.
	harness.Kill(t, c.Folder.Init())
	c.Raftup(append([]string{"create"}, args...)...).OK(t)
	c.Raftup("stop").OK(t)
	requireNoCluster(t, c.Name)
}

func TestNewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	state := t.TempDir()
	description := filepath.Join(state, "clusters", "dev", "cluster.json")
	harness.Must(t, os.MkdirAll(filepath.Dir(description), 0o700))
	harness.Must(t, os.WriteFile(description, []byte(`{"formatVersion": 99}`), 0o600))
	for command := range strings.FieldsSeq("start status delete") {
		cmd := harness.Command(command)
		cmd.Env = append(cmd.Environ(), "RAFTUP_HOME="+state)
		harness.Run(cmd).Fails(t, "format 99", "use a newer raftup")
	}
	_, err := os.Stat(description)
	harness.Must(t, err)
}
