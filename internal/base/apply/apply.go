// Package apply puts objects of any kind into a cluster, by server-side apply.
package apply

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
)

// FieldManager is the name under which the API server records the fields that were applied.
const FieldManager = "raftup"

// Applier applies objects with one user's rights.
type Applier struct {
	client dynamic.Interface
	kinds  meta.ResettableRESTMapper
}

// New returns an Applier.
func New(config *rest.Config) (*Applier, error) {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	served, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	return With(client, restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(served))), nil
}

// With returns an Applier that uses the given client, and finds the resource of each kind in kinds.
func With(client dynamic.Interface, kinds meta.ResettableRESTMapper) *Applier {
	return &Applier{client, kinds}
}

// Apply applies objects in order. Kubernetes' own types need no TypeMeta. If a
// kind is not served yet, meta.IsNoMatchError holds, and a later call looks again.
func (a *Applier) Apply(ctx context.Context, objects ...runtime.Object) error {
	for _, typed := range objects {
		object, err := toUnstructured(typed)
		if err != nil {
			return err
		}
		if err := a.apply(ctx, object); err != nil {
			return fmt.Errorf("apply %s %q: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

func (a *Applier) apply(ctx context.Context, object *unstructured.Unstructured) error {
	resource, err := a.resourceOf(object)
	if err != nil {
		return err
	}
	_, err = resource.Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: FieldManager, Force: true})
	return err
}

// resourceOf also gives the object the namespace that its kind calls for.
func (a *Applier) resourceOf(object *unstructured.Unstructured) (dynamic.ResourceInterface, error) {
	kind := object.GroupVersionKind()
	mapping, err := a.kinds.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		a.kinds.Reset()
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		object.SetNamespace("")
	} else if object.GetNamespace() == "" {
		object.SetNamespace(metav1.NamespaceDefault)
	}
	return a.client.Resource(mapping.Resource).Namespace(object.GetNamespace()), nil
}

func toUnstructured(typed runtime.Object) (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed.DeepCopyObject())
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{Object: fields}
	if object.GetKind() == "" {
		kinds, _, err := scheme.Scheme.ObjectKinds(typed)
		if err != nil {
			return nil, err
		}
		object.SetGroupVersionKind(kinds[0])
	}
	return object, nil
}
