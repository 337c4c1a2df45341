// Package kube follows a Kubernetes cluster with client-go's informers.
package kube

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"raftup.dev/raftup/internal/monitor/state"
)

// Rules are all the permissions that a Source uses.
func Rules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{{
		APIGroups: []string{""},
		Resources: []string{"pods", "nodes", "events", "persistentvolumeclaims"},
		Verbs:     []string{"list", "watch"},
	}}
}

// Scope narrows what is watched. Nodes are always watched.
type Scope struct {
	Namespace string
	// LabelSelector applies to pods.
	LabelSelector string
}

// Source watches pods, nodes, claims and warning events.
type Source struct {
	client  rest.Interface
	scope   Scope
	mapping Mapping
	images  nodeImages
}

// NewSource checks the scope. It does not connect yet.
func NewSource(config *rest.Config, scope Scope, mapping Mapping) (*Source, error) {
	if _, err := labels.Parse(scope.LabelSelector); err != nil {
		return nil, fmt.Errorf("label selector %q: %w", scope.LabelSelector, err)
	}
	if problems := validation.IsDNS1123Label(scope.Namespace); scope.Namespace != "" && len(problems) > 0 {
		return nil, fmt.Errorf("namespace %q: %s", scope.Namespace, problems[0])
	}
	config = rest.CopyConfig(config)
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeProtobuf, runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON
	config.UserAgent = "raftup-monitor"
	// A time-out would cut every watch short.
	config.Timeout, config.QPS, config.Burst = 0, 20, 40
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Source{client: client.RESTClient(), scope: scope, mapping: mapping}, nil
}

// resource is one thing to watch.
type resource struct {
	kind                            state.Kind
	name, namespace, labels, fields string
	example                         runtime.Object
}

// Watch reports to the observer until the context ends. It retries whatever fails.
func (s *Source) Watch(ctx context.Context, observer state.Observer) {
	// The observer hears of each failure, which client-go would log at every retry.
	ctx = klog.NewContext(ctx, klog.Logger{})
	var informers sync.WaitGroup
	for _, watched := range []resource{
		{kind: state.KindPod, name: "pods", namespace: s.scope.Namespace, labels: s.scope.LabelSelector, example: &corev1.Pod{}},
		{kind: state.KindNode, name: "nodes", example: &corev1.Node{}},
		{kind: state.KindVolume, name: "persistentvolumeclaims", namespace: s.scope.Namespace, example: &corev1.PersistentVolumeClaim{}},
		{kind: state.KindEvent, name: "events", namespace: s.scope.Namespace, fields: "type=" + corev1.EventTypeWarning, example: &corev1.Event{}},
	} {
		_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
			Logger:        &klog.Logger{},
			ListerWatcher: s.listWatch(watched, observer),
			ObjectType:    watched.example,
			Transform:     func(object any) (any, error) { return s.shrink(object), nil },
			Handler:       handler{observer: observer, selective: watched.labels != "", images: &s.images, asked: map[string]time.Time{}},
		})
		informers.Go(func() { informer.RunWithContext(ctx) })
		informers.Go(func() {
			select {
			case <-informer.HasSyncedChecker().Done():
				observer.Synced(watched.kind)
			case <-ctx.Done():
			}
		})
	}
	informers.Wait()
}

func (s *Source) listWatch(watched resource, observer state.Observer) *cache.ListWatch {
	api := cache.NewFilteredListWatchFromClient(s.client, watched.name, watched.namespace, func(options *metav1.ListOptions) {
		options.LabelSelector, options.FieldSelector = watched.labels, watched.fields
	})
	report := func(ctx context.Context, verb string, err error) {
		// A watch's query is long, and says nothing about the failure.
		if failed, inTransit := errors.AsType[*url.Error](err); inTransit {
			err = failed.Err
		}
		switch {
		case ctx.Err() != nil, apierrors.IsResourceExpired(err), apierrors.IsGone(err):
			// The informer lists again by itself.
		case apierrors.IsForbidden(err):
			observer.Reached(watched.kind, fmt.Errorf("missing permission to %s %s: grant list and watch on them: %w", verb, watched.name, err))
		default:
			observer.Reached(watched.kind, err)
		}
	}
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			// Asked for any version, a server ignores the page size and sends everything at once.
			options.ResourceVersion, options.Limit = "", 500
			page, err := api.ListWithContext(ctx, options)
			if err != nil {
				report(ctx, "list", err)
				return nil, err
			}
			return s.shrinkPage(page)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			watcher, err := api.WatchWithContext(ctx, options)
			// A server that cannot stream its lists refuses, and the informer turns to pages.
			if !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) || options.SendInitialEvents == nil {
				report(ctx, "watch", err)
			}
			return watcher, err
		},
	}
}

// shrinkPage keeps whole pods from piling up until a list's last page has come.
func (s *Source) shrinkPage(page runtime.Object) (runtime.Object, error) {
	header, err := meta.ListAccessor(page)
	if err != nil {
		return nil, err
	}
	small := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: header.GetResourceVersion(), Continue: header.GetContinue()}}
	return small, meta.EachListItem(page, func(object runtime.Object) error {
		small.Items = append(small.Items, s.shrink(object))
		return nil
	})
}

// entry is what an informer caches in place of a whole object.
type entry struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	object state.Object
}

func (e *entry) DeepCopyObject() runtime.Object { return new(*e) }

func (s *Source) shrink(object any) *entry {
	keep := func(from *metav1.ObjectMeta, small state.Object) *entry {
		return &entry{object: small, ObjectMeta: metav1.ObjectMeta{
			Namespace: from.Namespace, Name: from.Name, ResourceVersion: from.ResourceVersion, DeletionTimestamp: from.DeletionTimestamp,
		}}
	}
	switch object := object.(type) {
	case *corev1.Pod:
		pod := s.mapping.pod(object)
		s.images.addOtherTags(pod, object)
		return keep(&object.ObjectMeta, pod)
	case *corev1.Node:
		s.images.note(object)
		return keep(&object.ObjectMeta, s.mapping.node(object))
	case *corev1.PersistentVolumeClaim:
		return keep(&object.ObjectMeta, volume(object))
	case *corev1.Event:
		return keep(&object.ObjectMeta, event(object))
	}
	return object.(*entry)
}
