package configure

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/state/spec"
)

// Difference is empty if nothing would change.
type Difference []Section

// Section is the settings that one part of the cluster loses and gains.
type Section struct {
	Title          string
	Removed, Added []string
}

func (d Difference) String() string {
	var text strings.Builder
	for _, section := range d {
		fmt.Fprintf(&text, "%s:\n", section.Title)
		for _, line := range section.Removed {
			fmt.Fprintf(&text, "  - %s\n", line)
		}
		for _, line := range section.Added {
			fmt.Fprintf(&text, "  + %s\n", line)
		}
	}
	return printable.Lines(text.String())
}

func (d *Difference) add(title string, before, wanted []string) {
	if section := (Section{title, without(before, wanted), without(wanted, before)}); len(section.Removed)+len(section.Added) > 0 {
		*d = append(*d, section)
	}
}

func (p *Plan) difference() (d Difference) {
	before, wanted := p.before, p.wanted
	d.add("cluster", clusterLines(before), clusterLines(wanted))
	for _, program := range Programs {
		d.add(program.Name, argLines("", *program.args(&before.Kubernetes)), argLines("", *program.args(&wanted.Kubernetes)))
	}
	d.add("every sandbox", nodeLines(before.NodeDefaults), nodeLines(wanted.NodeDefaults))
	for i, node := range wanted.Nodes {
		d.add("sandbox "+node.Name, nodeLines(before.Nodes[i].NodeSettings), nodeLines(node.NodeSettings))
	}
	for _, machine := range p.machines() {
		if was := before.Machine(machine.Name); was == nil || was.Stopped {
			d.add("machine "+machine.Name+", to be enrolled", nil, machineLines(*machine))
		} else {
			d.add("machine "+machine.Name, machineLines(*was), machineLines(*machine))
		}
	}
	for _, name := range p.Unenroll {
		d.add("machine "+name+", to be unenrolled", machineLines(*before.Machine(name)), nil)
	}
	return d
}

func clusterLines(c *spec.Cluster) []string {
	lines := slices.Concat(
		pairLines("feature gate", c.Kubernetes.FeatureGates), pairLines("runtime config", c.Kubernetes.RuntimeConfig),
		itemLines("API name", c.API.ExtraNames...), itemLines("lend login for", c.LendLogins...),
		itemLines("API address", c.LAN.APIAddress), itemLines("load balancer range", c.LAN.LoadBalancers.String()))
	for _, registry := range c.Registries {
		title := "registry " + registry.Host + ":"
		lines = slices.Concat(lines, itemLines(title+" mirrors", strings.Join(registry.Mirrors, " ")), itemLines(title+" CA", registry.CAFile))
		if registry.PlainHTTP {
			lines = append(lines, title+" plain HTTP")
		}
		if registry.SkipVerify {
			lines = append(lines, title+" accept any certificate")
		}
	}
	return lines
}

func nodeLines(s spec.NodeSettings) (lines []string) {
	if s.CPUs != nil {
		lines = append(lines, "cpus "+s.CPUs.String())
	}
	if s.Memory != nil {
		lines = append(lines, "memory "+s.Memory.String())
	}
	for _, taint := range s.Taints {
		lines = append(lines, "taint "+taint.ToString())
	}
	return slices.Concat(lines, pairLines("label", s.Labels), argLines("kubelet ", s.KubeletArgs), itemLines("device", s.Devices...))
}

func machineLines(m spec.Machine) []string {
	ssh := "ssh " + m.SSH.Destination
	if m.SSH.User != "" {
		ssh += " as " + m.SSH.User
	}
	if m.SSH.Port != 0 {
		ssh += fmt.Sprint(" on port ", m.SSH.Port)
	}
	return slices.Concat([]string{ssh}, itemLines("pool", m.Pool), nodeLines(m.NodeSettings), itemLines("volume folder", m.VolumeDirs...))
}

func itemLines(what string, items ...string) (lines []string) {
	for _, item := range items {
		if item != "" {
			lines = append(lines, what+" "+item)
		}
	}
	return lines
}

func pairLines[V string | bool](what string, pairs map[string]V) (lines []string) {
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		lines = append(lines, fmt.Sprintf("%s %s=%v", what, key, pairs[key]))
	}
	return lines
}
