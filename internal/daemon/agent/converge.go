package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"

	"raftup.dev/raftup/internal/daemon/changeover"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// convergence is the agent's part in a changeover: it gets the programs, and starts the process that does the rest.
type convergence struct {
	mu   sync.Mutex
	busy bool
	// failure is why the node does not match the last order.
	failure string
}

// converge works on after the call, until lifetime ends.
func (a *agent) converge(lifetime context.Context, order agentapi.Order) (agentapi.Progress, error) {
	progress, wanted := agentapi.Progress{Release: a.node.Software.Release, DeviceKinds: a.devices.Kinds()}, order.Config
	wanted.Software.Release = cmp.Or(wanted.Software.Release, a.node.Software.Release)
	if wanted.Name != a.node.Name || wanted.Kind != a.node.Kind || wanted.Software.Validate() != nil {
		return progress, errors.New("the configuration is not this node's")
	}
	var unreadable error
	if wanted.Kind == nodeconfig.Machine {
		wanted.DropIns, unreadable = nodeconfig.ReadDropIns(nodefs.DropInDir)
	}
	c := &a.convergence
	c.mu.Lock()
	defer c.mu.Unlock()
	retry, err := isNewAttempt(order.Attempt)
	switch {
	case err != nil:
	case c.busy || changeover.UnderWay():
	case wanted.Epoch < a.node.Epoch && wanted.Kind == nodeconfig.Machine && wanted.Role == a.node.Role:
		return progress, errors.New("the order comes from before etcd began again")
	case wanted.Role != a.node.Role:
		progress.Failure = "it is to be a " + string(wanted.Role) + ", and that enrolment has not ended: enroll it again"
	case unreadable != nil:
		progress.Failure = unreadable.Error()
	case wanted.Stamp() == a.node.Config.Stamp():
		a.latest.Store(&wanted)
		progress.Done, err = true, store(wanted)
	case !retry && changeover.LastFailure().Stamp == wanted.Stamp():
		progress.Failure = changeover.LastFailure().Cause
	default:
		c.busy = true
		go a.changeOver(lifetime, wanted)
	}
	c.failure = progress.Failure
	return progress, err
}

// isNewAttempt remembers in a file, since the agent restarts in the course of one.
func isNewAttempt(attempt string) (bool, error) {
	const file = nodefs.RunDir + "/last-attempt"
	if last, _ := os.ReadFile(file); attempt == "" || attempt == string(last) {
		return false, nil
	}
	return true, os.WriteFile(file, []byte(attempt), 0o600)
}

// store keeps the parts that need no restart up to date, and mends a file that was edited.
func store(config nodeconfig.Config) error {
	if stored, err := nodeconfig.Load(nodefs.ConfigFile); err == nil && spec.Alike(stored, config) {
		return nil
	}
	return config.Save(nodefs.ConfigFile)
}

func (a *agent) changeOver(ctx context.Context, wanted nodeconfig.Config) {
	err := a.fetch(ctx, wanted.Software)
	if err == nil {
		err = changeover.Detach(wanted)
	}
	if err != nil && ctx.Err() == nil {
		slog.Error("cannot change the node's configuration", "error", errors.Join(err, changeover.Record(wanted, err)))
	}
	a.convergence.mu.Lock()
	defer a.convergence.mu.Unlock()
	a.convergence.busy = false
}

func (c *convergence) lastFailure() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failure
}
