package vm

import (
	"fmt"
	"testing"

	"raftup.dev/raftup/test/harness"
)

const (
	greet = "raftup kubectl exec deployment/hello -- /hello get http://hello"
	// hostState is what a cluster leaves as it was, even while it runs.
	hostState = `sudo sh -c 'nft --stateless list ruleset 2>/dev/null; ip -4 route show table all; ip -br link; grep raftup /proc/mounts
		sysctl net.ipv4.ip_forward kernel.panic kernel.panic_on_oops vm.overcommit_memory'`
	// slowPod needs cluster DNS until it has ended.
	slowPod = `{apiVersion: v1, kind: Pod, metadata: {name: slow}, spec: {nodeName: %s, terminationGracePeriodSeconds: 600,
  volumes: [{name: data, hostPath: {path: /var/slow, type: DirectoryOrCreate}}],
  containers: [{name: main, image: %q, volumeMounts: [{name: data, mountPath: /data}], command: [sh, -c,
    "umask 077; trap 'sleep 40; nslookup kubernetes.default.svc.cluster.local && echo flushed >/data/marker; exit' TERM; echo waiting; sleep 86400 & wait"]}]}}`
)

// hosted is the guest, with a cluster of its own.
type hosted struct {
	*guest
	workers int
	// node is where the pods run.
	node string
}

// This cluster has one node, since each costs the guest minutes.
func TestClusterOnAPlainMachine(t *testing.T) {
	g := &hosted{guest: bootGuest(t, amd64), node: "control-plane"}
	runSteps(t,
		step{"refusals", g.checkRefusals},
		step{"create", g.create},
		step{"limits", g.checkLimits},
		step{"snapshot", g.checkSnapshot},
		step{"autostart", g.checkAutostart},
		step{"delete", g.delete},
	)
}

func TestClusterBesideDockerAndAFirewall(t *testing.T) {
	g := &hosted{guest: bootGuest(t, amd64), workers: 1, node: "worker-1"}
	g.startDockerAndFirewall(t)
	runSteps(t,
		step{"create", g.create},
		step{"limits", g.checkLimits},
		step{"Docker works", g.awaitDocker},
		step{"autostart", g.checkAutostart},
		step{"hub", g.checkHub},
		step{"delete", g.delete},
		step{"Docker still works", g.awaitDocker},
	)
}

func (g *hosted) checkRefusals(t *testing.T) {
	g.try("sudo /mnt/raftup create --workers 20").Fails(t, "sysctl -w fs.inotify.max_user_instances=")
	// This is how `make test` runs on such a machine.
	sealed := g.run(t, "sudo systemd-run --quiet --scope --property=Delegate=yes unshare --pid --fork --mount-proc /mnt/raftup doctor")
	harness.Must(t, harness.Contains(sealed, "v2, below the caller's cgroup"))
}

// create gives no --timeout, since the default has to do on a machine as slow as this.
func (g *hosted) create(t *testing.T) {
	g.run(t, "sudo ln -s /mnt/raftup /usr/local/bin/raftup")
	before := g.run(t, hostState)
	session := g.run(t, fmt.Sprintf("sudo raftup create --workers %d --cpus 0.5 --memory 256Mi --autostart --disable operator,metrics-server >&2 && echo $XDG_SESSION_ID", g.workers))
	g.want(t, "stat -c '%U %a' ~/.kube/config; sudo test -e /root/.kube/config || echo not in /root", "sailor 600\nnot in /root")
	harness.Must(t, harness.Contains(g.run(t, "systemctl list-units --type=scope"), "raftup cluster dev"))

	// Nothing is left of the login that made the cluster, and none of this needs root.
	g.logOut()
	g.await(t, fmt.Sprintf("test %q && ! systemctl is-active session-%[1]s.scope", session), "")
	g.run(t, "raftup kubectl apply -f /mnt/examples/hello.yaml")
	g.await(t, greet, "on "+g.node)
	g.want(t, hostState, before)
}

// checkLimits uses pods with no limits of their own, which only the node's size holds back.
func (g *hosted) checkLimits(t *testing.T) {
	// At a reload, systemd writes the settings of the cgroups that it knows.
	g.run(t, "sudo raftup load-image /mnt/busybox.tar && sudo systemctl daemon-reload")
	pods := "/sys/fs/cgroup/system.slice/raftup-*/raftup-*/" + g.node + "/kubepods"
	throttled := "awk '$1 == \"nr_throttled\" { print $2 }' " + pods + "/cpu.stat"
	before := g.run(t, throttled)
	g.run(t, "raftup kubectl run hog --restart Never --image "+harness.Busybox+
		" -- sh -c 'timeout 15 yes >/dev/null; exec dd if=/dev/zero of=/dev/null bs=400M count=1 iflag=fullblock'")
	g.await(t, "raftup kubectl get pod hog -o jsonpath={.status.phase}", "Failed")
	g.run(t, fmt.Sprintf("test $(%s) -gt %s && grep '^oom [1-9]' %s/memory.events.local", throttled, before, pods))
	// The memory limit is the node's size and the kubelet's margin for evictions.
	g.want(t, "cd "+pods+" && cat cpu.max memory.max", fmt.Sprint("50000 100000\n", (256+50)<<20))
}

// checkSnapshot lets the clone run while its origin is stopped, since the guest cannot carry both.
func (g *hosted) checkSnapshot(t *testing.T) {
	g.run(t, "sudo raftup snapshot save first")
	g.await(t, greet, "on "+g.node)
	g.run(t, "sudo raftup stop && sudo raftup create --name copy --from first")
	g.await(t, "RAFTUP_NAME=copy "+greet, "on "+g.node)
	g.run(t, "sudo raftup delete --name copy && sudo raftup snapshot delete first && sudo raftup start")
	g.await(t, greet, "on "+g.node)
}

// checkAutostart also has a pod that needs longer to end than systemd gives a unit.
func (g *hosted) checkAutostart(t *testing.T) {
	g.run(t, "sudo mkdir -p /etc/systemd/system.conf.d")
	g.write(t, "/etc/systemd/system.conf.d/hurry.conf", "[Manager]\nDefaultTimeoutStopSec=20")
	g.write(t, "/tmp/slow.yaml", fmt.Sprintf(slowPod, g.node, harness.Busybox))
	g.run(t, "sudo systemctl daemon-reload && raftup kubectl apply -f /tmp/slow.yaml")
	g.await(t, "raftup kubectl logs slow", "waiting")
	g.reboot(t)
	marker := "/var/lib/raftup/clusters/dev/nodes/" + g.node + "/var/slow/marker"
	g.want(t, "sudo stat -c %a "+marker+" && sudo cat "+marker, "600\nflushed")
	g.await(t, "systemctl show raftup-dev --property=ExecMainCode", "=1") // It has exited.
	g.want(t, "systemctl show raftup-dev --property=Result", "Result=success")
	g.await(t, greet, "on "+g.node)
	g.run(t, "raftup kubectl delete pod slow --grace-period 1")
}

// checkHub enrolls a machine from the guest, whose firewall lets in no UDP.
func (g *hosted) checkHub(t *testing.T) {
	machine := g.lab.Machine(t, "oak", g.subnet, 20)
	g.run(t, "sudo install -o sailor -m 600 /mnt/key ~/.ssh/id_ed25519 && sudo raftup enroll --accept-new-host-key admin@"+guestSubnet+".20")
	hub := "sudo sh -c 'nsenter --target " + keeperID + " --mount nsenter --net=/var/lib/raftup/clusters/dev/run/netns ip -details link show raftup0'"
	harness.Must(t, harness.Contains(g.run(t, hub), "wireguard"))
	g.run(t, `raftup kubectl run far --image raftup.local/hello:1 --overrides '{"spec": {"nodeName": "oak"}}'`)
	g.await(t, "raftup kubectl exec far -- /hello get http://hello", "on "+g.node)
	g.run(t, "sudo raftup unenroll oak")
	g.want(t, "ss -Hlun sport = :51870", "")
	machine.Shell("test ! -e /opt/raftup").OK(t)
}

func (g *hosted) delete(t *testing.T) {
	g.run(t, "sudo raftup delete")
	g.await(t, "test -z \"$(find /sys/fs/cgroup -name 'raftup*'; systemctl list-units --no-legend 'raftup*')\"", "")
	g.want(t, "pgrep -x 'raftup.*|kube.*|etcd|pause|coredns|hello'; find /etc/systemd -name 'raftup*'; "+
		"sudo ls /var/lib/raftup/clusters; grep raftup ~/.kube/config; :", "")
}
