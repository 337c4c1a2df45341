package e2e

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/test/harness"
)

// bundleFiles unpacks a support bundle, without its top folder.
func bundleFiles(t *testing.T, bundle io.Reader) map[string]string {
	t.Helper()
	plain, err := gzip.NewReader(bundle)
	harness.Must(t, err)
	files := map[string]string{}
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		harness.Must(t, err)
		content, err := io.ReadAll(archive)
		harness.Must(t, err)
		_, name, _ := strings.Cut(header.Name, "/")
		files[name] = string(content)
	}
}

func TestSupportBundleHoldsNoCredentials(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	namespace := c.Namespace(t)
	const inSecret, inPod = "k7x-value-of-a-s3cr3t", "k7x-value-in-a-pod"
	c.Kubectl("-n", namespace, "create", "secret", "generic", "db", "--from-literal=a="+inSecret).OK(t)
	token := c.Kubectl("-n", namespace, "create", "token", "default").OK(t)
	// The last words of a container end up in its pod's status.
	pod := harness.Pod(namespace, "leaky", "", "echo "+inPod+" | tee /dev/termination-log")
	pod.Annotations = map[string]string{"note": inPod}
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "SETTING", Value: inPod}}
	c.AwaitPod(t, c.CreatePod(t, pod), harness.Ended)
	_, err := c.Client.CoreV1().Events(namespace).Create(t.Context(), &corev1.Event{
		ObjectMeta: pod.ObjectMeta, InvolvedObject: corev1.ObjectReference{Namespace: namespace}, Message: "it said " + inSecret + " " + token,
	}, metav1.CreateOptions{})
	harness.Must(t, err)

	path := filepath.Join(t.TempDir(), "bundle.tar.gz")
	result := c.Raftup("support-bundle", path)
	if result.OK(t); result.Stderr != "" {
		t.Errorf("a healthy cluster's bundle is incomplete: %s", result)
	}
	file, err := os.Open(path)
	harness.Must(t, err)
	defer file.Close()
	files := bundleFiles(t, file)
	for name, want := range map[string]string{
		"cluster.json":                           `"worker-2"`,
		"status.json":                            `"running"`,
		"doctor.json":                            "inotify",
		"api/pods.yaml":                          "name: leaky",
		"api/events.yaml":                        "it said REDACTED REDACTED",
		"api/hosts.yaml":                         "worker-1",
		"nodes/worker-1/kubelet.log":             "Started kubelet",
		"nodes/control-plane/kube-apiserver.log": "Serving securely",
	} {
		if !strings.Contains(files[name], want) {
			t.Errorf("%s lacks %q", name, want)
		}
	}
	for name, content := range files {
		for _, private := range []string{inSecret, inPod, token, "PRIVATE KEY", "LS0tLS1CRUdJT"} {
			if strings.Contains(content, private) {
				t.Errorf("%s holds %q", name, private)
			}
		}
	}
	c.Raftup("support-bundle", path).Fails(t, "exists already")
	harness.Raftup("support-bundle", "--name", "no-such", path+".2").Fails(t, "no cluster named")
}

func TestSupportBundleOfAFailedCreate(t *testing.T) {
	t.Parallel()
	name := harness.NewName(t)
	harness.Raftup("create", "--name", name, "--retain", "--config", configFile(t, "kubernetes: {apiServerArgs: [--no-such-flag=1]}")).
		Fails(t, "unknown flag: --no-such-flag")
	result := harness.Raftup("support-bundle", "--name", name, "-")
	result.OK(t)
	harness.Must(t, harness.Contains(result.Stderr, "the API server gave no answer"))
	harness.Must(t, harness.Contains(bundleFiles(t, strings.NewReader(result.Stdout))["nodes/control-plane/kube-apiserver.log"], "--no-such-flag"))
}
