package e2e

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/test/harness"
)

func ownerOf(t *testing.T, path string) int {
	t.Helper()
	var info syscall.Stat_t
	harness.Must(t, syscall.Lstat(path, &info))
	return int(info.Uid)
}

func TestPodsOfAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	harness.Must(t, os.Chmod(folder, 0o777))
	c := harness.Create(t, "--mount", folder+":/shared", "--cpus", "1", "--disable", "metrics-server,operator")
	namespace := c.Namespace(t)
	writer := func(name string, security corev1.SecurityContext) *corev1.Pod {
		pod := harness.Pod(namespace, name, "", "touch /shared/"+name+"; "+harness.Idle)
		pod.Spec.Volumes = []corev1.Volume{{Name: "shared", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/shared"}}}}
		pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "shared", MountPath: "/shared"}}
		pod.Spec.Containers[0].SecurityContext = &security
		return c.CreatePod(t, pod)
	}
	privileged, other := writer("privileged", corev1.SecurityContext{Privileged: new(true)}), writer("other", corev1.SecurityContext{RunAsUser: new(int64(1000000))})
	hog := harness.Pod(namespace, "hog", "", "exec dd if=/dev/zero of=/dev/null bs=100M count=1")
	hog.Spec.RestartPolicy, hog.Spec.Containers[0].Resources.Limits = corev1.RestartPolicyNever, corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("48Mi")}
	busy := harness.Pod(namespace, "busy", "", "timeout 300 yes >/dev/null & "+harness.Idle)
	busy.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}
	hog, busy = c.CreatePod(t, hog), c.CreatePod(t, busy)

	c.AwaitOutput(t, privileged, "ls /shared", "other\nprivileged")
	c.Exec(privileged, "mount -t tmpfs none /tmp && ip link add probe type bridge").OK(t)
	if got := ownerOf(t, folder+"/privileged"); got != harness.Developer.ID {
		t.Errorf("what a pod wrote as root belongs to %d", got)
	}
	if got, want := ownerOf(t, folder+"/"+other.Name), harness.Developer.FirstID+1000000-1; got != want {
		t.Errorf("what a pod wrote as user 1000000 belongs to %d, want %d", got, want)
	}
	// Each container has a keyring of its own, which does not count against the user's 200.
	keyrings := 0
	for line := range strings.Lines(harness.Run(exec.Command("cat", "/proc/key-users")).OK(t)) {
		var id int
		if _, err := fmt.Sscanf(line, "%d:", &id); err == nil && id >= harness.Developer.FirstID && id < harness.Colleague.FirstID {
			keyrings++
		}
	}
	if keyrings < 4 {
		t.Errorf("only %d of the user's subordinate ids have a keyring", keyrings)
	}
	if code := c.AwaitExitCode(t, hog); code != 137 {
		t.Errorf("a pod above its memory limit ended with %d", code)
	}
	c.AwaitOutput(t, busy, `cat /sys/fs/cgroup/cpu.stat /sys/fs/cgroup/cpu*/cpu.stat 2>/dev/null | grep -q '^nr_throttled [1-9]' && echo throttled`, "throttled")
}

func TestWhatNeedsRootIsRefused(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	namespace := c.Namespace(t)
	const allow = "net.ipv4.ip_unprivileged_port_start=80"
	name := harness.NewName(t)
	harness.Raftup("create", "--name", name, "--port", "443:30443").Fails(t, "127.0.0.1:443/tcp", "from 1024 up", allow)
	harness.Raftup("status", "--name", name).Fails(t, "no cluster")
	c.Raftup("port", "add", "80:30080").Fails(t, allow)

	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: none}], `
	for manifest, reason := range map[string]string{
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c}, spec: {storageClassName: sized, accessModes: [ReadWriteOnce], resources: {requests: {storage: 16Mi}}}}`: "use the class standard",
		`{apiVersion: v1, kind: PersistentVolume, metadata: {name: v}, spec: {accessModes: [ReadWriteMany], capacity: {storage: 1Gi}, nfs: {server: files, path: /}}}`:              "--mount",
		pod + `volumes: [{name: v, nfs: {server: files, path: /}}]}}`:                              "--mount",
		pod + `hostUsers: false, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}`: "read-only",
	} {
		c.Apply(namespace, manifest).Fails(t, reason, "sudo")
	}
	harness.Eventually(t, "a hard size to be refused", func() error {
		return harness.Contains(c.Raftup("volume", "create", "hard", "-n", namespace, "--plugin", "ext4", "--size", "16Mi", "--timeout", "10s").Stderr, "loop device")
	})
	if left := c.Kubectl("get", "pods,pvc,hostvolumes", "-n", namespace, "-o", "name").OK(t); left != "" {
		t.Errorf("the refusals left %s", left)
	}
}

// This changes a setting of the tests' network, so it does not run in parallel.
func TestLoadBalancerOnPort80(t *testing.T) {
	c, host := harness.Shared(t), testnet.Host(t)
	pod := harness.Pod(c.Namespace(t), "echo", "worker-1", harness.Idle)
	network := echoPod(t, c, pod)
	service := createEchoService(t, c, echoService(pod, "web", corev1.ServiceTypeLoadBalancer, 80))
	address := awaitIngress(t, c, service)
	awaitEcho(t, network, address+":80")

	const setting = "net.ipv4.ip_unprivileged_port_start=80"
	publish := fmt.Sprintf("raftup port add --name %s 8080:%d/tcp", c.Name, service.Spec.Ports[0].NodePort)
	for _, advice := range []string{setting, publish} {
		harness.Must(t, harness.Contains(c.Raftup("status").OK(t), advice))
		harness.Eventually(t, "an event", func() error {
			events, err := c.Client.CoreV1().Events(pod.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=HostPortNeedsRoot"})
			harness.Must(t, err)
			return harness.Contains(fmt.Sprint(events.Items), advice)
		})
	}
	harness.Raftup(strings.Fields(publish)[1:]...).OK(t)
	t.Cleanup(func() { c.Raftup("port", "remove", "8080").OK(t) })
	harness.Must(t, testnet.Exchange(testnet.Dial(t, host, "tcp", netip.MustParseAddrPort("127.0.0.1:8080")), "raft"))

	allowPortsFrom(t, 80)
	awaitEcho(t, host, address+":80")
	harness.Eventually(t, "the warning to go", func() error {
		if status := c.Raftup("status").OK(t); strings.Contains(status, setting) {
			return errors.New(status)
		}
		return nil
	})
}

// allowPortsFrom lowers the first port for ordinary users, in the tests' own network.
func allowPortsFrom(t *testing.T, port int) {
	const setting = "/proc/sys/net/ipv4/ip_unprivileged_port_start"
	harness.Must(t, os.WriteFile(setting, fmt.Append(nil, port), 0))
	t.Cleanup(func() { harness.Must(t, os.WriteFile(setting, []byte("1024"), 0)) })
}

// An ordinary user's keeper cannot return a thread to the host's network, so each connection ends one.
func TestManyConnectionsLeakNothing(t *testing.T) {
	t.Parallel()
	c := harness.Create(t, "--port", fmt.Sprint("18090:", echoPort), "--disable", "metrics-server,operator")
	pod := harness.Pod(c.Namespace(t), "echo", "", harness.Idle)
	pod.Spec.HostNetwork = true
	echoPod(t, c, pod)
	keeper, err := c.Folder.Keeper().PID()
	harness.Must(t, err)
	count := func(what string) int {
		entries, err := os.ReadDir(filepath.Join("/proc", fmt.Sprint(keeper), what))
		harness.Must(t, err)
		return len(entries)
	}
	threads, descriptors := count("task"), count("fd")
	for range 10000 {
		conn, err := net.Dial("tcp", "127.0.0.1:18090")
		harness.Must(t, err)
		harness.Must(t, testnet.Exchange(conn, "raft"))
		conn.Close()
	}
	// Go keeps a few idle threads, and pipes for splicing until its collector has run.
	harness.Eventually(t, "the keeper to let go", func() error {
		if count("task") > threads+10 || count("fd") > descriptors+20 {
			return fmt.Errorf("it has %d threads and %d descriptors, and had %d and %d", count("task"), count("fd"), threads, descriptors)
		}
		return nil
	})
}
