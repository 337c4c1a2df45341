package v1alpha1

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "raftup.dev/raftup/api/v1"
)

// The annotations that carry what one version cannot express. Each is named
// after the version whose fields it holds, and appears only in the other one.
const (
	V1FieldsAnnotation       = "conversion.raftup.dev/v1"
	V1alpha1FieldsAnnotation = "conversion.raftup.dev/v1alpha1"
)

// v1Fields is what v1alpha1 cannot express. A nil field has its default.
// +kubebuilder:object:generate=false
type v1Fields struct {
	NodeSelector     *metav1.LabelSelector `json:"nodeSelector,omitempty"`
	ReclaimPolicy    *v1.ReclaimPolicy     `json:"reclaimPolicy,omitempty"`
	StorageClassName string                `json:"storageClassName,omitempty"`
	ClaimRef         *v1.ClaimReference    `json:"claimRef,omitempty"`
	// Min and Max are set for quantities such as 1e9 and 1500m.
	Min string `json:"min,omitempty"`
	Max string `json:"max,omitempty"`
	// VolumeMode is set when there is no capability to hold it, as in the
	// partial objects that server-side apply converts.
	VolumeMode v1.VolumeMode `json:"volumeMode,omitempty"`
}

func v1FieldsOf(spec v1.HostVolumeSpec) v1Fields {
	fields := v1Fields{
		NodeSelector:     spec.NodeSelector,
		StorageClassName: spec.StorageClassName,
		ClaimRef:         spec.ClaimRef,
		Min:              unlessSizeHolds(spec.Capacity.Min),
		Max:              unlessSizeHolds(spec.Capacity.Max),
	}
	if spec.ReclaimPolicy != v1.ReclaimDelete {
		fields.ReclaimPolicy = &spec.ReclaimPolicy
	}
	if len(spec.AccessModes) == 0 {
		fields.VolumeMode = spec.VolumeMode
	}
	return fields
}

func unlessSizeHolds(quantity *resource.Quantity) string {
	if back, err := SizeOf(quantity).Quantity(); err == nil && sameQuantity(back, quantity) {
		return ""
	}
	return quantity.String()
}

func readV1Fields(volume *HostVolume) (fields v1Fields, err error) {
	text, ok := volume.Annotations[V1FieldsAnnotation]
	if !ok {
		text = volume.Status.V1Fields
	}
	if !ok && text == "" {
		return fields, nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&fields); err == nil {
		err = fields.validate()
	}
	if err != nil {
		return fields, fmt.Errorf("annotation %s is damaged or from a newer raftup (%w): remove it, and edit these fields through v1", V1FieldsAnnotation, err)
	}
	return fields, nil
}

// validate repeats v1's rules, which the API server does not apply to an annotation.
func (f v1Fields) validate() error {
	const maxName, maxUID = 253, 64
	switch {
	case f.ReclaimPolicy != nil && !slices.Contains([]v1.ReclaimPolicy{"", v1.ReclaimDelete, v1.ReclaimRetain}, *f.ReclaimPolicy):
		return errors.New("reclaimPolicy must be Delete or Retain")
	case !slices.Contains([]v1.VolumeMode{"", v1.VolumeModeFilesystem, v1.VolumeModeBlock}, f.VolumeMode):
		return errors.New("volumeMode must be Filesystem or Block")
	case len(f.StorageClassName) > maxName:
		return errors.New("storageClassName is too long")
	case f.ClaimRef != nil && (len(f.ClaimRef.Name) > maxName || len(f.ClaimRef.UID) > maxUID):
		return errors.New("claimRef is too long")
	}
	return nil
}

func (f v1Fields) restore(spec *v1.HostVolumeSpec) {
	spec.NodeSelector, spec.StorageClassName, spec.ClaimRef = f.NodeSelector, f.StorageClassName, f.ClaimRef
	if f.ReclaimPolicy != nil {
		spec.ReclaimPolicy = *f.ReclaimPolicy
	}
	if len(spec.AccessModes) == 0 {
		spec.VolumeMode = f.VolumeMode
	}
	spec.Capacity.Min = unlessResized(f.Min, spec.Capacity.Min)
	spec.Capacity.Max = unlessResized(f.Max, spec.Capacity.Max)
}

// unlessResized returns the carried quantity, or the present one if a client has changed it.
func unlessResized(carried string, present *resource.Quantity) *resource.Quantity {
	if carried == "" || present == nil || !SafeToParse(carried) {
		return present
	}
	quantity, err := resource.ParseQuantity(carried)
	if err != nil || quantity.Sign() < 0 || quantity.CmpInt64(maxSizeBytes) > 0 || quantity.Value() != present.Value() {
		return present
	}
	return &quantity
}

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

// encode returns nothing when there is nothing to carry.
func encode[Fields v1Fields | alphaFields](fields Fields) string {
	text, _ := json.Marshal(fields) // Only strings, and lists and maps of them: it cannot fail.
	if string(text) == "{}" {
		return ""
	}
	return string(text)
}

// withCarried replaces both carrying annotations with the given one.
func withCarried(meta metav1.ObjectMeta, key, value string) metav1.ObjectMeta {
	annotations := make(map[string]string, len(meta.Annotations)+1)
	maps.Copy(annotations, meta.Annotations)
	delete(annotations, V1FieldsAnnotation)
	delete(annotations, V1alpha1FieldsAnnotation)
	if value != "" {
		annotations[key] = value
	}
	meta.Annotations = nil
	if len(annotations) > 0 {
		meta.Annotations = annotations
	}
	return meta
}
