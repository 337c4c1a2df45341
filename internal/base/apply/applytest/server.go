// Package applytest stands in for an API server, with upstream's own code for server-side apply.
package applytest

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/yaml"

	"raftup.dev/raftup/internal/base/apply"
)

// Server holds objects of Kubernetes' own kinds.
type Server struct {
	Applier *apply.Applier
	// Writes lists what the Applier has sent, as "Kind/name".
	Writes []string
	// Refusal, if set, is the answer to each write.
	Refusal error

	objects map[string]*unstructured.Unstructured
}

type fixedKinds struct{ meta.RESTMapper }

func (fixedKinds) Reset() {}

// New returns a server with no objects.
func New() *Server {
	s := &Server{objects: map[string]*unstructured.Unstructured{}}
	client := fake.NewSimpleDynamicClient(runtime.NewScheme())
	client.PrependReactor("get", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		name := action.(clienttesting.GetAction).GetName()
		for _, object := range s.objects {
			if resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind()); resource == action.GetResource() && object.GetName() == name {
				return true, object.DeepCopy(), nil
			}
		}
		return true, nil, apierrors.NewNotFound(action.GetResource().GroupResource(), name)
	})
	client.PrependReactor("patch", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		object := new(unstructured.Unstructured)
		if err := object.UnmarshalJSON(action.(clienttesting.PatchAction).GetPatch()); err != nil {
			return true, nil, err
		}
		if s.Writes = append(s.Writes, keyOf(object)); s.Refusal != nil {
			return true, nil, s.Refusal
		}
		return true, object, s.apply(object, apply.FieldManager)
	})
	s.Applier = apply.With(client, fixedKinds{testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme)})
	return s
}

func keyOf(object *unstructured.Unstructured) string {
	return object.GetKind() + "/" + object.GetName()
}

func (s *Server) apply(object *unstructured.Unstructured, manager string) error {
	kind := object.GroupVersionKind()
	fields, err := managedfields.NewDefaultFieldManager(applyconfigurations.NewTypeConverter(scheme.Scheme), scheme.Scheme, scheme.Scheme, scheme.Scheme, kind, kind.GroupVersion(), "", nil)
	if err != nil {
		return err
	}
	live, err := scheme.Scheme.New(kind)
	if err != nil {
		return err
	}
	live.GetObjectKind().SetGroupVersionKind(kind)
	if stored := s.objects[keyOf(object)]; stored != nil {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, live); err != nil {
			return err
		}
	}
	// A real server ignores it too.
	delete(object.Object, "status")
	merged, err := fields.Apply(live, object, manager, true)
	if err != nil {
		return err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(merged)
	s.objects[keyOf(object)] = &unstructured.Unstructured{Object: content}
	return err
}

// Parse reads an object in YAML.
func Parse(t *testing.T, manifest string) *unstructured.Unstructured {
	t.Helper()
	object := new(unstructured.Unstructured)
	if err := yaml.Unmarshal([]byte(manifest), object); err != nil {
		t.Fatal(err)
	}
	return object
}

// Edit sets the fields in a manifest as a user would.
func (s *Server) Edit(t *testing.T, manifest string) {
	t.Helper()
	if err := s.apply(Parse(t, manifest), "kubectl"); err != nil {
		t.Fatal(err)
	}
}

// Delete removes the object "Kind/name".
func (s *Server) Delete(key string) { delete(s.objects, key) }

// Get returns the object "Kind/name", or nil.
func Get[T any](t *testing.T, s *Server, key string) *T {
	t.Helper()
	stored := s.objects[key]
	if stored == nil {
		return nil
	}
	object := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, object); err != nil {
		t.Fatal(err)
	}
	return object
}
