package operator

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// maintainer keeps the certificates and the CRD right. Every replica runs one,
// leader or not: each write names the resourceVersion that it is based on, so
// they need no other lock.
type maintainer struct {
	api          client.WithWatch
	options      Options
	certificates *certificates
	// established is closed once HostVolume is served in its stored version.
	established     chan struct{}
	markEstablished func()
}

func newMaintainer(api client.WithWatch, options Options, registry prometheus.Registerer) *maintainer {
	m := &maintainer{api: api, options: options, certificates: newCertificates(api, options, registry), established: make(chan struct{})}
	m.markEstablished = sync.OnceFunc(func() { close(m.established) })
	return m
}

func (m *maintainer) run(ctx context.Context) error {
	changed := make(chan struct{}, 1)
	go watchOne(ctx, m.api, &corev1.SecretList{}, m.certificates.key, changed)
	go watchOne(ctx, m.api, &apiextensionsv1.CustomResourceDefinitionList{}, crdKey(), changed)
	repeat(ctx, changed, "maintain the certificates and the CRD", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		return m.sync(ctx, time.Now())
	})
	return nil
}

// sync reads the CRD before the Secret. If the CRD is then unchanged when it is
// written, the bundle put into it is no older than the one it replaces.
func (m *maintainer) sync(ctx context.Context, now time.Time) error {
	live := &apiextensionsv1.CustomResourceDefinition{}
	if err := m.api.Get(ctx, crdKey(), live); apierrors.IsNotFound(err) {
		live = nil
	} else if err != nil {
		return err
	}
	ring, err := m.certificates.sync(ctx, now)
	if err != nil {
		return err
	}
	if !m.options.DisableCRDMaintenance {
		if live, err = ensureCRD(ctx, m.api, live, conversionOf(m.options, ring.Bundle())); err != nil {
			return fmt.Errorf("CRD %s: %w", crdName, err)
		}
	}
	if live == nil {
		return fmt.Errorf("CRD %s is missing and DISABLE_CRD_MAINTENANCE is set: install it", crdName)
	}
	if apihelpers.IsCRDConditionTrue(live, apiextensionsv1.Established) && apihelpers.HasServedCRDVersion(live, storedVersion) {
		m.markEstablished()
	}
	return m.certificates.rotateIfDue(ctx, bundleOf(live), now)
}

// errSoon asks repeat to come back shortly, without logging.
var errSoon = errors.New("not yet")

// repeat runs step after each change, soon after a failure, and otherwise every
// half minute, so that it follows the wall clock across a machine's sleep.
func repeat(ctx context.Context, changed <-chan struct{}, what string, step func(context.Context) error) {
	const idle, firstRetry = 30 * time.Second, 500 * time.Millisecond
	retry := firstRetry
	for {
		wait := idle
		switch err := step(ctx); {
		case err == nil:
			retry = firstRetry
		case errors.Is(err, errSoon), apierrors.IsConflict(err), ctx.Err() != nil:
			wait = firstRetry
		default:
			logr.FromContextOrDiscard(ctx).Error(err, "Could not "+what, "retryIn", retry)
			wait, retry = retry, min(2*retry, idle/3)
		}
		// The pause bounds the cost of a tug of war with another writer.
		if !pause(ctx, 200*time.Millisecond) {
			return
		}
		select {
		case <-changed:
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

// watchOne signals whenever the named object may have changed.
func watchOne(ctx context.Context, api client.WithWatch, list client.ObjectList, key client.ObjectKey, changed chan<- struct{}) {
	for {
		watcher, err := api.Watch(ctx, list, client.InNamespace(key.Namespace), client.MatchingFields{"metadata.name": key.Name})
		if err == nil {
			for range watcher.ResultChan() {
				select {
				case changed <- struct{}{}:
				default:
				}
			}
			watcher.Stop()
		} else if ctx.Err() == nil {
			logr.FromContextOrDiscard(ctx).Error(err, "Could not watch", "name", key.Name)
		}
		if !pause(ctx, 2*time.Second) {
			return
		}
	}
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
