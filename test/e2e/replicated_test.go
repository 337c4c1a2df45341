package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"raftup.dev/raftup/internal/base/apistate"
	"raftup.dev/raftup/internal/state/etcddir"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

// replicated is three control planes and a worker.
type replicated struct{ *harness.Cluster }

func newReplicated(t *testing.T) replicated {
	t.Helper()
	name, began := harness.NewName(t), time.Now()
	c := replicated{&harness.Cluster{Folder: harness.Home().Cluster(name)}}
	t.Cleanup(func() { c.logFailure(t) })
	harness.Raftup("create", "--name", name, "--control-planes", "3", "--workers", "1", "--disable", "metrics-server", "--retain").OK(t)
	t.Logf("created in %.1f s", time.Since(began).Seconds())
	return replicated{harness.Attach(t, name)}
}

func (c replicated) logFailure(t *testing.T) {
	if !t.Failed() {
		return
	}
	for _, node := range []string{"control-plane", "control-plane-2", "control-plane-3"} {
		t.Logf("the agent of %s:\n%s", node, strings.Join(c.Folder.Node(node).Program(nodefs.Agent).Tail(15), "\n"))
		t.Logf("etcd on %s:\n%s", node, strings.Join(c.Folder.Node(node).Program(nodefs.Etcd).Tail(3), "\n"))
	}
}

func (c replicated) data(node string) etcddir.Dir {
	return etcddir.Dir(c.Folder.Node(node).Path(nodefs.EtcdDir))
}

func (c replicated) server(t *testing.T, node string) corev1client.CoreV1Interface {
	config := c.Direct(t, node)
	config.Timeout = 10 * time.Second
	return corev1client.NewForConfigOrDie(config)
}

func (c replicated) configMap(t *testing.T, node, name string) error {
	_, err := c.server(t, node).ConfigMaps("default").Get(t.Context(), name, metav1.GetOptions{})
	return err
}

// awaitServers waits until every control plane serves again, so that the next fault finds three.
func (c replicated) awaitServers(t *testing.T) (leaderFirst []string) {
	t.Helper()
	leaderFirst = c.AwaitMembers(t, 3)
	for _, node := range leaderFirst {
		server := c.server(t, node)
		harness.Eventually(t, "the API server of "+node, func() error { return apistate.Ready(t.Context(), server.RESTClient()) })
	}
	return leaderFirst
}

// requireWork shows that the scheduler, the controllers, the registry and DNS serve.
func (c replicated) requireWork(t *testing.T, name string) {
	t.Helper()
	c.Kubectl("create", "job", name, "--image", harness.Busybox, "--", "true").OK(t)
	c.Kubectl("wait", "job/"+name, "--for", "condition=Complete", "--timeout", "2m").OK(t)
}

func TestThreeControlPlanesOutlastOne(t *testing.T) {
	c := newReplicated(t)
	load := harness.StartLoad(t, c.Cluster, "worker-1")
	harness.Must(t, harness.Contains(c.Raftup("status").OK(t), "(leader)"))
	c.Raftup("snapshot", "save", "replicated").Fails(t, "raftup backup")

	// The kubeconfig leads to the first while that is healthy.
	c.awaitServers(t)
	thaw := c.Freeze(t, "control-plane")
	t.Logf("the API took a write %s after a control plane froze", c.AwaitWrite(t, time.Now()))
	harness.Must(t, harness.Contains(c.Raftup("status").String(), "etcd does not answer on control-plane:"))
	c.Raftup("node", "remove", "control-plane-3", "--force").Fails(t, "would lose its quorum")
	c.Raftup("backup", "save", filepath.Join(t.TempDir(), "backup.zip")).OK(t)
	c.requireWork(t, "meanwhile")
	load.Check(t)
	thaw()

	c.AwaitMembers(t, 3)
	c.Raftup("node", "remove", "control-plane").Fails(t, "shared volumes")
	c.Raftup("node", "remove", "control-plane-3", "control-plane-2").OK(t)
	c.AwaitMembers(t, 1)
	load.Check(t)
}

func TestLongFailovers(t *testing.T) {
	c := newReplicated(t)
	load := harness.StartLoad(t, c.Cluster, "worker-1")
	for _, fault := range []struct {
		name  string
		apply func(testing.TB, string) (mend func())
	}{
		{"killed", func(t testing.TB, node string) func() { harness.Kill(t, c.Folder.Sandbox(node)); return func() {} }},
		{"frozen", c.Freeze},
		{"cut off", c.CutLink},
	} {
		for _, victim := range []string{"etcd's leader", "control-plane"} {
			node := c.awaitServers(t)[0]
			if victim == "control-plane" {
				node = victim
			}
			// After a failover, the client would stay with another server.
			load.Pause(func() {
				utilnet.CloseIdleConnectionsFor(c.Client.CoreV1().RESTClient().(*rest.RESTClient).Client.Transport)
			})
			began := time.Now()
			mend := fault.apply(t, node)
			t.Logf("%s (%s) %s: the API took a write after %s", victim, node, fault.name, c.AwaitWrite(t, began))
			load.Check(t)
			mend()
		}
	}
	c.awaitServers(t)
	c.Raftup("configure", "--etcd-arg", "--snapshot-count=5000").OK(t)
	c.requireWork(t, "afterwards")
	load.Check(t)
}

func TestLongMembersLoseTheirData(t *testing.T) {
	c := newReplicated(t)
	c.LoadBusybox(t)
	c.Kubectl("create", "configmap", "early").OK(t)
	file := filepath.Join(t.TempDir(), "backup.zip")
	c.Raftup("backup", "save", file).OK(t)
	c.Kubectl("create", "configmap", "late").OK(t)

	t.Log("all lose power, and one loses its data")
	harness.Kill(t, c.Folder.Init())
	harness.Must(t, os.RemoveAll(filepath.Join(string(c.data("control-plane")), "member")))
	c.Raftup("start").OK(t)
	c.awaitServers(t)
	harness.Must(t, c.configMap(t, "control-plane", "late"))

	t.Log("one without data waits for a quorum")
	c.Raftup("node", "stop", "control-plane-2", "control-plane-3").OK(t)
	harness.Must(t, harness.Contains(c.Raftup("status").String(), "lost its quorum"))
	c.Raftup("node", "add").Fails(t, "too many control planes are stopped")
	c.Raftup("node", "stop", "control-plane").OK(t)
	harness.Must(t, os.RemoveAll(string(c.data("control-plane"))))
	c.Raftup("node", "start", "control-plane").OK(t)
	harness.Eventually(t, "the agent to wait", func() error {
		return harness.Contains(strings.Join(c.Folder.Node("control-plane").Program(nodefs.Agent).Tail(10), "\n"), "waiting to join etcd")
	})
	if c.data("control-plane").HasData() || c.Folder.Node("control-plane").Program(nodefs.Etcd).Running() {
		t.Fatal("a member without data has begun a cluster of its own")
	}
	c.Raftup("node", "start", "control-plane-2", "control-plane-3").OK(t)
	c.awaitServers(t)
	c.Kubectl("get", "configmap", "late").OK(t)

	t.Log("a backup is restored")
	began := time.Now()
	c.Raftup("backup", "restore", file, "--yes").OK(t)
	t.Logf("restored in %.0f s", time.Since(began).Seconds())
	for _, node := range c.awaitServers(t) {
		if early, late := c.configMap(t, node, "early"), c.configMap(t, node, "late"); early != nil || !apierrors.IsNotFound(late) {
			t.Errorf("%s answers %v for what the backup has, and %v for what came later", node, early, late)
		}
		if aside, _ := filepath.Glob(string(c.data(node)) + "-until-*/member"); node != "control-plane" && len(aside) != 1 {
			t.Errorf("%s has set aside %q", node, aside)
		}
	}
	c.requireWork(t, "restored")

	t.Log("two lose their data, and the third is recovered")
	c.Raftup("recover", "--yes").Fails(t, "has its quorum")
	c.Kubectl("create", "configmap", "last").OK(t)
	harness.Must(t, c.configMap(t, "control-plane-3", "last"))
	c.Raftup("node", "stop", "control-plane", "control-plane-2").OK(t)
	harness.Must(t, errors.Join(os.RemoveAll(string(c.data("control-plane"))), os.RemoveAll(string(c.data("control-plane-2")))))
	harness.Eventually(t, "the recovery", func() error { return c.Raftup("recover", "--yes").Err() })
	for _, node := range c.awaitServers(t) {
		harness.Must(t, c.configMap(t, node, "last"))
	}
}

func TestLongAMemberThatWasDroppedJoinsAfresh(t *testing.T) {
	c := newReplicated(t)
	before, err := c.data("control-plane-2").Note()
	harness.Must(t, err)
	init, err := c.Folder.Sandbox("control-plane").PID()
	harness.Must(t, err)
	etcd, err := grpc.NewClient(fmt.Sprintf("unix:///proc/%d/root%s", init, nodefs.EtcdSocket), grpc.WithTransportCredentials(insecure.NewCredentials()))
	harness.Must(t, err)
	defer etcd.Close()
	harness.Eventually(t, "the member to be dropped", func() error {
		_, err := etcdserverpb.NewClusterClient(etcd).MemberRemove(t.Context(), &etcdserverpb.MemberRemoveRequest{ID: before.Member})
		return err
	})
	c.AwaitMembers(t, 2)
	c.awaitServers(t)
	after, err := c.data("control-plane-2").Note()
	if aside, _ := filepath.Glob(string(c.data("control-plane-2")) + "-until-*/member"); len(aside) != 1 || after.Member == before.Member {
		t.Fatal(errors.Join(err, fmt.Errorf("it is the member %x, and has set aside %q", after.Member, aside)))
	}
}
