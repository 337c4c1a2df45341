package keeper

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"

	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// silencePatience is how long an agent may be away while its node changes, and perhaps goes back.
const silencePatience = 5 * time.Minute

// configOf returns what a node of that description should run.
func (k *keeper) configOf(cluster *spec.Cluster, name string) (nodeconfig.Config, error) {
	machine := cluster.Machine(name)
	if machine == nil {
		node, err := cluster.Node(name)
		if err != nil {
			return nodeconfig.Config{}, err
		}
		return nodeconfig.OfSandbox(cluster, *node), nil
	}
	key, err := tunnel.LoadKey(k.folder.TunnelKey())
	if err != nil {
		return nodeconfig.Config{}, err
	}
	config := nodeconfig.OfMachine(cluster, *machine, key.Public())
	// A machine of another architecture gets its release over SSH.
	if _, err := os.Stat(k.folder.Home.ReleaseDir(config.Software.Release)); err != nil {
		config.Software.Release = ""
	}
	return config, nil
}

// changedNodes lists those that run, stay, and would act differently. The control plane comes first.
func (k *keeper) changedNodes(before, wanted *spec.Cluster) (names []string, err error) {
	for _, node := range wanted.Members() {
		if was, unknown := before.Member(node.Name); unknown != nil || was.Stopped || node.Stopped {
			continue
		}
		old, oldErr := k.configOf(before, node.Name)
		next, nextErr := k.configOf(wanted, node.Name)
		if err := errors.Join(oldErr, nextErr); err != nil {
			return nil, err
		} else if old.Stamp() != next.Stamp() {
			names = append(names, node.Name)
		}
	}
	return names, nil
}

// changeNodes goes from node to node, and stops at the first that fails.
func (k *keeper) changeNodes(ctx context.Context, cluster *spec.Cluster, names []string) error {
	for _, name := range names {
		if err := k.converge(ctx, cluster, name); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// putBack costs nothing on a node that has not changed, or has gone back by itself.
func (k *keeper) putBack(ctx context.Context, cluster *spec.Cluster, names []string) {
	for _, name := range names {
		if err := k.converge(ctx, cluster, name); err != nil {
			slog.Error("cannot put a node back to its stored configuration", "node", name, "error", err)
		}
	}
}

// converge passes over a node that is away. A sandbox gets its configuration when it boots, and a machine at a later visit.
func (k *keeper) converge(ctx context.Context, cluster *spec.Cluster, name string) error {
	config, err := k.configOf(cluster, name)
	if err != nil {
		return err
	}
	var (
		progress agentapi.Progress
		answered bool
		heard    = time.Now()
	)
	if waitErr := service.Await(ctx, func(ctx context.Context) bool {
		if progress, err = k.order(ctx, agentapi.Order{Config: config, Retry: !answered}); err == nil {
			answered, heard = true, time.Now()
			return progress.Done || progress.Failure != ""
		}
		refusal, refused := errors.AsType[*rpc.Error](err)
		isAway := config.Kind == nodeconfig.Machine && !answered || config.Kind == nodeconfig.Sandbox && !k.folder.Sandbox(name).Running()
		if isAway && (!refused || refusal.Status == http.StatusNotFound) {
			err = nil
		}
		return err == nil || refused || time.Since(heard) > silencePatience
	}); waitErr != nil {
		return waitErr
	}
	if progress.Failure != "" {
		return errors.New(progress.Failure)
	}
	return err
}

func (k *keeper) order(ctx context.Context, order agentapi.Order) (agentapi.Progress, error) {
	agent, err := k.agent(order.Config.Node)
	if err != nil {
		return agentapi.Progress{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, machinePatience)
	defer cancel()
	return agentapi.Converge.Call(ctx, agent, order)
}

// convergeAdopted undoes what the last keeper had changed on running sandboxes and had not yet stored.
func (k *keeper) convergeAdopted(ctx context.Context) error {
	for _, name := range k.adopted {
		wanted, err := k.configOf(k.cluster(), name)
		if stored, _ := nodeconfig.Load(k.folder.Node(name).Path(nodefs.ConfigFile)); err != nil || stored.Stamp() == wanted.Stamp() {
			continue
		}
		unlock, err := k.lock(ctx)
		if err != nil {
			return nil // The cluster is stopping.
		}
		k.putBack(ctx, k.cluster(), []string{name})
		unlock()
	}
	return nil
}
