package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/test/harness"
)

func withHostPath(pod *corev1.Pod, path string, kind corev1.HostPathType) *corev1.Pod {
	pod.Spec.Volumes = []corev1.Volume{{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path, Type: &kind}}}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "host", MountPath: "/host"}}
	return pod
}

func TestNodesAreLikeKinds(t *testing.T) {
	t.Parallel()
	static := helloPod("default", "static", "")
	static.APIVersion, static.Kind = "v1", "Pod"
	manifest, err := json.Marshal(static)
	harness.Must(t, err)
	dir := configFolder(t, map[string]string{"static.json": string(manifest), "kind.yaml": `
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
containerdConfigPatches:
- 'plugins."io.containerd.grpc.v1.cri".registry.mirrors."docker.io".endpoint = ["http://cache-box:5000"]'
kubeadmConfigPatches:
- '{kind: KubeletConfiguration, maxPods: 250}'
- '{kind: ClusterConfiguration, apiServer: {extraArgs: {service-account-key-file: /etc/kubernetes/pki/sa.pub, service-account-signing-key-file: /etc/kubernetes/pki/sa.key}}}'
nodes:
- extraMounts: [{hostPath: static.json, containerPath: /etc/kubernetes/manifests/static.json}, {hostPath: new/folder, containerPath: /new}]
`})
	name := harness.NewName(t)
	create := func(args ...string) harness.Result {
		cmd := harness.Command(append([]string{"create", "--name", name, "--config", "kind.yaml", "--disable", "metrics-server,operator", "-o", "json"}, args...)...)
		cmd.Dir = dir
		return harness.Run(cmd)
	}
	create("--cpus", "8000").Fails(t, "cannot have")
	dryRun := create("--dry-run")
	harness.Must(t, harness.Contains(dryRun.Stderr, `cannot resolve the mirror "http://cache-box:5000"`))
	if planned := harness.DecodeJSON[cluster.Created](t, dryRun); planned.Cluster.Nodes[0].PodRange.Bits() != 24 || planned.Server != "" {
		t.Errorf("the dry run printed %s", dryRun.Stdout)
	}
	harness.Raftup("status", "--name", name).Fails(t, "no cluster")
	if _, err := os.Stat(filepath.Join(dir, "new")); err == nil {
		t.Error("a create that made no cluster has made a folder")
	}
	created := harness.DecodeJSON[cluster.Created](t, create())
	c := harness.Attach(t, name)
	if created.Server != c.REST.Host || created.Context != "raftup-"+name {
		t.Errorf("create printed %+v", created)
	}

	harness.Eventually(t, "the static pod", func() error {
		return harness.Contains(c.Kubectl("get", "pod", "static-control-plane").Stdout, "Running")
	})
	c.Exec(c.RunPod(t, withHostPath(harness.Pod("default", "socket", "", harness.Idle), nodefs.UsualContainerdSocket, corev1.HostPathSocket)), "test -S /host").OK(t)
	c.Shell("control-plane", "kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes").OK(t)

	// A plugin in the node's folder is chained onto the pod network, as a DaemonSet would do it.
	c.Shell("control-plane", `cp /opt/raftup/bin/tuning /opt/cni/bin/chained &&
		sed -i '/"portmap"/i "type": "chained", "sysctl": {"net.core.somaxconn": "777"}}, {' /etc/cni/net.d/*.conflist`).OK(t)
	attempts := 0
	harness.Eventually(t, "a pod with the chained plugin's setting", func() error {
		attempts++
		return harness.Contains(c.Exec(c.RunPod(t, harness.Pod("default", fmt.Sprint("chained-", attempts), "", harness.Idle)), "cat /proc/sys/net/core/somaxconn").Stdout, "777")
	})

	tools := t.TempDir()
	harness.Must(t, os.WriteFile(filepath.Join(tools, "crictl"), []byte("#!/bin/sh\necho \"$1 by\" $(cat /etc/crictl.yaml)\n"), 0o755))
	shell := c.Command("node", "shell", "control-plane", "--", "sh", "-c", "crictl ps")
	shell.Env = append(shell.Env, "PATH="+tools+":"+os.Getenv("PATH"))
	harness.Must(t, harness.Contains(harness.Run(shell).OK(t), "ps by runtime-endpoint: unix://"+nodefs.UsualContainerdSocket))

	api, err := c.Folder.Node("control-plane").Program(nodefs.APIServer).Open()
	harness.Must(t, err)
	defer api.Close()
	harness.Must(t, api.Signal(syscall.SIGSTOP))
	containers := harness.DecodeJSON[[]agentapi.Container](t, c.Raftup("node", "ps", "control-plane", "-o", "json"))
	harness.Must(t, api.Signal(syscall.SIGCONT))
	if !slices.ContainsFunc(containers, func(c agentapi.Container) bool {
		return c.Pod == "socket" && c.State == "running" && c.Image == harness.Busybox
	}) {
		t.Errorf("the containers are %+v", containers)
	}
}

func TestRunningClusterTakesMountsAndHostPorts(t *testing.T) {
	t.Parallel()
	c, site := harness.Create(t, "--disable", "metrics-server,operator"), filepath.Join(t.TempDir(), "my site")
	build := func(page string) {
		harness.Must(t, os.RemoveAll(site))
		harness.Must(t, os.MkdirAll(site+"/inner", 0o755))
		harness.Must(t, os.WriteFile(site+"/page", []byte(page), 0o644))
	}
	serves := func(page string) *corev1.Pod {
		t.Helper()
		pod := c.RunPod(t, withHostPath(harness.Pod("default", page, "", harness.Idle), "/srv/site", corev1.HostPathDirectory))
		c.AwaitOutput(t, pod, "cat /host/page", page)
		return pod
	}
	c.Raftup("mount", "add", site+":/srv/site").Fails(t, "make it first")
	build("first")
	c.Raftup("mount", "add", site+":/usr").Fails(t, "the node needs")
	c.Raftup("mount", "add", site+"/page:/etc/cni").Fails(t, "control-plane")
	c.Raftup("mount", "add", site+":/srv/site:ro").OK(t)
	pod := serves("first")
	c.Exec(pod, "touch /host/new").Fails(t, "Read-only")
	if mounts := harness.DecodeJSON[[]cluster.NodeMount](t, c.Raftup("mount", "list", "-o", "json")); len(mounts) != 1 || mounts[0].Outdated {
		t.Errorf("the mounts are %+v", mounts)
	}
	build("second")
	harness.Must(t, harness.Contains(c.Raftup("status").OK(t), "has been replaced"))
	c.Raftup("mount", "add", site+":/srv/site").OK(t)
	serves("second")

	web := serveGreeting(t, "127.0.0.1:0", "hello from the host")
	fetch := fmt.Sprintf("timeout 10 wget -qO- http://%s:%d", spec.HostName, web.Port())
	c.Exec(pod, fetch).Fails(t, "refused")
	c.Raftup("port", "add", "--host-port", fmt.Sprint(web.Port())).OK(t)
	harness.Must(t, harness.Contains(c.Exec(pod, fetch).OK(t), "hello from the host"))
	c.Raftup("port", "remove", "--host-port", fmt.Sprint(web.Port())).OK(t)
	c.Exec(pod, fetch).Fails(t, "refused")

	// A pod of this cluster calls another's API with the kubeconfig for that.
	internal := harness.Shared(t).Raftup("write-config", "--internal", "--kubeconfig", "-").OK(t)
	harness.Must(t, os.WriteFile(site+"/kubeconfig", []byte(internal), 0o644))
	caller := withHostPath(harness.Pod("default", "caller", "", harness.Idle), "/", corev1.HostPathDirectory)
	c.AwaitOutput(t, c.RunPod(t, caller), "/host/opt/raftup/bin/kubectl --kubeconfig /host/srv/site/kubeconfig get nodes", "worker-2")

	// A folder that has moved keeps the cluster from starting only until the mount follows it.
	c.Raftup("stop").OK(t)
	harness.Must(t, os.Rename(site, site+" moved"))
	c.Raftup("start").Fails(t, "raftup mount")
	c.Raftup("mount", "add", site+" moved:/srv/site").OK(t)
	c.Raftup("start").OK(t)
	c.Shell("control-plane", "test -e /srv/site/page").OK(t)
	c.Raftup("mount", "remove", "/srv/site/").OK(t)
	c.Shell("control-plane", "test ! -e /srv/site/page").OK(t)
	c.Raftup("mount", "remove", "/srv/site").Fails(t, "nothing of the host's is mounted")
	_, err := os.Stat(site + " moved/page")
	harness.Must(t, err)
}

func TestExecRunsOnTheClustersNetwork(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	pod := c.RunPod(t, helloPod(c.Namespace(t), "web", "worker-2"))
	exposePod(t, c, pod, corev1.ServiceTypeClusterIP, 8080)
	for _, address := range []string{"web." + pod.Namespace, pod.Status.PodIP + ":8080"} {
		harness.Eventually(t, address, func() error {
			return harness.Contains(c.Raftup("exec", "--", "curl", "-sm5", address).Stdout, "Hello from web")
		})
	}
	kubectl := filepath.Join(t.TempDir(), "kubectl")
	harness.Must(t, os.Symlink(harness.Executable(), kubectl))
	result := c.Raftup("exec", "sh", "-c", `id -u; "$0" get node worker-1 -o name; echo "$KUBECONFIG"; exit 7`, kubectl)
	lines := strings.Fields(result.Stdout)
	if result.Code != 7 || len(lines) != 3 || lines[0] != fmt.Sprint(os.Getuid()) || lines[1] != "node/worker-1" {
		t.Fatal(result)
	}
	if _, err := os.Stat(lines[2]); err == nil {
		t.Errorf("%s has outlasted the program", lines[2])
	}
	c.Raftup("exec", "no-such-program").Fails(t, "no-such-program")
}
