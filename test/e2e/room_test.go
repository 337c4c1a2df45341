package e2e

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/test/harness"
)

func statusOf(t *testing.T, c *harness.Cluster) cluster.Status {
	t.Helper()
	return harness.DecodeJSON[cluster.Status](t, c.Raftup("status", "-o", "json"))
}

func awaitWarning(t *testing.T, c *harness.Cluster, text string) {
	t.Helper()
	harness.Eventually(t, "status to warn", func() error { return harness.Contains(c.Raftup("status").OK(t), text) })
}

func evicted(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed && pod.Status.Reason == "Evicted"
}

func TestFullDiskAsRoot(t *testing.T) {
	small := harness.NewStateDisk(t, 2<<30)
	c := harness.Create(t, "--workers", "1", "--disable", "metrics-server")
	harness.RecordCgroup(t, c.Folder)
	room := func() int64 { return statusOf(t, c).DiskFreeBytes }
	bystander := c.RunPod(t, harness.Pod("default", "bystander", "control-plane", harness.Idle))

	t.Run("a pod that fills it is evicted, and no other", func(t *testing.T) {
		// The first of its processes ends the moment that the disk is full.
		filler := c.CreatePod(t, harness.Pod("default", "filler", "worker-1", "cat /dev/zero >/x"))
		filler = c.AwaitPod(t, filler, evicted)
		harness.Eventually(t, "its room to come back", func() error {
			if free := room(); free < disk.ShortRoom {
				return fmt.Errorf("%d bytes are free", free)
			}
			return nil
		})
		if filler = c.AwaitPod(t, filler, evicted); !strings.Contains(filler.Status.Message, "was filling") {
			t.Errorf("the pod's status is %s", &filler.Status)
		}
		c.Exec(bystander, "true").OK(t)
	})

	t.Run("a sized volume has its room, and a folder takes none", func(t *testing.T) {
		lab, before := newVolumeLab(t, c), room()
		harness.Eventually(t, "the node to report its room", func() error { return lab.volume("create sized --plugin ext4 --size 256Mi").Err() })
		lab.create("folder --size 30Gi")
		// The evicted pod's room may still be coming back, so the disk tells only the most that they took.
		sized := lab.await("sized", func(hv *v1.HostVolume) bool { return hv.Status.Path != "" }).Status
		var image unix.Stat_t
		harness.Must(t, unix.Stat(c.Folder.Node(sized.NodeName).Path(sized.Path), &image))
		if taken := before - room(); image.Blocks*512 < 250<<20 || taken > 400<<20 {
			t.Errorf("the sized volume holds %d bytes, and both took %d", image.Blocks*512, taken)
		}
		lab.volume("delete sized").OK(t)
	})

	t.Run("a container that containerd loses does not run twice", func(t *testing.T) {
		pod := c.RunPod(t, harness.Pod("default", "server", "worker-1", "mkdir /www; cat /proc/sys/kernel/random/uuid >/www/id; exec httpd -f -p 8080 -h /www"))
		node, lost := c.Folder.Node("worker-1"), pod.Status.ContainerStatuses[0].ContainerID
		// containerd cannot write this file at its start, just as on a full disk.
		status := node.Path(nodefs.ContainerdDir + "/io.containerd.grpc.v1.cri/containers/" + path.Base(lost) + "/status")
		harness.Must(t, errors.Join(os.Remove(status), os.MkdirAll(status+"/blocked", 0o700)))
		harness.Kill(t, node.Program(nodefs.Containerd))
		c.AwaitPod(t, pod, func(pod *corev1.Pod) bool {
			return harness.Ready(pod) && pod.Status.ContainerStatuses[0].ContainerID != lost
		})
		c.AwaitOutput(t, pod, "wget -qO- localhost:8080/id | cmp - /www/id && echo only", "only")
	})

	t.Run("with no room at all", func(t *testing.T) {
		c.RunPod(t, harness.Pod("default", "hoarder", "worker-1", "head -c 200000000 /dev/zero >/x; touch /tmp/done; "+harness.Idle))
		c.AwaitOutput(t, harness.Pod("default", "hoarder", "", ""), "ls /tmp", "done")
		small.Fill(t)
		awaitWarning(t, c, "the disk is nearly full")
		c.Kubectl("delete", "pod", "bystander", "--timeout=2m").OK(t)
		small.Fill(t)
		c.Raftup("stop").OK(t)
		small.Fill(t)
		started := c.Raftup("start")
		harness.Must(t, errors.Join(started.Err(), harness.Contains(started.Stderr, "no longer needed were removed")))
		small.Fill(t)
		c.Raftup("delete").OK(t)
		requireNoCluster(t, c.Name)
	})
}

func TestLongFullDiskOfAMachine(t *testing.T) {
	c, network := harness.Create(t, "--monitor", "--disable", "metrics-server"), harness.NewLab(t)
	oak := network.Machine(t, "oak", network.Subnet(t, "198.18.1", 1500), 11)
	harness.NewDisk(t, oak.Root+"/var/lib", 1<<30)
	t.Cleanup(func() { oak.PowerOff(t) })
	harness.Run(network.Enroll(c, "oak")).OK(t)
	lab := newVolumeLab(t, c)
	lab.create("db --node oak --plugin ext4 --size 64Mi")
	database := lab.pod("db", "oak", "db")
	database.Spec.PriorityClassName = "system-node-critical"
	database = lab.RunPod(t, database)
	device := lab.create("device --node oak --plugin ext4 --size 1Mi --attachment-mode block-device")
	block := lab.blockPod("device", "device")
	block.Spec.PriorityClassName = database.Spec.PriorityClassName
	lab.RunPod(t, block)

	filler := lab.CreatePod(t, harness.Pod(lab.namespace, "filler", "oak", "cat /dev/zero >/x; "+harness.Idle))
	lab.expect(database, "sleep 3; head -c 40000000 /dev/zero >/data/rows && sync /data/rows && echo stored", "stored")
	lab.AwaitPod(t, filler, evicted)
	awaitWarning(t, c, "oak is short of disk")
	harness.Eventually(t, "why to name it", func() error { return harness.Contains(c.Raftup("why", "node", "oak").Stdout, "DiskPressure") })
	lab.expect(database, "echo more >/data/more && sync /data/more && echo stored", "stored")

	oak.Shell(nodefs.Executable + " machine remove").OK(t)
	awaitNoLoopDevice(t, device)
}

func TestLongFullEtcd(t *testing.T) {
	t.Parallel()
	config := imageFile(t, "cluster.yaml", []byte("apiVersion: raftup.dev/v1\nkind: Cluster\nkubernetes: {etcdArgs: [--quota-backend-bytes=24000000]}\n"))
	c := harness.Create(t, "--config", config, "--disable", "operator,metrics-server")
	configMaps := c.Client.CoreV1().ConfigMaps("default")
	large := func(name string, version int) *corev1.ConfigMap {
		return &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"large": ""}},
			Data:       map[string]string{"data": fmt.Sprint(version, strings.Repeat("x", 1_000_000))},
		}
	}
	// Its earlier versions would fill the quota three times over.
	_, err := configMaps.Create(t.Context(), large("changing", 0), metav1.CreateOptions{})
	harness.Must(t, err)
	for version := 1; version < 72; version++ {
		harness.Eventually(t, "a write", func() error {
			_, err := configMaps.Update(t.Context(), large("changing", version), metav1.UpdateOptions{})
			return err
		})
	}

	// No tidying helps against objects that exist.
	count := 0
	harness.Eventually(t, "etcd to stay full", func() error {
		for range 10 {
			count++
			if _, err := configMaps.Create(t.Context(), large(fmt.Sprint("large-", count), 0), metav1.CreateOptions{}); err != nil {
				break
			}
		}
		stored, err := configMaps.List(t.Context(), metav1.ListOptions{LabelSelector: "large"})
		if err != nil || len(stored.Items) < 18 {
			return errors.Join(err, errors.New("there is room for more"))
		}
		return harness.Contains(c.Raftup("status").OK(t), "etcd is full")
	})
	c.Raftup("stop").OK(t)
	c.Raftup("start").OK(t)
	c.Kubectl("delete", "configmaps", "--selector", "large").OK(t)
	harness.Eventually(t, "room in etcd", func() error {
		_, err := configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "small-"}}, metav1.CreateOptions{})
		if status := statusOf(t, c); status.Database == nil || status.Database.Crowded() {
			return fmt.Errorf("status warns of %q", status.Warnings)
		}
		return err
	})
}
