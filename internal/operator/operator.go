// Package operator runs raftup's conversion webhook and controllers.
//
// Conversion depends on nothing but the certificates' Secret. The controllers
// depend on conversion, since filling their caches may need it. So the webhook
// lives outside the controller manager, starts before it and outlasts it.
package operator

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/operator/conversion"
	"raftup.dev/raftup/internal/operator/fairness"
)

const fieldManager = "raftup-operator"

// Run runs one replica until ctx ends and the webhook has drained.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	log := klog.Background()
	ctrllog.SetLogger(log)
	ctx = logr.NewContext(ctx, log)

	// The API server's priority and fairness limits the rate, not the client.
	config = rest.CopyConfig(config)
	config.QPS = -1
	api, err := newClient(config)
	if err != nil {
		return err
	}
	webhookListener, err := net.Listen("tcp", options.WebhookAddress)
	if err != nil {
		return fmt.Errorf("--webhook-address: %w", err)
	}
	defer webhookListener.Close()
	metricsListener, err := net.Listen("tcp", options.MetricsAddress)
	if err != nil {
		return fmt.Errorf("--metrics-address: %w", err)
	}
	defer metricsListener.Close()

	maintainer := newMaintainer(api, options, metrics.Registry)
	handler := conversion.NewHandler(log.WithName("conversion"), metrics.Registry)
	gate := fairness.NewGate()
	preferOwnNode(gate)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return preferAPIServer(ctx, config, gate) })
	group.Go(func() error {
		return serveWebhook(ctx, webhookListener, gate, handler, maintainer.certificates.serving)
	})
	group.Go(func() error { return serveProbes(ctx, metricsListener, gate, maintainer.certificates.serving) })
	group.Go(func() error { return maintainer.run(ctx) })
	group.Go(func() error { return runControllers(ctx, config, api, options, maintainer.established) })
	return group.Wait()
}

// newClient makes a client that needs no discovery, which an unrelated broken
// API could hold up.
func newClient(config *rest.Config) (client.WithWatch, error) {
	scheme := runtime.NewScheme()
	err := errors.Join(corev1.AddToScheme(scheme), storagev1.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme), v1.AddToScheme(scheme))
	if err != nil {
		return nil, err
	}
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Secret"), meta.RESTScopeNamespace)
	mapper.Add(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"), meta.RESTScopeRoot)
	mapper.Add(v1.GroupVersion.WithKind("HostVolume"), meta.RESTScopeNamespace)
	return client.NewWithWatch(config, client.Options{Scheme: scheme, Mapper: mapper, FieldOwner: fieldManager})
}
