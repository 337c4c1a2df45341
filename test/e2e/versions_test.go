package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/state/download"
	"raftup.dev/raftup/test/harness"
)

// releaseSite serves the programs of 1.33.4 as upstream's site does.
func releaseSite(t *testing.T) *httptest.Server {
	dir := harness.Kubernetes(t, "1.33")
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		program, wantsSum := strings.CutSuffix(filepath.Join(dir, path.Base(r.URL.Path)), download.SumSuffix)
		switch {
		case r.URL.Path == "/stable-1.33.txt":
			fmt.Fprint(w, "v1.33.4")
		case !strings.HasPrefix(r.URL.Path, "/v1.33.4/bin/linux/"):
			http.NotFound(w, r)
		case wantsSum:
			sum, _ := download.Sum(program) // The test then fails on the checksum.
			fmt.Fprint(w, sum)
		default:
			http.ServeFile(w, r, program)
		}
	}))
	t.Cleanup(site.Close)
	return site
}

func expectKubernetes(t *testing.T, c *harness.Cluster, want string) {
	t.Helper()
	server, err := c.Client.Discovery().ServerVersion()
	harness.Must(t, err)
	kubelets := c.Kubectl("get", "nodes", "-o", "jsonpath={.items[*].status.nodeInfo.kubeletVersion}").OK(t)
	for _, got := range append(strings.Fields(kubelets), server.GitVersion, stateOf(t, c).Kubernetes) {
		if !strings.HasPrefix(got, want) {
			t.Errorf("something runs %s, want %s: the kubelets are %s", got, want, kubelets)
		}
	}
}

func TestOtherVersionIsFetchedOnce(t *testing.T) {
	t.Parallel()
	site := releaseSite(t)
	harness.Raftup("create", "--name", harness.NewName(t), "--kubernetes-version", "1.35", "--kubernetes-mirror", site.URL).Fails(t, "1.35", "--kubernetes-from")
	harness.Raftup("create", "--name", harness.NewName(t), "--kubernetes-version", "1.32").Fails(t, "runs Kubernetes 1.33 to")
	c := harness.Create(t, "--kubernetes-version", "1.33", "--kubernetes-mirror", site.URL, "--monitor")
	site.Close()
	expectKubernetes(t, c, "v1.33.4")
	harness.Must(t, harness.Contains(harness.Raftup("list").OK(t), "v1.33.4"))
	harness.Must(t, harness.Contains(c.Raftup("upgrade").OK(t), "v1.33.4 already"))
	harness.StartLoad(t, c, "control-plane").Check(t)
	c.Raftup("volume", "create", "extra").OK(t)
	harness.Eventually(t, "metrics", func() error { return c.Kubectl("top", "node").Err() })
	harness.Eventually(t, "the history", func() error { return c.Raftup("why", "pod", "default/load").Err() })
	c.Raftup("snapshot", "save", c.Name).OK(t)
	t.Cleanup(func() { harness.Raftup("snapshot", "delete", c.Name).OK(t) })
	clone := harness.Create(t, "--from", c.Name)
	expectKubernetes(t, clone, "v1.33.4")
	clone.AwaitOutput(t, harness.Pod("default", "load", "", ""), "head -n 1 /data/log", "1")
}

func TestTimeoutCoversADownload(t *testing.T) {
	t.Parallel()
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer silent.Close()
	harness.Raftup("create", "--name", harness.NewName(t), "--kubernetes-version", "1.36.1", "--kubernetes-mirror", silent.URL, "--timeout", "3s").
		Fails(t, "after 3s", "--timeout")
}

func TestMinorUpgradeDrainsAsRoot(t *testing.T) {
	c, lab := harness.Create(t, "--kubernetes-from", harness.Kubernetes(t, "1.33")), harness.NewLab(t)
	lab.Machine(t, "ash", lab.Subnet(t, "198.18.1", 1500), 11)
	harness.Run(lab.Enroll(c, "ash")).OK(t)
	expectKubernetes(t, c, "v1.33")
	load := harness.StartLoad(t, c, "ash")
	load.Replaceable(t)
	upgrade := func(args ...string) harness.Result {
		return c.Raftup(append([]string{"upgrade", "--yes", "--kubernetes-from", harness.Kubernetes(t, "1.34")}, args...)...)
	}
	c.Raftup("upgrade", "--yes", "--kubernetes-version", "1.37").Fails(t, "one minor version at a time")

	// 1.34 no longer has this gate.
	c.Raftup("configure", "--feature-gate", "PodDisruptionConditions=true").OK(t)
	upgrade().Fails(t, "PodDisruptionConditions", "raftup configure")
	c.Raftup("configure", "--feature-gate", "PodDisruptionConditions-").OK(t)

	c.Apply("default", fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}},
  spec: {nodeSelector: {kubernetes.io/hostname: ash}, containers: [{name: web, image: %q}]}}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: steady}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}`, image.Hello)).OK(t)
	c.Kubectl("rollout", "status", "deployment/web").OK(t)
	stuck := harness.StartBackground(t, c.Command("upgrade", "--yes", "--kubernetes-from", harness.Kubernetes(t, "1.34")))
	cordoned := func() string { return c.Kubectl("get", "node", "ash", "-o", "jsonpath={.spec.unschedulable}").Stdout }
	harness.Eventually(t, "the machine's drain", func() error { return harness.Contains(cordoned(), "true") })
	_ = stuck.Stop(syscall.SIGKILL) // It ends by that signal.
	upgrade("--timeout", "8s").Fails(t, "PodDisruptionBudget default/steady")
	if cordoned() != "" {
		t.Error("the machine stays cordoned")
	}
	load.CheckReplaced(t)
	c.Kubectl("delete", "pdb", "steady").OK(t)
	t.Log(c.Raftup("upgrade", "--yes").OK(t))
	expectKubernetes(t, c, "v1.34")
	load.CheckReplaced(t)
	c.Kubectl("rollout", "status", "deployment/web").OK(t)
	c.Raftup("upgrade", "--yes", "--kubernetes-from", harness.Kubernetes(t, "1.33")).Fails(t, "cannot go back")
}
