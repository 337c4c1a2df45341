// Package usersuite is a module of its own that uses raftuptest as a user's would.
// It makes clusters, so only test/e2e and test/tools run it, inside their namespaces.
package usersuite

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/e2e-framework/klient/wait"
	"sigs.k8s.io/e2e-framework/klient/wait/conditions"
	"sigs.k8s.io/e2e-framework/pkg/env"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/envfuncs"
	"sigs.k8s.io/e2e-framework/pkg/features"
	"sigs.k8s.io/e2e-framework/pkg/types"

	"raftup.dev/raftup/raftuptest"
	"raftup.dev/raftup/raftuptest/provider"
)

// These come from the test that runs the suite. The archive holds app:1, which has a shell.
var name, archive = os.Getenv("SUITE_CLUSTER"), os.Getenv("SUITE_ARCHIVE")

var light = []string{"--disable", "metrics-server,operator"}

func TestMain(m *testing.M) {
	if os.Getenv("RAFTUP_TEST_SCRATCH") == "" {
		fmt.Fprintln(os.Stderr, "this suite makes clusters: run it with `make test-e2e TESTFLAGS='-run Raftuptest'`")
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func appPod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "app"},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "main", Image: "app:1", ImagePullPolicy: corev1.PullNever, Command: []string{"sh", "-c", "echo words of the app; sleep 3600"},
		}}},
	}
}

// TestFramework leaves a snapshot for the other tests.
func TestFramework(t *testing.T) {
	cluster, config := provider.New(raftuptest.Options{Args: light}), envconf.New()
	ctx := t.Context()
	for _, step := range []env.Func{envfuncs.CreateCluster(cluster, name), envfuncs.LoadImageArchiveToCluster(name, archive)} {
		var err error
		ctx, err = step(ctx, config)
		must(t, err)
	}
	environment, err := env.NewWithContext(ctx, config)
	must(t, err)
	environment.Test(t, features.New("a cluster").
		Assess("runs a loaded image", func(ctx context.Context, t *testing.T, config *envconf.Config) context.Context {
			pod, resources := appPod(), config.Client().Resources()
			must(t, resources.Create(ctx, pod))
			must(t, wait.For(conditions.New(resources).PodReady(pod), wait.WithInterval(100*time.Millisecond)))
			_, err := cluster.Run(ctx, "snapshot", "save", name)
			must(t, err)
			return ctx
		}).
		Assess("gains and stops a node", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
			var node types.Node
			must(t, cluster.AddNode(ctx, &node))
			must(t, cluster.StopNode(ctx, &node))
			nodes, err := cluster.ListNode(ctx)
			if must(t, err); len(nodes) != 2 || nodes[1].Name != node.Name || nodes[1].State == nodes[0].State || nodes[1].IP == nil {
				t.Errorf("the nodes are %+v", nodes)
			}
			return ctx
		}).Feature())
	if _, err := raftuptest.Start(ctx, raftuptest.Options{Name: name}); err == nil {
		t.Error("a second cluster got the same name")
	}
	_, err = cluster.Run(ctx, "kubectl", "get", "pod", "app")
	must(t, err)
	_, err = envfuncs.DestroyCluster(name)(ctx, config)
	must(t, err)
}

func TestThatFails(t *testing.T) {
	cluster := raftuptest.New(t, raftuptest.Options{Name: name, From: name})
	_, err := kubernetes.NewForConfigOrDie(cluster.Config).CoreV1().Pods("default").Get(t.Context(), "app", metav1.GetOptions{})
	must(t, err)
	t.Error("failing on purpose")
}

func TestThatIsKilled(t *testing.T) {
	cluster := raftuptest.New(t, raftuptest.Options{Name: name, Args: light, Images: []string{archive}})
	fmt.Println("ready to be killed with", cluster.Kubeconfig)
	time.Sleep(5 * time.Minute)
	t.Error("nobody has killed the test")
}

func TestThatTakesASpare(t *testing.T) {
	began := time.Now()
	cluster := raftuptest.New(t, raftuptest.Options{Name: name, Args: light})
	namespace, err := kubernetes.NewForConfigOrDie(cluster.Config).CoreV1().Namespaces().Get(t.Context(), "default", metav1.GetOptions{})
	if must(t, err); !namespace.CreationTimestamp.Add(time.Second).Before(began) {
		t.Errorf("the cluster is from %s, and so was no spare", namespace.CreationTimestamp)
	}
}
