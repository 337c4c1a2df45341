package spec

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The least that runs a pod, and more than any machine has.
const (
	minMilliCPUs = 100
	maxCPUs      = 8192
	minMemory    = 128 << 20
	maxMemory    = 64 << 40
)

// Validate checks a node's sizes, labels, taints, mounts and arguments.
func (s NodeSettings) Validate() error {
	if max(len(s.Labels), len(s.Taints), len(s.Mounts), len(s.KubeletArgs)) > maxListed {
		return fmt.Errorf("a node has at most %d labels, and as many taints, mounts and arguments", maxListed)
	}
	return errors.Join(
		validateCPUs(s.CPUs),
		validateMemory(s.Memory),
		each(slices.Sorted(maps.Keys(s.Labels)), func(key string) error { return validateLabel("label", key, s.Labels[key]) }),
		validateTaints(s.Taints),
		validateMounts(s.Mounts),
		each(s.KubeletArgs, ValidateArg),
	)
}

func validateCPUs(cpus *resource.Quantity) error {
	switch {
	case cpus == nil:
	case cpus.CmpInt64(maxCPUs) > 0:
		return fmt.Errorf("a node has at most %d CPUs", maxCPUs)
	case cpus.MilliValue() < minMilliCPUs:
		return fmt.Errorf("%s CPUs are too few to run a pod: give a node at least 0.1", cpus)
	}
	return nil
}

func validateMemory(memory *resource.Quantity) error {
	switch {
	case memory == nil:
	case memory.CmpInt64(maxMemory) > 0:
		return errors.New("a node has at most 64Ti of memory")
	case memory.Value() < minMemory:
		return fmt.Errorf("%d bytes of memory are too few to run a pod: give a node at least 128Mi, with the unit", memory.Value())
	}
	return nil
}

func validateLabel(what, key, value string) error {
	const rule = "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
	if len(validation.IsQualifiedName(key)) > 0 {
		return fmt.Errorf("%s key %q is invalid: use %s, after an optional prefix such as example.com/", what, key, rule)
	}
	if len(validation.IsValidLabelValue(value)) > 0 {
		return fmt.Errorf("%s %s has the invalid value %q: use %s", what, key, value, rule)
	}
	return nil
}

func validateTaints(taints []corev1.Taint) error {
	for i, taint := range taints {
		if err := validateTaint(taint); err != nil {
			return err
		}
		if slices.ContainsFunc(taints[:i], func(other corev1.Taint) bool { return other.MatchTaint(&taint) }) {
			return fmt.Errorf("taint %s:%s is given twice", taint.Key, taint.Effect)
		}
	}
	return nil
}

func validateTaint(taint corev1.Taint) error {
	switch taint.Effect {
	case corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute:
		return validateLabel("taint", taint.Key, taint.Value)
	}
	return fmt.Errorf("taint %q: the effect is NoSchedule, PreferNoSchedule or NoExecute, not %q", taint.Key, taint.Effect)
}

func validateMounts(mounts []Mount) error {
	for i, mount := range mounts {
		if !path.IsAbs(mount.HostPath) {
			return fmt.Errorf("mount: %q is not an absolute path on the host", mount.HostPath)
		}
		if err := mount.validatePaths(); err != nil {
			return err
		}
		if slices.ContainsFunc(mounts[:i], func(other Mount) bool { return other.NodePath == mount.NodePath }) {
			return fmt.Errorf("two mounts lead to %q in the node: keep one", mount.NodePath)
		}
	}
	return nil
}

// validateBidirectional refuses a mount that would appear on the host, and outlast its node there.
func validateBidirectional(mounts []Mount) error {
	const cgroups = "/sys/fs/cgroup/"
	for _, outer := range mounts {
		if outer.Bidirectional && (strings.HasPrefix(cgroups, outer.NodePath+"/") || strings.HasPrefix(outer.NodePath, cgroups)) {
			return fmt.Errorf("a Bidirectional mount at %q would put the node's cgroups over the host's: choose another path in the node", outer.NodePath)
		}
		i := slices.IndexFunc(mounts, func(inner Mount) bool { return strings.HasPrefix(inner.NodePath, outer.NodePath+"/") })
		if outer.Bidirectional && i >= 0 {
			return fmt.Errorf("the mount at %q lies inside the Bidirectional one at %q: choose another path in the node", mounts[i].NodePath, outer.NodePath)
		}
	}
	return nil
}

func (m Mount) validatePaths() error {
	if !storable(m.HostPath) || !storable(m.NodePath) {
		return fmt.Errorf("mount %q: paths must be UTF-8 text: rename the folder, or mount a link to it", m.HostPath+":"+m.NodePath)
	}
	return validateNodePath(m.NodePath)
}

// validateNodePath refuses mounts that would hide what a node runs on, or
// make it keep its own state in the user's folder.
func validateNodePath(nodePath string) error {
	if !path.IsAbs(nodePath) || nodePath != path.Clean(nodePath) {
		return fmt.Errorf("mount: %q is not a plain absolute path in the node", nodePath)
	}
	holds := func(outer, inner string) bool { return outer == "/" || strings.HasPrefix(inner+"/", outer+"/") }
	hides := func(own string) bool { return holds(nodePath, own) }
	enters := func(own string) bool { return holds(own, nodePath) }
	closed := []string{"/proc", "/opt/raftup", "/run/raftup-node", "/var/lib/raftup-node"}
	needed := []string{"/bin", "/dev", "/etc", "/lib", "/sbin", "/sys", "/usr", "/var/lib/kubelet", "/var/log"}
	if slices.ContainsFunc(closed, enters) || slices.ContainsFunc(append(closed, needed...), hides) {
		return fmt.Errorf("mount: the node needs %q for itself: choose another path in the node, such as /mnt/data", nodePath)
	}
	return nil
}
