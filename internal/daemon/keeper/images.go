package keeper

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/auth/revocation"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/image/cache"
	"raftup.dev/raftup/internal/image/login"
	"raftup.dev/raftup/internal/image/pushed"
	"raftup.dev/raftup/internal/image/registry"
	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/state/nodefs"
)

func (k *keeper) serveRegistry(ctx context.Context) error {
	cluster := k.cluster()
	images, err := registry.New(registry.Config{
		CacheDir:   k.folder.Home.CacheDir(),
		ClusterDir: k.folder.ImagesDir(),
		ReleaseDir: k.releaseDir(),
		Registries: cluster.Registries,
		Login:      k.lendLogin(new(login.Keychain)),
	})
	if err != nil {
		return err
	}
	k.registry.Store(images)
	handler := http.NewServeMux()
	handler.Handle("/", images)
	k.handlePrograms(handler)
	address := cluster.Network.Gateway()
	certificate, err := k.reach.Certificate(pki.Subject{User: "raftup registry", Names: []string{address.String()}})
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

// lendLogin gives every pod the creator's logins only for as long as all pods are the creator's.
func (k *keeper) lendLogin(keychain *login.Keychain) func(context.Context, string) (cache.Credentials, error) {
	return func(ctx context.Context, host string) (cache.Credentials, error) {
		users, err := k.keys().Users()
		if err != nil {
			return cache.Credentials{}, err
		}
		name := strings.Replace(host, "registry-1.docker.io", "docker.io", 1)
		if users.Shared && !slices.Contains(k.cluster().LendLogins, name) {
			return cache.Credentials{}, fmt.Errorf("the cluster has several users, so its creator's login is lent only after `raftup configure --lend-login %s`", name)
		}
		return keychain.Lookup(ctx, host)
	}
}

func (k *keeper) servePushRegistry(ctx context.Context) error {
	if k.cluster().RegistryPort == 0 {
		return nil
	}
	registry, err := pushed.Open(k.folder.RegistryDir())
	if err != nil {
		return err
	}
	defer registry.Close()
	listener, err := k.hub.Listen(forward.PushRegistry())
	if err != nil {
		return err
	}
	return rpc.Serve(ctx, listener, registry)
}

// refuseRevoked looks at each request, since a connection can be older than a revocation.
func (k *keeper) refuseRevoked(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if k.Record().Revoked.Refuses(r.TLS.PeerCertificates[0]) {
			w.Header().Set("Connection", "close")
			http.Error(w, revocation.Reason, http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
