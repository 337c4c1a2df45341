package configure

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/config"
)

// takeFile replaces what configure can change, and keeps the rest.
func (p *Plan) takeFile(file config.Request) error {
	from, err := file.Cluster.Copy()
	if err != nil {
		return err
	}
	to := p.wanted
	if from.Name = to.Name; to.KindNames {
		from.TakeKindNames()
	}
	if err := errors.Join(checkFixed(to, from), checkVersion(to, file)); err != nil {
		return err
	}
	p.Warnings = slices.Clone(file.Warnings)
	p.warnOfLeftovers(from, file)

	to.Kubernetes.FeatureGates, to.Kubernetes.RuntimeConfig = from.Kubernetes.FeatureGates, from.Kubernetes.RuntimeConfig
	for _, program := range Programs {
		replaceArgs(program.args(&to.Kubernetes), *program.args(&from.Kubernetes))
	}
	replaceSet(&to.API.ExtraNames, from.API.ExtraNames)
	replaceSet(&to.LendLogins, from.LendLogins)
	to.Registries = from.Registries
	replaceSettings(&to.NodeDefaults, from.NodeDefaults)

	// Whether create added this taint depended on the workers of that day.
	if !file.ScheduleOnControlPlane && slices.ContainsFunc(to.ControlPlane().Taints, func(taint corev1.Taint) bool {
		return taint.Key == spec.RoleLabel(spec.ControlPlane) && taint.Value == "" && taint.Effect == corev1.TaintEffectNoSchedule
	}) {
		from.TaintControlPlane()
	}
	for _, node := range from.Nodes {
		if own, err := to.Node(node.Name); err == nil {
			replaceSettings(&own.NodeSettings, node.NodeSettings)
		}
	}
	if file.MachinesGiven {
		p.takeMachines(file.Machines)
	}
	return nil
}

// replaceSettings leaves the mounts, which `raftup mount` changes.
func replaceSettings(to *spec.NodeSettings, from spec.NodeSettings) {
	to.CPUs, to.Memory, to.Labels, to.Taints = from.CPUs, from.Memory, maps.Clone(from.Labels), slices.Clone(from.Taints)
	replaceArgs(&to.KubeletArgs, from.KubeletArgs)
	replaceSet(&to.Devices, from.Devices)
}

func (p *Plan) takeMachines(listed []spec.Machine) {
	for _, machine := range p.wanted.Machines {
		if !slices.ContainsFunc(listed, func(other spec.Machine) bool { return other.Name == machine.Name }) {
			p.Unenroll = append(p.Unenroll, machine.Name)
		}
	}
	for _, from := range listed {
		to := p.wanted.Machine(from.Name)
		if to == nil || to.Stopped {
			added := spec.Machine{Node: spec.Node{Name: from.Name, Role: spec.Worker}, SSH: spec.SSH{Destination: from.Name}}
			if to != nil {
				added.SSH = to.SSH
			}
			p.enroll = append(p.enroll, added)
			to = &p.enroll[len(p.enroll)-1]
		}
		replaceSettings(&to.NodeSettings, from.NodeSettings)
		replaceSet(&to.VolumeDirs, from.VolumeDirs)
		to.Pool, to.SSH = from.Pool, overSSH(from.SSH, to.SSH)
	}
}

// overSSH fills in what the first leaves open.
func overSSH(first, second spec.SSH) spec.SSH {
	return spec.SSH{
		Destination: cmp.Or(first.Destination, second.Destination), User: cmp.Or(first.User, second.User), Port: cmp.Or(first.Port, second.Port),
		ConfigFile: cmp.Or(first.ConfigFile, second.ConfigFile), Identity: cmp.Or(first.Identity, second.Identity),
	}
}

// checkFixed goes only by what the file states, since create chooses the rest.
func checkFixed(has, file *spec.Cluster) error {
	var plugin error
	if file.Network.CustomCNI && !has.Network.CustomCNI {
		plugin = errors.New("the network plugin cannot change from the built-in one: leave yours out of the file, or make a new cluster")
	}
	return errors.Join(plugin,
		fixed("node range", has.Network.Nodes, file.Network.Nodes), fixed("pod range", has.Network.Pods, file.Network.Pods),
		fixed("Service range", has.Network.Services, file.Network.Services), fixed("DNS domain", has.Network.Domain, file.Network.Domain),
		fixed("API's address", has.API.Address, file.API.Address), fixed("API's port", has.API.Port, file.API.Port))
}

func fixed[T comparable](what string, has, asked T) error {
	if cmp.Or(asked, has) == has {
		return nil
	}
	return fmt.Errorf("the %s cannot change from %v to %v: correct the file, or make a new cluster", what, has, asked)
}

func checkVersion(has *spec.Cluster, file config.Request) error {
	var asked, flag string
	switch wish := file.Kubernetes; {
	case wish.From != "" && !kubebuild.IsImported(has.KubernetesBuild):
		asked, flag = "the programs in "+wish.From, " --kubernetes-from "+wish.From
	case wish.Version != "" && !strings.HasPrefix(has.KubernetesVersion+".", wish.Version+"."):
		asked, flag = wish.Version, " --kubernetes-version "+wish.Version[1:]
	case file.ImageMinor != 0 && file.ImageMinor != kubebuild.Minor(has.KubernetesVersion):
		asked = fmt.Sprint("1.", file.ImageMinor)
		flag = " --kubernetes-version " + asked
	default:
		return nil
	}
	return fmt.Errorf("the cluster runs Kubernetes %s, and the file asks for %s: correct the file, or first run `raftup upgrade%s`", has.KubernetesVersion, asked, flag)
}
