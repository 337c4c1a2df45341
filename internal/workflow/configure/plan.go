// Package configure changes the settings and the machines of a running cluster.
package configure

import (
	"fmt"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/config"
)

// Plan is what a command would change.
type Plan struct {
	Difference Difference
	// Warnings name what the file asks for and configure leaves alone.
	Warnings []string
	// AtNextStart names the changes that a running sandbox does not take up.
	AtNextStart []string
	// Unenroll names the machines that the file has dropped.
	Unenroll []string

	// wanted still has the machines to unenroll, and not yet those to enroll.
	before, wanted *spec.Cluster
	enroll         []spec.Machine
}

// NewPlan lays a file, which may be nil, and then the flags over a description. It does no I/O, and leaves the description alone.
func NewPlan(current *spec.Cluster, file *config.Request, flags Flags) (*Plan, error) {
	wanted, err := current.Copy()
	if err != nil {
		return nil, err
	}
	p := &Plan{before: current, wanted: wanted}
	if file != nil {
		if err := p.takeFile(*file); err != nil {
			return nil, err
		}
	}
	if err := p.takeFlags(flags); err != nil {
		return nil, err
	}
	if err := p.check(); err != nil {
		return nil, err
	}
	p.Difference = p.difference()
	p.noteNextStart()
	return p, nil
}

// machines returns those that the cluster has afterwards, to be read or changed.
func (p *Plan) machines() (machines []*spec.Machine) {
	for i := range p.wanted.Machines {
		if machine := &p.wanted.Machines[i]; !machine.Stopped && !slices.Contains(p.Unenroll, machine.Name) {
			machines = append(machines, machine)
		}
	}
	for i := range p.enroll {
		machines = append(machines, &p.enroll[i])
	}
	return machines
}

func (p *Plan) warnf(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

// noteNextStart covers what the keeper sets up when it makes a sandbox's namespaces and cgroup.
func (p *Plan) noteNextStart() {
	for _, node := range p.wanted.Started() {
		was, _ := p.before.Member(node.Name) // A plan adds no sandbox.
		node = p.wanted.Effective(node)
		var late []string
		if !spec.Alike(was.CPUs, node.CPUs) || !spec.Alike(was.Memory, node.Memory) {
			late = append(late, "limits of CPUs and memory")
		}
		if !slices.Equal(was.Devices, node.Devices) {
			late = append(late, "devices")
		}
		if len(late) == 0 {
			continue
		}
		restart := fmt.Sprintf("`raftup node stop %s`, then `raftup node start %[1]s`", node.Name)
		if node.Role == spec.ControlPlane && len(p.wanted.ControlPlanes()) < 3 {
			restart = "`raftup stop`, then `raftup start`"
		}
		p.AtNextStart = append(p.AtNextStart, fmt.Sprintf("%s gets its new %s in full only at its next start: %s", node.Name, strings.Join(late, " and "), restart))
	}
}
