package enroll

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/enroll/hostrange"
	"raftup.dev/raftup/internal/workflow/enroll/openssh"
)

// Request is what a user asks of one machine. What is empty stays as an earlier
// enrolment left it, or else is found out from the machine.
type Request struct {
	SSH      spec.SSH
	NodeName string
	// Role is empty to leave an enrolled machine its own, and to make a new one a worker.
	Role    spec.Role
	Pool    string
	Site    string
	Address netip.Addr
	// MTU is that of the path to the hub, in place of the measured one.
	MTU          int
	Firewall     spec.FirewallMode
	Labels       map[string]string
	Taints       []corev1.Taint
	CPUs, Memory *resource.Quantity
	// KubeletArgs replace the earlier ones of the same name.
	KubeletArgs []string
	// VolumeDirs are added to the earlier ones.
	VolumeDirs []string
}

// Validate checks all that can be checked without the machine.
func (r Request) Validate() error {
	errs := []error{openssh.ValidateDestination(r.SSH.Destination), r.settings().ValidateSettings()}
	if r.NodeName != "" {
		errs = append(errs, spec.ValidateMachineName(r.NodeName))
	}
	if r.Role != "" && r.Role != spec.ControlPlane && r.Role != spec.Worker {
		errs = append(errs, fmt.Errorf("role %q: use %s or %s", r.Role, spec.ControlPlane, spec.Worker))
	}
	if len(r.Site) > 63 || strings.ContainsFunc(r.Site, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		errs = append(errs, fmt.Errorf("site %q: use up to 63 bytes of plain text", r.Site))
	}
	if r.Address.IsValid() && (!r.Address.Is4() || !r.Address.IsGlobalUnicast()) {
		errs = append(errs, fmt.Errorf("address %s: give an IPv4 address that other machines can reach", r.Address))
	}
	if r.MTU != 0 && (r.MTU < tunnel.SmallestPath || r.MTU > 65535) {
		errs = append(errs, fmt.Errorf("MTU %d: give one from %d to 65535", r.MTU, tunnel.SmallestPath))
	}
	return errors.Join(errs...)
}

func (r Request) settings() spec.Machine {
	return spec.Machine{
		Node: spec.Node{NodeSettings: spec.NodeSettings{CPUs: r.CPUs, Memory: r.Memory, Labels: r.Labels, Taints: r.Taints, KubeletArgs: r.KubeletArgs}},
		Pool: r.Pool, Firewall: r.Firewall, VolumeDirs: r.VolumeDirs,
	}
}

// ForEach returns the request for each machine that [USER@]HOST stands for, which may hold ranges.
func (r Request) ForEach(pattern string) (requests []Request, err error) {
	destinations, err := hostrange.Expand(pattern)
	for _, r.SSH.Destination = range destinations {
		requests = append(requests, r)
	}
	return requests, err
}

func validateAll(requests []Request) error {
	if len(requests) == 0 {
		return errors.New("name a machine, as in `raftup enroll admin@gpu-01`, or give an --inventory")
	} else if len(requests) > spec.MaxMachines {
		return fmt.Errorf("%d machines are given, and a cluster has at most %d", len(requests), spec.MaxMachines)
	}
	for i, request := range requests {
		if err := request.Validate(); err != nil {
			return err
		}
		for _, other := range requests[:i] {
			switch {
			case other.SSH == request.SSH:
				return fmt.Errorf("%s is given twice", request.SSH.Destination)
			case request.NodeName != "" && other.NodeName == request.NodeName, request.Address.IsValid() && other.Address == request.Address:
				return fmt.Errorf("%s and %s are given the same node name or address", other.SSH.Destination, request.SSH.Destination)
			}
		}
	}
	return nil
}

// over returns the machine that the request makes of an earlier one, which may be empty.
func (r Request) over(machine spec.Machine) spec.Machine {
	machine.Role, machine.Stopped, machine.HostProblem, machine.SSH = cmp.Or(r.Role, machine.Role, spec.Worker), false, "", r.SSH
	machine.Pool, machine.Firewall = cmp.Or(r.Pool, machine.Pool), cmp.Or(r.Firewall, machine.Firewall)
	machine.Labels, machine.Taints = mergeLabels(machine.Labels, r.Labels), mergeTaints(machine.Taints, r.Taints)
	machine.CPUs, machine.Memory = cmp.Or(r.CPUs, machine.CPUs), cmp.Or(r.Memory, machine.Memory)
	machine.KubeletArgs, machine.VolumeDirs = mergeArgs(machine.KubeletArgs, r.KubeletArgs), mergeDirs(machine.VolumeDirs, r.VolumeDirs)
	return machine
}

// mergeArgs keeps the order when nothing is new, since another order would restart the kubelet.
func mergeArgs(earlier, later []string) []string {
	others := slices.DeleteFunc(slices.Clone(earlier), func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return slices.ContainsFunc(later, func(other string) bool { return strings.HasPrefix(other+"=", name+"=") })
	})
	if named := slices.DeleteFunc(slices.Clone(earlier), func(arg string) bool { return slices.Contains(others, arg) }); slices.Equal(named, later) {
		return earlier
	}
	return append(others, later...)
}

func mergeDirs(earlier, later []string) []string {
	return slices.Concat(earlier, slices.DeleteFunc(slices.Clone(later), func(dir string) bool { return slices.Contains(earlier, dir) }))
}

func mergeLabels(earlier, later map[string]string) map[string]string {
	if len(later) == 0 {
		return earlier
	}
	merged := maps.Collect(maps.All(earlier))
	maps.Copy(merged, later)
	return merged
}

func mergeTaints(earlier, later []corev1.Taint) []corev1.Taint {
	merged := slices.Clone(earlier)
	for _, taint := range later {
		if i := slices.IndexFunc(merged, func(other corev1.Taint) bool { return other.MatchTaint(&taint) }); i >= 0 {
			merged[i] = taint
		} else {
			merged = append(merged, taint)
		}
	}
	return merged
}
