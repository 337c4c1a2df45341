package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/test/harness"
)

// TestClusterServesWhatKindsDoes shares one cluster among the features that need a setting of their own.
func TestClusterServesWhatKindsDoes(t *testing.T) {
	t.Parallel()
	registry := "localhost:" + harness.FreePort(t)
	c := harness.Create(t, "--workers", "1", "--disable", "metrics-server,operator", "--registry", strings.TrimPrefix(registry, "localhost:"))
	t.Run("a webhook is called through an ExternalName", func(t *testing.T) { testExternalNameWebhook(t, c) })
	t.Run("tokens are RS256", func(t *testing.T) {
		header, err := base64.RawURLEncoding.DecodeString(strings.Split(c.Kubectl("create", "token", "default").OK(t), ".")[0])
		harness.Must(t, err)
		harness.Must(t, harness.Contains(string(header), `"RS256"`))
	})
	t.Run("the registry takes pushes", func(t *testing.T) { testPushRegistry(t, c, registry) })
}

func testPushRegistry(t *testing.T, c *harness.Cluster, registry string) {
	harness.Must(t, harness.Contains(c.Kubectl("get", "configmap", "-n", "kube-public", "local-registry-hosting", "-o", "yaml").OK(t), `host: "`+registry+`"`))
	harness.Raftup("create", "--name", harness.NewName(t), "--registry", fmt.Sprint(c.Spec(t).RegistryPort)).Fails(t, "already in use")
	for _, mark := range []string{"first", "second"} {
		skopeoCopy(t, mark, "docker://"+registry+"/team/app:dev", "--dest-tls-verify=false")
		expectImages(t, c, podUsing("default", "worker-1", imageUse{registry + "/team/app:dev", corev1.PullAlways, mark}))
	}
	for _, header := range []string{"Host: pages.example", "Origin: http://pages.example"} {
		harness.Run(exec.Command("curl", "-fsS", "-H", header, registry+"/v2/")).Fails(t, "403")
	}
	listening := harness.Run(exec.Command("ss", "-Hltn", fmt.Sprint("sport = :", c.Spec(t).RegistryPort))).OK(t)
	if strings.Contains(listening, "\n") || !strings.Contains(listening, " 127.0.0.1:") {
		t.Errorf("it listens on %s", listening)
	}
	c.Raftup("stop").OK(t)
	c.Raftup("start").OK(t)
	expectImages(t, c, podUsing("default", "control-plane", imageUse{registry + "/team/app:dev", corev1.PullAlways, "second"}))
}

func testExternalNameWebhook(t *testing.T, c *harness.Cluster) {
	namespace := c.Namespace(t)
	authority, err := pki.EnsureAuthority(filepath.Join(t.TempDir(), "ca.pem"), "webhook", time.Now())
	harness.Must(t, err)
	pair, err := authority.Issue(pki.Subject{User: "webhook", Names: []string{"webhook." + namespace + ".svc"}}, time.Now(), time.Hour)
	harness.Must(t, err)
	certificate, err := pair.TLS()
	harness.Must(t, err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) == nil {
			review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Result: &metav1.Status{Message: "the host says no"}}
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(review)
		}
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	defer server.Close()
	port := fmt.Sprint(server.Listener.Addr().(*net.TCPAddr).Port)
	c.Raftup("port", "add", "--host-port", port).OK(t)
	c.Kubectl("create", "service", "externalname", "webhook", "-n", namespace, "--external-name", spec.HostName).OK(t)
	c.Apply(namespace, fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
  - name: host.raftup.test
    admissionReviewVersions: [v1]
    sideEffects: None
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    clientConfig: {caBundle: %[2]s, service: {namespace: %[1]s, name: webhook, port: %[3]s}}
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [secrets]}]
`, namespace, base64.StdEncoding.EncodeToString(authority.PEM()), port)).OK(t)
	harness.Eventually(t, "the webhook's refusal", func() error {
		return harness.Contains(c.Kubectl("-n", namespace, "create", "secret", "generic", "any", "--dry-run=server").Stderr, "the host says no")
	})
}
