package apiserver

import (
	"context"
	"maps"
	"path"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/kubernetes/pkg/apis/scheduling"
	schedulingdefaults "k8s.io/kubernetes/pkg/apis/scheduling/v1"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy"
)

const (
	seedLimit = 15 * time.Second
	// concurrentWrites share etcd's flushes to disk.
	concurrentWrites = 32
)

type object interface {
	runtime.Object
	metav1.Object
}

// seeding is the outcome of seed. It is whole if etcd was new.
type seeding struct {
	whole bool
	err   error
}

// seed puts upstream's default objects straight into a new etcd, through the server's own codecs and encryption.
// Through the API, each would cost several times as much.
func seed(ctx context.Context, resources generic.RESTOptionsGetter) seeding {
	ctx, cancel := context.WithTimeout(ctx, seedLimit)
	defer cancel()
	classes, err := openShelf(resources, schedulingv1.Resource("priorityclasses"), new(scheduling.PriorityClass))
	if err != nil {
		return seeding{err: err}
	}
	defer classes.close()
	// Nobody can delete these, and they come last, so they show that all is there.
	last := schedulingdefaults.SystemPriorityClasses()
	if err := classes.Get(ctx, classes.key(last[len(last)-1]), storage.GetOptions{}, new(scheduling.PriorityClass)); !storage.IsNotFound(err) {
		return seeding{err: err}
	}
	err = seedRoles(ctx, resources)
	for _, class := range last {
		if class.Generation = 1; err == nil {
			err = classes.add(ctx, class)
		}
	}
	return seeding{whole: err == nil, err: err}
}

// seedRoles also makes the controllers' accounts, which the controller manager would make one by one.
func seedRoles(ctx context.Context, resources generic.RESTOptionsGetter) error {
	var accounts []corev1.ServiceAccount
	for _, binding := range bootstrappolicy.ControllerRoleBindings() {
		for _, subject := range binding.Subjects {
			accounts = append(accounts, corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: subject.Namespace, Name: subject.Name}})
		}
	}
	var group errgroup.Group
	for resource, objects := range map[schema.GroupResource][]object{
		rbacv1.Resource("clusterroles"):        objectsOf(bootstrappolicy.ClusterRoles(), bootstrappolicy.ControllerRoles()),
		rbacv1.Resource("clusterrolebindings"): objectsOf(bootstrappolicy.ClusterRoleBindings(), bootstrappolicy.ControllerRoleBindings()),
		rbacv1.Resource("roles"):               objectsOf(slices.Collect(maps.Values(bootstrappolicy.NamespaceRoles()))...),
		rbacv1.Resource("rolebindings"):        objectsOf(slices.Collect(maps.Values(bootstrappolicy.NamespaceRoleBindings()))...),
		corev1.Resource("serviceaccounts"):     objectsOf(accounts),
	} {
		group.Go(func() error { return storeAll(ctx, resources, resource, objects) })
	}
	return group.Wait()
}

// objectsOf copies them, since upstream hands out its own.
func objectsOf[T any, P interface {
	*T
	object
	DeepCopy() *T
}](lists ...[]T) (objects []object) {
	for _, item := range slices.Concat(lists...) {
		objects = append(objects, P(P(&item).DeepCopy()))
	}
	return objects
}

func storeAll(ctx context.Context, resources generic.RESTOptionsGetter, resource schema.GroupResource, objects []object) error {
	shelf, err := openShelf(resources, resource, objects[0])
	if err != nil {
		return err
	}
	defer shelf.close()
	var group errgroup.Group
	group.SetLimit(concurrentWrites)
	for _, object := range objects {
		group.Go(func() error { return shelf.add(ctx, object) })
	}
	return group.Wait()
}

// shelf is the part of etcd that holds one resource.
type shelf struct {
	storage.Interface
	prefix string
	close  func()
}

func openShelf(resources generic.RESTOptionsGetter, resource schema.GroupResource, example runtime.Object) (shelf, error) {
	options, err := resources.GetRESTOptions(resource, example)
	if err != nil {
		return shelf{}, err
	}
	prefix := path.Join("/", options.ResourcePrefix)
	raw, destroy, err := factory.Create(*options.StorageConfig, example.DeepCopyObject, nil, prefix)
	return shelf{raw, prefix, destroy}, err
}

func (s shelf) key(object object) string {
	return path.Join(s.prefix, object.GetNamespace(), object.GetName())
}

// add leaves what a start that was cut short has stored.
func (s shelf) add(ctx context.Context, object object) error {
	rest.FillObjectMetaSystemFields(object)
	if err := s.Create(ctx, s.key(object), object, nil, 0); !storage.IsExist(err) {
		return err
	}
	return nil
}
