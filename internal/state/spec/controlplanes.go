package spec

import (
	"fmt"
	"slices"
	"time"
)

// MaxControlPlanes is the most members that etcd advises.
const MaxControlPlanes = 7

// ValidateControlPlanes checks their number.
func ValidateControlPlanes(count int) error {
	if count < 1 || count > MaxControlPlanes {
		return fmt.Errorf("a cluster has 1 to %d control planes, not %d", MaxControlPlanes, count)
	}
	return nil
}

// ControlPlanes returns the sandboxes and then the machines that run etcd and an API server.
func (c *Cluster) ControlPlanes() (nodes []Node) {
	for _, node := range c.WithRole(ControlPlane) {
		nodes = append(nodes, *node)
	}
	for _, machine := range c.ControlPlaneMachines() {
		nodes = append(nodes, machine.Node)
	}
	return nodes
}

// ControlPlane returns the first of them. It is a sandbox unless the cluster has none, and zero if its machines are not known either.
func (c *Cluster) ControlPlane() Node { return append(c.ControlPlanes(), Node{})[0] }

// StartedControlPlanes leaves out those that were stopped on purpose.
func (c *Cluster) StartedControlPlanes() []Node {
	return slices.DeleteFunc(c.ControlPlanes(), func(node Node) bool { return node.Stopped })
}

// MayHaveQuorum is false while half of the control planes or more are stopped on purpose.
func (c *Cluster) MayHaveQuorum() bool {
	return len(c.StartedControlPlanes()) > len(c.ControlPlanes())/2
}

// BeginEpoch disowns all the data that the members of a replicated cluster have. It goes by
// the clock, since the description may come from a backup, and so know nothing of later epochs.
func (c *Cluster) BeginEpoch(now time.Time) {
	if c.Replicated {
		c.Epoch = max(c.Epoch+1, int(now.Unix()))
	}
}

// ControlPlaneMachines returns the control planes that are not sandboxes.
func (c *Cluster) ControlPlaneMachines() []Machine {
	return slices.DeleteFunc(c.Enrolled(), func(machine Machine) bool { return machine.Role != ControlPlane })
}
