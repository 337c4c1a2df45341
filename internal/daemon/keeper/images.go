package keeper

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/auth/revocation"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/registry"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
)

func (k *keeper) serveRegistry(ctx context.Context) error {
	cluster := k.cluster()
	handler, err := registry.New(registry.Config{
		CacheDir:   k.folder.Home.CacheDir(),
		ClusterDir: k.folder.ImagesDir(),
		ReleaseDir: k.releaseDir(),
		Registries: cluster.Registries,
	})
	if err != nil {
		return err
	}
	address := cluster.Network.Gateway()
	certificate, err := k.certificate(pki.Subject{User: "raftup registry", Names: []string{address.String()}})
	if err != nil {
		return err
	}
	listener, err := k.hub.Listen(netip.AddrPortFrom(address, nodefs.RegistryPort))
	if err != nil {
		return err
	}
	return rpc.ServeTLS(ctx, listener, &tls.Config{
		Certificates: []tls.Certificate{certificate},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    k.authority.Pool(),
		VerifyConnection: func(state tls.ConnectionState) error {
			if !strings.HasPrefix(state.PeerCertificates[0].Subject.CommonName, identity.AgentPrefix) {
				return errors.New("only nodes may pull images")
			}
			return nil
		},
	}, k.refuseRevoked(handler))
}

// refuseRevoked looks at each request, since a connection can be older than a revocation.
func (k *keeper) refuseRevoked(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if k.revoked().Refuses(r.TLS.PeerCertificates[0]) {
			w.Header().Set("Connection", "close")
			http.Error(w, revocation.Reason, http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// syncImages passes image.SyncNode on to the named node.
var syncImages = rpc.Method[string, []image.Outcome]{Path: "/v1/images/sync"}

// restartPatience is how long a keeper or agent may be away before a call to it fails.
const restartPatience = 30 * time.Second

// SyncImages makes a node hold the cluster's loaded images, and returns how each fared.
func SyncImages(ctx context.Context, folder home.Cluster, node string) ([]image.Outcome, error) {
	return acrossRestarts(ctx, "the keeper", folder.Init(), func() ([]image.Outcome, error) {
		return syncImages.Call(ctx, Connect(folder), node)
	})
}

func (k *keeper) handleImages(mux *http.ServeMux) {
	syncImages.Handle(mux, func(ctx context.Context, name string) ([]image.Outcome, error) {
		// From disk, since the keeper may not yet have applied a node that is being added.
		cluster, err := k.folder.Load()
		if err != nil {
			return nil, err
		}
		node, err := cluster.Member(name)
		if err != nil {
			return nil, err
		}
		agent, err := k.agent(node)
		if err != nil {
			return nil, err
		}
		return acrossRestarts(ctx, "its agent", k.folder.Init(), func() ([]image.Outcome, error) {
			return image.SyncNode.Call(ctx, agent, rpc.Nothing{})
		})
	})
}

// acrossRestarts repeats a call that got no answer, for as long as the cluster runs.
func acrossRestarts(ctx context.Context, callee string, init process.Record, call func() ([]image.Outcome, error)) (outcomes []image.Outcome, err error) {
	var firstFailure time.Time
	waitErr := service.Await(ctx, func(context.Context) bool {
		outcomes, err = call()
		if _, refused := errors.AsType[*rpc.Error](err); refused || err == nil {
			return true
		}
		err = fmt.Errorf("%s does not answer: %w", callee, err)
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		return time.Since(firstFailure) > restartPatience || !init.Running()
	})
	return outcomes, cmp.Or(waitErr, err)
}
