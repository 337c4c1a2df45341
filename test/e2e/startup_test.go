package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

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
