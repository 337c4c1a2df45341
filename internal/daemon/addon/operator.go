package addon

import (
	_ "embed" // for go:embed
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"raftup.dev/raftup/internal/state/spec"
)

// operatorManifest is deploy/chart, rendered by `make generate` with
// deploy/built-in-values.yaml, so that raftup need not link Helm.
//
//go:embed operator.yaml
var operatorManifest string

// operator returns the operator's Deployment, Service and RBAC. The operator
// installs its CRD and makes its certificates itself.
func operator(*spec.Cluster) ([]runtime.Object, error) {
	var objects []runtime.Object
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(operatorManifest)); ; {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("the operator's manifest: %w", err)
		}
		// Not owning the count lets a user's scaling outlast the next apply.
		unstructured.RemoveNestedField(object.Object, "spec", "replicas")
		if object.Object != nil {
			objects = append(objects, object)
		}
	}
}
