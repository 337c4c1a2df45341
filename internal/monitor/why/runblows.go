package why

import (
	"cmp"
	"slices"
	"time"

	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/words"
)

// This file lists what can end a run from outside.

// rejoinLag is how long after a node is back Slurm may take to find its jobs gone.
const rejoinLag = 2 * time.Minute

// reportedItsEnd is true if the run's only node told of its script's end, and so was neither lost nor down.
func (c *runCase) reportedItsEnd() bool { return c.State == slurm.Failed && len(c.Nodes) == 1 }

func (c *runCase) wasRequeuedOnRequest() bool { return c.State == slurm.Requeued && c.Accounted }

// machines lists those that may have ended the run: the ones that Slurm set down under it, or else all.
// No machine cancels a job.
func (c *runCase) machines() []Machine {
	if c.suspects != nil || c.State == slurm.Cancelled {
		return c.suspects
	}
	life, names := c.life(), c.Nodes
	if !life.Until.IsZero() {
		for _, name := range c.Nodes {
			c.downed = append(c.downed, slices.DeleteFunc(c.in.downings(name, life), func(d downing) bool { return !d.couldEnd(life) || c.reportedItsEnd() })...)
		}
	}
	if len(c.downed) > 0 {
		c.downed = []downing{slices.MinFunc(c.downed, func(a, b downing) int { return a.time.Compare(b.time) })}
		names = []string{c.downed[0].slurmNode}
	}
	for _, name := range names {
		c.suspects = append(c.suspects, c.in.slurmMachineAt(name, life.Since))
	}
	return c.suspects
}

func (c *runCase) slurmdEnds() (ends []finding) {
	for _, m := range c.machines() {
		if m.Slurmd.Object != nil {
			ends = append(ends, c.in.slurmdCase(m.Slurmd).slurmdEnds()...)
		}
	}
	return ends
}

func (c *runCase) nodeOutages() (outages []finding) {
	machines := c.machines()
	if c.reportedItsEnd() || c.wasRequeuedOnRequest() && len(c.downed) == 0 {
		return nil
	}
	// If Slurm found the node failed by itself, Kubernetes may have noticed later, or have had it back already.
	unasked := len(c.downed) > 0 && c.downed[0].unasked || len(c.downed) == 0 && c.State == slurm.NodeFail
	for _, m := range machines {
		if m.Kube.Object == nil {
			continue
		}
		for _, outage := range c.in.outagesDuring(m.Kube.Object.Name, c.life()) {
			if unasked {
				if outage.late = lag; !outage.until.IsZero() {
					outage.until = outage.until.Add(rejoinLag)
				}
			}
			// A kubelet that is merely not ready does nothing to slurmd.
			if outage.cause == NodeLost {
				outages = append(outages, outage)
			}
		}
	}
	return outages
}

// nodesSetDown also covers, for a run that goes on, a node that Slurm is about to set down.
func (c *runCase) nodesSetDown() (found []finding) {
	for _, m := range c.machines() {
		down := first(c.downed).finding
		if node := m.Slurm.Object; c.life().Until.IsZero() && node != nil && slices.Contains(node.Flags, string(slurm.NotResponding)) && !node.State.SavesPower() {
			meaning := words.SlurmNodeState(slurm.NotResponding)
			down = ofItsNode(finding{cause: SlurmNodeDown, level: meaning.Level, predicate: meaning.Text, next: meaning.Next, lasts: true}, node.Name)
		}
		if down.cause != "" {
			down.blame, down.node = m.Ref, m.Ref.Name
			down.next = cmp.Or(down.next, "`raftup why node "+m.Ref.Name+"` shows how the node is now.")
			found = append(found, down)
		}
	}
	return found
}

// nodeDeletions ends no run, but leaves one on a machine that somebody takes for unused.
func (c *runCase) nodeDeletions() (deletions []finding) {
	if !c.life().Until.IsZero() {
		return nil
	}
	for _, m := range c.machines() {
		if m.Kube.Gone && m.Slurm.Object != nil {
			found := first(c.in.deletionOf(m.Kube.Object.Name))
			found.next = deletedButUsed(m.Slurm.Object.Name)
			deletions = append(deletions, found)
		}
	}
	return deletions
}
