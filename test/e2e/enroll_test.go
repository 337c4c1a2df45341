package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/workflow/enroll"
	"raftup.dev/raftup/test/harness"
)

// fleet is a cluster with one machine of each kind, and a web server on every node.
type fleet struct {
	*harness.Cluster
	lab       *harness.Lab
	namespace string
	machines  map[string]*harness.Machine
	pods      map[string]*corev1.Pod
}

const (
	servesFiles = "echo started; mkdir /tmp/www; hostname >/tmp/www/name; head -c 10000000 /dev/urandom >/tmp/www/large; httpd -p 8080 -h /tmp/www; " + harness.Idle
	// machineState shows what enrolment may change, and unenroll has to put back.
	machineState = `find /opt /etc /var /run /root -xdev ! -name 'sshd*' ! -path '/run/mount*' ! -path '/run/sudo*' ! -path '/var/lib/sudo*' | sort; cut -d' ' -f2 /proc/mounts; nft --stateless list ruleset
		ip -br link | cut -d' ' -f1; ip -4 route show table all; cat /proc/sys/net/ipv4/ip_forward /proc/sys/kernel/panic; find /sys/fs/cgroup -name 'kubepods*'
		ls -l /proc/[0-9]*/exe 2>/dev/null | grep -e /opt/ -e pause -e busybox; true`
)

func isAsItWas(machine *harness.Machine, before string) error {
	result := machine.Shell(machineState)
	was, is := sets.New(strings.Split(before, "\n")...), sets.New(strings.Split(strings.TrimSpace(result.Stdout), "\n")...)
	if !was.Equal(is) {
		return fmt.Errorf("%s has lost %q and gained %q", machine.Name, sets.List(was.Difference(is)), sets.List(is.Difference(was)))
	}
	return result.Err()
}

func TestEnrollAsRoot(t *testing.T) {
	c, lab := harness.Create(t), harness.NewLab(t)
	office, narrow := lab.Subnet(t, "198.18.1", 1500), lab.Subnet(t, "198.18.2", 1400)
	jump := lab.Machine(t, "jump", office, 2)
	f := &fleet{Cluster: c, lab: lab, namespace: c.Namespace(t), pods: map[string]*corev1.Pod{}, machines: map[string]*harness.Machine{
		"ash":    lab.Machine(t, "ash", office, 11),
		"birch":  lab.Machine(t, "birch", office, 12),
		"hidden": lab.Machine(t, "hidden", lab.SubnetBehind(t, jump, "192.168.77"), 10),
		"narrow": lab.Machine(t, "narrow", narrow, 10),
	}}
	// For this machine it is the hub that is behind NAT: it can only answer.
	f.machines["narrow"].Shell(`nft 'table ip wall { chain out { type filter hook output priority 0; meta l4proto udp ip daddr 198.18.0.0/16 ct state new drop; }; }'`).OK(t)
	f.machines["ash"].Shell("echo 0 >/proc/sys/kernel/panic").OK(t)
	// Each of these forwards nothing by default: ash has a firewall, and birch what Docker sets.
	f.machines["ash"].Shell(`nft 'table inet strict {
		chain in { type filter hook input priority 0; policy drop; iif lo accept; ct state established accept; tcp dport 22 accept; }
		chain pass { type filter hook forward priority 0; policy drop; }; }'`).OK(t)
	f.machines["birch"].Shell("iptables -P FORWARD DROP").OK(t)
	ufw, err := os.ReadFile("testdata/ufw-reject.rules")
	harness.Must(t, err)
	f.machines["hidden"].Shell("iptables-restore <<'END'\n" + string(ufw) + "END").OK(t)
	untouched := f.machines["ash"].Shell(machineState).OK(t)

	inventory := filepath.Join(t.TempDir(), "machines.txt")
	harness.Must(t, os.WriteFile(inventory, []byte("\uFEFF# The lab\r\nadmin@ash pool=gpu label=rack=1\r\nguarded@birch\r\n"+
		"hidden taint=far=true:NoSchedule # through jump\r\nnarrow\r\n"), 0o644))
	enrollAll := func(t *testing.T, want enroll.Outcome) {
		cmd := lab.Enroll(c, "--inventory", inventory, "--sudo-password-stdin", "-o", "json")
		cmd.Stdin = strings.NewReader(harness.SudoPassword + "\n")
		results := harness.DecodeJSON[[]enroll.Result](t, harness.Run(cmd))
		for _, result := range results {
			if result.Outcome != want || len(results) != len(f.machines) {
				t.Fatalf("want %s, got %+v", want, results)
			}
		}
	}
	enrollAll(t, enroll.Enrolled)
	for _, node := range []string{"control-plane", "ash", "birch", "hidden", "narrow"} {
		f.pods[node] = c.CreatePod(t, harness.Pod(f.namespace, "on-"+node, node, servesFiles))
		c.Kubectl("expose", "pod", "on-"+node, "--name", "web-"+node, "--namespace", f.namespace, "--port", "80", "--target-port", "8080", "--type", "NodePort").OK(t)
	}
	for node, pod := range f.pods {
		f.pods[node] = c.AwaitPod(t, pod, harness.Ready)
	}

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"records", f.checkRecords},
		{"traffic", f.checkTraffic},
		{"listeners", f.checkListeners},
		{"ufw", f.checkUfw},
		{"logs", f.checkLogs},
		{"again changes nothing", func(t *testing.T) { enrollAll(t, enroll.Unchanged) }},
		{"volumes and metrics", f.checkVolumeAndMetrics},
		{"recovery", f.checkRecovery},
		{"unenroll", func(t *testing.T) { f.checkUnenroll(t, untouched) }},
		{"revocation", f.checkRevocation},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

// checkListeners wants no program of the node to take connections from the machine's own network.
func (f *fleet) checkListeners(t *testing.T) {
	own := f.Spec(t).Machine("birch").Address.String()
	listeners := f.machines["birch"].Shell("ss -Hltn 'sport != :22' | awk '{ print $4 }'").OK(t)
	harness.Must(t, harness.Contains(listeners, own+":10256"))
	for address := range strings.FieldsSeq(listeners) {
		if !strings.HasPrefix(address, own+":") && !strings.HasPrefix(address, "127.0.0.1:") {
			t.Errorf("a program listens on %s", address)
		}
	}
}

// checkUfw wants `ufw default reject incoming` to hold for all but the node's own traffic, which has passed by now.
func (f *fleet) checkUfw(t *testing.T) {
	closed := testnet.Echo(t, f.machines["hidden"].Network, fmt.Sprint(f.Spec(t).Machine("hidden").Address, ":0"))
	awaitEcho(t, f.machines["hidden"].Network, closed.String())
	harness.Must(t, checkClosed(t.Context(), f.PodNetwork(t, f.pods["control-plane"]), closed))
}

// fetch waits until the pod on one node gets the name of the pod on another, through DNS and its Service.
func (f *fleet) fetch(t *testing.T, from, to string) {
	t.Helper()
	f.AwaitOutput(t, f.pods[from], "timeout 3 wget -qO- http://web-"+to+"/name", "on-"+to)
}

func (f *fleet) checkRecords(t *testing.T) {
	for _, check := range []struct{ object, path, want string }{
		{"node/ash", `{.metadata.labels.raftup\.dev/pool} {.metadata.labels.rack}`, "gpu 1"},
		{"node/hidden", "{.spec.taints[*].key}", "far"},
		{"host/ash", "{.spec.pool} {.spec.lanAddress} {.spec.site} {.status.tunnel}", "gpu 198.18.1.11 198.18.1.0/24 Connected"},
		{"host/hidden", "{.spec.site}", "192.168.77.0/24 behind 198.18.1.2"},
	} {
		harness.Eventually(t, check.object, func() error {
			return harness.Contains(f.Kubectl("get", check.object, "-o", "jsonpath="+check.path).Stdout, check.want)
		})
	}
	if cluster := f.Spec(t); cluster.Machine("narrow").MTU != 1328 || cluster.Machine("ash").MTU != 1380 {
		t.Errorf("machines = %+v", cluster.Machines)
	}
	harness.Must(t, harness.Contains(strings.Join(strings.Fields(f.Raftup("status").OK(t)), " "), "hidden worker Ready"))
	f.Raftup("node", "remove", "ash").Fails(t, "enrolled machine")
	if found := f.machines["birch"].Shell("grep -rlsF 'correct horse' /var/log /var/lib/raftup-node/*.json; true").OK(t); found != "" {
		t.Errorf("the password is in %s", found)
	}
}

func (f *fleet) checkLogs(t *testing.T) {
	harness.Must(t, harness.Contains(f.Raftup("node", "logs", "hidden").OK(t), "kubelet | I"))
	f.Raftup("node", "logs", "hidden", "etcd").Fails(t, "has no log")
	following := harness.StartBackground(t, f.Command("node", "logs", "hidden", "agent", "--follow"))
	harness.Eventually(t, "the log so far", func() error { return harness.Contains(following.Printed(), "renewed") })
	f.machines["hidden"].Shell("echo ahoy >>" + nodefs.Self.Program(nodefs.Agent).LogFile).OK(t)
	harness.Eventually(t, "a new line", func() error { return harness.Contains(following.Printed(), "ahoy") })
	system := f.RunPod(t, harness.Pod("kube-system", "talker", "hidden", "echo from afar; "+harness.Idle))
	harness.Eventually(t, "the pod's log", func() error { return harness.Contains(f.Logs(t, system), "from afar") })
	bundle := f.Raftup("support-bundle", "-")
	harness.Must(t, bundle.Err())
	files := bundleFiles(t, strings.NewReader(bundle.Stdout))
	harness.Must(t, errors.Join(harness.Contains(files["nodes/hidden/agent.log"], "ahoy"), harness.Contains(files["nodes/hidden/pods/kube-system_talker/main.log"], "from afar")))
	for name := range files {
		if strings.Contains(name, "/pods/"+f.namespace) {
			t.Errorf("the bundle has the log of a user's pod: %s", name)
		}
	}
	harness.Must(t, harness.Contains(f.Raftup("node", "shell", "ash", "--", "id", "-un").OK(t), "root"))
}

func (f *fleet) checkTraffic(t *testing.T) {
	for from := range f.pods {
		for to := range f.pods {
			f.fetch(t, from, to)
		}
		if logs := f.Logs(t, f.pods[from]); logs != "started" {
			t.Errorf("the log on %s is %q", from, logs)
		}
	}
	for _, pair := range [][2]string{{"ash", "birch"}, {"control-plane", "narrow"}, {"narrow", "control-plane"}, {"hidden", "narrow"}, {"narrow", "ash"}} {
		want := f.Exec(f.pods[pair[1]], "md5sum </tmp/www/large").OK(t)
		if got := f.Exec(f.pods[pair[0]], "timeout 60 wget -qO- http://"+f.pods[pair[1]].Status.PodIP+":8080/large | md5sum").OK(t); got != want {
			t.Errorf("%s got a damaged file from %s", pair[0], pair[1])
		}
	}
	// A NodePort on a machine's LAN address, from a pod that leaves through its own machine's NAT.
	port := f.Kubectl("get", "service", "web-hidden", "--namespace", f.namespace, "-o", "jsonpath={.spec.ports[0].nodePort}").OK(t)
	f.AwaitOutput(t, f.pods["birch"], "timeout 3 wget -qO- http://198.18.1.11:"+port+"/name", "on-hidden")
}

func (f *fleet) checkVolumeAndMetrics(t *testing.T) {
	f.Apply(f.namespace, `{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
		"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "16Mi"}}}}`).OK(t)
	pod := harness.Pod(f.namespace, "writer", "", "echo precious >/data/file; "+harness.Idle)
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "birch"}
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	f.AwaitOutput(t, f.RunPod(t, pod), "cat /data/file", "precious")
	harness.Eventually(t, "metrics", func() error { return f.Kubectl("top", "node", "hidden").Err() })
}

func (f *fleet) checkRecovery(t *testing.T) {
	ash, birch, hidden := f.machines["ash"], f.machines["birch"], f.machines["hidden"]

	// Cut off from the hub, and with a new agent, a machine still reaches its site.
	ash.Shell(`nft 'table ip cut { chain in { type filter hook input priority 0; ip saddr 198.18.1.1 drop; }; }'`).OK(t)
	ash.Shell(`for p in /proc/[0-9]*; do [ "$(tr '\0' ' ' <$p/cmdline)" = "` + nodefs.Executable + ` agent " ] && kill -9 ${p#/proc/} && echo killed; done | grep killed`).OK(t)
	f.AwaitOutput(t, f.pods["birch"], "timeout 3 wget -qO- http://"+f.pods["ash"].Status.PodIP+":8080/name", "on-ash")
	f.Exec(f.pods["control-plane"], "timeout 1 wget -qO- http://"+f.pods["ash"].Status.PodIP+":8080/name").Fails(t)
	ash.Shell("nft delete table ip cut").OK(t)

	// Meanwhile, one machine gets another address, one reboots, and the keeper crashes.
	hidden.Shell("ip address flush dev eth0 && ip address add 192.168.77.99/24 dev eth0 && ip route add default via 192.168.77.1").OK(t)
	birch.PowerOff(t)
	birch.Shell("true").Fails(t)
	birch.PowerOn(t)
	birch.Shell("ip link delete raftup0 && nft flush ruleset && " + nodefs.Executable + " machine start").OK(t)
	harness.Kill(t, f.Folder.Keeper())
	for _, node := range []string{"ash", "birch", "hidden", "narrow"} {
		f.fetch(t, "control-plane", node)
		f.fetch(t, node, "control-plane")
	}
	if pod := f.AwaitPod(t, f.pods["ash"], harness.Ready); pod.Status.ContainerStatuses[0].RestartCount != 0 {
		t.Error("the agent's restart has restarted a pod")
	}
}

func (f *fleet) checkUnenroll(t *testing.T, untouched string) {
	f.Raftup("unenroll", "ash").OK(t)
	harness.Must(t, isAsItWas(f.machines["ash"], untouched))
	f.Kubectl("get", "node/ash", "host/ash").Fails(t, `nodes "ash" not found`, `"ash" not found`)

	f.Raftup("unenroll", "birch").Fails(t, "birch", "--sudo-password-stdin", "Nothing was changed")
	result := f.Raftup("unenroll", "birch", "--ssh-user", "root")
	harness.Must(t, errors.Join(result.Err(), harness.Contains(result.Stderr, "these volumes leave the cluster with birch")))
	harness.Must(t, harness.Contains(f.machines["birch"].Shell("cat "+nodefs.StateDir+"/volumes/*/file").OK(t), "precious"))
}

// checkRevocation forces out a machine that runs on, with all its keys and certificates.
func (f *fleet) checkRevocation(t *testing.T) {
	narrow, cluster := f.machines["narrow"], f.Spec(t)
	callAPI := fmt.Sprintf("timeout 2 busybox nc %s %d </dev/null", cluster.ControlPlane().Address, nodefs.APIPort)
	narrow.Shell(callAPI).OK(t)
	oldKey := cluster.Machine("narrow").TunnelKey
	f.Raftup("unenroll", "narrow", "--ssh-port", "1").Fails(t, "narrow", "--force")
	f.Raftup("unenroll", "narrow", "--ssh-port", "1", "--force").OK(t)
	narrow.Shell(callAPI).Fails(t)
	f.Kubectl("get", "node/narrow").Fails(t, "not found")

	// Another machine gets its name and its addresses, and that lets it in no more.
	harness.Run(f.lab.Enroll(f.Cluster, "birch", "--node-name", "narrow")).OK(t)
	narrow.Shell(callAPI).Fails(t)

	// Nor is a node a way in for its neighbours, of which ash is now one.
	ash, callService := f.machines["ash"], fmt.Sprintf("timeout 2 busybox nc %s 443 </dev/null", cluster.Network.APIService())
	f.machines["birch"].Shell(callService).OK(t)
	ash.Shell(fmt.Sprintf("ip route add %s via 198.18.1.12", cluster.Network.APIService())).OK(t)
	ash.Shell(callService).Fails(t)

	harness.Run(f.lab.Enroll(f.Cluster, "narrow", "--node-name", "narrow-again")).OK(t)
	if f.Spec(t).Machine("narrow-again").TunnelKey == oldKey {
		t.Error("a revoked key is in use again")
	}
}
