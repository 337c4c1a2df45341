package operator

import (
	"bytes"
	"crypto/x509"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

// These tests move the clock by months, which the end-to-end tests cannot.

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testOptions() Options {
	options := DefaultOptions()
	options.Namespace, options.ServiceName = "system", "operator"
	return options
}

type world struct {
	*testing.T
	api      client.WithWatch
	now      time.Time
	replicas [2]*maintainer
}

func newWorld(t *testing.T) *world {
	scheme := runtime.NewScheme()
	check(t, errors.Join(corev1.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme)))
	w := &world{T: t, api: fake.NewClientBuilder().WithScheme(scheme).Build(), now: time.Now()}
	for i := range w.replicas {
		w.replicas[i] = newMaintainer(w.api, testOptions(), prometheus.NewRegistry())
		w.sync(i)
	}
	return w
}

func (w *world) sync(replica int) {
	w.Helper()
	if err := w.replicas[replica].sync(w.Context(), w.now); !errors.Is(err, errSoon) {
		check(w.T, err)
	}
}

func (w *world) crd() *apiextensionsv1.CustomResourceDefinition {
	var definition apiextensionsv1.CustomResourceDefinition
	check(w.T, w.api.Get(w.Context(), crdKey(), &definition))
	return &definition
}

func (w *world) secret() *corev1.Secret {
	var secret corev1.Secret
	check(w.T, w.api.Get(w.Context(), w.replicas[0].certificates.key, &secret))
	return &secret
}

func (w *world) assertTrusted() {
	w.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundleOf(w.crd()))
	for _, replica := range w.replicas {
		serving, err := replica.certificates.serving()
		check(w.T, err)
		_, err = serving.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "operator.system.svc", CurrentTime: w.now})
		check(w.T, err)
	}
}

func TestReplicasStayTrustedForYears(t *testing.T) {
	w := newWorld(t)
	served := map[string]bool{}
	for step := range 40 {
		w.now = w.now.AddDate(0, 0, 20)
		w.sync(step % 2)
		w.assertTrusted()
		served[string(w.secret().Data["tls.crt"])] = true
	}
	if len(served) < 6 {
		t.Errorf("%d certificates in 800 days", len(served))
	}
	w.now = w.now.AddDate(3, 0, 0)
	w.sync(0)
	w.sync(1)
	w.assertTrusted()
}

func TestLostSecretIsPutBack(t *testing.T) {
	w := newWorld(t)
	before := w.secret()
	check(t, w.api.Delete(t.Context(), before))
	w.sync(1)
	if !bytes.Equal(w.secret().Data["tls.key"], before.Data["tls.key"]) {
		t.Error("the Secret holds a new key")
	}
	w.assertTrusted()
}

func TestRotationWaitsForSomeoneElsesCRD(t *testing.T) {
	w := newWorld(t)
	w.replicas[0].options.DisableCRDMaintenance = true
	version := w.crd().ResourceVersion
	w.now = w.now.AddDate(0, 5, 0)
	w.sync(0)
	w.now = w.now.AddDate(0, 5, 0)
	if err := w.replicas[0].sync(t.Context(), w.now); err == nil || !strings.Contains(err.Error(), "copy ca.crt") {
		t.Errorf("rotating to an untrusted CA gave %v", err)
	}
	w.assertTrusted()
	if w.crd().ResourceVersion != version {
		t.Error("the CRD was written")
	}
}

func TestNewerOperatorsWorkIsKept(t *testing.T) {
	w := newWorld(t)
	newer := w.crd()
	newer.Annotations[revisionAnnotation] = "1000"
	newer.Spec.Names.ShortNames, newer.Spec.Conversion = []string{"new"}, nil
	check(t, w.api.Update(t.Context(), newer))
	w.sync(0)
	w.assertTrusted()
	if names := w.crd().Spec.Names.ShortNames; names[0] != "new" {
		t.Errorf("the older spec came back: %v", names)
	}

	secret := w.secret()
	secret.Data = map[string][]byte{"format": []byte("2")}
	check(t, w.api.Update(t.Context(), secret))
	if err := w.replicas[0].sync(t.Context(), w.now); err == nil || len(w.secret().Data) != 1 {
		t.Errorf("a newer Secret gave %v and now has %d keys", err, len(w.secret().Data))
	}
}
