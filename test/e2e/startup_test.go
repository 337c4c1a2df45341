package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/test/harness"
)

func TestAProgramInitialisesOnlyItsOwnPackages(t *testing.T) {
	t.Parallel()
	const proxy, etcd = "init k8s.io/kubernetes/pkg/proxy/metrics ", "init go.etcd.io/etcd/server/v3/etcdmain "
	for program, packages := range map[string][2]string{"kube-proxy": {proxy, etcd}, "etcd": {etcd, proxy}} {
		result := harness.Run(&exec.Cmd{Path: harness.Executable(), Args: []string{program, "--version"}, Env: []string{"GODEBUG=inittrace=1"}})
		result.OK(t)
		if own, others := packages[0], packages[1]; !strings.Contains(result.Stderr, own) || strings.Contains(result.Stderr, others) {
			t.Errorf("%s should run %q and not %q: after a change of Go release, see package leanstart", program, own, others)
		}
	}
}

func TestTheFirstDNSPodIsAdopted(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	harness.Eventually(t, "one CoreDNS pod, which has an owner", func() error {
		pods, err := c.Client.CoreV1().Pods(metav1.NamespaceSystem).List(t.Context(), metav1.ListOptions{LabelSelector: "k8s-app=kube-dns"})
		if err == nil && (len(pods.Items) != 1 || metav1.GetControllerOf(&pods.Items[0]) == nil) {
			return fmt.Errorf("there are %v", pods.Items)
		}
		return err
	})
}

func TestTraceShowsStepsProgramsAndStages(t *testing.T) {
	t.Parallel()
	name, path := harness.NewName(t), filepath.Join(t.TempDir(), "start.json")
	if refused := harness.Raftup("create", "--name", name, "--trace", path+"/in/no/folder"); !strings.Contains(refused.Stderr, "--trace") {
		t.Errorf("a path that cannot be written: %s", refused)
	}
	harness.Raftup("create", "--name", name, "--trace", path).OK(t)
	data, err := os.ReadFile(path)
	harness.Must(t, err)
	var trace struct {
		TraceEvents []struct {
			Name, Ph string
			Args     struct{ CPUSeconds float64 }
		}
	}
	harness.Must(t, json.Unmarshal(data, &trace))
	seen := map[string]bool{}
	for _, event := range trace.TraceEvents {
		firstWord, _, _ := strings.Cut(event.Name, " ")
		seen[fmt.Sprint(event.Ph, " ", firstWord, " ", event.Args.CPUSeconds > 0)] = true
	}
	for _, want := range []string{"X Starting false", "X kube-apiserver true", "C kubelet false", "i registered false", "i Running false"} {
		if !seen[want] {
			t.Errorf("no event like %q among %v", want, seen)
		}
	}
}

func TestNoCommandHashesAPasswordAtItsStart(t *testing.T) {
	t.Parallel()
	result := harness.Run(&exec.Cmd{Path: harness.Executable(), Args: []string{"raftup", "--version"}, Env: []string{"GODEBUG=inittrace=1"}})
	if result.OK(t); !strings.Contains(result.Stderr, "init github.com/spf13/cobra ") || strings.Contains(result.Stderr, "olareg/config ") {
		t.Errorf("it initialises:\n%s", result.Stderr)
	}
}

// Upstream's own hooks run at the second start, so what they leave unchanged is what they would have made.
func TestSeededDefaultsAreUpstreamsAndAreMended(t *testing.T) {
	t.Parallel()
	c := harness.Create(t, "--disable", "operator,metrics-server")
	for _, hook := range []string{"rbac/bootstrap-roles", "scheduling/bootstrap-system-priority-classes"} {
		c.Kubectl("get", "--raw", "/readyz/poststarthook/"+hook).OK(t)
	}
	const removed = "rolebinding/system:controller:bootstrap-signer"
	defaults := func() string {
		const each = `jsonpath={range .items[*]}{.kind} {.metadata.namespace} {.metadata.name} {.metadata.uid} {.metadata.resourceVersion}{"\n"}{end}`
		return c.Kubectl("get", "clusterroles,clusterrolebindings,roles,rolebindings", "-A", "-l", "kubernetes.io/bootstrapping=rbac-defaults",
			"--field-selector", "metadata.name!=system:controller:bootstrap-signer", "-o", each).OK(t) + c.Kubectl("get", "priorityclasses", "-o", each).OK(t)
	}
	harness.Eventually(t, "the aggregated roles", func() error {
		return harness.Contains(c.Kubectl("get", "clusterrole", "admin", "-o", "yaml").OK(t), "deployments/scale")
	})
	c.Kubectl("delete", "-n", "kube-public", removed).OK(t)
	c.Kubectl("delete", "-n", "kube-system", removed).OK(t)
	seeded := defaults()
	if count := strings.Count(seeded, "\n"); count < 100 {
		t.Fatalf("there are only these:\n%s", seeded)
	}

	c.Raftup("stop").OK(t)
	c.Raftup("start").OK(t)
	// The hook makes role bindings last.
	for _, namespace := range []string{"kube-public", "kube-system"} {
		harness.Eventually(t, "the removed binding", func() error { return c.Kubectl("get", "-n", namespace, removed).Err() })
	}
	if after := defaults(); after != seeded {
		t.Errorf("upstream has changed what was seeded: %s", cmp.Diff(seeded, after))
	}

	t.Log("with other arguments, the server is ready only once the hook has run")
	c.Kubectl("delete", "-n", "kube-system", removed).OK(t)
	c.Raftup("configure", "--apiserver-arg", "event-ttl=2h").OK(t)
	c.Kubectl("get", "-n", "kube-system", removed).OK(t)
}
