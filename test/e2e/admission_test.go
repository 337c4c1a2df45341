package e2e

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/test/harness"
)

func TestAdmissionWebhookBehindService(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	namespace := c.Namespace(t)
	c.Raftup("load-image", buildImage(t, "webhook")).OK(t)
	authority, err := pki.EnsureAuthority(filepath.Join(t.TempDir(), "ca.pem"), "webhook", time.Now())
	harness.Must(t, err)
	serving, err := authority.Issue(pki.Subject{User: "webhook", Names: []string{"webhook." + namespace + ".svc"}}, time.Now(), time.Hour)
	harness.Must(t, err)

	pod := harness.Pod(namespace, "webhook", "worker-2", "/webhook")
	pod.Spec.Containers[0].Image = imageOf("webhook")
	pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "PAIR", Value: string(serving.Certificate) + string(serving.Key)}}
	exposePod(t, c, c.RunPod(t, pod), corev1.ServiceTypeClusterIP, 8443)
	_, err = c.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(t.Context(), &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: namespace},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name:                    "refuse.raftup.test",
			AdmissionReviewVersions: []string{"v1"},
			SideEffects:             new(admissionv1.SideEffectClassNone),
			NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
			ClientConfig: admissionv1.WebhookClientConfig{
				CABundle: authority.PEM(),
				Service:  &admissionv1.ServiceReference{Namespace: namespace, Name: pod.Name, Port: new(int32(80))},
			},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"secrets"}},
			}},
		}},
	}, metav1.CreateOptions{})
	harness.Must(t, err)

	harness.Eventually(t, "the webhook's refusal", func() error {
		return harness.Contains(c.Kubectl("-n", namespace, "create", "secret", "generic", "any", "--dry-run=server").Stderr, "the test webhook says no")
	})
}

func imageOf(program string) string { return "raftup.test/" + program + ":1" }

// buildImage returns an archive of Busybox with a program from testdata on top.
func buildImage(t *testing.T, program string) string {
	dir := t.TempDir()
	build := exec.Command("go", "build", "-o", dir, "./testdata/"+program)
	build.Env = append(build.Environ(), "CGO_ENABLED=0")
	harness.Run(build).OK(t)
	var files bytes.Buffer
	writer := tar.NewWriter(&files)
	harness.Must(t, writer.AddFS(os.DirFS(dir)))
	harness.Must(t, writer.Close())
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil })
	harness.Must(t, err)
	base, err := harness.BusyboxImage()
	harness.Must(t, err)
	image, err := mutate.AppendLayers(base, layer)
	harness.Must(t, err)
	archive := filepath.Join(dir, "image.tar")
	tag, err := name.NewTag(imageOf(program))
	harness.Must(t, err)
	harness.Must(t, tarball.WriteToFile(archive, tag, image))
	return archive
}
