package why

import (
	"slices"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/words"
)

// slurmdCase is the case of a pod that is a Slurm node.
func (in *Inquiry) slurmdCase(record podRecord) *podCase {
	c := in.podCase(record, record.Object.Ref().String()+", which runs the slurmd of "+record.Object.SlurmNode+",")
	c.container = func(name string) string { return "container " + name + " of " + c.noun }
	return c
}

// slurmdContainer is the one that Slinky and SUNK name so, or else the first.
func (c *podCase) slurmdContainer() state.Container {
	if container := c.named("slurmd"); container.Name != "" {
		return container
	}
	return first(slices.DeleteFunc(slices.Clone(c.Containers), func(container state.Container) bool { return container.Init }))
}

// slurmdEnds lists, in order, the ends of slurmd's container, which take all that it runs with them.
func (c *podCase) slurmdEnds() (ends []finding) {
	name := c.slurmdContainer().Name
	for _, change := range c.changes() {
		if change.State == state.Exited && change.Part == name && !c.wasStopped(change) && !change.Noticed && c.Reason == "" {
			ends = append(ends, c.place(c.failure(change)))
		}
	}
	if c.life().Until.IsZero() {
		return ends
	}
	// The failure of another of its containers is not slurmd's.
	if found, explained := c.diagnose(); explained && found.clause != "" && found.cause != ContainerFailed && found.cause != OOMKilled {
		found.level = words.Bad
		ends = append(ends, found)
	}
	return ends
}

// slurmdTrouble finds what happened to a machine's slurmd, which is a pod. Trouble with that pod's node is left to the caller.
func (in *Inquiry) slurmdTrouble(m Machine) (finding, bool) {
	node := m.Slurm.Object
	if m.Slurmd.Object == nil || node.State.SavesPower() {
		return finding{}, false
	}
	// Slurm may keep a node down although its slurmd is back.
	if node.State == slurm.Down && isUnasked(node.Reason) {
		before := history.Span{Since: node.ReasonTime.Add(-lead), Until: node.ReasonTime}
		for _, pod := range in.slurmdsOf(node.Name) {
			if pod.Gone && pod.Updated.Before(before.Since) {
				break
			}
			for _, end := range slices.Backward(in.slurmdCase(pod).slurmdEnds()) {
				if end.couldEnd(before) && end.blame.Kind == state.KindPod {
					return end, true
				}
			}
		}
	}
	c := in.slurmdCase(m.Slurmd)
	// If Slurm has not missed a pod that is long gone, its slurmd runs elsewhere.
	if m.Slurmd.Gone && node.State.TakesJobs() && in.asOf().Sub(m.Slurmd.Updated) > lead || !m.Slurmd.Gone && !c.slurmdContainer().Running.IsZero() {
		return finding{}, false
	}
	found, explained := c.diagnose()
	found.level = max(found.level, words.Warning)
	wasDown := node.State == slurm.Down && found.time.After(node.ReasonTime) && !isUnasked(node.Reason)
	return found, explained && found.clause != "" && found.blame.Kind != state.KindNode && !wasDown
}
