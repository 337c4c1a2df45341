package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/test/harness"
)

func TestUsersComeAndGo(t *testing.T) {
	t.Parallel()
	c := harness.Create(t)
	own, load := c.Namespace(t), harness.StartLoad(t, c, "control-plane")
	add := func(args ...string) kubernetes.Interface {
		config, err := clientcmd.RESTConfigFromKubeConfig([]byte(c.Raftup(append([]string{"user", "add"}, args...)...).OK(t)))
		harness.Must(t, err)
		return kubernetes.NewForConfigOrDie(config)
	}
	list := func(api kubernetes.Interface, namespace string) error {
		_, err := api.CoreV1().Secrets(namespace).List(t.Context(), metav1.ListOptions{})
		return err
	}
	refused := func(who string, api kubernetes.Interface, namespace string) {
		t.Helper()
		if err := list(api, namespace); !apierrors.IsForbidden(err) {
			t.Errorf("%s in %s: %v", who, namespace, err)
		}
	}
	c.Raftup("user", "add", "system:admin").Fails(t, "cannot name a user")
	c.Raftup("user", "add", "intern", "--role", "boss").Fails(t, `"boss" not found`)
	c.Raftup("user", "add", "intern", "--expires", "soon").Fails(t, "30d")
	first := add("intern", "--role", "edit", "--namespace", own, "--expires", "2d")
	harness.Eventually(t, "the role", func() error { return list(first, own) })
	refused("the user", first, "default")
	privileged := harness.Pod(own, "privileged", "", harness.Idle)
	privileged.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
	harness.Eventually(t, "a privileged pod to be refused", func() error {
		_, err := first.CoreV1().Pods(own).Create(t.Context(), privileged, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return harness.Contains(fmt.Sprint(err), "violates PodSecurity")
	})
	privileged.Namespace = c.Namespace(t)
	c.CreatePod(t, privileged)
	c.Raftup("user", "add", "other", "--role", "edit", "--namespace", privileged.Namespace).Fails(t, "could take over the cluster", "privileged: privileged")
	c.Raftup("user", "add", "other", "--role", "cluster-admin", "--namespace", "default").Fails(t, "may change the namespace's labels")
	harness.Must(t, harness.Contains(strings.Join(strings.Fields(c.Raftup("user", "list").OK(t)), " "), "intern edit "+own))

	// A backup from now must bring back none of the credentials that end later.
	file := filepath.Join(t.TempDir(), "users.zip")
	c.Raftup("backup", "save", file).OK(t)

	c.Raftup("user", "add", "intern").Fails(t, "--replace")
	second := add("intern", "--role", "cluster-admin", "--replace")
	refused("the replaced credential", first, own)
	harness.Eventually(t, "the new role", func() error { return list(second, "default") })
	changes, err := second.CoreV1().Secrets("default").Watch(t.Context(), metav1.ListOptions{})
	harness.Must(t, err)
	c.Raftup("user", "remove", "intern").OK(t)
	awaitEndOfWatch(t, changes, "the removed user")
	refused("the removed user", second, "default")
	c.Raftup("user", "remove", "intern").Fails(t, "no user")

	replaced := c.Client
	load.Pause(func() {
		c.Raftup("user", "add", "admin", "--replace").OK(t)
		*c = *harness.Attach(t, c.Name)
	})
	refused("the replaced administrator", replaced, "default")
	load.Check(t)

	restore := func(when string, lost ...string) (result harness.Result) {
		load.Pause(func() {
			c.Raftup("stop").OK(t)
			for _, path := range lost {
				harness.Must(t, os.Remove(path))
			}
			harness.Must(t, os.Truncate(c.Folder.SpecFile(), 10))
			result = c.Raftup("backup", "restore", file, "--yes")
			result.OK(t)
			*c = *harness.Attach(t, c.Name)
		})
		refused("the first credential, "+when, first, own)
		refused("the replaced administrator, "+when, replaced, "default")
		return result
	}
	restore("after a restore", filepath.Join(c.Folder.AuthorityDir(), "ca.pem"))
	restored := restore("after a restore without today's list", identity.AuthorityDir(c.Folder.AuthorityDir()).UsersFile())
	harness.Must(t, harness.Contains(restored.Stderr, "raftup user add intern"))
	if bindings := c.Kubectl("get", "rolebindings,clusterrolebindings", "-A", "-l", "raftup.dev/user", "-o", "name").OK(t); bindings != "" {
		t.Errorf("these are left: %s", bindings)
	}
}

func awaitEndOfWatch(t *testing.T, changes watch.Interface, owner string) {
	t.Helper()
	for open := true; open; {
		select {
		case _, open = <-changes.ResultChan():
		case <-time.After(harness.Patience):
			t.Fatalf("the watch of %s goes on", owner)
		}
	}
}
