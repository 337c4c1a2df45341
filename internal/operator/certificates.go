package operator

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"raftup.dev/raftup/internal/operator/certificate"
)

// rotateAnnotation on the Secret asks for one rotation, and is removed by it.
const rotateAnnotation = "raftup.dev/rotate"

// settleTime is how long API servers and replicas get to see a change.
const settleTime = 5 * time.Second

// certificates shares a ring between replicas through a Secret.
type certificates struct {
	api    client.Client
	key    client.ObjectKey
	policy certificate.Policy
	ring   atomic.Pointer[certificate.Ring]
	expiry prometheus.Gauge

	secret *corev1.Secret
	// trustedSince is when the CRD was first seen to trust the ring's next CA.
	trustedSince time.Time
}

func newCertificates(api client.Client, options Options, registry prometheus.Registerer) *certificates {
	c := &certificates{
		api:    api,
		key:    client.ObjectKey{Namespace: options.Namespace, Name: options.secretName()},
		policy: certificate.Policy{Name: options.ServiceName + "." + options.Namespace + ".svc", Lifetime: options.CertificateLifetime},
		expiry: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "raftup_conversion_certificate_expiry_timestamp_seconds",
			Help: "When the certificate that this replica serves expires.",
		}),
	}
	registry.MustRegister(c.expiry)
	return c
}

func (c *certificates) serving() (*tls.Certificate, error) {
	ring := c.ring.Load()
	if ring == nil {
		return nil, errors.New("no serving certificate yet")
	}
	return ring.Serving(), nil
}

// sync serves what the Secret holds, after repairing it if need be.
func (c *certificates) sync(ctx context.Context, now time.Time) (*certificate.Ring, error) {
	if err := c.readSecret(ctx); err != nil {
		return nil, fmt.Errorf("secret %s: %w", c.key, err)
	}
	ring, err := certificate.Decode(c.secret.Data)
	var newer *certificate.NewerFormatError
	switch {
	case errors.As(err, &newer):
		return nil, fmt.Errorf("secret %s: %w", c.key, err)
	case err == nil && ring.Usable(c.policy, now):
		c.adopt(ctx, ring)
		return ring, nil
	case err == nil:
		ring, err = ring.Rotate(c.policy, now)
	case c.ring.Load() != nil:
		// Putting back what is being served keeps a deleted Secret from causing an outage.
		ring, err = c.ring.Load(), nil
	default:
		ring, err = certificate.New(c.policy, now)
	}
	if err != nil {
		return nil, err
	}
	return ring, c.store(ctx, ring)
}

func (c *certificates) readSecret(ctx context.Context) error {
	c.secret = &corev1.Secret{}
	err := c.api.Get(ctx, c.key, c.secret)
	if !apierrors.IsNotFound(err) {
		return err
	}
	// RBAC can limit an apply to one name, but not a create. It is empty so
	// that two replicas cannot overwrite each other.
	if err := c.api.Apply(ctx, corev1apply.Secret(c.key.Name, c.key.Namespace), client.FieldOwner(fieldManager)); err != nil {
		return err
	}
	return c.api.Get(ctx, c.key, c.secret)
}

// rotateIfDue rotates only to a certificate that the CRD has trusted for a while.
func (c *certificates) rotateIfDue(ctx context.Context, published []byte, now time.Time) error {
	ring := c.ring.Load()
	trusted := ring.NextTrustedBy(published)
	if !trusted {
		c.trustedSince = time.Time{}
	} else if c.trustedSince.IsZero() {
		c.trustedSince = now
	}
	if _, asked := c.secret.Annotations[rotateAnnotation]; !asked && !ring.Due(c.policy, now) {
		return nil
	}
	if !trusted {
		return fmt.Errorf("rotation is waiting: copy ca.crt of Secret %s to the caBundle of CRD %s before %s",
			c.key, crdName, ring.Serving().Leaf.NotAfter.Format(time.RFC3339))
	}
	if now.Sub(c.trustedSince) < settleTime {
		return errSoon
	}
	rotated, err := ring.Rotate(c.policy, now)
	if err != nil {
		return err
	}
	delete(c.secret.Annotations, rotateAnnotation)
	return c.store(ctx, rotated)
}

func (c *certificates) store(ctx context.Context, ring *certificate.Ring) error {
	c.secret.Data = ring.Encode()
	if err := c.api.Update(ctx, c.secret); err != nil {
		return fmt.Errorf("secret %s: %w", c.key, err)
	}
	c.adopt(ctx, ring)
	return nil
}

func (c *certificates) adopt(ctx context.Context, ring *certificate.Ring) {
	leaf := ring.Serving().Leaf
	if before := c.ring.Swap(ring); before != nil && before.Serving().Leaf.Equal(leaf) {
		return
	}
	c.trustedSince = time.Time{}
	c.expiry.Set(float64(leaf.NotAfter.Unix()))
	logr.FromContextOrDiscard(ctx).Info("Serving a certificate", "issuer", leaf.Issuer.CommonName, "expires", leaf.NotAfter.Format(time.RFC3339))
}
