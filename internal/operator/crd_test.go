package operator

import (
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/yaml"

	"raftup.dev/raftup/api/crd"
)

// controller-gen does not compile CEL rules or estimate their cost.
func TestAPIServerWouldAcceptTheCRDs(t *testing.T) {
	for _, text := range [][]byte{crd.Host(), crd.HostVolume()} {
		var definition apiextensionsv1.CustomResourceDefinition
		check(t, yaml.UnmarshalStrict(text, &definition))
		apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(&definition)
		var internal apiextensions.CustomResourceDefinition
		check(t, apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(&definition, &internal, nil))
		for _, problem := range validation.ValidateCustomResourceDefinition(t.Context(), &internal) {
			t.Errorf("%s: %.300s", definition.Name, problem)
		}
	}
}

// Otherwise the operator would see a difference, and write, at every check.
func TestDefaultingLeavesTheCRDAlone(t *testing.T) {
	builtIn, err := builtInCRD()
	check(t, err)
	sent := builtIn.DeepCopy()
	sent.Spec.Conversion = conversionOf(testOptions(), []byte("bundle"))
	stored := sent.DeepCopy()
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(stored)
	if !equality.Semantic.DeepEqual(sent.Spec, stored.Spec) {
		t.Error("defaulting changed the spec")
	}
}
