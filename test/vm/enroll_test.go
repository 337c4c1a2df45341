package vm

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/workflow/enroll"
	"raftup.dev/raftup/test/harness"
)

// guestState shows what enrolment changes, and unenroll has to put back.
const guestState = `sudo sh -c 'find /opt /etc/systemd /var/lib /var/log /run -maxdepth 3 \( -name "*raftup*" -o -name "kube*" -o -name pods -o -name "cni*" \) -prune
	grep -e raftup -e kubelet /proc/mounts; ls /sys/fs/cgroup | grep kube; losetup; systemctl list-units --all --plain --no-legend "raftup*"
	nft list tables | sort; nft list table inet strict; iptables --list-rules; ip -4 route show table all; ip -br link | grep -vc docker0
	sysctl net.ipv4.ip_forward kernel.panic kernel.panic_on_oops vm.overcommit_memory; ls -l /proc/[0-9]*/exe 2>/dev/null | grep -e /opt/ -e pause; true'`

const servesName = "mkdir /tmp/www; hostname >/tmp/www/index.html; head -c 10000000 /dev/urandom >/tmp/www/large; httpd -p 8080 -h /tmp/www; "

// bareMetal is the guest, as a machine of a cluster that runs beside it.
type bareMetal struct {
	*guest
	*harness.Cluster
	// near runs in a sandbox, and far on the guest.
	near, far *corev1.Pod
	// untouched is guestState before the enrolment.
	untouched string
	// docker and job show that the guest's own work goes on undisturbed.
	docker, job string
}

func TestEnrollBesideDockerAndSlurm(t *testing.T) {
	m := &bareMetal{guest: bootGuest(t, amd64)}
	t.Log(m.run(t, "sudo /mnt/tunnel.test -test.v"))
	m.startDockerAndFirewall(t)
	m.startSlurm(t)
	m.noteNeighbours(t)
	m.untouched = m.run(t, guestState)
	m.Cluster = harness.Create(t, "--disable", "metrics-server")
	runSteps(t,
		step{"enroll", m.enroll},
		step{"traffic", m.startPods},
		step{"limits", m.checkLimits},
		step{"the agent restarts", m.restartAgent},
		step{"the firewall reloads", m.reloadFirewall},
		step{"a mounted volume grows", m.growVolume},
		step{"upgrade", m.upgrade},
		step{"reboot", m.survivesReboot},
		step{"unenroll", m.unenroll},
	)
}

func (m *bareMetal) noteNeighbours(t *testing.T) {
	m.docker, m.job = m.run(t, dockerRun), m.startJob(t)
}

func (m *bareMetal) checkNeighbours(t *testing.T) {
	t.Helper()
	m.want(t, dockerRun, m.docker)
	m.awaitDocker(t)
	m.run(t, m.job)
}

func (m *bareMetal) awaitIn(t *testing.T, pod *corev1.Pod, script, want string) {
	t.Helper()
	eventually(t, want, func() harness.Result { return m.Exec(pod, script) })
}

func (m *bareMetal) awaitField(t *testing.T, object, path, want string) {
	t.Helper()
	eventually(t, want, func() harness.Result { return m.Kubectl("get", object, "-o", "jsonpath="+path) })
}

func (m *bareMetal) enroll(t *testing.T) {
	for _, want := range []enroll.Outcome{enroll.Enrolled, enroll.Unchanged} {
		result := harness.DecodeJSON[[]enroll.Result](t, harness.Run(m.lab.Enroll(m.Cluster, "guest", "-o", "json")))[0]
		if t.Log(strings.Join(result.Changes, "\n")); result.Outcome != want {
			t.Errorf("want %s, got %+v", want, result)
		}
	}
	m.want(t, "systemctl is-enabled raftup-node; systemctl is-active raftup-node; ip -details link show raftup0 | grep -o wireguard", "enabled\nactive\nwireguard")
}

func (m *bareMetal) startPods(t *testing.T) {
	m.Apply("default", `{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
		"spec": {"storageClassName": "sized", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "16Mi"}}}}`).OK(t)
	far := harness.Pod("default", "far", "", servesName+"trap 'echo ended well >/data/farewell; exit' TERM; sleep 86400 & wait")
	far.Spec.NodeSelector, far.Spec.TerminationGracePeriodSeconds = map[string]string{corev1.LabelHostname: "guest"}, new(int64(30))
	far.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	far.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	far.Spec.SecurityContext = &corev1.PodSecurityContext{AppArmorProfile: &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeRuntimeDefault}}
	m.far, m.near = m.CreatePod(t, far), m.CreatePod(t, harness.Pod("default", "near", "control-plane", servesName+harness.Idle))
	for _, name := range []string{"near", "far"} {
		m.Kubectl("expose", "pod", name, "--name", "web-"+name, "--port", "80", "--target-port", "8080", "--type", "NodePort").OK(t)
	}
	m.checkTraffic(t)
	m.awaitIn(t, m.far, "cat /proc/self/attr/current", "cri-containerd.apparmor.d (enforce)")
	if got := m.Exec(m.near, "wget -qO- http://web-far/large | md5sum").OK(t); got != m.Exec(m.far, "md5sum </tmp/www/large").OK(t) {
		t.Error("the large file is damaged")
	}
	// The firewall still guards the other ports.
	m.run(t, "sudo systemd-run busybox httpd -f -p 8082 -h /etc")
	m.await(t, "busybox wget -qO- http://127.0.0.1:8082/hostname", "guest")
	fromOutside("8082/hostname").Fails(t)
}

func (m *bareMetal) checkTraffic(t *testing.T) {
	t.Helper()
	m.awaitIn(t, m.near, "timeout 20 wget -qO- http://web-far", "far")
	m.awaitIn(t, m.far, "timeout 20 wget -qO- http://web-near", "near")
	for _, name := range []string{"near", "far"} {
		port := m.Kubectl("get", "service", "web-"+name, "-o", "jsonpath={.spec.ports[0].nodePort}").OK(t)
		eventually(t, name, func() harness.Result { return fromOutside(port) })
	}
}

// checkLimits comes after a reload, at which systemd writes the settings of the cgroups that it knows.
func (m *bareMetal) checkLimits(t *testing.T) {
	m.run(t, "sudo systemctl daemon-reload")
	hog := harness.Pod("default", "hog", "guest", "exec dd if=/dev/zero of=/dev/null bs=100M count=1")
	hog.Spec.RestartPolicy = corev1.RestartPolicyNever
	hog.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("48Mi")}
	m.CreatePod(t, hog)
	m.awaitField(t, "pod/hog", "{.status.containerStatuses[0].state.terminated.exitCode}", "137")
	// Its sandbox ends later, and the next step compares lists of processes.
	m.await(t, "test $(pgrep -cx pause) = 1", "")
}

func (m *bareMetal) restartAgent(t *testing.T) {
	const others = "pgrep -x 'kubelet|kube-proxy|httpd|pause'"
	before := m.run(t, others)
	// The kernel's WireGuard needs no agent.
	m.run(t, "sudo systemctl stop raftup-node")
	m.checkTraffic(t)
	m.run(t, "sudo systemctl start raftup-node")
	answers := func() harness.Result { return m.Raftup("node", "logs", "guest", "agent") }
	eventually(t, "", answers)
	m.run(t, "sudo systemctl kill --kill-whom main --signal KILL raftup-node")
	m.await(t, "systemctl show --property=NRestarts raftup-node", "=1")
	eventually(t, "", answers)
	m.checkTraffic(t)
	m.want(t, others, before)
}

func (m *bareMetal) reloadFirewall(t *testing.T) {
	m.run(t, "sudo nft delete table ip raftup && sudo systemctl reload nftables")
	m.await(t, "sudo nft list table ip raftup", "masquerade")
	m.checkTraffic(t)
}

func (m *bareMetal) growVolume(t *testing.T) {
	const fill = "dd if=/dev/zero of=/data/big bs=1M count=17"
	m.Exec(m.far, "echo precious >/data/note; "+fill).Fails(t, "No space left on device")
	m.Raftup("volume", "resize", "data", "--size", "64Mi").OK(t)
	m.awaitField(t, "persistentvolumeclaim/data", "{.status.capacity.storage}", "64Mi")
	m.Exec(m.far, fill).OK(t)
	if restarts := m.Kubectl("get", "pod/far", "-o", "jsonpath={.status.containerStatuses[0].restartCount}").OK(t); restarts != "0" {
		t.Errorf("the pod has restarted %s times", restarts)
	}
}

func (m *bareMetal) upgrade(t *testing.T) {
	const pods = "pgrep -x 'httpd|pause'"
	before := m.run(t, pods)
	t.Log(harness.Run(harness.With(harness.NextRelease(t), m.Command("upgrade", "--yes"))).OK(t))
	m.want(t, pods, before)
	m.await(t, "sudo readlink /proc/$(systemctl show --value --property=MainPID raftup-node)/exe", m.Spec(t).Release)
	m.checkTraffic(t)
}

func (m *bareMetal) survivesReboot(t *testing.T) {
	m.checkNeighbours(t)
	m.reboot(t)
	m.awaitIn(t, m.far, "cat /data/note /data/farewell", "precious\nended well")
	m.checkTraffic(t)
	m.awaitDocker(t)
	m.noteNeighbours(t)
}

func (m *bareMetal) unenroll(t *testing.T) {
	m.Raftup("unenroll", "guest").OK(t)
	m.run(t, "sudo grep -rl precious "+nodefs.StateDir+" && sudo rm -r "+nodefs.StateDir)
	m.want(t, guestState, m.untouched)
	m.checkNeighbours(t)
}
