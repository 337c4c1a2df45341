package agent

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/chronicle"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/daemon/steward"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/protocol/historyapi"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// stewardServices are those of a control plane that is a machine.
func (a *agent) stewardServices() []service.Service {
	place := &seat{agent: a}
	open := sync.OnceValues(func() (*steward.Steward, error) {
		way, err := a.reach()
		return steward.New(place, way, component.Authority, nodefs.ReleasesDir), err
	})
	with := func(run func(context.Context, *steward.Steward) error) func(context.Context) error {
		return func(ctx context.Context) error {
			own, err := open()
			if _, unreadable := a.record.Read(); err != nil || unreadable != nil {
				return cmp.Or(err, unreadable)
			}
			return run(ctx, own)
		}
	}
	return []service.Service{
		{Name: "record", Run: place.follow},
		service.Every(time.Minute, "backups", a.keepBackups),
		{Name: "management", Run: with(func(ctx context.Context, own *steward.Steward) error { return a.serveManagement(ctx, place, own) })},
		{Name: "steward", Run: with(func(ctx context.Context, own *steward.Steward) error {
			for stored := place.Record(); !stored.Description.Detached; stored = place.Record() {
				if !a.record.Await(ctx, stored.Serial) {
					return nil
				}
			}
			service.Run(ctx, own.Services()...)
			return nil
		})},
	}
}

// serveManagement answers the administrator's commands on the LAN.
func (a *agent) serveManagement(ctx context.Context, place *seat, own *steward.Steward) error {
	trusted, err := pki.LoadPool(component.Authority.ClusterCertificate())
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	own.Handle(mux)
	keeperapi.TakeOver.HandleOrder(mux, place.takeOver)
	mux.HandleFunc(keeperapi.QuorumPath, func(http.ResponseWriter, *http.Request) {})
	place.handleBackups(mux)
	handlePrograms(mux)
	a.handleManagement(mux)
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(a.node.Tunnel.LANAddress, nodefs.ManagementPort)))
	if err != nil {
		return err
	}
	return rpc.ServeTLS(ctx, listener, &tls.Config{
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: trusted,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return pki.LoadPair(component.Credentials.Pair(identity.ForAPIServer))
		},
	}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isAdmin := func() bool { return place.Record().Users.IsAdmin(r.TLS.PeerCertificates[0]) }
		var behind error
		// A copy that is behind may still take a replaced credential, and may not yet know the new one.
		if !worksWithoutQuorum(r) || !isAdmin() {
			behind = place.catchUp(r.Context())
		}
		switch {
		case behind != nil:
			http.Error(w, behind.Error(), http.StatusServiceUnavailable)
		case !isAdmin():
			http.Error(w, "this is not the administrator's present credential: get that with `raftup connect`", http.StatusForbidden)
		default:
			mux.ServeHTTP(w, r)
		}
	}))
}

// worksWithoutQuorum holds for what finds the cause and mends it. None of that gives a key or a credential.
func worksWithoutQuorum(r *http.Request) bool {
	return r.URL.Path == keeperapi.BackupPath && r.Method == http.MethodPut || slices.Contains([]string{
		keeperapi.Describe.Path, keeperapi.InspectMachine.Path, keeperapi.InspectDatabase.Path, keeperapi.ListMembers.Path, keeperapi.ReadLog.Path,
		keeperapi.ListContainers.Path, keeperapi.InspectData.Path, keeperapi.Remind.Path, keeperapi.BeginEpoch.Path,
		historyapi.Coverage.Path, historyapi.Explain.Path, historyapi.Page.Path,
	}, r.URL.Path)
}

// handleManagement adds the calls that are not the steward's.
func (a *agent) handleManagement(mux *http.ServeMux) {
	a.replica.Handle(mux)
	chronicle.Handle(mux, nodefs.HistoryFile)
	keeperapi.AnswerProbes.HandleOrder(mux, func(ctx context.Context, _ rpc.Nothing) error {
		stop, err := tunnel.AnswerBeside(spec.TunnelPort, tunnel.HubToken(a.record.Last().Cluster()))
		if err == nil {
			<-ctx.Done()
			stop()
		}
		return err
	})
	keeperapi.Probe.Handle(mux, func(ctx context.Context, machine netip.Addr) (tunnel.Path, error) {
		return tunnel.Probe(ctx, []netip.AddrPort{netip.AddrPortFrom(machine, spec.TunnelPort)}, tunnel.MachineToken(a.record.Last().Cluster()))
	})
}
