package bench

import (
	"context"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/bridge"
	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/test/harness"
)

// kubeadmRows takes the peer to the same end as timeStarts, by the steps
// that kind takes: start three nodes, kubeadm init, and two joins at once.
func kubeadmRows(b *testing.B) []row {
	settings := machineSettings()
	peer := preparePeer(b)
	var joins, answers []time.Duration
	for range runs {
		scope := &cleanups{TB: b}
		hub := testnet.Namespace(scope)
		nodes := []*peerNode{peer.newNode(scope, "control-plane", 0), peer.newNode(scope, "worker-1", 1), peer.newNode(scope, "worker-2", 2)}
		peer.copyImages(scope, nodes)

		began := time.Now()
		harness.Must(b, bridge.Setup(hub, testnet.Network(), nodes[0].Address))
		harness.Must(b, onEach(nodes, func(node *peerNode) error { return node.boot(hub) }))
		harness.Must(b, nodes[0].kubeadm("init"))
		harness.Must(b, onEach(nodes[1:], func(node *peerNode) error { return node.kubeadm("join") }))
		joins = append(joins, time.Since(began))
		awaitAnswerByName(b, connectToPeer(b, hub, nodes[0]), "worker-1", "worker-2")
		answers = append(answers, time.Since(began))
		scope.run()
	}
	if after := machineSettings(); after != settings {
		b.Errorf("the machine's kernel settings have changed from\n%s\nto\n%s", settings, after)
	}
	b.Logf("Kubernetes %s, first answers after %v", peer.Kubernetes, answers)
	answer := row{title: "Three nodes by kubeadm: first answer", unit: "s", today: median(answers).Seconds()}
	return []row{{title: "Three nodes by kubeadm: joined", unit: "s", today: median(joins).Seconds()}, answer, inFloors(b, answer)}
}

func onEach(nodes []*peerNode, work func(*peerNode) error) error {
	var group errgroup.Group
	for _, node := range nodes {
		group.Go(func() error { return work(node) })
	}
	return group.Wait()
}

// connectToPeer returns when the cluster takes pods.
func connectToPeer(b *testing.B, hub *netns.Namespace, controlPlane *peerNode) *harness.Cluster {
	api, err := clientcmd.BuildConfigFromFlags("", controlPlane.root+"/etc/kubernetes/admin.conf")
	harness.Must(b, err)
	api.QPS = -1
	api.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		return hub.Dial(ctx, network, netip.MustParseAddrPort(address))
	}
	client, err := kubernetes.NewForConfig(api)
	harness.Must(b, err)
	harness.PollClosely(b, func() error {
		_, err := client.CoreV1().ServiceAccounts("default").Get(b.Context(), "default", metav1.GetOptions{})
		return err
	})
	return &harness.Cluster{REST: api, Client: client}
}

// machineSettings reads the machine-wide values that a kubelet or kube-proxy would set.
func machineSettings() string {
	var values strings.Builder
	for _, path := range []string{
		"/proc/sys/vm/overcommit_memory", "/proc/sys/vm/panic_on_oom", "/proc/sys/kernel/panic", "/proc/sys/kernel/panic_on_oops",
		"/proc/sys/kernel/keys/root_maxkeys", "/proc/sys/kernel/keys/root_maxbytes",
		"/proc/sys/net/netfilter/nf_conntrack_max", "/sys/module/nf_conntrack/parameters/hashsize",
	} {
		value, _ := os.ReadFile(path) // Not every kernel has each.
		values.WriteString(path + ": " + string(value))
	}
	return values.String()
}
