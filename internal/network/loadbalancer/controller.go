// Package loadbalancer gives each Service of type LoadBalancer an address. The keeper takes it from the host's
// loopback block, and forwards its ports into the cluster. Control planes that are machines take it from a range on their LAN.
package loadbalancer

import (
	"context"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes/scheme"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"

	"raftup.dev/raftup/internal/network/forward"
)

// User is the name under which the controller calls the API server.
const User = "raftup:load-balancer"

// retryPeriod is the longest wait before a taken port or a failed write is tried again.
const retryPeriod = 5 * time.Second

type controller struct {
	cluster   string
	client    coreclient.CoreV1Interface
	dial      forward.Dialer
	services  cache.Store
	events    record.EventRecorder
	balancers map[string]*balancer
}

// Run serves the named cluster's load balancers until ctx ends. The dialer must
// reach cluster IPs. Listeners stay open while the API server is away.
func Run(ctx context.Context, cluster string, client coreclient.CoreV1Interface, dial forward.Dialer) {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](50*time.Millisecond, retryPeriod))
	defer context.AfterFunc(ctx, queue.ShutDown)()
	services, _ := watchServices(ctx, client, queue.Add)
	c := &controller{
		cluster:   cluster,
		client:    client,
		dial:      dial,
		services:  services,
		events:    newRecorder(ctx, client),
		balancers: map[string]*balancer{},
	}
	for {
		key, stopped := queue.Get()
		if stopped {
			break
		}
		settled, err := c.sync(ctx, key)
		if err != nil {
			slog.Warn("load balancer will be retried", "service", key, "error", err)
		}
		if settled {
			queue.Forget(key)
		} else {
			queue.AddRateLimited(key)
		}
		queue.Done(key)
	}
	for _, balancer := range c.balancers {
		balancer.close()
	}
}

func newRecorder(ctx context.Context, client coreclient.CoreV1Interface) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: client.Events(metav1.NamespaceAll)})
	return broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "raftup-load-balancer"})
}

// warn reports the problems that are new.
func warn(events record.EventRecorder, service *corev1.Service, problems, reported []problem) {
	for _, problem := range problems {
		if !slices.Contains(reported, problem) {
			events.Event(service, corev1.EventTypeWarning, problem.reason, problem.message)
		}
	}
}

// watchServices reports a Service that changes to another type as deleted.
func watchServices(ctx context.Context, client coreclient.CoreV1Interface, changed func(key string)) (cache.Store, cache.InformerSynced) {
	notify := func(object any) {
		if key, err := cache.DeletionHandlingMetaNamespaceKeyFunc(object); err == nil {
			changed(key)
		}
	}
	loadBalancers := fields.OneTermEqualSelector("spec.type", string(corev1.ServiceTypeLoadBalancer))
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client.RESTClient(), "services", metav1.NamespaceAll, loadBalancers),
		ObjectType:    &corev1.Service{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    notify,
			UpdateFunc: func(_, object any) { notify(object) },
			DeleteFunc: notify,
		},
	})
	go informer.RunWithContext(ctx)
	return store, informer.HasSynced
}

// sync reports whether the Service needs no more attention until it changes.
func (c *controller) sync(ctx context.Context, key string) (settled bool, err error) {
	object, _, err := c.services.GetByKey(key)
	if err != nil {
		return false, err
	}
	service, _ := object.(*corev1.Service)
	// A class hands the Service to another implementation.
	if service == nil || service.Spec.LoadBalancerClass != nil {
		if balancer := c.balancers[key]; balancer != nil {
			balancer.close()
			delete(c.balancers, key)
		}
		return true, nil
	}
	if c.balancers[key] == nil {
		c.balancers[key] = &balancer{cluster: c.cluster, name: nameOf(c.cluster, key), ports: forward.NewSet(c.dial)}
	}
	balancer := c.balancers[key]
	ingress, problems, err := balancer.update(service)
	if err != nil {
		return false, err
	}
	warn(c.events, service, problems, balancer.reported)
	balancer.reported = problems
	err = publish(ctx, c.client, service, ingress)
	return err == nil && len(problems) == 0, err
}

func publish(ctx context.Context, client coreclient.CoreV1Interface, service *corev1.Service, ingress ...corev1.LoadBalancerIngress) error {
	status := corev1.LoadBalancerStatus{Ingress: ingress}
	if equality.Semantic.DeepEqual(service.Status.LoadBalancer, status) {
		return nil
	}
	service = service.DeepCopy()
	service.Status.LoadBalancer = status
	ctx, cancel := context.WithTimeout(ctx, retryPeriod)
	defer cancel()
	_, err := client.Services(service.Namespace).UpdateStatus(ctx, service, metav1.UpdateOptions{})
	return err
}
