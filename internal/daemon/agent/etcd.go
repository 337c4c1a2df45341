package agent

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/daemon/database"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// peerDialPatience bounds the wait for a control plane that is cut off.
const peerDialPatience = 2 * time.Second

func (a *agent) newMember() *database.Member {
	return &database.Member{
		Self:          agentapi.Candidate{Name: a.node.Name, Address: a.node.Address, Epoch: a.node.Epoch},
		ControlPlanes: func() []netip.Addr { return a.latest.Load().ControlPlanes },
		Agent:         otherAgent,
		Peers: func() (*http.Transport, error) {
			trusted, err := pki.LoadPool(component.Authority.EtcdCertificate())
			return oneCall(&tls.Config{RootCAs: trusted, GetClientCertificate: showing(identity.ForEtcdClient)}), err
		},
	}
}

// otherAgent calls as the keeper does, which only a holder of the cluster's authority can.
func otherAgent(address netip.Addr) (rpc.Peer, error) {
	authority, err := component.Authority.Cluster()
	if err != nil {
		return rpc.Peer{}, err
	}
	pair, err := authority.Issue(pki.Subject{User: identity.Keeper}, time.Now(), time.Hour)
	if err != nil {
		return rpc.Peer{}, err
	}
	certificate, err := pair.TLS()
	transport := oneCall(&tls.Config{RootCAs: authority.Pool(), Certificates: []tls.Certificate{certificate}})
	return rpc.Peer{Client: &http.Client{Transport: transport}, URL: "https://" + netip.AddrPortFrom(address, nodefs.AgentPort).String()}, err
}

func oneCall(config *tls.Config) *http.Transport {
	return &http.Transport{TLSClientConfig: config, DisableKeepAlives: true, TLSHandshakeTimeout: peerDialPatience, DialContext: (&net.Dialer{Timeout: peerDialPatience}).DialContext}
}

func (a *agent) handleDatabase(mux *http.ServeMux) {
	agentapi.InspectDatabase.Handle(mux, func(ctx context.Context, _ rpc.Nothing) (agentapi.Database, error) {
		var members []agentapi.Member
		if a.node.Replicated {
			var err error
			if members, err = a.member.List(ctx); err != nil {
				return agentapi.Database{}, err
			}
		}
		found, err := database.Inspect(ctx)
		found.Members = members
		return found, err
	})
	agentapi.ListMembers.Handle(mux, func(ctx context.Context, _ rpc.Nothing) ([]agentapi.Member, error) { return a.member.List(ctx) })
	agentapi.RemoveMember.HandleOrder(mux, func(ctx context.Context, name string) error {
		stored, _ := record.Load(component.Authority) // The name will do for any member that has started.
		node, _ := stored.Cluster().Member(name)
		return a.member.Remove(ctx, agentapi.Candidate{Name: name, Address: node.Address})
	})
	if a.node.Replicated {
		agentapi.AdmitMember.Handle(mux, a.member.Admit)
		agentapi.ConfirmMember.Handle(mux, a.member.Confirm)
		agentapi.AskEpoch.Handle(mux, func(context.Context, rpc.Nothing) (int, error) { return a.node.Epoch, nil })
		agentapi.Resign.HandleOrder(mux, func(ctx context.Context, _ rpc.Nothing) error { return a.member.Resign(ctx) })
	}
}

func (a *agent) replicationServices() []service.Service {
	switch {
	case !a.node.Replicated:
		return nil
	case a.node.Role == spec.ControlPlane:
		return append(a.balancers(), service.Service{Name: "etcd's membership", Run: a.member.Tend})
	}
	return a.balancers()
}

// etcdArgs waits until a replicated etcd may start.
func (a *agent) etcdArgs(ctx context.Context, described []string) ([]string, error) {
	if !a.node.Replicated {
		return database.WithHeadroom(described), nil
	}
	further, afresh, err := a.member.Prepare(ctx)
	if server := nodefs.Self.Program(nodefs.APIServer); afresh && server.Running() {
		// Its caches are of the data that has gone.
		go func() {
			if err := server.Replace(ctx); err != nil {
				slog.Error("cannot restart the API server", "error", err)
			}
		}()
	}
	return database.WithHeadroom(append(described, further...)), err
}

// leaveControlPlane ends what a worker still runs of one, as after a promotion that was taken back.
func (a *agent) leaveControlPlane(ctx context.Context) error {
	for _, name := range []string{nodefs.Scheduler, nodefs.ControllerManager, nodefs.APIServer} {
		if err := nodefs.Self.Program(name).Stop(ctx, syscall.SIGKILL); err != nil {
			return err
		}
	}
	return a.member.Leave(ctx)
}
