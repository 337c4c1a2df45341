package agent

import (
	"context"
	"net"
	"net/netip"
	"time"

	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/daemon/leader"
	"raftup.dev/raftup/internal/daemon/reach"
)

// reach is a control plane's way into its cluster, through its own API server.
func (a *agent) reach() (reach.Cluster, error) {
	authority, err := component.Authority.Cluster()
	dial := func(ctx context.Context, network string, to netip.AddrPort) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, to.String())
	}
	return reach.Cluster{Authority: authority, Dial: dial}.Through(a.node.Address), err
}

func (a *agent) lead(ctx context.Context) error {
	way, err := a.reach()
	if err != nil {
		return err
	}
	return leader.Run(ctx, leader.Config{Node: a.node.Name, Release: a.node.Software.Release, Record: &a.record, Reach: way})
}

func (a *agent) servesAPI(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	way, err := a.reach()
	if err == nil {
		err = way.CheckAPI(ctx)
	}
	return err == nil
}
