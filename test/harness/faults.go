package harness

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/nodefs"
)

// Freeze stops every process of a sandbox, whose kernel still takes connections. It returns the way back.
func (c *Cluster) Freeze(t testing.TB, node string) (thaw func()) {
	t.Helper()
	group, err := cgroup.Load(c.Folder.CgroupFile())
	Must(t, err)
	thaw = func() { Must(t, group.Child(node).Thaw()) }
	t.Cleanup(thaw)
	Must(t, group.Child(node).Freeze(t.Context()))
	return thaw
}

// Hub opens the cluster's network namespace until the test ends.
func (c *Cluster) Hub(t testing.TB) *netns.Namespace {
	t.Helper()
	keeper, err := c.Folder.Keeper().PID()
	Must(t, err)
	hub, err := netns.Open(fmt.Sprintf("/proc/%d/root%s", keeper, c.Folder.Hub()))
	Must(t, err)
	t.Cleanup(func() { hub.Close() })
	return hub
}

// Direct reaches one control plane's API server, past every balancer, for as long as the cluster runs.
func (c *Cluster) Direct(t testing.TB, name string) *rest.Config {
	t.Helper()
	hub, direct := c.Hub(t), rest.CopyConfig(c.REST)
	node, err := c.Spec(t).Member(name)
	Must(t, err)
	direct.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		return hub.Dial(ctx, network, netip.AddrPortFrom(node.Address, nodefs.APIPort))
	}
	// Without HTTP/2, a request that times out takes its dead connection with it.
	direct.NextProtos = []string{"http/1.1"}
	return direct
}

// CutLink takes down the bridge's end of a sandbox's link, as a pulled cable would. It returns the way back.
func (c *Cluster) CutLink(t testing.TB, name string) (mend func()) {
	t.Helper()
	hub := c.Hub(t)
	node, err := c.Spec(t).Node(name)
	Must(t, err)
	link := &netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: fmt.Sprintf("node%x", node.Address.As4())}}
	Must(t, hub.Do(func() error { return netlink.LinkSetDown(link) }))
	return func() { Must(t, hub.Do(func() error { return netlink.LinkSetUp(link) })) }
}

// AwaitMembers waits until etcd has so many members, all healthy and voting, and returns them with the leader first.
func (c *Cluster) AwaitMembers(t testing.TB, count int) (names []string) {
	t.Helper()
	Eventually(t, fmt.Sprint(count, " members of etcd"), func() error {
		members := DecodeJSON[struct{ Etcd agentapi.Database }](t, c.Raftup("status", "-o", "json")).Etcd.Members
		var leaders, followers []string
		for _, member := range members {
			if member.Healthy && member.Leader {
				leaders = append(leaders, member.Name)
			} else if member.Healthy && !member.Learner {
				followers = append(followers, member.Name)
			}
		}
		if names = append(leaders, followers...); len(leaders) != 1 || len(names) != count || len(members) != count {
			return fmt.Errorf("they are %+v", members)
		}
		return nil
	})
	return names
}

// AwaitWrite returns how long after a moment the API first took a write that began after this call.
func (c *Cluster) AwaitWrite(t testing.TB, since time.Time) time.Duration {
	t.Helper()
	Eventually(t, "the API to take a write", func() error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := c.Client.CoreV1().ConfigMaps("default").Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "probe-"}}, metav1.CreateOptions{})
		return err
	})
	return time.Since(since).Round(100 * time.Millisecond)
}
