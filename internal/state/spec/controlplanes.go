package spec

import "slices"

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

// ControlPlane returns the first of them. It is a sandbox unless the cluster has none.
func (c *Cluster) ControlPlane() Node { return c.ControlPlanes()[0] }

// ControlPlaneMachines returns the control planes that are not sandboxes.
func (c *Cluster) ControlPlaneMachines() []Machine {
	return slices.DeleteFunc(c.Enrolled(), func(machine Machine) bool { return machine.Role != ControlPlane })
}
