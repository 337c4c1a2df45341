package keeper

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/daemon/depot"
	"raftup.dev/raftup/internal/image/cache"
	"raftup.dev/raftup/internal/image/login"
	"raftup.dev/raftup/internal/image/pushed"
	"raftup.dev/raftup/internal/image/registry"
	"raftup.dev/raftup/internal/image/store"
	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/state/kubebuild"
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
	listener, err := k.hub.Listen(netip.AddrPortFrom(cluster.Network.Gateway(), nodefs.RegistryPort))
	if err != nil {
		return err
	}
	loaded := store.Store(k.folder.ImagesDir())
	return depot.Depot{
		Authority: k.authority, Address: cluster.Network.Gateway(), Record: k.Record, Images: images, Blobs: loaded.Blobs(),
		Catalog: func(context.Context) (store.Catalog, error) {
			if k.cluster().Detached {
				return nil, errors.New("the control planes keep the catalog now")
			}
			return loaded.Catalog()
		},
		ReleasesDir: k.folder.Home.ReleasesDir(), Builds: kubebuild.Store(k.folder.Home.BuildsDir()),
	}.Serve(ctx, listener)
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
