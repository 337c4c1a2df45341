package spec

import (
	"fmt"
	"strconv"
	"strings"
)

// Context is the name of the cluster's context, cluster and user entries in a kubeconfig.
func (c *Cluster) Context() string {
	if c.KindNames {
		return "kind-" + c.Name
	}
	return "raftup-" + c.Name
}

// ControlPlaneName names the nth control plane among the sandboxes, counted from 1.
func ControlPlaneName(n int) string {
	if n == 1 {
		return string(ControlPlane)
	}
	return fmt.Sprint(ControlPlane, "-", n)
}

// WorkerName names the nth worker, counted from 1.
func WorkerName(n int) string { return "worker-" + strconv.Itoa(n) }

// WorkerName follows the cluster's style of names.
func (c *Cluster) WorkerName(n int) string {
	switch {
	case !c.KindNames:
		return WorkerName(n)
	case n == 1:
		return c.Name + "-worker"
	}
	return fmt.Sprint(c.Name, "-worker", n)
}

// HighestWorker returns the highest number that a worker's name has, or 0.
func (c *Cluster) HighestWorker() (highest int) {
	for _, node := range c.Nodes {
		number, err := strconv.Atoi(node.Name[len(strings.TrimRight(node.Name, "0123456789")):])
		if err != nil {
			number = 1
		}
		if node.Name == c.WorkerName(number) {
			highest = max(highest, number)
		}
	}
	return highest
}

// TakeKindNames renames the nodes of a cluster that is yet to be made, and so gives it kind's context too.
func (c *Cluster) TakeKindNames() {
	c.KindNames = true
	controlPlanes := len(c.WithRole(ControlPlane))
	for i := range c.Nodes {
		name := c.Name + "-" + string(ControlPlane)
		if i >= controlPlanes {
			name = c.WorkerName(i + 1 - controlPlanes)
		} else if i > 0 {
			name += strconv.Itoa(i + 1)
		}
		for j := range c.Ports {
			if c.Ports[j].Node == c.Nodes[i].Name {
				c.Ports[j].Node = name
			}
		}
		c.Nodes[i].Name = name
	}
}
