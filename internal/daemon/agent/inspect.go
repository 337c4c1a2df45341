package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/network/firewall"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

func (a *agent) inspect(ctx context.Context, _ rpc.Nothing) (agentapi.Report, error) {
	report := agentapi.Report{Software: a.node.Software, Failure: a.convergence.lastFailure(), HasKeeper: a.node.Tunnel.Hub.Key != ""}
	// Asking for its own lock would cost the agent that lock.
	report.Programs = []process.Status{{Name: nodefs.Agent, PID: os.Getpid()}}
	for _, p := range a.programs() {
		report.Programs = append(report.Programs, process.StatusOf(nodefs.Self.Program(p.name))...)
	}
	_, report.CertificatesExpire = component.Credentials.Check(identity.NodePurposes, time.Now())
	report.ServesAPI = a.node.Role == spec.ControlPlane && a.servesAPI(ctx)
	if room, err := disk.Room(nodefs.ReleasesDir); err == nil {
		report.ReleasesRoom = &room
	}
	if err := a.checkTraffic(ctx); err != nil {
		report.Obstacle = err.Error()
	}
	return report, nil
}

// checkTraffic need not try the tunnel, through which the question has come.
func (a *agent) checkTraffic(ctx context.Context) error {
	if forwarding, _ := os.ReadFile(forwardingFile); strings.TrimSpace(string(forwarding)) != "1" {
		return errors.New("it forwards no packets")
	} else if !firewall.HasTable(nodefs.FirewallTable) {
		return errors.New("its nftables rules are missing")
	} else if a.node.NoProxy {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", netip.AddrPortFrom(a.node.Network.APIService(), 443).String())
	if err != nil {
		return fmt.Errorf("it reaches no Service: %w", err)
	}
	return conn.Close()
}

// askSlurm also tries the machine's hostname, which Slurm goes by unless it is told otherwise.
func askSlurm(ctx context.Context, order slurm.Order) (slurm.Standing, error) {
	hostname, _ := os.Hostname() // It only adds a guess.
	short, _, _ := strings.Cut(hostname, ".")
	order.Names = append(order.Names, hostname, short)
	return slurm.Commands{Timeout: 30 * time.Second}.Do(ctx, order)
}
