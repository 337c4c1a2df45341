package operator

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"sync"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"raftup.dev/raftup/api/crd"
	"raftup.dev/raftup/internal/operator/conversion"
)

const (
	crdName       = "hostvolumes.raftup.dev"
	storedVersion = "v1"
	// servicePort is the Service's port conversion-webhook.
	servicePort        = 8443
	revisionAnnotation = "raftup.dev/revision"
)

func crdKey() client.ObjectKey { return client.ObjectKey{Name: crdName} }

var builtInCRD = sync.OnceValues(func() (*apiextensionsv1.CustomResourceDefinition, error) {
	var definition apiextensionsv1.CustomResourceDefinition
	if err := yaml.UnmarshalStrict(crd.HostVolume(), &definition); err != nil {
		return nil, fmt.Errorf("built-in definition: %w", err)
	}
	return &definition, nil
})

func conversionOf(options Options, bundle []byte) *apiextensionsv1.CustomResourceConversion {
	return &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook: &apiextensionsv1.WebhookConversion{
			ConversionReviewVersions: []string{"v1"},
			ClientConfig: &apiextensionsv1.WebhookClientConfig{
				CABundle: bundle,
				Service: &apiextensionsv1.ServiceReference{
					Namespace: options.Namespace,
					Name:      options.ServiceName,
					Path:      new(conversion.Path),
					Port:      new(int32(servicePort)),
				},
			},
		},
	}
}

func bundleOf(definition *apiextensionsv1.CustomResourceDefinition) []byte {
	if c := definition.Spec.Conversion; c != nil && c.Webhook != nil && c.Webhook.ClientConfig != nil {
		return c.Webhook.ClientConfig.CABundle
	}
	return nil
}

// ensureCRD creates the CRD if live is nil, and otherwise corrects it. It
// returns the CRD as it then is.
func ensureCRD(ctx context.Context, api client.Client, live *apiextensionsv1.CustomResourceDefinition,
	wanted *apiextensionsv1.CustomResourceConversion) (*apiextensionsv1.CustomResourceDefinition, error) {
	builtIn, err := builtInCRD()
	if err != nil {
		return nil, err
	}
	if live == nil {
		created := builtIn.DeepCopy()
		created.Spec.Conversion = wanted
		return created, createCRD(ctx, api, created)
	}
	desired := live.DeepCopy()
	// During an upgrade, the old replicas must not put their schema back.
	if revisionOf(live) <= revisionOf(builtIn) {
		desired.Spec = *builtIn.Spec.DeepCopy()
		if desired.Annotations == nil {
			desired.Annotations = map[string]string{}
		}
		maps.Copy(desired.Annotations, builtIn.Annotations)
	}
	desired.Spec.Conversion = wanted
	if equality.Semantic.DeepEqual(desired, live) {
		return live, nil
	}
	if err := api.Update(ctx, desired); err != nil {
		return nil, err
	}
	logr.FromContextOrDiscard(ctx).Info("Updated the CRD", "name", crdName)
	return desired, nil
}

// createCRD applies, because RBAC can limit an apply to one name, but not a create.
func createCRD(ctx context.Context, api client.Client, definition *apiextensionsv1.CustomResourceDefinition) error {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(definition)
	if err != nil {
		return err
	}
	delete(fields, "status")
	if err := api.Apply(ctx, client.ApplyConfigurationFromUnstructured(&unstructured.Unstructured{Object: fields}), client.FieldOwner(fieldManager)); err != nil {
		return err
	}
	logr.FromContextOrDiscard(ctx).Info("Installed the CRD", "name", crdName)
	return nil
}

// revisionOf counts a missing or unreadable revision as the oldest.
func revisionOf(definition *apiextensionsv1.CustomResourceDefinition) int {
	revision, _ := strconv.Atoi(definition.Annotations[revisionAnnotation])
	return revision
}
