package v1alpha1

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	v1 "raftup.dev/raftup/api/v1"
)

// V1alpha1FieldsAnnotation carries, on an object in v1, what only v1alpha1 can express.
const V1alpha1FieldsAnnotation = "conversion.raftup.dev/v1alpha1"

// alphaFields is what v1 cannot express: the spelling of sizes, and
// capabilities that repeat or have a second attachment mode.
// +kubebuilder:object:generate=false
type alphaFields struct {
	CapacityMin  Size         `json:"capacityMin,omitempty"`
	CapacityMax  Size         `json:"capacityMax,omitempty"`
	Capabilities []Capability `json:"capabilities,omitempty"`
}

func alphaFieldsOf(spec HostVolumeSpec, converted v1.HostVolumeSpec) (fields alphaFields) {
	back := specFromV1(converted)
	if back.CapacityMin != spec.CapacityMin {
		fields.CapacityMin = spec.CapacityMin
	}
	if back.CapacityMax != spec.CapacityMax {
		fields.CapacityMax = spec.CapacityMax
	}
	if !slices.Equal(back.Capabilities, spec.Capabilities) {
		fields.Capabilities = spec.Capabilities
	}
	return fields
}

// readAlphaFields ignores an unreadable annotation: it changes nothing that the
// volume does, and failing would make the object unreadable in v1alpha1.
func readAlphaFields(volume *v1.HostVolume) (fields alphaFields) {
	text, ok := volume.Annotations[V1alpha1FieldsAnnotation]
	if !ok || json.Unmarshal([]byte(text), &fields) != nil {
		return alphaFields{}
	}
	return fields
}

// restore puts back each field whose counterpart in v1 has not changed since.
func (f alphaFields) restore(spec *HostVolumeSpec, source v1.HostVolumeSpec) {
	if f.CapacityMin.equals(source.Capacity.Min) {
		spec.CapacityMin = f.CapacityMin
	}
	if f.CapacityMax.equals(source.Capacity.Max) {
		spec.CapacityMax = f.CapacityMax
	}
	if len(f.Capabilities) == 0 || len(source.AccessModes) == 0 {
		return
	}
	if modes, volumeMode := modesOf(f.Capabilities); volumeMode == source.VolumeMode && slices.Equal(modes, source.AccessModes) {
		spec.Capabilities = f.Capabilities
		return
	}
	// The access modes were edited in v1, which never showed the other attachment mode's.
	for _, capability := range f.Capabilities {
		if capability.volumeMode() != spec.Capabilities[0].volumeMode() && !slices.Contains(spec.Capabilities, capability) {
			spec.Capabilities = append(spec.Capabilities, capability)
		}
	}
}

func (s Size) equals(other *resource.Quantity) bool {
	quantity, err := s.Quantity()
	return err == nil && quantity != nil && other != nil && quantity.Value() == other.Value()
}

func (f alphaFields) annotations() map[string]string {
	if f.CapacityMin == "" && f.CapacityMax == "" && len(f.Capabilities) == 0 {
		return nil
	}
	text, _ := json.Marshal(f) // Strings and lists of them cannot fail.
	return map[string]string{V1alpha1FieldsAnnotation: string(text)}
}
