// Package race takes a cluster through its life with an executable that has the race detector.
package race

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

func TestMain(m *testing.M) {
	harness.ExecutableName = "raftup-race"
	harness.Main(m)
}

// A command that has raced fails by itself. The daemons say so in their logs.
func TestClusterHasNoRace(t *testing.T) {
	c := harness.Create(t, "--workers", "1", "--monitor", "--disable", "metrics-server")
	lab := harness.NewLab(t)
	machine := lab.Machine(t, "ash", lab.Subnet(t, "198.18.1", 1500), 11)
	harness.Run(lab.Enroll(c, "ash")).OK(t)
	serve(t, c, "worker-1", "ash")

	var commands sync.WaitGroup
	for _, command := range []string{
		"port add " + harness.FreePort(t) + ":30080", "node add", "status", "node logs ash --tail 1", "why node ash",
		"snapshot save --file " + t.TempDir() + "/saved.tar.zst", "support-bundle " + t.TempDir() + "/bundle.tar.gz",
	} {
		commands.Go(func() {
			if err := c.Raftup(strings.Fields(command)...).Err(); err != nil {
				t.Error(err)
			}
		})
	}
	commands.Wait()

	harness.Kill(t, c.Folder.Keeper())
	harness.Kill(t, c.Folder.Node("worker-1").Program(nodefs.Agent))
	c.Raftup("node", "stop", "worker-2").OK(t)
	expectNoRace(t, c.Folder.Dir, machine.Root+nodefs.LogDir)
	c.Raftup("node", "remove", "worker-2").OK(t)
	c.Raftup("unenroll", "ash").OK(t)
	c.Raftup("stop").OK(t)
	expectNoRace(t, c.Folder.Dir)
}

// serve gives each node a pod with a new volume, and has the pods call each other by name.
func serve(t *testing.T, c *harness.Cluster, nodes ...string) {
	var pods []*corev1.Pod
	for _, node := range nodes {
		c.Raftup("volume", "create", node, "--node", node).OK(t)
		pod := harness.Pod("default", node, node, "hostname >/data/index.html; exec httpd -f -p 8080 -h /data")
		pod.Labels = map[string]string{"on": node}
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: node}}}}
		pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
		pods = append(pods, c.RunPod(t, pod))
		c.Kubectl("expose", "pod", node, "--name=web-"+node, "--type=LoadBalancer", fmt.Sprint("--port=", 8000+len(pods)), "--target-port=8080").OK(t)
	}
	for _, pod := range pods {
		for i, node := range nodes {
			c.AwaitOutput(t, pod, fmt.Sprintf("timeout 10 wget -qO- http://web-%s:%d", node, 8001+i), node)
		}
	}
	c.Kubectl("get", "hostvolumes.v1alpha1.raftup.dev").OK(t)
}

// expectNoRace leaves out the races that lie wholly in upstream's programs.
func expectNoRace(t *testing.T, dirs ...string) {
	t.Helper()
	reports, read := regexp.MustCompile(`(?s)WARNING: DATA RACE.*?==================`), map[string]bool{}
	for _, dir := range dirs {
		harness.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() || !strings.Contains(entry.Name(), ".log") {
				return nil // A running node's files come and go.
			}
			log, _ := os.ReadFile(path)
			read[entry.Name()] = true
			isOwn := entry.Name() == "keeper.log" || entry.Name() == "agent.log" || strings.Contains(path, "raftup-operator")
			for _, report := range reports.FindAllString(string(log), -1) {
				if isOwn {
					t.Errorf("%s:\n%s", path, report)
				} else {
					t.Logf("upstream has a race, in %s", path)
				}
			}
			return nil
		}))
	}
	if !read["keeper.log"] || !read["agent.log"] {
		t.Errorf("the daemons' logs are not among %v", read)
	}
}
