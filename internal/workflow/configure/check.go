package configure

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/image/cache"
	"raftup.dev/raftup/internal/linux/machine"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/config"
)

// check refuses what a rollback would not catch, since the component would start.
func (p *Plan) check() error {
	problems := []error{p.wanted.Validate(), p.checkLAN(), checkLastingArgs(p.before.Kubernetes, p.wanted.Kubernetes)}
	for _, node := range p.wanted.Nodes {
		problems = append(problems, p.checkMaxPods(p.wanted.Effective(node)))
	}
	for _, machine := range p.machines() {
		problems = append(problems, p.checkMaxPods(machine.Node), p.checkMachine(*machine))
	}
	return errors.Join(problems...)
}

func (p *Plan) checkLAN() error {
	switch lan := p.wanted.LAN; {
	case lan == p.before.LAN:
		return nil
	case lan != spec.LAN{} && len(p.wanted.ControlPlaneMachines()) == 0:
		return errors.New("only control planes that are machines can have addresses on a LAN: first run `raftup enroll --control-plane`")
	case lan.LoadBalancers.IsValid() && !p.wanted.Enabled(spec.LoadBalancer):
		return fmt.Errorf("the cluster was made without the add-on %s, so nothing would use that range", spec.LoadBalancer)
	case lan.APIAddress == "" && p.before.LAN.APIAddress != "" && p.wanted.Detached:
		return errors.New("a detached cluster's kubeconfigs need an API address: give another")
	default:
		return lan.Validate(p.wanted)
	}
}

func checkLastingArgs(before, wanted spec.Kubernetes) error {
	const data, ranges = "the cluster's data would be out of reach", "the cluster's addresses were chosen at create"
	var problems []error
	for _, rule := range []struct {
		program        string
		before, wanted []string
		prefixes       []string
		reason         string
	}{
		{"etcd", before.EtcdArgs, wanted.EtcdArgs, []string{"data-dir", "wal-dir", "config-file", "force-new-cluster"}, data},
		{"the API server", before.APIServerArgs, wanted.APIServerArgs, []string{"etcd-", "storage-"}, data},
		{"the API server", before.APIServerArgs, wanted.APIServerArgs, []string{"service-cluster-ip-range"}, ranges},
		{"the API server", before.APIServerArgs, wanted.APIServerArgs, []string{"authorization-"}, "a mistake there locks out those who could undo it"},
		{"the controller manager", before.ControllerManagerArgs, wanted.ControllerManagerArgs, []string{"service-cluster-ip-range", "cluster-cidr"}, ranges},
	} {
		for _, name := range argNames(rule.before, rule.wanted) {
			lasting := slices.ContainsFunc(rule.prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
			if lasting && !slices.Equal(argsNamed(rule.before, name), argsNamed(rule.wanted, name)) {
				problems = append(problems, fmt.Errorf("--%s of %s cannot change, since %s: leave it as it is, or make a new cluster", name, rule.program, rule.reason))
			}
		}
	}
	return errors.Join(problems...)
}

// checkMaxPods asks whether create would have chosen larger pod ranges for the node.
func (p *Plan) checkMaxPods(node spec.Node) error {
	args := argsNamed(node.KubeletArgs, "max-pods")
	if was, _ := p.before.Member(node.Name); len(args) == 0 || slices.Equal(args, argsNamed(was.KubeletArgs, "max-pods")) {
		return nil
	}
	_, pods, _ := strings.Cut(args[len(args)-1], "=")
	probe := spec.Cluster{Network: p.before.Network, Nodes: []spec.Node{{NodeSettings: spec.NodeSettings{KubeletArgs: []string{"--max-pods=" + pods}}}}}
	if probe.FitPodRanges(); probe.Network.NodePodBits != p.before.Network.NodePodBits {
		return fmt.Errorf("%s: its pod range, a /%d, has no room for --max-pods=%s and cannot grow: give a lower number, or make a new cluster with this one",
			node.Name, p.before.ControlPlane().PodRange.Bits(), pods)
	}
	return nil
}

func (p *Plan) checkMachine(wanted spec.Machine) error {
	if err := wanted.ValidateSettings(); err != nil {
		return fmt.Errorf("%s: %w", wanted.Name, err)
	} else if _, err := p.before.Node(wanted.Name); err == nil {
		return fmt.Errorf("%s is the name of a sandbox: give the machine another", wanted.Name)
	}
	for _, name := range p.Unenroll {
		// Unenrolling the old name would wipe what the new one has just got.
		if old := p.before.Machine(name); hostOf(old.SSH) == hostOf(wanted.SSH) && old.SSH.Port == wanted.SSH.Port {
			return fmt.Errorf("%s is enrolled as %s, and cannot become %s in one step: first run `raftup unenroll %[2]s`", wanted.SSH.Destination, name, wanted.Name)
		}
	}
	if was := p.before.Machine(wanted.Name); was != nil {
		if dropped := without(was.VolumeDirs, wanted.VolumeDirs); len(dropped) > 0 {
			return fmt.Errorf("%s cannot drop the volume folder %s, whose volumes would be out of reach: keep it, or unenroll the machine and enroll it anew", wanted.Name, dropped[0])
		}
	}
	return nil
}

func hostOf(ssh spec.SSH) string { return ssh.Destination[strings.LastIndex(ssh.Destination, "@")+1:] }

// CheckHost holds the changes against this computer, and reads the files of it that a detached cluster needs. A sandbox that is larger than it would fail at its next start.
func (p *Plan) CheckHost() error {
	host, err := machine.Inspect()
	if err != nil {
		return err
	}
	for _, node := range p.wanted.Nodes {
		node = p.wanted.Effective(node)
		if node.CPUs != nil && node.CPUs.MilliValue() > host.MilliCPUs {
			return fmt.Errorf("%s cannot have %s CPUs, since this computer has %d: give fewer, or pick machines with --node", node.Name, node.CPUs, host.MilliCPUs/1000)
		}
		if node.Memory != nil && node.Memory.Value() > host.Memory {
			return fmt.Errorf("%s cannot have %s of memory, since this computer has %dMi: give less, or pick machines with --node", node.Name, node.Memory, host.Memory>>20)
		}
	}
	if spec.Alike(p.before.Registries, p.wanted.Registries) {
		return nil
	}
	changed := slices.DeleteFunc(slices.Clone(p.wanted.Registries), func(wanted spec.Registry) bool {
		// Its file is on the computer that named it.
		return p.wanted.Detached && wanted.CA != ""
	})
	if err := config.CheckCAFiles(changed...); err != nil {
		return err
	}
	for _, registry := range cache.CarryCAs(changed) {
		if p.wanted.Detached {
			*p.wanted.EnsureRegistry(registry.Host) = registry
		}
	}
	return nil
}
