package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/test/harness"
)

func TestSnapshotIsRestoredInPlace(t *testing.T) {
	t.Parallel()
	port, registry, site := harness.FreePort(t), harness.FreePort(t), t.TempDir()
	harness.Must(t, os.Mkdir(site+"/needed", 0o755))
	c := harness.Create(t, "--disable", "metrics-server", "--port", port+":8080", "--registry", registry, "--mount", site+":/site")
	lab := newVolumeLab(t, c)
	lab.claim("data", volume.ClassShared, "1Gi", corev1.ReadWriteMany)
	server := lab.pod("server", "", "data")
	server.Spec.Containers[0].Command[2], server.Spec.HostNetwork = "httpd -p 8080 -h /data; "+harness.Idle, true
	c.Exec(c.RunPod(t, server), "echo seeded >/data/index.html").OK(t)
	c.RunPod(t, withHostPath(harness.Pod(lab.namespace, "needs-site", "", harness.Idle), "/site/needed", corev1.HostPathDirectory))
	once := harness.Pod(lab.namespace, "once", "", harness.Idle)
	once.Spec.RestartPolicy = corev1.RestartPolicyNever
	c.RunPod(t, once)
	c.Shell("control-plane", "mkdir -p /srv/raftup/own && echo seeded >/srv/raftup/own/page").OK(t)
	lab.volume("register own --node control-plane --path /srv/raftup/own").OK(t)
	c.Raftup("snapshot", "save", c.Name).OK(t)
	t.Cleanup(func() { c.Raftup("snapshot", "delete", c.Name).OK(t) })

	c.Exec(server, "echo changed >/data/index.html").OK(t)
	lab.kubectl("create", "configmap", "later").OK(t)
	skopeoCopy(t, "pushed", "docker://localhost:"+registry+"/app:1", "--dest-tls-verify=false")
	c.Raftup("node", "add").OK(t)
	serves := func(page string) {
		t.Helper()
		harness.Eventually(t, page, func() error {
			return harness.Contains(harness.Run(exec.Command("curl", "-sm5", "localhost:"+port)).Stdout, page)
		})
		if _, err := os.Stat(c.Folder.Twin().Dir); err == nil {
			t.Errorf("%s is left", c.Folder.Twin().Dir)
		}
	}

	c.Raftup("snapshot", "restore", "absent").Fails(t, "no snapshot")
	interrupted := harness.StartBackground(t, c.Command("snapshot", "restore", c.Name))
	harness.Eventually(t, "the swap", func() error { return harness.Contains(interrupted.Log(), "Starting the control plane") })
	if interrupted.Stop(syscall.SIGINT) == nil {
		t.Fatal("the restore was not interrupted")
	}
	harness.Must(t, harness.Contains(interrupted.Log(), "the cluster is as it was"))
	serves("changed")
	lab.kubectl("get", "configmap/later", "node/worker-1").OK(t)

	killed := harness.StartBackground(t, c.Command("snapshot", "restore", c.Name))
	harness.Eventually(t, "the swap", func() error { return harness.Contains(killed.Log(), "Starting the control plane") })
	_ = killed.Stop(syscall.SIGKILL)
	c.Raftup("start", "--timeout", "1ms").Fails(t, "as it was before the restore is kept")

	restored := c.Raftup("snapshot", "restore", c.Name)
	restored.OK(t)
	if !strings.Contains(restored.Stderr, lab.namespace+"/data on control-plane") || strings.Contains(restored.Stderr, "needs-site") {
		t.Errorf("want the volume to be named, and its pods to be ready, but %s", restored)
	}
	// This client still has the credentials from before.
	if page := c.Exec(server, "cat /data/index.html").OK(t); page != "seeded" {
		t.Errorf("the volume holds %q", page)
	}
	serves("seeded")
	lab.kubectl("get", "configmap/later").Fails(t, "not found")
	lab.kubectl("get", "node/worker-1").Fails(t, "not found")
	expectImages(t, c, podUsing(lab.namespace, "control-plane", imageUse{"localhost:" + registry + "/app:1", corev1.PullAlways, "pushed"}))
	// The user's own data is kept twice: as the restore found it, and as the deletion did.
	c.Shell("control-plane", "echo restored >/srv/raftup/own/page").OK(t)
	c.Raftup("delete").OK(t)
	if kept := harness.Run(exec.Command("sh", "-c", `sort "$0"/*/page`, filepath.Join(string(harness.Home()), "kept", c.Name))).OK(t); kept != "restored\nseeded" {
		t.Errorf("what is kept holds %q", kept)
	}

	name := harness.NewName(t)
	cloned := harness.Raftup("create", "--name", name, "--from", c.Name, "--workers", "1", "--monitor")
	cloned.OK(t)
	for _, warning := range []string{"/needs-site: MountVolume.SetUp failed", "/once: it has failed", "no registry to push to"} {
		harness.Must(t, harness.Contains(cloned.Stderr, warning))
	}
	clone := harness.Attach(t, name)
	clone.Kubectl("get", "configmap", "-n", "kube-public", "local-registry-hosting").Fails(t, "not found")
	if page := clone.Exec(clone.RunPod(t, lab.pod("on-the-new-worker", "worker-1", "data")), "cat /data/index.html").OK(t); page != "seeded" {
		t.Errorf("the clone's volume holds %q", page)
	}
	harness.Eventually(t, "the clone's history", func() error { return clone.Raftup("why", "node", "worker-1").Err() })
}
