package configure

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"raftup.dev/raftup/internal/state/spec"
)

// unset is the value that removes a single setting.
const unset = "-"

// NodeFlags holds the flags that change nodes.
type NodeFlags struct {
	CPUs, Memory                string
	Labels, Taints, KubeletArgs []string
	// Pool and VolumeDirs are for machines only.
	Pool       string
	VolumeDirs []string
}

func (f NodeFlags) forMachines() bool { return f.Pool != "" || len(f.VolumeDirs) > 0 }

func (p *Plan) editNodes(names []string, f NodeFlags) error {
	if len(names) == 0 {
		return p.editAllNodes(f)
	} else if reflect.ValueOf(f).IsZero() {
		return errors.New("--node is for flags that change nodes, such as --label or --kubelet-arg: add one, or leave it out")
	}
	machines := p.machines()
	for _, name := range names {
		var err error
		if index := slices.IndexFunc(machines, func(m *spec.Machine) bool { return m.Name == name }); index >= 0 {
			err = f.editMachine(machines[index])
		} else {
			err = p.editSandbox(name, f)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) editAllNodes(f NodeFlags) error {
	machines := p.machines()
	if f.forMachines() && len(machines) == 0 {
		return errors.New("--pool and --volume-dir are for machines, and the cluster has none: `raftup enroll` adds one")
	}
	err := f.edit(&p.wanted.NodeDefaults)
	for i := range p.wanted.Nodes {
		// A sandbox's own value would hide the new default.
		err = cmp.Or(err, f.asRemovals().edit(&p.wanted.Nodes[i].NodeSettings))
	}
	for _, machine := range machines {
		err = cmp.Or(err, f.editMachine(machine))
	}
	return err
}

func (p *Plan) editSandbox(name string, f NodeFlags) error {
	node, err := p.wanted.Node(name)
	switch {
	case err != nil && p.wanted.Machine(name) != nil:
		return fmt.Errorf("%s is leaving the cluster: leave it out of --node", name)
	case err != nil:
		return fmt.Errorf("cluster %q has no node %q: `raftup status` lists its nodes", p.wanted.Name, name)
	case f.forMachines():
		return fmt.Errorf("--pool and --volume-dir are for machines, and %s is a sandbox: leave it out of --node", name)
	}
	if err := f.edit(&node.NodeSettings); err != nil {
		return err
	}
	// What the same flags would take from the defaults, without a new value, would stay in force.
	rest := spec.NodeSettings{}
	replaceSettings(&rest, p.wanted.NodeDefaults)
	if err := f.onlyRemovals().edit(&rest); err != nil {
		return err
	}
	if inherited := without(nodeLines(p.wanted.NodeDefaults), nodeLines(rest)); len(inherited) > 0 {
		if was, _ := p.before.Node(name); slices.Equal(nodeLines(was.NodeSettings), nodeLines(node.NodeSettings)) {
			return fmt.Errorf("%s has %q as every sandbox does: remove it without --node, or give this one another value", name, inherited[0])
		}
		p.warnf("%s has %q afterwards, as every sandbox does: remove it without --node", name, inherited[0])
	}
	return nil
}

func (f NodeFlags) editMachine(machine *spec.Machine) error {
	if machine.Pool = cmp.Or(f.Pool, machine.Pool); f.Pool == unset {
		machine.Pool = ""
	}
	for _, dir := range f.VolumeDirs {
		editSet(&machine.VolumeDirs, []string{path.Clean(dir)})
	}
	return f.edit(&machine.NodeSettings)
}

func (f NodeFlags) edit(s *spec.NodeSettings) error {
	return errors.Join(
		inFlag("cpus", editSize(&s.CPUs, f.CPUs, spec.ParseCPUs)), inFlag("memory", editSize(&s.Memory, f.Memory, spec.ParseMemory)),
		inFlag("label", editLabels(s, f.Labels)), inFlag("taint", editTaints(s, f.Taints)),
		inFlag("kubelet-arg", editArgs(&s.KubeletArgs, f.KubeletArgs)))
}

// asRemovals removes every setting that the flags name.
func (f NodeFlags) asRemovals() (removals NodeFlags) {
	if f.CPUs != "" {
		removals.CPUs = unset
	}
	if f.Memory != "" {
		removals.Memory = unset
	}
	byName := func(edit string) string {
		name, _ := removal(edit)
		name, _, _ = strings.Cut(name, "=")
		return name + "-"
	}
	for _, edit := range f.Labels {
		removals.Labels = append(removals.Labels, byName(edit))
	}
	for _, edit := range f.KubeletArgs {
		removals.KubeletArgs = append(removals.KubeletArgs, byName(edit))
	}
	for _, edit := range f.Taints {
		removals.Taints = append(removals.Taints, strings.TrimSuffix(edit, "-")+"-")
	}
	return removals
}

// onlyRemovals leaves out the flags that set something.
func (f NodeFlags) onlyRemovals() NodeFlags {
	sets := func(edit string) bool { _, removes := removal(edit); return !removes }
	removals := NodeFlags{
		Labels: slices.DeleteFunc(slices.Clone(f.Labels), sets), KubeletArgs: slices.DeleteFunc(slices.Clone(f.KubeletArgs), sets),
		Taints: slices.DeleteFunc(slices.Clone(f.Taints), func(edit string) bool { return !strings.HasSuffix(edit, "-") }),
	}
	if f.CPUs == unset {
		removals.CPUs = unset
	}
	if f.Memory == unset {
		removals.Memory = unset
	}
	return removals
}

func editSize(size **resource.Quantity, edit string, parse func(string) (*resource.Quantity, error)) (err error) {
	if edit == unset {
		*size = nil
	} else if edit != "" {
		*size, err = parse(edit)
	}
	return err
}

func editLabels(s *spec.NodeSettings, edits []string) error {
	for _, edit := range edits {
		if key, removes := removal(edit); removes {
			delete(s.Labels, key)
			continue
		}
		key, value, err := spec.ParseLabel(edit)
		if err != nil {
			return err
		}
		if s.Labels == nil {
			s.Labels = map[string]string{}
		}
		s.Labels[key] = value
	}
	return nil
}

// editTaints removes as kubectl does: KEY- for every effect, and KEY[=VALUE]:EFFECT- for one.
func editTaints(s *spec.NodeSettings, edits []string) error {
	for _, edit := range edits {
		text, removes := strings.CutSuffix(edit, "-")
		if removes && !strings.ContainsAny(text, ":=") {
			s.Taints = slices.DeleteFunc(s.Taints, func(own corev1.Taint) bool { return own.Key == text })
			continue
		}
		taint, err := spec.ParseTaint(text)
		if err != nil {
			return err
		}
		if s.Taints = slices.DeleteFunc(s.Taints, func(own corev1.Taint) bool { return own.MatchTaint(&taint) }); !removes {
			s.Taints = append(s.Taints, taint)
		}
	}
	return nil
}
