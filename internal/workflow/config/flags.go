package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/spec"
)

// Flags holds what was typed after create. Nil and empty mean not given.
type Flags struct {
	// Config is a file's path, or "-" for Stdin.
	Config string
	Stdin  io.Reader
	// Name overrides the file's. DefaultName applies if neither is given.
	Name, DefaultName string
	KindNames         bool

	Workers, ControlPlanes            *int
	Node                              NodeFlags
	Ports, Mounts, HostPorts, Disable []string
	CNI, Kubeconfig, Registry         string
	Devices                           []string

	Kubernetes kubebuild.Wish
	// KindImage is kind's --image, which replaces the images in its file.
	KindImage string

	Retain, RemoveOnStop, Autostart, Monitor *bool
	Timeout                                  *time.Duration
}

// NodeFlags holds the flags that describe a node.
type NodeFlags struct {
	CPUs, Memory   string
	Labels, Taints []string
}

// Settings parses and checks the flags.
func (f NodeFlags) Settings() (s spec.NodeSettings, err error) {
	if f.CPUs != "" {
		if s.CPUs, err = spec.ParseCPUs(f.CPUs); err != nil {
			return s, fmt.Errorf("--cpus: %w", err)
		}
	}
	if f.Memory != "" {
		if s.Memory, err = spec.ParseMemory(f.Memory); err != nil {
			return s, fmt.Errorf("--memory: %w", err)
		}
	}
	for _, label := range f.Labels {
		if err := addLabel(&s, label); err != nil {
			return s, fmt.Errorf("--label: %w", err)
		}
	}
	if s.Taints, err = parseAll("--taint", f.Taints, spec.ParseTaint); err != nil {
		return s, err
	}
	return s, s.Validate()
}

func addLabel(settings *spec.NodeSettings, label string) error {
	key, value, err := spec.ParseLabel(label)
	if err != nil {
		return err
	}
	if settings.Labels == nil {
		settings.Labels = map[string]string{}
	}
	settings.Labels[key] = value
	return nil
}

// override replaces the file's single values, and adds to its lists.
func (r *Request) override(f Flags) error {
	c := &r.Cluster
	c.Name = cmp.Or(f.Name, c.Name, f.DefaultName)
	c.RemoveOnStop = ptr.Deref(f.RemoveOnStop, c.RemoveOnStop)
	c.Autostart = ptr.Deref(f.Autostart, c.Autostart)
	c.Monitor = ptr.Deref(f.Monitor, c.Monitor)
	r.Retain = ptr.Deref(f.Retain, r.Retain)
	r.Kubeconfig = cmp.Or(hostPath(".", f.Kubeconfig), r.Kubeconfig)
	r.cni = cmp.Or(cniPath(".", f.CNI), r.cni)
	r.Timeout = ptr.Deref(f.Timeout, r.Timeout)
	if f.ControlPlanes != nil {
		if err := spec.ValidateControlPlanes(*f.ControlPlanes); err != nil {
			return fmt.Errorf("--control-planes: %w", err)
		}
		r.setControlPlanes(*f.ControlPlanes)
	}
	if f.Workers != nil {
		if err := spec.ValidateWorkers(*f.Workers); err != nil {
			return fmt.Errorf("--workers: %w", err)
		}
		r.setWorkers(*f.Workers)
		r.WorkersGiven = true
	}
	r.addDevices(f.Devices)
	return errors.Join(r.overrideKubernetes(f), r.overrideNodes(f), r.overridePorts(f), r.overrideRegistry(f), r.overrideAddons(f))
}

func (r *Request) overrideRegistry(f Flags) (err error) {
	if f.Registry == "" {
		return nil
	}
	if r.Cluster.RegistryPort, err = spec.ParsePortNumber(f.Registry); err != nil {
		return fmt.Errorf("--registry: %w", err)
	}
	return nil
}

func (r *Request) overrideNodes(f Flags) error {
	sizes, sizeErr := f.Node.Settings()
	mounts, mountErr := parseAll("--mount", f.Mounts, ParseMount)
	if err := errors.Join(sizeErr, mountErr); err != nil {
		return err
	}
	for _, settings := range r.allSettings() {
		if sizes.CPUs != nil {
			settings.CPUs = nil
		}
		if sizes.Memory != nil {
			settings.Memory = nil
		}
		for _, mount := range mounts {
			settings.Mounts = slices.DeleteFunc(settings.Mounts, func(old spec.Mount) bool { return old.NodePath == mount.NodePath })
		}
	}
	defaults := &r.Cluster.NodeDefaults
	defaults.CPUs = cmp.Or(sizes.CPUs, defaults.CPUs)
	defaults.Memory = cmp.Or(sizes.Memory, defaults.Memory)
	defaults.Mounts = append(defaults.Mounts, mounts...)
	return nil
}

func (r *Request) allSettings() []*spec.NodeSettings {
	all := []*spec.NodeSettings{&r.Cluster.NodeDefaults}
	for i := range r.Cluster.Nodes {
		all = append(all, &r.Cluster.Nodes[i].NodeSettings)
	}
	return all
}

func (r *Request) overridePorts(f Flags) error {
	c := &r.Cluster
	ports, portErr := parseAll("--port", f.Ports, spec.ParsePort)
	for _, port := range ports {
		c.Ports = slices.DeleteFunc(c.Ports, func(old spec.Port) bool {
			return old.HostPort == port.HostPort && old.Protocol == port.Protocol
		})
	}
	c.Ports = append(c.Ports, ports...)
	hostPorts, hostErr := parseAll("--host-port", f.HostPorts, spec.ParsePortNumber)
	c.HostPorts = union(c.HostPorts, hostPorts)
	return errors.Join(portErr, hostErr)
}

func (r *Request) overrideAddons(f Flags) error {
	addons, err := parseAll("--disable", f.Disable, spec.ParseAddon)
	r.Cluster.Disabled = union(r.Cluster.Disabled, addons)
	return err
}

func union[T cmp.Ordered](a, b []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func parseAll[T any](flag string, texts []string, parse func(string) (T, error)) ([]T, error) {
	var items []T
	for _, text := range texts {
		item, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		items = append(items, item)
	}
	return items, nil
}
