package conversion

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	strictjson "sigs.k8s.io/json"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/api/v1alpha1"
)

const (
	versionV1       = "raftup.dev/v1"
	versionV1alpha1 = "raftup.dev/v1alpha1"
)

// convertAll converts a batch, whose objects may be of mixed versions.
func convertAll(objects []object, desired string) ([]runtime.RawExtension, error) {
	if err := checkVersion(desired); err != nil {
		return nil, fmt.Errorf("desiredAPIVersion: %w", err)
	}
	converted := make([]runtime.RawExtension, len(objects))
	for i, object := range objects {
		var err error
		if converted[i].Raw, err = convert(object.header, object.raw, desired); err != nil {
			return nil, fmt.Errorf("object %d: %w", i, err)
		}
	}
	return converted, nil
}

func checkVersion(version string) error {
	if version != versionV1 && version != versionV1alpha1 {
		return fmt.Errorf("unknown version %.100q: this operator knows %s and %s", version, versionV1, versionV1alpha1)
	}
	return nil
}

func convert(head header, raw []byte, desired string) ([]byte, error) {
	if head.Kind != "HostVolume" {
		return nil, fmt.Errorf("cannot convert kind %.100q, only HostVolume", head.Kind)
	}
	if err := checkVersion(head.APIVersion); err != nil {
		return nil, err
	}
	if head.APIVersion == desired {
		return raw, nil
	}
	step := upgrade
	if desired == versionV1alpha1 {
		step = downgrade
	}
	converted, err := step(raw)
	if err != nil {
		return nil, fmt.Errorf("HostVolume %.100s/%.300s: %w", head.Metadata.Namespace, head.Metadata.Name, err)
	}
	return converted, nil
}

func upgrade(raw []byte) ([]byte, error) {
	var volume v1alpha1.HostVolume
	if err := decode(raw, &volume); err != nil {
		return nil, err
	}
	converted, err := v1alpha1.ToV1(&volume)
	if err != nil {
		return nil, err
	}
	return json.Marshal(converted)
}

func downgrade(raw []byte) ([]byte, error) {
	var volume v1.HostVolume
	if err := decode(raw, &volume); err != nil {
		return nil, err
	}
	return json.Marshal(v1alpha1.FromV1(&volume))
}

// decode refuses fields that conversion would drop. Those of the metadata are
// exempt, because the API server restores it.
func decode(raw []byte, into runtime.Object) error {
	unknown, err := strictjson.UnmarshalStrict(raw, into, strictjson.DisallowUnknownFields)
	if err != nil {
		return err
	}
	for _, problem := range unknown {
		var field strictjson.FieldError
		if !errors.As(problem, &field) || !strings.HasPrefix(field.FieldPath(), "metadata.") {
			return fmt.Errorf("%w: the CRD is newer than this operator, so upgrade the operator", problem)
		}
	}
	return nil
}

// header is what must be known, or checked, before an object is decoded.
type header struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		Capacity struct {
			Min safeQuantity `json:"min"`
			Max safeQuantity `json:"max"`
		} `json:"capacity"`
	} `json:"spec"`
	Status struct {
		Capacity safeQuantity `json:"capacity"`
		Used     safeQuantity `json:"used"`
	} `json:"status"`
}

// safeQuantity decodes from any text that is quick to parse as a quantity.
type safeQuantity struct{}

func (*safeQuantity) UnmarshalJSON(raw []byte) error {
	if !v1alpha1.SafeToParse(strings.Trim(string(raw), `"`)) {
		return fmt.Errorf("quantity %.70s is out of range", raw)
	}
	return nil
}
