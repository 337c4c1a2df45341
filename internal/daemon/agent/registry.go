package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"runtime"
	"sync"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/daemon/database"
	"raftup.dev/raftup/internal/daemon/depot"
	"raftup.dev/raftup/internal/daemon/reach"
	"raftup.dev/raftup/internal/image/cache"
	"raftup.dev/raftup/internal/image/registry"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// loadedImages lists them for the control planes that are machines.
const loadedImages = database.Key("images")

// catchUpInterval mends what a command could not tell this control plane.
const catchUpInterval = 30 * time.Second

// agentTLS proves this node to a depot.
func agentTLS() (*tls.Config, error) {
	trusted, err := pki.LoadPool(component.Credentials.Authority())
	return &tls.Config{RootCAs: trusted, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return pki.LoadPair(component.Credentials.Pair(identity.ForAgent))
	}}, err
}

func (a *agent) newReplica() *depot.Replica {
	at := func(address netip.Addr) netip.AddrPort { return netip.AddrPortFrom(address, nodefs.RegistryPort) }
	replica := &depot.Replica{Store: nodefs.ImagesDir, Ledger: loadedImages, Epoch: a.node.Epoch, Peers: depot.Peers{TLS: agentTLS}}
	replica.Keeper = func() netip.AddrPort {
		if a.record.Last().Description.Detached {
			return netip.AddrPort{}
		}
		return at(a.node.Network.Gateway())
	}
	replica.Peers.Addresses = func() (peers []netip.AddrPort) {
		for _, address := range a.latest.Load().Registries {
			if address != a.node.Address {
				peers = append(peers, at(address))
			}
		}
		return peers
	}
	return replica
}

func (a *agent) depotServices() []service.Service {
	catchUp := func(ctx context.Context) error {
		// The keeper may be asleep, and a command says so if that matters.
		_ = a.replica.FollowKeeper(ctx)
		return a.replica.CatchUp(ctx)
	}
	withEtcd := func(run func(context.Context) error) func(context.Context) error {
		return service.After(run, certified, socketAnswers(nodefs.EtcdSocket))
	}
	return []service.Service{
		{Name: "registry", Run: service.After(a.serveRegistry, certified)},
		{Name: "loaded images", Run: withEtcd(func(ctx context.Context) error { return loadedImages.Follow(ctx, catchUp) })},
		service.Every(catchUpInterval, "missed images", withEtcd(catchUp)),
	}
}

// serveRegistry lends no login: those are the creator's, and stay on their computer.
func (a *agent) serveRegistry(ctx context.Context) error {
	stored, err := a.record.Read()
	if err != nil {
		return err
	}
	authority, err := component.Authority.Cluster()
	if err != nil {
		return err
	}
	images, err := registry.New(registry.Config{
		CacheDir: nodefs.ImageCacheDir, ClusterDir: nodefs.ImagesDir, ReleaseDir: nodefs.BinDir, Loaded: a.replica, Registries: cache.AwayFromFiles(stored.Description.Registries),
		Programs: a.programsOfOthers(), Login: func(context.Context, string) (cache.Credentials, error) { return cache.Credentials{}, nil },
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		for a.record.Await(ctx, stored.Serial) {
			before := stored.Description.Registries
			if stored = a.record.Last(); !spec.Alike(before, stored.Description.Registries) {
				images.SetRegistries(cache.AwayFromFiles(stored.Description.Registries))
			}
		}
	}()
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(a.node.Address, nodefs.RegistryPort)))
	if err != nil {
		return err
	}
	return depot.Depot{
		Authority: authority, Address: a.node.Address, Record: a.record.Last, Images: images, Catalog: a.replica.Agreed, Blobs: a.replica.Store.Blobs(),
		ReleasesDir: nodefs.ReleasesDir, Builds: builds, Peers: a.replica.Peers,
	}.Serve(ctx, listener)
}

// programsOfOthers gets the programs of the built-in images from each node of another architecture. They are served to that node alone.
func (a *agent) programsOfOthers() func(context.Context, string) error {
	var asked sync.Map
	return func(ctx context.Context, name string) error {
		cluster := a.record.Last().Cluster()
		node, unknown := cluster.Member(name)
		// A machine that is rebuilt under its name has another key.
		key := name
		if machine := cluster.Machine(name); machine != nil {
			key += machine.PublicKey
		}
		if _, done := asked.Load(key); done || unknown != nil || name == a.node.Name {
			return nil
		}
		way, err := a.reach()
		if err != nil {
			return err
		}
		programs, err := reach.Call(ctx, way, reach.AgentPatience, node, agentapi.ImagePrograms, runtime.GOARCH)
		if refusal, refused := errors.AsType[*rpc.Error](err); err != nil && (!refused || refusal.Status != http.StatusNotFound) {
			return fmt.Errorf("ask the agent of %s for its architecture: %w", name, err)
		}
		if err := registry.KeepPrograms(nodefs.ImagesDir, name, programs); err != nil {
			return err
		}
		asked.Store(key, true)
		return nil
	}
}
