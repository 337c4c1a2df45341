// Package tools drives raftup with the real Tilt, ko and Prometheus, and from a module outside the checkout. `make test-tools` installs them.
package tools

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"

	"raftup.dev/raftup/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// project is a developer's folder, with the variables of their shell.
type project struct {
	dir       string
	variables []string
}

func newProject(t *testing.T, files map[string]string) *project {
	p, bin := &project{dir: t.TempDir()}, t.TempDir()
	for name, content := range files {
		harness.Must(t, os.WriteFile(filepath.Join(p.dir, name), []byte(content), 0o644))
	}
	for _, name := range []string{"raftup", "kind", "kubectl"} {
		harness.Must(t, os.Symlink(harness.Executable(), filepath.Join(bin, name)))
	}
	p.variables = []string{
		"PATH=" + bin + ":" + filepath.Join(harness.Root(), "bin/tools/bin") + ":" + os.Getenv("PATH"),
		"KUBECONFIG=" + filepath.Join(bin, "kubeconfig"), "N=" + harness.NewName(t), "PORT=" + harness.FreePort(t),
	}
	return p
}

func (p *project) command(script string) *exec.Cmd {
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.Env = p.dir, append(os.Environ(), p.variables...)
	return cmd
}

func (p *project) run(t *testing.T, script string) string {
	t.Helper()
	return harness.Run(p.command("exec 2>&1; " + script)).OK(t)
}

// startEngine serves Docker's API with podman, which needs no root.
func (p *project) startEngine(t *testing.T) {
	dir, err := os.MkdirTemp("", "engine-")
	harness.Must(t, err)
	settings := map[string]string{
		"CONTAINERS_STORAGE_CONF":    fmt.Sprintf("[storage]\ndriver = 'vfs'\ngraphroot = '%[1]s/store'\nrootless_storage_path = '%[1]s/store'\nrunroot = '%[1]s/run'\n", dir),
		"CONTAINERS_CONF":            fmt.Sprintf("[engine]\ntmp_dir = '%s/tmp'\nevents_logger = 'none'\nlock_type = 'file'\ncgroup_manager = 'cgroupfs'\n", dir),
		"CONTAINERS_REGISTRIES_CONF": "[[registry]]\nlocation = 'localhost'\ninsecure = true\n",
	}
	for variable, content := range settings {
		harness.Must(t, os.WriteFile(filepath.Join(dir, variable), []byte(content), 0o644))
		p.variables = append(p.variables, variable+"="+filepath.Join(dir, variable))
	}
	p.variables = append(p.variables, "XDG_RUNTIME_DIR="+dir, "DOCKER_HOST=unix://"+dir+"/socket", "DOCKER_BUILDKIT=0", "TILT_DISABLE_ANALYTICS=1")
	t.Cleanup(func() { harness.Must(t, os.RemoveAll(dir)) })
	harness.StartBackground(t, p.command(`exec podman system service --time 0 "$DOCKER_HOST"`))
	harness.Eventually(t, "the engine", func() error {
		conn, err := net.Dial("unix", dir+"/socket")
		if err == nil {
			conn.Close()
		}
		return err
	})
}

func newTiltProject(t *testing.T, preamble string) *project {
	p := newProject(t, map[string]string{
		"Dockerfile": "FROM scratch\nCOPY busybox page /\n", "page": "built by Tilt",
		"Tiltfile": preamble + "docker_build('example.test/app', '.')\nk8s_yaml('app.yaml')\n",
		"app.yaml": `{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {selector: {matchLabels: {app: app}}, template: {metadata: {labels: {app: app}},
			spec: {containers: [{name: app, image: example.test/app, command: [/busybox, sleep, "3600"]}]}}}}`,
	})
	p.run(t, `cp "$(command -v busybox)" .`)
	p.startEngine(t)
	return p
}

const tiltUp = "tilt ci --port 0 --timeout 3m; kubectl exec deployment/app -- /busybox cat /page"

func TestTiltThroughKind(t *testing.T) {
	output := newTiltProject(t, "").run(t, `kind create cluster --name "$N"; `+tiltUp)
	harness.Must(t, harness.Contains(output, "Loading image to KIND"))
	harness.Must(t, harness.Contains(output, "built by Tilt"))
}

func TestTiltWithTheRegistry(t *testing.T) {
	p := newTiltProject(t, "allow_k8s_contexts('raftup-' + os.getenv('N'))\n")
	output := p.run(t, `raftup create --name "$N" --registry "$PORT"; `+tiltUp)
	harness.Must(t, harness.Contains(output, "Pushing localhost:"))
	harness.Must(t, harness.Contains(output, "built by Tilt"))
}

func TestKo(t *testing.T) {
	p := newProject(t, map[string]string{
		"go.mod": "module example.test/app\n", "main.go": "package main\n\nfunc main() { println(\"built by ko\") }\n",
		"job.yaml": "{apiVersion: batch/v1, kind: Job, metadata: {name: app}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: 'ko://example.test/app'}]}}}}",
	})
	p.run(t, `raftup create --name "$N" --workers 1 --registry "$PORT"`)
	registry := p.run(t, "echo localhost:$PORT")
	base, err := harness.BusyboxImage()
	harness.Must(t, err)
	harness.Must(t, crane.Push(base, registry+"/base"))
	p.variables = append(p.variables, "KO_DOCKER_REPO="+registry, "KO_DEFAULTBASEIMAGE="+registry+"/base")
	harness.Must(t, harness.Contains(p.run(t, "ko apply -f job.yaml; kubectl wait --for condition=Complete --timeout 2m job/app; kubectl logs job/app"), "built by ko"))

	loaded := p.run(t, `KO_DOCKER_REPO=example.test/archived ko build --bare --push=false --tarball app.tar .; raftup load-image --name "$N" app.tar`)
	digest := regexp.MustCompile(`or the digest (sha256:\w+)`).FindStringSubmatch(loaded)
	if digest == nil {
		t.Fatalf("the load names no digest:\n%s", loaded)
	}
	job := strings.ReplaceAll("kubectl create job J --image example.test/archived@"+digest[1]+"; kubectl wait --for condition=Complete --timeout 2m job/J; kubectl logs job/J", "J", "archived")
	harness.Must(t, harness.Contains(p.run(t, job), "built by ko"))
}

func TestRaftuptestFromGit(t *testing.T) {
	image, err := harness.BusyboxImage()
	harness.Must(t, err)
	archive := filepath.Join(t.TempDir(), "app.tar")
	harness.Must(t, crane.Save(image, "app:1", archive))
	harness.RunUserSuite(t, "usersuite-from-git.test", archive)
}
