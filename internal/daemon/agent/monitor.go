package agent

import (
	"context"
	"net"
	"strings"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/daemon/chronicle"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// recordHistory watches through the node's balancer, and so also sees what becomes of this node's own API server.
func (a *agent) recordHistory(ctx context.Context) error {
	return whileUnchanged(ctx, &a.record, func(cluster *spec.Cluster) bool { return cluster.Monitor }, func(ctx context.Context, wanted bool) error {
		way, err := a.reach()
		if err != nil || !wanted {
			return err
		}
		way.DialAPI = func(ctx context.Context) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(a.node.REST(identity.ForAgent).Host, "https://"))
		}
		cluster := func() *spec.Cluster { return a.record.Last().Cluster() }
		if err := way.AwaitAddons(ctx, cluster); err != nil {
			return err
		}
		return chronicle.Record(ctx, way, cluster().Name, nodefs.HistoryFile)
	})
}
