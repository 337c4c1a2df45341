// Package keeper is the long-lived process of a cluster. It makes the
// sandboxes, ports and network match the stored description, and keeps them so.
package keeper

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"time"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/reach"
	"raftup.dev/raftup/internal/daemon/steward"
	"raftup.dev/raftup/internal/image/registry"
	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/linux/sandbox"
	"raftup.dev/raftup/internal/network/balancer"
	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/network/gateway"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

type keeper struct {
	folder    home.Cluster
	authority *pki.Authority
	cgroup    cgroup.Group
	// hub is the cluster's network namespace. The keeper itself is in the host's.
	hub       *netns.Namespace
	api       *balancer.Balancer
	ports     *forward.Set
	hostPorts gateway.HostPorts

	reach   reach.Cluster
	steward *steward.Steward

	current  atomic.Pointer[spec.Cluster]
	registry atomic.Pointer[registry.Registry]
	// storing is held while the record changes, and unpublished then wakes its publication.
	storing     sync.Mutex
	record      atomic.Pointer[record.Record]
	unpublished chan struct{}
	// addons is closed once they are installed.
	addons chan struct{}
	// adopted names the sandboxes that ran when this keeper started.
	adopted []string
	// changed wakes the registration of Hosts.
	changed chan struct{}
	// machinesChanged wakes the refusal of what needs root.
	machinesChanged chan struct{}
	// balancingChanged wakes the load balancers.
	balancingChanged chan struct{}
	// unguard wakes the removal of a pause's guard.
	unguard chan struct{}

	nodesClient func() (*corev1client.CoreV1Client, error)

	// stopping is set once the whole cluster shuts down.
	stopping atomic.Bool

	// applying guards the rest. tunnel is nil without machines.
	applying  sync.Mutex
	sandboxes map[string]*supervision
	tunnel    *tunnel.Tunnel
}

// Run keeps the cluster whose init is its parent. When ctx ends, the nodes run on, for the next keeper to
// adopt. Only sandbox.PowerOff stops them.
func Run(ctx context.Context, state home.Home) error {
	powerOff, stop := signal.NotifyContext(context.Background(), sandbox.PowerOff)
	defer stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	folder, err := awaitTurn(ctx, state)
	if err := cmp.Or(err, os.Chdir("/")); err != nil {
		return err
	}
	k, err := open(ctx, folder)
	if err != nil {
		return err
	}
	if err := k.reconcileNodes(ctx); err != nil {
		return err
	}
	go func() {
		select {
		case <-ctx.Done():
		case <-powerOff.Done():
			// The services stay up until then, since ending pods may still use the network.
			k.stopAllNodes(ctx)
			cancel()
		}
	}()
	service.Run(ctx, k.services()...)
	return nil
}

func open(ctx context.Context, folder home.Cluster) (*keeper, error) {
	cluster, err := folder.Load()
	if err != nil {
		return nil, err
	}
	k := &keeper{folder: folder, changed: make(chan struct{}, 1), machinesChanged: make(chan struct{}, 1), sandboxes: map[string]*supervision{}}
	k.unpublished, k.addons, k.nodesClient = make(chan struct{}, 1), make(chan struct{}), sync.OnceValues(k.newNodesClient)
	k.balancingChanged, k.unguard = make(chan struct{}, 1), make(chan struct{}, 1)
	k.current.Store(cluster)
	for _, node := range cluster.Started() {
		if folder.Sandbox(node.Name).Running() {
			k.adopted = append(k.adopted, node.Name)
		}
	}
	if k.authority, err = k.keys().Cluster(); err != nil {
		return nil, err
	}
	if k.cgroup, err = cgroup.Load(folder.CgroupFile()); err != nil {
		return nil, err
	}
	if k.hub, err = openHub(folder, cluster); err != nil {
		return nil, err
	}
	if k.api, err = k.newAPIBalancer(); err != nil {
		return nil, err
	}
	k.ports, k.hostPorts = forward.NewSet(k.dialPublished), gateway.NewHostPorts(k.hub, cluster.Network)
	k.reach = reach.Cluster{Authority: k.authority, Dial: k.hub.Dial, DialAPI: k.api.Connect}
	k.steward = steward.New(k, k.reach, k.keys(), folder.Home.ReleasesDir())
	return k, k.openRecord(ctx)
}

// cluster is the description as last applied. It must not be changed.
func (k *keeper) cluster() *spec.Cluster { return k.current.Load() }

func (k *keeper) services() []service.Service {
	return append(k.steward.Services(), []service.Service{
		{Name: "ports", Run: func(context.Context) error { return k.openPorts() }},
		{Name: "API balancer", Run: k.balanceAPI},
		{Name: "control socket", Run: k.serveControl},
		{Name: "gateway", Run: k.runGateway},
		{Name: "tunnel", Run: k.openTunnel},
		{Name: "record", Run: k.publishRecord},
		{Name: "disk reserve", Run: k.keepReserve},
		{Name: "registry", Run: k.serveRegistry},
		{Name: "push registry", Run: k.servePushRegistry},
		{Name: "add-ons", Run: k.awaitAddons},
		{Name: "adopted sandboxes", Run: k.convergeAdopted},
		{Name: "sandboxes' Hosts", Run: k.afterAddons(k.registerHosts)},
		service.Every(time.Minute, "backups", k.keepBackups),
		{Name: "volumes that need root", Run: k.afterAddons(k.refuseRootOnly)},
		{Name: "guard of a pause", Run: k.endGuards},
		{Name: "load balancers", Run: k.afterAddons(k.runLoadBalancers)},
		{Name: "monitor", Run: k.afterAddons(k.runMonitor)},
		service.Every(time.Minute, "kubeconfigs", k.renewKubeconfigs),
		service.RotateLogs(k.folder.Keeper()),
	}...)
}

// rulesOf leaves a spare only the API's port, which is not yet the one that it will have.
func (k *keeper) rulesOf(cluster *spec.Cluster) []forward.Rule {
	if k.folder.IsSpare() {
		return forward.RulesOf(cluster)[:1]
	}
	return forward.RulesOf(cluster)
}

// openPorts opens what it can, and is run again for the rest: while the keeper
// was down, another program may have taken a port, or an address may have gone.
func (k *keeper) openPorts() error {
	k.applying.Lock()
	defer k.applying.Unlock()
	rules := k.rulesOf(k.cluster())
	missing, err := k.ports.ApplyExcusing(rules, rules)
	return errors.Join(missing, err, k.openHostPorts(k.cluster()))
}

func (k *keeper) awaitAddons(ctx context.Context) error {
	if err := k.reach.AwaitAddons(ctx, k.cluster); err != nil {
		return err
	}
	close(k.addons)
	return nil
}

// afterAddons delays a service until the roles and kinds that it needs exist.
func (k *keeper) afterAddons(run func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-ctx.Done():
			return nil
		case <-k.addons:
			return run(ctx)
		}
	}
}
