// Package vm tests raftup on a machine like its users': Debian with systemd and cgroup v2.
package vm

import (
	"testing"

	"raftup.dev/raftup/test/harness"
)

const (
	greet   = "raftup kubectl exec deployment/hello -- /hello get http://hello"
	cgroups = "find /sys/fs/cgroup -name 'raftup*' | wc -l"
	// A host firewall that lets in nothing but SSH, and forwards nothing.
	firewall = `sudo nft 'table inet strict {
		chain input { type filter hook input priority 0; policy drop; iif lo accept; tcp dport 22 accept; }
		chain forward { type filter hook forward priority 0; policy drop; }
	}'`
)

func TestUnderSystemdAndCgroupV2(t *testing.T) {
	g := bootGuest(t)
	g.want(t, "stat -fc %T /sys/fs/cgroup", "cgroup2fs")
	g.run(t, firewall)
	g.try("raftup create").Fails(t, "sudo")
	g.try("sudo raftup create --workers 20").Fails(t, "sysctl -w fs.inotify.max_user_instances=")

	// This is how `make test` runs on such a machine.
	sealed := g.run(t, "sudo systemd-run --quiet --scope --property=Delegate=yes unshare --pid --fork --mount-proc raftup doctor")
	harness.Must(t, harness.Contains(sealed, "v2, below the caller's cgroup"))

	t.Log(g.run(t, "sudo raftup create --workers 1 --cpus 1 --memory 512Mi --autostart --disable operator,metrics-server --timeout 15m"))
	g.want(t, "stat -c '%U %a' ~/.kube/config; sudo test -e /root/.kube/config || echo not in /root", "sailor 600\nnot in /root")
	harness.Must(t, harness.Contains(g.run(t, "systemctl list-units --type=scope"), "raftup cluster dev"))

	// The login that made the cluster has ended, and none of this needs root.
	g.run(t, "raftup kubectl apply -f /opt/payload/examples/hello.yaml && raftup kubectl rollout status deployment/hello --timeout 10m")
	g.await(t, greet, "on worker-1")
	// The memory limit is the node's size and the kubelet's margin for evictions.
	g.want(t, "cd /sys/fs/cgroup/system.slice/raftup-*/raftup-*/worker-1/kubepods && cat cpu.max memory.max", "100000 100000\n589299712")

	g.reboot(t)
	g.await(t, "systemctl show raftup-dev --property=SubState --property=Result --value | xargs; raftup kubectl get nodes", "success dead")
	g.await(t, greet, "on worker-1")

	g.run(t, "sudo raftup delete")
	g.await(t, "test $("+cgroups+") = 0", "")
	g.want(t, "pgrep -c 'raftup|kube|etcd|containerd|pause'; find /etc/systemd -name 'raftup*'; sudo ls /var/lib/raftup/clusters; grep -c raftup ~/.kube/config; :", "0\n0")
}
