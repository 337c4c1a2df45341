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

	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/enroll/openssh"
)

// Request is what a user asks of one machine. What is empty stays as an earlier
// enrolment left it, or else is found out from the machine.
type Request struct {
	SSH      spec.SSH
	NodeName string
	Pool     string
	Site     string
	Address  netip.Addr
	// MTU is that of the path to the hub, in place of the measured one.
	MTU      int
	Firewall spec.FirewallMode
	Labels   map[string]string
	Taints   []corev1.Taint
}

// Validate checks all that can be checked without the machine.
func (r Request) Validate() error {
	errs := []error{openssh.ValidateDestination(r.SSH.Destination), spec.ValidatePool(r.Pool), r.Firewall.Validate(),
		spec.NodeSettings{Labels: r.Labels, Taints: r.Taints}.Validate()}
	if r.NodeName != "" {
		errs = append(errs, spec.ValidateMachineName(r.NodeName))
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
	machine.Role, machine.Stopped, machine.SSH = spec.Worker, false, r.SSH
	machine.Pool, machine.Firewall = cmp.Or(r.Pool, machine.Pool), cmp.Or(r.Firewall, machine.Firewall)
	machine.Labels, machine.Taints = mergeLabels(machine.Labels, r.Labels), mergeTaints(machine.Taints, r.Taints)
	return machine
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
