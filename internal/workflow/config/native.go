package config

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/spec"
)

// readNative reads raftup's own format. Its relative paths start at dir.
func (r *Request) readNative(root value, dir string) error {
	f, err := decode[file](root)
	if err != nil {
		return err
	}
	r.Retain, r.Timeout = f.Retain, time.Duration(f.Timeout)
	r.Kubeconfig = hostPath(dir, f.Kubeconfig)
	r.cni = cniPath(dir, f.Network.CNI)
	r.Cluster = spec.Cluster{
		Name: f.Name,
		API:  spec.API{Address: f.API.Address.address, Port: uint16(f.API.Port), ExtraNames: f.API.ExtraNames},
		Network: spec.Network{
			Nodes: f.Network.Nodes.prefix, Pods: f.Network.Pods.prefix, Services: f.Network.Services.prefix,
			Domain: f.Network.Domain, DNSSearch: f.Network.DNSSearch, NoHostSearch: f.Network.DNSSearch != nil && len(f.Network.DNSSearch) == 0,
		},
		HostPorts:    convert(f.HostPorts, func(p portNumber) uint16 { return uint16(p) }),
		RegistryPort: uint16(f.RegistryPort),
		Disabled:     convert(f.Disable, func(a addonName) spec.Addon { return spec.Addon(a) }),
		Kubernetes:   f.Kubernetes.spec(),
		LendLogins:   f.LendLogins,
		Autostart:    f.Autostart,
		RemoveOnStop: f.RemoveOnStop,
		Monitor:      f.Monitor,
	}
	r.ScheduleOnControlPlane = f.ScheduleOnControlPlane
	r.Kubernetes = kubebuild.Wish{Version: string(f.Kubernetes.Version), From: hostPath(dir, f.Kubernetes.From), Mirror: f.Kubernetes.Mirror}
	r.addPorts(f.Ports, "")
	if r.Cluster.NodeDefaults, err = f.NodeDefaults.spec(root.get("nodeDefaults"), dir); err != nil {
		return err
	}
	if err := r.readNativeNodes(f, root, dir); err != nil {
		return err
	}
	if err := r.readMachines(f.Machines, root); err != nil {
		return err
	}
	for _, host := range slices.Sorted(maps.Keys(f.Registries)) {
		section := f.Registries[host]
		registry := spec.Registry{
			Host: host, Mirrors: section.Mirrors, CAFile: hostPath(dir, section.CAFile),
			PlainHTTP: section.PlainHTTP, SkipVerify: section.SkipVerify,
		}
		if err := registry.Validate(); err != nil {
			return root.get("registries", host).errorf("%w", err)
		}
		r.Cluster.Registries = append(r.Cluster.Registries, registry)
	}
	return nil
}

func (r *Request) readNativeNodes(f file, root value, dir string) error {
	r.setWorkers(0)
	if f.ControlPlanes != nil {
		if err := spec.ValidateControlPlanes(*f.ControlPlanes); err != nil {
			return root.get("controlPlanes").errorf("%w", err)
		}
		r.setControlPlanes(*f.ControlPlanes)
	}
	if f.Workers != nil {
		if err := spec.ValidateWorkers(*f.Workers); err != nil {
			return root.get("workers").errorf("%w", err)
		}
		r.setWorkers(*f.Workers)
		r.WorkersGiven = true
	}
	for _, entry := range root.get("nodes").children {
		index, err := r.nodeIndex(entry)
		if err != nil {
			return err
		}
		if index >= len(r.Cluster.Nodes) {
			if f.Workers != nil {
				return entry.errorf("there is no such node, since workers is %d", *f.Workers)
			}
			r.setWorkers(index + 1 - r.controlPlanes())
		}
		section, node := f.Nodes[entry.key], &r.Cluster.Nodes[index]
		if node.NodeSettings, err = section.spec(entry, dir); err != nil {
			return err
		}
		node.Devices = section.Devices
		r.addPorts(section.Ports, r.portTarget(*node))
	}
	return nil
}

// nodeIndex gives the place in Cluster.Nodes of the node that a key names.
func (r *Request) nodeIndex(entry value) (int, error) {
	for i := range spec.MaxControlPlanes {
		if entry.key == spec.ControlPlaneName(i+1) && i < r.controlPlanes() {
			return i, nil
		} else if entry.key == spec.ControlPlaneName(i+1) {
			return 0, entry.errorf("there is no such node, since controlPlanes is %d", r.controlPlanes())
		}
	}
	number, _ := strconv.Atoi(entry.key[len(strings.TrimRight(entry.key, "0123456789")):])
	name := spec.WorkerName(min(max(number, 1), spec.MaxWorkers))
	if entry.key != name {
		best, _ := nearest(entry.key, []string{name, string(spec.ControlPlane)})
		return 0, entry.errorf("nodes are named control-plane and worker-1 to worker-%d; did you mean %q?", spec.MaxWorkers, best)
	}
	return r.controlPlanes() + number - 1, nil
}

func (r *Request) addPorts(ports []portText, node string) {
	for _, port := range ports {
		port.Node = node
		r.Cluster.Ports = append(r.Cluster.Ports, spec.Port(port))
	}
}

func (r *Request) readMachines(sections map[string]machineSection, root value) error {
	// The key counts even with nothing under it, as when its last machine was deleted.
	r.MachinesGiven = slices.ContainsFunc(root.children, func(child value) bool { return child.key == "machines" })
	for _, entry := range root.get("machines").children {
		section := sections[entry.key]
		machine := spec.Machine{
			Node: spec.Node{Name: entry.key, Role: spec.Worker, NodeSettings: section.settings()},
			Pool: section.Pool, VolumeDirs: section.VolumeDirs,
			SSH: spec.SSH{Destination: section.SSH.Destination, User: section.SSH.User, Port: uint16(section.SSH.Port)},
		}
		if err := cmp.Or(spec.ValidateMachineName(machine.Name), machine.ValidateSettings()); err != nil {
			return entry.errorf("%w", err)
		}
		r.Machines = append(r.Machines, machine)
	}
	if len(r.Machines) > spec.MaxMachines {
		return root.get("machines").errorf("a cluster has at most %d machines", spec.MaxMachines)
	}
	return nil
}

func (s commonSettings) settings() spec.NodeSettings {
	return spec.NodeSettings{
		CPUs:        s.CPUs.quantity,
		Memory:      s.Memory.quantity,
		Labels:      s.Labels,
		Taints:      convert(s.Taints, func(t taintText) corev1.Taint { return corev1.Taint(t) }),
		KubeletArgs: arguments(s.KubeletArgs),
	}
}

func (s nodeSettings) spec(place value, dir string) (spec.NodeSettings, error) {
	settings := s.settings()
	settings.Mounts = convert(s.Mounts, func(m mountText) spec.Mount {
		m.HostPath = hostPath(dir, m.HostPath)
		return spec.Mount(m)
	})
	if err := settings.Validate(); err != nil {
		return settings, place.errorf("%w", err)
	}
	return settings, nil
}

func (k kubernetesSection) spec() spec.Kubernetes {
	return spec.Kubernetes{
		FeatureGates:          k.FeatureGates,
		RuntimeConfig:         k.RuntimeConfig,
		EtcdArgs:              arguments(k.EtcdArgs),
		APIServerArgs:         arguments(k.APIServerArgs),
		ControllerManagerArgs: arguments(k.ControllerManagerArgs),
		SchedulerArgs:         arguments(k.SchedulerArgs),
		ProxyArgs:             arguments(k.ProxyArgs),
	}
}

func arguments(args []argText) []string {
	return convert(args, func(arg argText) string { return string(arg) })
}

func convert[From, To any](items []From, change func(From) To) []To {
	var result []To
	for _, item := range items {
		result = append(result, change(item))
	}
	return result
}
