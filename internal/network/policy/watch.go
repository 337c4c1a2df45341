package policy

import (
	"context"
	"maps"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"raftup.dev/raftup/internal/network/firewall"
)

// mirror holds what matters of each object of one kind.
type mirror[T any] struct {
	store    cache.Store
	informer cache.Controller
}

// reduced is how a mirror stores an object.
type reduced[T any] struct {
	metav1.ObjectMeta
	value T
}

type source[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// follow calls changed once the mirror is complete, and then for each change that matters.
func follow[Object interface {
	runtime.Object
	metav1.Object
}, List runtime.Object, T any](ctx context.Context, from source[List], kind Object, reduce func(Object) T, changed func()) *mirror[T] {
	m := new(mirror[T])
	m.store, m.informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return from.List(ctx, options)
			},
			WatchFuncWithContext: from.Watch,
		},
		ObjectType: kind,
		Transform: func(stored any) (any, error) {
			if object, whole := stored.(Object); whole {
				return &reduced[T]{metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName(), ResourceVersion: object.GetResourceVersion()}, reduce(object)}, nil
			}
			return stored, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { changed() },
			DeleteFunc: func(any) { changed() },
			UpdateFunc: func(before, after any) {
				if !reflect.DeepEqual(before.(*reduced[T]).value, after.(*reduced[T]).value) {
					changed()
				}
			},
		},
	})
	go m.informer.RunWithContext(ctx)
	go func() {
		select {
		case <-ctx.Done():
		case <-m.informer.HasSyncedChecker().Done():
			changed()
		}
	}()
	return m
}

func (m *mirror[T]) complete() bool { return m.informer.HasSynced() }

func (m *mirror[T]) list() []T {
	stored := m.store.List()
	values := make([]T, len(stored))
	for i, object := range stored {
		values[i] = object.(*reduced[T]).value
	}
	return values
}

func followPolicies(ctx context.Context, api kubernetes.Interface, changed func()) *mirror[*networkingv1.NetworkPolicy] {
	return follow(ctx, api.NetworkingV1().NetworkPolicies(""), new(networkingv1.NetworkPolicy), func(policy *networkingv1.NetworkPolicy) *networkingv1.NetworkPolicy {
		return &networkingv1.NetworkPolicy{
			ObjectMeta: metav1.ObjectMeta{Namespace: policy.Namespace, Name: policy.Name, UID: policy.UID, Generation: policy.Generation}, Spec: policy.Spec,
		}
	}, changed)
}

// subjects follows the pods and namespaces, which only a cluster with policies needs.
type subjects struct {
	pods       *mirror[Pod]
	namespaces *mirror[map[string]labels.Set]
	stop       context.CancelFunc
}

// followSubjects also reports a reload of the firewall, which removes the rules.
func followSubjects(ctx context.Context, api kubernetes.Interface, changed func()) *subjects {
	ctx, stop := context.WithCancel(ctx)
	go firewall.OnChange(ctx, changed)
	return &subjects{
		pods: follow(ctx, api.CoreV1().Pods(""), new(corev1.Pod), PodOf, changed),
		namespaces: follow(ctx, api.CoreV1().Namespaces(), new(corev1.Namespace), func(namespace *corev1.Namespace) map[string]labels.Set {
			return map[string]labels.Set{namespace.Name: namespace.Labels}
		}, changed),
		stop: stop,
	}
}

func (s *subjects) complete() bool { return s.pods.complete() && s.namespaces.complete() }

func (s *subjects) with(policies []*networkingv1.NetworkPolicy) Objects {
	objects := Objects{Policies: policies, Pods: s.pods.list(), Namespaces: map[string]labels.Set{}}
	for _, namespace := range s.namespaces.list() {
		maps.Copy(objects.Namespaces, namespace)
	}
	return objects
}
