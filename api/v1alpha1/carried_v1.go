package v1alpha1

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "raftup.dev/raftup/api/v1"
)

// V1FieldPrefix begins the annotations that carry, on an object in v1alpha1,
// what only v1 can express. There is one for each field: server-side apply
// looks at an object in both versions, and removes a field only if it sees
// something go in each.
const V1FieldPrefix = "v1.conversion.raftup.dev/"

// v1FieldsOf returns what v1alpha1 cannot express, by the field's name.
func v1FieldsOf(spec v1.HostVolumeSpec) map[string]string {
	fields := map[string]string{
		"nodeSelector":     encode(spec.NodeSelector),
		"claimRef":         encode(spec.ClaimRef),
		"reclaimPolicy":    string(spec.ReclaimPolicy),
		"storageClassName": spec.StorageClassName,
		"capacity.min":     unlessSizeHolds(spec.Capacity.Min),
		"capacity.max":     unlessSizeHolds(spec.Capacity.Max),
	}
	// Server-side apply converts partial objects, with no capability to hold the mode.
	if len(spec.AccessModes) == 0 {
		fields["volumeMode"] = string(spec.VolumeMode)
	}
	maps.DeleteFunc(fields, func(_, value string) bool { return value == "" })
	return fields
}

// unlessSizeHolds returns quantities such as 1e9 and 1500m, and otherwise nothing.
func unlessSizeHolds(quantity *resource.Quantity) string {
	if back, err := SizeOf(quantity).Quantity(); err == nil && sameQuantity(back, quantity) {
		return ""
	}
	return quantity.String()
}

func v1Annotations(fields map[string]string) map[string]string {
	annotations := make(map[string]string, len(fields))
	for name, value := range fields {
		annotations[V1FieldPrefix+name] = value
	}
	return annotations
}

func restoreV1Fields(from *HostVolume, spec *v1.HostVolumeSpec) error {
	fields := map[string]string{}
	maps.Copy(fields, from.Status.V1Fields)
	for key, value := range from.Annotations {
		if name, ok := strings.CutPrefix(key, V1FieldPrefix); ok {
			fields[name] = value
		}
	}
	for name, value := range fields {
		if err := restoreV1Field(name, value, spec); err != nil {
			return fmt.Errorf("annotation %s%s: %w: remove it, and edit that field through v1", V1FieldPrefix, name, err)
		}
	}
	return nil
}

// restoreV1Field repeats v1's rules, which the API server does not apply to an annotation.
func restoreV1Field(name, value string, spec *v1.HostVolumeSpec) error {
	const maxName, maxUID = 253, 64
	valid := true
	switch name {
	case "nodeSelector":
		valid = decode(value, &spec.NodeSelector)
	case "claimRef":
		valid = decode(value, &spec.ClaimRef) && spec.ClaimRef.Name != "" && len(spec.ClaimRef.Name) <= maxName && len(spec.ClaimRef.UID) <= maxUID
	case "reclaimPolicy":
		spec.ReclaimPolicy = v1.ReclaimPolicy(value)
		valid = spec.ReclaimPolicy == v1.ReclaimDelete || spec.ReclaimPolicy == v1.ReclaimRetain
	case "storageClassName":
		spec.StorageClassName = value
		valid = len(value) <= maxName
	case "capacity.min":
		spec.Capacity.Min = unlessResized(value, spec.Capacity.Min)
	case "capacity.max":
		spec.Capacity.Max = unlessResized(value, spec.Capacity.Max)
	case "volumeMode":
		mode := v1.VolumeMode(value)
		if len(spec.AccessModes) == 0 {
			spec.VolumeMode = mode
		}
		valid = mode == v1.VolumeModeFilesystem || mode == v1.VolumeModeBlock
	default:
		return errors.New("this raftup knows no such field")
	}
	if !valid {
		return errors.New("its value is not valid")
	}
	return nil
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

func encode[Field metav1.LabelSelector | v1.ClaimReference](field *Field) string {
	if field == nil {
		return ""
	}
	text, _ := json.Marshal(field) // Strings, and lists and maps of them, cannot fail.
	return string(text)
}

func decode[Field metav1.LabelSelector | v1.ClaimReference](text string, field **Field) bool {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(field) == nil && *field != nil
}
