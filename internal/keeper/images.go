package keeper

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/netip"

	"raftup.dev/raftup/internal/image/registry"
	"raftup.dev/raftup/internal/nodefs"
	"raftup.dev/raftup/internal/pki"
	"raftup.dev/raftup/internal/rpc"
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
	return rpc.Serve(ctx, tls.NewListener(listener, &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{certificate},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    k.authority.Pool(),
	}), handler)
}

func (k *keeper) handleImages(*http.ServeMux) {}
