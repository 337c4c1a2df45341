package vm

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/imagetest"
	"raftup.dev/raftup/test/harness"
)

// mixed is a cluster of this machine's architecture, with an arm64 guest for a machine.
type mixed struct {
	*guest
	*harness.Cluster
	// installed is the folder of the raftup that the user runs.
	installed string
}

func TestArm64MachineInAnotherArchitecturesCluster(t *testing.T) {
	m := &mixed{guest: bootGuest(t, arm64), Cluster: harness.Create(t, "--disable", "metrics-server,operator"), installed: t.TempDir()}
	harness.Run(exec.Command("cp", harness.Executable(), m.installed)).OK(t)
	runSteps(t,
		step{"enroll", m.enroll},
		step{"a built-in image", func(t *testing.T) { m.serveOnBoth(t, "built-in", image.Hello) }},
		step{"a loaded image", m.loadImage},
		step{"upgrade", m.upgrade},
		step{"unenroll", func(t *testing.T) { m.asInstalled(m.Command("unenroll", "guest")).OK(t) }},
	)
}

func (m *mixed) asInstalled(cmd *exec.Cmd) harness.Result {
	return harness.Run(harness.With(m.installed+"/raftup", cmd))
}

func (m *mixed) putBeside(t *testing.T) {
	built, err := filepath.Glob(filepath.Join(harness.Root(), arm64.built, "dist", "raftup-*-linux-arm64"))
	harness.Must(t, err)
	harness.Run(exec.Command("cp", append(built, m.installed)...)).OK(t)
}

func (m *mixed) enroll(t *testing.T) {
	m.asInstalled(m.lab.Enroll(m.Cluster, "guest")).Fails(t, "-linux-arm64 into "+m.installed)
	m.want(t, "ls -A /opt", "")
	m.putBeside(t)
	m.asInstalled(m.lab.Enroll(m.Cluster, "guest")).OK(t)
	harness.Must(t, harness.Contains(m.Kubectl("get", "node", "guest", "-o", "jsonpath={.status.nodeInfo.architecture}").OK(t), "arm64"))
}

// serveOnBoth has a pod on each architecture ask the other by its Service's name.
func (m *mixed) serveOnBoth(t *testing.T, name, image string) {
	others := map[string]string{"guest": "control-plane", "control-plane": "guest"}
	for node := range others {
		m.Kubectl("run", name+"-"+node, "--image", image, "--port", "8080", "--expose", "--overrides", `{"spec": {"nodeName": "`+node+`"}}`, "--command", "--", "/hello").OK(t)
	}
	for node, other := range others {
		eventually(t, "Hello from "+name+"-"+other, func() harness.Result {
			return m.Kubectl("exec", name+"-"+node, "--", "/hello", "get", "http://"+name+"-"+other+":8080")
		})
	}
}

func (m *mixed) loadImage(t *testing.T) {
	save := func(made imagetest.Image, name string) string {
		path := filepath.Join(t.TempDir(), "image.tar")
		harness.Must(t, os.WriteFile(path, imagetest.Layout(made.Named(name)).Tar(), 0o644))
		return path
	}
	helloFor := func(architecture string, kind model) imagetest.Image {
		program, err := os.ReadFile(filepath.Join(harness.Root(), kind.built, "helpers", "hello"))
		harness.Must(t, err)
		return imagetest.For(architecture, imagetest.Files{"hello": program, "loaded": nil})
	}
	m.Raftup("load-image", save(imagetest.Index(helloFor("amd64", amd64), helloFor("arm64", arm64)), "both:1")).OK(t)
	m.serveOnBoth(t, "loaded", "both:1")

	one := m.Raftup("load-image", save(helloFor("amd64", amd64), "one:1"))
	one.OK(t)
	harness.Must(t, harness.Contains(one.Stderr, "guest does not get docker.io/library/one:1"))
	m.Raftup("load-image", save(helloFor("amd64", amd64), "both:1")).Fails(t, "guest would go on running the one that it has")
}

// upgrade is to another build, which lies in a folder that has no executable for arm64.
func (m *mixed) upgrade(t *testing.T) {
	before := m.Spec(t).Release
	m.installed += "/next"
	harness.Run(exec.Command("install", "-D", harness.NextRelease(t), m.installed+"/raftup")).OK(t)
	m.asInstalled(m.Command("upgrade", "--yes")).Fails(t, "there is no executable for that")
	if described := m.Spec(t); described.Release != before || described.Upgrading {
		t.Fatalf("a refused upgrade has changed the cluster: %+v", described)
	}
	m.putBeside(t)
	m.asInstalled(m.Command("upgrade", "--yes")).OK(t)
	m.serveOnBoth(t, "upgraded", "both:1")
}

func TestArm64PackageRunsAPod(t *testing.T) {
	g := bootGuest(t, arm64)
	g.run(t, "sudo dpkg --install /mnt/raftup_*_arm64.deb")
	t.Log(g.run(t, "raftup version; sudo raftup create --disable metrics-server,operator 2>&1"))
	g.run(t, "sudo raftup kubectl apply -f /mnt/examples/hello.yaml")
	g.await(t, "sudo raftup kubectl exec deployment/hello -- /hello get http://hello", "Hello from hello-")
	g.run(t, "sudo raftup delete")
}
