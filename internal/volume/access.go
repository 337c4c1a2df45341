package volume

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "raftup.dev/raftup/api/v1"
)

// ValidAccessModes is the advice that goes with every refused access mode.
const ValidAccessModes = "a host volume lives on one node, so the valid modes are single-node-reader-only, " +
	"single-node-writer and single-node-multi-writer (ReadWriteOnce), and single-node-single-writer (ReadWriteOncePod); " +
	"for ReadWriteMany across sandboxes, use the class " + ClassShared

// widestFirst orders the modes by how much they allow.
var widestFirst = [...]v1.AccessMode{
	v1.SingleNodeMultiWriter, v1.SingleNodeWriter, v1.SingleNodeSingleWriter, v1.SingleNodeReaderOnly,
}

// ParseAccessMode checks the name of an access mode.
func ParseAccessMode(name string) (v1.AccessMode, error) {
	if !slices.Contains(widestFirst[:], v1.AccessMode(name)) {
		return "", fmt.Errorf("access mode %q is refused: %s", name, ValidAccessModes)
	}
	return v1.AccessMode(name), nil
}

// AccessModeOf returns the mode that is enforced: the widest of those listed.
func AccessModeOf(spec *v1.HostVolumeSpec) v1.AccessMode {
	for _, mode := range widestFirst {
		if slices.Contains(spec.AccessModes, mode) {
			return mode
		}
	}
	return v1.SingleNodeWriter
}

// ClaimAccessMode returns Kubernetes' name for a volume's mode.
func ClaimAccessMode(spec *v1.HostVolumeSpec) corev1.PersistentVolumeAccessMode {
	if IsShared(spec) {
		return corev1.ReadWriteMany
	} else if AccessModeOf(spec) == v1.SingleNodeSingleWriter {
		return corev1.ReadWriteOncePod
	}
	return corev1.ReadWriteOnce
}

// DescribeAccess is the mode that users are shown.
func DescribeAccess(spec *v1.HostVolumeSpec) string {
	if IsShared(spec) {
		return "multi-node-multi-writer"
	}
	return string(AccessModeOf(spec))
}
