package vm

import (
	"fmt"
	"testing"

	"raftup.dev/raftup/test/harness"
)

// keeperPod serves what is in its claim. It needs some time and cluster DNS to end.
const keeperPod = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: files, labels: {app: files}}, spec: {terminationGracePeriodSeconds: 100, securityContext: {runAsUser: 999},
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}],
  containers: [{name: main, image: %q, volumeMounts: [{name: data, mountPath: /data}], resources: {limits: {cpu: 500m, memory: 48Mi}}, command: [sh, -c,
    "echo started >>/data/log; httpd -p 8080 -h /data; trap 'sleep 15; nslookup kubernetes.default.svc.cluster.local && echo ended >>/data/log; exit' TERM; sleep 86400 & wait"]}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, selector: {app: files}, ports: [{port: 8080, nodePort: 30080}]}}`

const fetchLog = "busybox timeout 30 busybox wget -qO- http://127.0.0.1/log"

// ordinary is the guest's user, who calls sudo only with the commands that raftup gives.
type ordinary struct{ *guest }

func TestOrdinaryUser(t *testing.T) {
	u := ordinary{bootGuest(t, amd64)}
	runSteps(t,
		step{"prepare", u.prepare},
		step{"create", u.create},
		step{"log out and in", u.logOutAndIn},
		step{"reboot", u.survivesReboot},
		step{"delete", u.delete},
	)
}

// prepare begins with a host like an older one: no subordinate ids, and no CPU controller for users.
func (u ordinary) prepare(t *testing.T) {
	u.run(t, "sudo ln -s /mnt/raftup /usr/local/bin/raftup && sudo truncate -s 0 /etc/subuid /etc/subgid && sudo mkdir /etc/systemd/system/user@.service.d")
	u.write(t, "/etc/systemd/system/user@.service.d/old.conf", "[Service]\nDelegate=\nDelegate=memory pids")
	u.run(t, "sudo systemctl daemon-reload && sudo systemctl restart user@$(id -u)")
	u.try("raftup create").Fails(t, "/etc/subuid", "does not delegate these controllers to you: cpu")
	u.run(t, `eval "$(raftup doctor --commands)"`)
	harness.Must(t, harness.Contains(u.run(t, "raftup doctor"), "sudo loginctl enable-linger sailor"))
	u.run(t, "sudo loginctl enable-linger sailor")
	u.run(t, `eval "$(raftup create --port 80:30080 2>&1 | cut -s -d '`+"`"+`' -f 2)"`)
}

func (u ordinary) create(t *testing.T) {
	before := u.run(t, hostState)
	u.run(t, "raftup create --autostart --port 80:30080 --disable metrics-server && raftup load-image /mnt/busybox.tar")
	harness.Must(t, harness.Contains(u.run(t, "systemctl --user list-units --type=scope"), "raftup cluster dev"))
	u.write(t, "/tmp/files.yaml", fmt.Sprintf(keeperPod, harness.Busybox))
	u.run(t, "raftup kubectl apply -f /tmp/files.yaml")
	u.await(t, fetchLog, "started")
	u.want(t, "raftup kubectl exec files -- cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/memory.max", fmt.Sprint("50000 100000\n", 48<<20))
	u.want(t, hostState+"; test ! -e /var/lib/raftup", before)
	u.try("sudo raftup delete").Fails(t, "drop sudo")
}

func (u ordinary) logOutAndIn(t *testing.T) {
	session := u.run(t, "echo $XDG_SESSION_ID")
	u.logOut()
	u.await(t, fmt.Sprintf("test %q && ! systemctl is-active session-%[1]s.scope", session), "")
	u.want(t, fetchLog, "started")
	u.want(t, "raftup node shell control-plane -- hostname", "control-plane")
}

func (u ordinary) survivesReboot(t *testing.T) {
	u.reboot(t)
	u.await(t, fetchLog, "started\nended\nstarted")
	u.await(t, "systemctl --user show raftup-dev --property=ExecMainCode", "=1") // It has exited.
	u.want(t, "systemctl --user show raftup-dev --property=Result", "Result=success")
}

func (u ordinary) delete(t *testing.T) {
	u.run(t, "raftup delete")
	u.await(t, "test -z \"$(find /sys/fs/cgroup -name 'raftup*'; systemctl --user list-units --no-legend 'raftup*')\"", "")
	u.want(t, "pgrep -x 'raftup.*|kube.*|etcd|pause|coredns|httpd'; find ~/.config -name 'raftup*'; find ~/.local ! -user sailor; "+
		"ls ~/.local/share/raftup/clusters; grep raftup ~/.kube/config; :", "")
}
