package v1alpha1

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "raftup.dev/raftup/api/v1"
)

// ToV1 converts a volume to v1. It fails if a size or the carried fields cannot
// be read, since going on would drop them. The result shares memory with in.
func ToV1(in *HostVolume) (*v1.HostVolume, error) {
	spec, err := specToV1(in.Spec)
	if err != nil {
		return nil, err
	}
	if err := restoreV1Fields(in, &spec); err != nil {
		return nil, err
	}
	return &v1.HostVolume{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1.GroupVersion.String(), Kind: "HostVolume"},
		ObjectMeta: withCarried(in.ObjectMeta, alphaFieldsOf(in.Spec, spec).annotations()),
		Spec:       spec,
		Status: v1.HostVolumeStatus{
			Phase:        phaseOf(in.Status.State),
			NodeName:     in.Status.NodeID,
			VolumeReport: in.Status.VolumeReport,
		},
	}, nil
}

// FromV1 converts a volume from v1. It cannot fail, so no stored object can
// break a list. The result shares memory with in.
func FromV1(in *v1.HostVolume) *HostVolume {
	spec := specFromV1(in.Spec)
	readAlphaFields(in).restore(&spec, in.Spec)
	carried := v1FieldsOf(in.Spec)
	return &HostVolume{
		TypeMeta:   metav1.TypeMeta{APIVersion: GroupVersion.String(), Kind: "HostVolume"},
		ObjectMeta: withCarried(in.ObjectMeta, v1Annotations(carried)),
		Spec:       spec,
		Status: HostVolumeStatus{
			State:        stateOf(in.Status.Phase),
			NodeID:       in.Status.NodeName,
			VolumeReport: in.Status.VolumeReport,
			V1Fields:     carried,
		},
	}
}

// withCarried replaces all carrying annotations with the given ones.
func withCarried(meta metav1.ObjectMeta, carried map[string]string) metav1.ObjectMeta {
	annotations := make(map[string]string, len(meta.Annotations)+len(carried))
	for key, value := range meta.Annotations {
		if key != V1alpha1FieldsAnnotation && !strings.HasPrefix(key, V1FieldPrefix) {
			annotations[key] = value
		}
	}
	maps.Copy(annotations, carried)
	meta.Annotations = nil
	if len(annotations) > 0 {
		meta.Annotations = annotations
	}
	return meta
}

// specToV1 adds no default, which server-side apply would take for a set field.
func specToV1(in HostVolumeSpec) (out v1.HostVolumeSpec, err error) {
	out = v1.HostVolumeSpec{
		Plugin:      in.PluginID,
		Parameters:  in.Parameters,
		HostPath:    in.HostPath,
		NodeName:    in.NodeID,
		Pool:        in.NodePool,
		Constraints: in.Constraints,
	}
	out.AccessModes, out.VolumeMode = modesOf(in.Capabilities)
	if out.Capacity.Min, err = in.CapacityMin.Quantity(); err != nil {
		return out, fmt.Errorf("spec.capacityMin: %w", err)
	}
	if out.Capacity.Max, err = in.CapacityMax.Quantity(); err != nil {
		return out, fmt.Errorf("spec.capacityMax: %w", err)
	}
	return out, nil
}

func specFromV1(in v1.HostVolumeSpec) HostVolumeSpec {
	return HostVolumeSpec{
		PluginID:     in.Plugin,
		Parameters:   in.Parameters,
		HostPath:     in.HostPath,
		NodeID:       in.NodeName,
		NodePool:     in.Pool,
		Constraints:  in.Constraints,
		CapacityMin:  SizeOf(in.Capacity.Min),
		CapacityMax:  SizeOf(in.Capacity.Max),
		Capabilities: capabilitiesOf(in.AccessModes, in.VolumeMode),
	}
}

// modesOf keeps the capabilities that share the first one's attachment mode,
// because a PersistentVolume has only one.
func modesOf(capabilities []Capability) ([]v1.AccessMode, v1.VolumeMode) {
	if len(capabilities) == 0 {
		return nil, ""
	}
	volumeMode := capabilities[0].volumeMode()
	var modes []v1.AccessMode
	for _, capability := range capabilities {
		mode := capability.AccessMode
		if mode == "" {
			mode = v1.SingleNodeWriter
		}
		if capability.volumeMode() == volumeMode && !slices.Contains(modes, mode) {
			modes = append(modes, mode)
		}
	}
	return modes, volumeMode
}

func capabilitiesOf(modes []v1.AccessMode, volumeMode v1.VolumeMode) []Capability {
	attachment := FileSystem
	if volumeMode == v1.VolumeModeBlock {
		attachment = BlockDevice
	}
	var capabilities []Capability
	for _, mode := range modes {
		capabilities = append(capabilities, Capability{AccessMode: mode, AttachmentMode: attachment})
	}
	return capabilities
}

func (c Capability) volumeMode() v1.VolumeMode {
	if c.AttachmentMode == BlockDevice {
		return v1.VolumeModeBlock
	}
	return v1.VolumeModeFilesystem
}

func phaseOf(state State) v1.Phase {
	switch state {
	case StatePending:
		return v1.PhasePending
	case StateReady:
		return v1.PhaseReady
	case StateUnavailable:
		return v1.PhaseUnavailable
	}
	return v1.Phase(state)
}

func stateOf(phase v1.Phase) State {
	switch phase {
	case v1.PhasePending:
		return StatePending
	case v1.PhaseReady:
		return StateReady
	case v1.PhaseUnavailable:
		return StateUnavailable
	}
	return State(phase)
}
