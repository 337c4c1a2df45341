package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/auth/revocation"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// serveAPI answers the keeper and the control planes, which can sign themselves the keeper's certificate.
func (a *agent) serveAPI(ctx context.Context) error {
	trusted, err := pki.LoadPool(component.Credentials.Authority())
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	a.handleImages(mux)
	agentapi.HandleVolumeFiles(mux, a.exportVolume, a.importVolume)
	agentapi.Converge.Handle(mux, func(_ context.Context, order agentapi.Order) (agentapi.Progress, error) {
		return a.converge(ctx, order)
	})
	agentapi.ListContainers.Handle(mux, listContainers)
	agentapi.Echo.Handle(mux, func(_ context.Context, data []byte) ([]byte, error) { return data, nil })
	if a.node.Role == spec.ControlPlane {
		record.Publish.HandleOrder(mux, publishRecord)
		a.handleDatabase(mux)
	}
	if a.uplink != nil {
		a.uplink.handle(mux)
		agentapi.Inspect.Handle(mux, a.inspect)
		agentapi.Slurm.Handle(mux, askSlurm)
		agentapi.ReplaceUnnamed.Handle(mux, a.replaceUnnamed)
	}
	return a.serveTLS(ctx, nodefs.AgentPort, mux, &tls.Config{
		ClientAuth: tls.RequireAndVerifyClientCert,
		ClientCAs:  trusted,
		VerifyConnection: func(state tls.ConnectionState) error {
			if state.PeerCertificates[0].Subject.CommonName != identity.Keeper {
				return errors.New("only the keeper and the control planes may call an agent")
			}
			return nil
		},
	})
}

// serveJoin asks for no client certificate, since its callers' may have expired.
func (a *agent) serveJoin(ctx context.Context) error {
	authority, err := component.Authority.Cluster()
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/", identity.JoinHandler(authority, identity.HostsIn(a.node.REST(identity.ForSigner)), mayRenew))
	mux.HandleFunc("POST "+revocation.WebhookPath, revocation.Deny)
	mux.HandleFunc("GET "+joinHealthPath, func(http.ResponseWriter, *http.Request) {})
	// Only the API server's certificate has the name by which nodes call their balancer.
	return a.serveTLS(ctx, nodefs.JoinPort, mux, &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		return pki.LoadPair(component.Credentials.Pair(identity.ForAPIServer))
	}})
}

// mayRenew says no while the list cannot be read. The keeper mends it within a minute, and a node has days to renew.
func mayRenew(holder identity.Holder) bool {
	list, err := revocation.Load(component.Authority)
	if err != nil {
		slog.Error("cannot read the list of revoked nodes", "error", err)
	}
	return err == nil && list.MayRenew(holder)
}

func (a *agent) serveTLS(ctx context.Context, port uint16, handler http.Handler, config *tls.Config) error {
	if config.GetCertificate == nil {
		config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return pki.LoadPair(component.Credentials.Pair(identity.ForServing))
		}
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(a.node.Address, port)))
	if err != nil {
		return err
	}
	return rpc.ServeTLS(ctx, listener, config, handler)
}

func readLog(_ context.Context, request agentapi.LogRequest) (process.Piece, error) {
	if !slices.Contains(nodefs.Programs, request.Program) {
		return process.Piece{}, fmt.Errorf("there is no log of %q, but of %s", request.Program, strings.Join(nodefs.Programs, ", "))
	}
	return nodefs.Self.Program(request.Program).ReadLog(request.Offset, agentapi.MaxLogPiece)
}
