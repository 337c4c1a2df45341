package keeper

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/daemon/podstop"
	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/linux/sandbox"
	"raftup.dev/raftup/internal/network/bridge"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/volume/loop"
)

// controlPlaneShare, in percent, keeps many busy workers from starving the API server that they all wait for.
const controlPlaneShare = 800

// supervision is the goroutine that keeps one sandbox running.
type supervision struct {
	node   spec.Node
	cancel context.CancelFunc
	done   chan struct{}
}

// reconcileNodes starts the sandboxes that should run, and waits for the others to stop.
func (k *keeper) reconcileNodes(ctx context.Context) error {
	wanted := k.cluster().Started()
	for _, node := range wanted {
		if k.sandboxes[node.Name] == nil {
			k.sandboxes[node.Name] = k.supervise(ctx, node)
		}
	}
	unwanted := slices.DeleteFunc(slices.Clone(k.cluster().Nodes), func(node spec.Node) bool {
		return !node.Stopped || !k.folder.Sandbox(node.Name).Running()
	})
	for name, running := range k.sandboxes {
		if !slices.Contains(spec.Names(wanted), name) && !slices.Contains(spec.Names(unwanted), name) {
			unwanted = append(unwanted, running.node)
		}
	}
	return k.stopNodes(ctx, unwanted)
}

func (k *keeper) supervise(ctx context.Context, node spec.Node) *supervision {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	// A keeper that died may have left a hold.
	podstop.Release(k.folder.Node(node.Name))
	running := &supervision{node: node, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(running.done)
		k.folder.Sandbox(node.Name).Supervise(ctx, func() (*exec.Cmd, error) { return k.boot(ctx, node) })
	}()
	return running
}

func (k *keeper) stopAllNodes(ctx context.Context) {
	defer sandbox.ProlongShutdown()()
	k.stopping.Store(true)
	k.applying.Lock()
	defer k.applying.Unlock()
	if err := k.stopNodes(ctx, k.cluster().Nodes); err != nil {
		slog.Error("cannot stop every node in good order", "error", err)
	}
}

func (k *keeper) stopNodes(ctx context.Context, nodes []spec.Node) error {
	// A caller that goes away must not leave a node half stopped.
	ctx = context.WithoutCancel(ctx)
	defer loop.FreeOrphans()
	var group errgroup.Group
	k.hold(nodes)
	for _, node := range nodes {
		running := k.sandboxes[node.Name]
		delete(k.sandboxes, node.Name)
		group.Go(func() error {
			if running != nil {
				running.cancel()
				<-running.done
			}
			init := k.folder.Sandbox(node.Name)
			if err := init.Stop(ctx, syscall.SIGTERM); err != nil {
				return err
			}
			return errors.Join(bridge.Detach(k.hub, node), k.cgroup.Child(node.Name).Remove(ctx),
				init.ForgetCrashes(), k.folder.Node(node.Name).ClearRecords())
		})
	}
	k.releaseTogether(nodes)
	return group.Wait()
}

// hold keeps DNS and the API there for as long as a pod on any of the nodes may need them.
func (k *keeper) hold(nodes []spec.Node) {
	for _, node := range nodes {
		if !k.folder.Sandbox(node.Name).Running() {
			continue
		}
		if err := podstop.Hold(k.folder.Node(node.Name)); err != nil {
			slog.Error("a node will not wait for the others' pods", "node", node.Name, "error", err)
		}
	}
}

func (k *keeper) releaseTogether(nodes []spec.Node) {
	for _, node := range nodes {
		for podstop.Busy(k.folder.Node(node.Name)) && k.folder.Sandbox(node.Name).Running() {
			time.Sleep(podstop.HoldInterval)
		}
	}
	for _, node := range nodes {
		podstop.Release(k.folder.Node(node.Name))
	}
}

// boot starts a sandbox afresh, as a machine starts after a power cut.
func (k *keeper) boot(ctx context.Context, node spec.Node) (*exec.Cmd, error) {
	cluster := k.cluster()
	// Its settings and release may have changed since its supervision began.
	if current, err := cluster.Node(node.Name); err == nil {
		node = *current
	}
	config := component.NodeOf(cluster, node)
	group := k.cgroup.Child(node.Name)
	// This also waits for the last processes of an earlier boot.
	if err := group.Remove(ctx); err != nil {
		return nil, err
	}
	loop.FreeOrphans()
	if err := k.writeNodeFiles(ctx, config); err != nil {
		return nil, fmt.Errorf("prepare the node's folder: %w", err)
	}
	devices, err := k.passDevices(config.Node)
	if err != nil {
		return nil, fmt.Errorf("pass devices into the node: %w", err)
	}
	network, err := netns.New()
	if err != nil {
		return nil, err
	}
	defer network.Close()
	if err := bridge.Attach(k.hub, network, config.Network, node); err != nil {
		return nil, err
	}
	init := exec.Command(filepath.Join(k.releaseDir(), release.Init), k.folder.Name, node.Name)
	init.Env = nodefs.Environment()
	place := func(pid int) error {
		if err := group.Join(pid); err != nil || node.Role != spec.ControlPlane {
			return err
		}
		return group.Weigh(controlPlaneShare)
	}
	return init, network.Do(func() error {
		return sandbox.Start(k.folder.Sandbox(node.Name), init, k.plan(config, devices...), place)
	})
}

func (k *keeper) releaseDir() string { return k.folder.Home.ReleaseDir(k.cluster().Release) }

func (k *keeper) plan(config component.Node, devices ...sandbox.Bind) sandbox.Plan {
	node := &sandbox.Node{
		Hostname: config.Name,
		Root:     string(k.folder.Node(config.Name)),
		Binds: append(devices,
			// A user's mount at /opt would hide the link to the node's release.
			sandbox.Bind{Source: k.folder.Node(config.Name).Path(nodefs.ProgramsDir), Target: nodefs.ProgramsDir},
			sandbox.Bind{Source: k.folder.Home.ReleasesDir(), Target: nodefs.ReleasesDir, ReadOnly: true},
			sandbox.Bind{Source: k.folder.Home.BuildsDir(), Target: nodefs.BuildsDir, ReadOnly: true}),
	}
	node.Binds = append(node.Binds, sandbox.Bind{Source: k.folder.VolumeHoldsDir(), Target: nodefs.VolumeHoldsDir})
	if config.Role == spec.ControlPlane {
		node.Binds = append(node.Binds, sandbox.Bind{Source: k.folder.AuthorityDir(), Target: nodefs.AuthorityDir, ReadOnly: true})
	}
	if k.folder.Node(config.Name) != k.sharingRoot() {
		node.Binds = append(node.Binds, sandbox.Bind{Source: k.sharingRoot().Path(nodefs.SharedVolumesDir), Target: nodefs.SharedVolumesDir})
	}
	node.Binds = append(node.Binds, bindsOf(config.Mounts)...)
	sortBinds(node.Binds)
	if config.CPUs != nil {
		node.MilliCPUs = config.CPUs.MilliValue()
	}
	return sandbox.Plan{Node: node, Child: nodefs.Self.Program(nodefs.Agent), Command: []string{nodefs.Executable, "agent"}}
}
