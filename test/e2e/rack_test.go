package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/state/backup"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/test/harness"
)

// rack is a cluster with one machine, under a steady load.
type rack struct {
	*harness.Cluster
	lab  *harness.Lab
	ash  *harness.Machine
	load *harness.Load
	// others come and go.
	others map[string]*harness.Machine
}

func TestRackAsRoot(t *testing.T) {
	r := &rack{Cluster: harness.Create(t), lab: harness.NewLab(t)}
	subnet := r.lab.Subnet(t, "198.18.1", 1500)
	r.ash, r.others = r.lab.Machine(t, "ash", subnet, 11), map[string]*harness.Machine{}
	for i, name := range []string{"gpu01", "gpu02", "elm"} {
		r.others[name] = r.lab.Machine(t, name, subnet, 21+i)
	}
	r.ash.Shell("mkdir -p /var/disk1 /var/disk2").OK(t)
	inventory := filepath.Join(configFolder(t, map[string]string{
		"hosts.ini": "[trees]\nfirst ansible_host=198.18.1.11\nelm\n[trees:vars]\nansible_user=admin\n[gpus]\ngpu[01:02]\n",
	}), "hosts.ini")
	harness.Run(r.lab.Enroll(r.Cluster, "--inventory", inventory, "--limit", "trees,!elm", "--cpus", "1", "--kubelet-arg", "--max-pods=50", "--volume-dir", "/var/disk1", "--volume-dir", "/var/disk2")).OK(t)
	if machines := r.Spec(t).Machines; len(machines) != 1 || machines[0].Name != "ash" || machines[0].SSH.User != harness.SudoUser {
		t.Fatalf("the inventory has enrolled %+v", machines)
	}
	r.load = harness.StartLoad(t, r.Cluster, "ash")
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"status", r.checkStatus},
		{"a policy across the tunnel", func(t *testing.T) { newPolicyLab(t, r.Cluster, "ash", "control-plane").check() }},
		{"a firewall reload", r.reloadFirewall},
		{"configure", r.configure},
		{"a deleted Host", r.mendHost},
		{"devices and runtimes", r.checkDevices},
		{"upgrade", r.upgrade},
		{"restore in place", r.restoreInPlace},
		{"machines come and go", r.changeMachines},
		{"restore on a new computer", r.restoreAnew},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(t); r.load.Check(t) }) {
			t.Log(r.ash.Shell("tail -n 25 " + nodefs.LogDir + "/*.log").Stdout)
			return
		}
	}
	t.Run("a reinstalled system", r.reinstall)
}

func (r *rack) awaitField(t *testing.T, object, path, want string) {
	t.Helper()
	harness.Eventually(t, object, func() error { return harness.Contains(r.Kubectl("get", object, "-o", "jsonpath="+path).Stdout, want) })
}

func (r *rack) awaitReady(t *testing.T) (machine cluster.NodeStatus) {
	t.Helper()
	harness.Eventually(t, "the machine to be Ready", func() error {
		status := harness.DecodeJSON[cluster.Status](t, r.Raftup("status", "-o", "json"))
		if machine = status.Nodes[slices.IndexFunc(status.Nodes, func(node cluster.NodeStatus) bool { return node.Name == "ash" })]; machine.State != cluster.NodeReady || strings.Contains(fmt.Sprint(status.Warnings), "ash") {
			return fmt.Errorf("it is %s: %v", machine.State, status.Warnings)
		}
		return nil
	})
	return machine
}

func (r *rack) checkStatus(t *testing.T) {
	if machine := r.awaitReady(t); len(machine.Processes) != len(nodefs.WorkerPrograms) || machine.CertificatesExpire.IsZero() {
		t.Errorf("status has %+v", machine)
	}
	r.awaitField(t, "node/ash", "{.status.capacity.pods} {.status.allocatable.cpu}", "50 1")
	r.ash.Shell("ls /var/disk[12]/*/log").OK(t)
	if result := r.Raftup("node", "shell", "ash", "--", "sh", "-c", `echo "$0 $(hostname)"; exit 3`, "it's $HOME"); result.Code != 3 || result.Stdout != "it's $HOME ash\n" {
		t.Error(result)
	}
}

func (r *rack) reloadFirewall(t *testing.T) {
	r.ash.Shell("nft flush ruleset").OK(t)
	r.AwaitOutput(t, r.load.Writer, "timeout 2 nslookup -type=a kubernetes.default.svc.cluster.local >/dev/null && echo answered", "answered")
	r.awaitReady(t)
}

func (r *rack) configure(t *testing.T) {
	const containerd = "pidof containerd"
	before := r.ash.Shell(containerd).OK(t)
	r.Raftup("configure", "--node", "ash", "--kubelet-arg", "--max-pods=60", "--label", "rack=2").OK(t)
	r.awaitField(t, "node/ash", "{.status.capacity.pods} {.metadata.labels.rack}", "60 2")
	r.Raftup("configure", "--node", "ash", "--kubelet-arg", "--no-such-flag=1").Fails(t, "no-such-flag")
	r.awaitReady(t)
	r.Kubectl("patch", "host", "ash", "--type=merge", "-p", `{"spec": {"kubeletArgs": ["--max-pods=70"]}}`).OK(t)
	r.awaitField(t, "node/ash", "{.status.capacity.pods}", "70")
	if after := r.ash.Shell(containerd).OK(t); after != before {
		t.Errorf("containerd was %s, and is %s", before, after)
	}
}

func (r *rack) mendHost(t *testing.T) {
	r.Kubectl("delete", "host", "ash").OK(t)
	harness.Eventually(t, "a warning", func() error { return harness.Contains(r.Raftup("status").Stdout, "the Host of ash is missing") })
	inventory := configFolder(t, map[string]string{"hosts.yml": "all: {children: {trees: {hosts: {ash: {ansible_user: root}}}}}"})
	harness.Run(r.lab.Enroll(r.Cluster, "--inventory", filepath.Join(inventory, "hosts.yml"))).OK(t)
	r.awaitField(t, "host/ash", "{.spec.kubeletArgs}", "--max-pods=70")
	r.awaitReady(t)
}

func (r *rack) checkDevices(t *testing.T) {
	r.ash.Shell(fmt.Sprintf(`mkdir -p /etc/cdi %[1]s; echo '%[2]s' >/etc/cdi/widget.json
		printf '%%s\n' 'version = 3' '[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.other]' 'runtime_type = "io.containerd.runc.v2"' >%[1]s/other.toml`,
		nodefs.DropInDir, widgetFile)).OK(t)
	r.Apply("default", `{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "other"}, "handler": "other"}`).OK(t)
	r.awaitField(t, "node/ash", "{.status.runtimeHandlers[*].name}", "other")
	expectWidget(t, r.Cluster, "ash", func(pod *corev1.Pod) { pod.Spec.RuntimeClassName = new("other") })
}

func (r *rack) upgrade(t *testing.T) {
	next := harness.NextRelease(t)
	id, err := release.IDOf(next)
	harness.Must(t, err)
	upgrade := func(args ...string) harness.Result {
		return harness.Run(harness.With(next, r.Command(append([]string{"upgrade"}, args...)...)))
	}
	harness.Must(t, harness.Contains(harness.Run(harness.With(next, r.Command("status"))).OK(t), "raftup upgrade"))
	harness.Must(t, harness.Contains(upgrade("--dry-run").OK(t), "Upgrade ash. Its pods keep running."))
	upgrade().Fails(t, "--yes")
	r.refuseFullMachine(t, upgrade)
	near := r.RunPod(t, harness.Pod("default", "near", "control-plane", harness.Idle))
	const addons = "jsonpath={.items[*].metadata.name}"
	dns := r.Kubectl("get", "pods", "-n", "kube-system", "-l", "k8s-app=kube-dns", "-o", addons).OK(t)

	cut := harness.StartBackground(t, harness.With(next, r.Command("upgrade", "--yes")))
	harness.Eventually(t, "the control plane's turn", func() error { return harness.Contains(r.Folder.Node("control-plane").LinkedRelease(), id) })
	_ = cut.Stop(syscall.SIGKILL) // It ends by that signal.

	// The machine cannot store the release, and stays on its own.
	before, place := r.ash.Shell("readlink "+nodefs.BinDir).OK(t), nodefs.ReleasesDir+"/"+id
	r.ash.Shell(fmt.Sprintf("mkdir %[1]s && mount -t tmpfs -o ro none %[1]s", place)).OK(t)
	harness.Eventually(t, "the upgrade to get to the machine", func() error { return harness.Contains(upgrade("--yes").Stderr, "ash was not upgraded") })
	harness.Must(t, harness.Contains(r.ash.Shell("readlink "+nodefs.BinDir).OK(t), before))
	harness.Must(t, harness.Contains(r.Raftup("status").OK(t), "an upgrade has not finished"))
	r.ash.Shell(fmt.Sprintf("umount %[1]s && rmdir %[1]s", place)).OK(t)

	t.Log(upgrade("--yes").OK(t))
	harness.Must(t, harness.Contains(upgrade().OK(t), "already"))
	harness.Must(t, harness.Contains(r.ash.Shell("readlink /proc/$(pidof kubelet)/exe").OK(t), id))
	r.awaitField(t, "node/ash", "{.status.runtimeHandlers[*].name}", "other")
	if is := r.AwaitPod(t, near, harness.Ready); is.Status.ContainerStatuses[0].RestartCount != 0 {
		t.Error("a pod in a sandbox has restarted")
	}
	harness.Eventually(t, "the add-ons to roll", func() error {
		if now := r.Kubectl("get", "pods", "-n", "kube-system", "-l", "k8s-app=kube-dns", "-o", addons).OK(t); strings.Contains(now, dns) {
			return errors.New("CoreDNS has its old pod")
		}
		return nil
	})
	if saved := backup.BeforeUpgrade.Files(r.Folder); len(saved) != 1 {
		t.Errorf("the backups are %v", saved)
	}
}

// refuseFullMachine leaves the machine its release, on a disk with no room for another.
func (r *rack) refuseFullMachine(t *testing.T, upgrade func(...string) harness.Result) {
	before := r.Spec(t)
	r.ash.Shell(fmt.Sprintf(`mkdir /tmp/release && mount --bind %[1]s/%[2]s /tmp/release && mount -t tmpfs -o size=8m full %[1]s &&
		mkdir %[1]s/%[2]s && mount --bind /tmp/release %[1]s/%[2]s`, nodefs.ReleasesDir, before.Release)).OK(t)
	upgrade("--yes").Fails(t, "ash: its disk is too full: "+nodefs.ReleasesDir+" has 8 MiB free")

	// One whose Host names no release would be upgraded over SSH.
	setRelease := func(id string) {
		r.Kubectl("patch", "host", "ash", "--type=merge", "-p", fmt.Sprintf(`{"spec": {"release": %s}}`, id)).OK(t)
		harness.Eventually(t, "the keeper's view", func() error {
			return harness.Contains(cmp.Or(r.Spec(t).Machine("ash").Software.Release, "null"), strings.Trim(id, `"`))
		})
	}
	setRelease("null")
	upgrade("--yes").Fails(t, "ash: its disk is too full: /opt has 8 MiB free")
	setRelease(strconv.Quote(before.Release))
	r.ash.Shell(fmt.Sprintf("umount -l %s /tmp/release", nodefs.ReleasesDir)).OK(t)
	if now := r.Spec(t); !spec.Alike(before, now) || len(backup.BeforeUpgrade.Files(r.Folder)) > 0 {
		t.Fatalf("a refused upgrade has begun: %+v", now)
	}
}

func (r *rack) restoreInPlace(t *testing.T) {
	file, cut := filepath.Join(t.TempDir(), "rack.zip"), filepath.Join(t.TempDir(), "cut.zip")
	var restored harness.Result
	r.load.Pause(func() {
		harness.Must(t, harness.Contains(r.Raftup("backup", "save", file).OK(t), "data of volumes is not in it"))
		content, err := os.ReadFile(file)
		info, statErr := os.Stat(file)
		harness.Must(t, errors.Join(err, statErr, os.WriteFile(cut, content[:len(content)/2], 0o600)))
		if info.Mode().Perm() != 0o600 {
			t.Errorf("the file has the mode %v", info.Mode())
		}
		r.Kubectl("create", "configmap", "later").OK(t)
		r.Raftup("volume", "create", "later", "--node", "ash").OK(t)
		r.ash.Shell("echo precious >" + r.Kubectl("get", "hostvolume", "later", "-o", "jsonpath={.status.path}").OK(t) + "/note").OK(t)
		r.Raftup("backup", "restore", cut, "--yes").Fails(t, "cut short", "nothing was changed")
		harness.Raftup("backup", "restore", file, "--name", "another").Fails(t, "another cluster")
		r.Raftup("backup", "restore", file).Fails(t, "--yes")
		r.Raftup("backup", "restore", file, "--yes", "--machine", "none").Fails(t, "keeps today's machines")
		r.Kubectl("get", "configmap", "later").OK(t)
		restored = r.Raftup("backup", "restore", file, "--yes")
		t.Log(restored.OK(t))
	})
	path := filepath.Dir(r.ash.Shell("grep -l precious /var/disk[12]/*/note").OK(t))
	harness.Must(t, harness.Contains(restored.Stderr, "default/later on ash, at "+path))
	r.ash.Shell("echo " + path + " >>" + nodefs.VolumeFoldersFile).OK(t)
	r.Raftup("volume", "register", "again", "--node", "ash", "--path", path).OK(t)
	r.Kubectl("get", "configmap", "later").Fails(t, "not found")
	r.awaitReady(t)
	harness.Eventually(t, "a daily backup", func() error { return harness.Contains(fmt.Sprint(backup.Daily.Files(r.Folder)), "daily-") })
}

func (r *rack) expectNodes(t *testing.T, want string) {
	t.Helper()
	for _, kind := range []string{"nodes", "hosts"} {
		if got := r.Kubectl("get", kind, "-o", "jsonpath={.items[*].metadata.name}").OK(t); got != want {
			t.Fatalf("the %s are %q, want %q", kind, got, want)
		}
	}
}

func (r *rack) changeMachines(t *testing.T) {
	harness.Run(r.lab.Enroll(r.Cluster, "gpu[01-02]")).OK(t)
	r.expectNodes(t, "ash control-plane gpu01 gpu02")
	file := configFile(t, `machines:
  ash: {cpus: 1, kubeletArgs: [--max-pods=70], labels: {rack: "2"}, volumeDirs: [/var/disk1, /var/disk2]}
  gpu01: {}
  oak: {ssh: {destination: admin@elm}, pool: wood, labels: {rack: "3"}}`)
	configure := func(args ...string) harness.Result {
		return r.Raftup(append([]string{"configure", "--config", file, "--ssh-config", r.lab.Config, "--accept-new-host-key"}, args...)...)
	}
	configure().Fails(t, "would unenroll gpu02", "--yes")
	r.expectNodes(t, "ash control-plane gpu01 gpu02")
	t.Log(configure("--yes").OK(t))
	r.expectNodes(t, "ash control-plane gpu01 oak")
	r.awaitField(t, "node/oak", `{.metadata.labels.raftup\.dev/pool} {.metadata.labels.rack}`, "wood 3")
	r.others["gpu02"].Shell("test ! -e " + nodefs.CredentialsDir + " && test ! -e " + nodefs.ProgramsDir).OK(t)
	harness.Must(t, harness.Contains(configure().OK(t), "No difference"))
}

// restoreAnew has a user and a machine leave after the backup, and a machine both come and leave.
func (r *rack) restoreAnew(t *testing.T) {
	file := filepath.Join(t.TempDir(), "rack.zip")
	addUser := func(name string) kubernetes.Interface {
		config, err := clientcmd.RESTConfigFromKubeConfig([]byte(r.Raftup("user", "add", name).OK(t)))
		harness.Must(t, err)
		return kubernetes.NewForConfigOrDie(config)
	}
	list := func(api kubernetes.Interface) error {
		_, err := api.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{})
		return err
	}
	ended := map[string]kubernetes.Interface{"the administrator": r.Client, "the removed user": addUser("intern")}
	r.RunPod(t, harness.Pod("default", "left-behind", "gpu01", harness.Idle))
	var removed []*copiedCredentials
	r.load.Pause(func() {
		r.Raftup("backup", "save", file).OK(t)
		r.Raftup("user", "remove", "intern").OK(t)
		harness.Run(r.lab.Enroll(r.Cluster, "gpu02")).OK(t)
		for _, name := range []string{"gpu01", "gpu02"} {
			removed = append(removed, copyCredentials(t, r.Cluster, name, identity.CredentialsDir(r.others[name].Root+nodefs.CredentialsDir)))
			// It runs on, with its keys.
			r.Raftup("unenroll", name, "--force", "--ssh-port", "1").OK(t)
		}
		r.Raftup("delete", "--yes").OK(t)
		harness.Raftup("backup", "restore", file, "--yes").Fails(t, "nothing was changed", "ash, gpu01, oak", "--machine")
		restored := harness.Raftup("backup", "restore", file, "--machine", "ash", "--machine", "oak")
		t.Log(restored)
		harness.Must(t, errors.Join(restored.Err(), harness.Contains(restored.Stderr, "raftup user add intern --name "+r.Name+" --role view --expires 90d")))
		*r.Cluster = *harness.Attach(t, r.Name)
	})
	harness.RecordCgroup(t, r.Folder)
	for who, api := range ended {
		if err := list(api); !apierrors.IsForbidden(err) {
			t.Errorf("the earlier credential of %s gets %v", who, err)
		}
	}
	for _, machine := range removed {
		machine.requireEverywhere(t, http.StatusForbidden)
		machine.requireNoRenewal(t)
	}
	r.expectNodes(t, "ash control-plane oak")
	r.Kubectl("get", "pod", "left-behind").Fails(t, "not found")
	again := addUser("intern")
	harness.Eventually(t, "the new credential", func() error { return list(again) })
	r.awaitReady(t)
}

// reinstall keeps the data disks alone.
func (r *rack) reinstall(t *testing.T) {
	r.Raftup("node", "stop", "ash").OK(t)
	r.Raftup("node", "start", "ash").OK(t)
	r.Kubectl("delete", "node", "ash").OK(t)
	r.awaitReady(t)
	r.Raftup("node", "stop", "ash").OK(t)
	written := r.ash.Shell("tail -n 1 /var/disk[12]/*/log").OK(t)
	r.ash.Shell(fmt.Sprintf("ip link delete raftup0; ip route flush type unreachable; ip route flush type blackhole; nft flush ruleset; umount %[3]s; rm -rf %[1]s %[2]s %[3]s %[4]s /var/log/pods", nodefs.ProgramsDir, nodefs.StateDir, nodefs.KubeletDir, nodefs.RunDir)).OK(t)
	harness.Run(r.lab.Enroll(r.Cluster, "ash")).OK(t)
	harness.Attach(t, r.Name).LoadBusybox(t)
	reader := harness.Pod("default", "reader", "", harness.Idle)
	reader.Spec.Volumes, reader.Spec.Containers[0].VolumeMounts = r.load.Writer.Spec.Volumes[:1], r.load.Writer.Spec.Containers[0].VolumeMounts[:1]
	r.AwaitOutput(t, r.RunPod(t, reader), "sed -n "+written+"p /data/log", written)
}
