package e2e

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

const usersSecret = "stored-by-the-user-and-so-to-be-kept"

// The witness keeps the credentials that it finds at its start, as most programs do, and prints its tokens.
const witnessManifest = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}
---
apiVersion: v1
kind: Secret
metadata: {name: robot, annotations: {kubernetes.io/service-account.name: robot}}
type: kubernetes.io/service-account-token
stringData: {note: ` + usersSecret + `}
---
{apiVersion: v1, kind: Secret, metadata: {name: own-certificates}, stringData: {note: ` + usersSecret + `}}
---
apiVersion: v1
kind: Pod
metadata: {name: witness}
spec:
  serviceAccountName: robot
  terminationGracePeriodSeconds: 1
  containers:
    - name: main
      image: ` + harness.Busybox + `
      command:
        - sh
        - -c
        - |
          cd /tmp
          cp /var/run/secrets/kubernetes.io/serviceaccount/token projected.token
          cp /var/run/secrets/kubernetes.io/serviceaccount/ca.crt projected.crt
          cp /robot/token secret.token; cp /robot/ca.crt secret.crt; cp /map/ca.crt map.crt; cp /bundle/ca.crt bundle.crt
          echo $TOKEN >variable.token
          echo "my token is $(cat projected.token)" | tee /dev/termination-log
          base64 -w0 secret.token; echo
          echo marker >>/data/marker; chmod 640 /data/marker
          touch started; ` + harness.Idle + `
      env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: robot, key: token}}}, {name: HEADER, value: "Bearer $(TOKEN)"}]
      readinessProbe: {exec: {command: [test, -e, /tmp/started]}, periodSeconds: 1, timeoutSeconds: 10}
      volumeMounts: [{name: robot, mountPath: /robot}, {name: map, mountPath: /map}, {name: bundle, mountPath: /bundle}, {name: data, mountPath: /data}]
  volumes:
    - {name: robot, secret: {secretName: robot, items: [{key: token, path: token}, {key: ca.crt, path: ca.crt}]}}
    - {name: map, configMap: {name: kube-root-ca.crt}}
    - {name: bundle, projected: {sources: [{clusterTrustBundle: {signerName: kubernetes.io/kube-apiserver-serving, labelSelector: {}, path: ca.crt}}]}}
    - {name: data, emptyDir: {}}
`

func witnessPod() *corev1.Pod { return harness.Pod("shop", "witness", "", "") }

// secretData waits until a Secret has a key.
func secretData(t *testing.T, c *harness.Cluster, namespace, name, key string) (data []byte) {
	t.Helper()
	harness.Eventually(t, key+" in the Secret "+name, func() error {
		secret, err := c.Client.CoreV1().Secrets(namespace).Get(t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		} else if data = secret.Data[key]; len(data) == 0 {
			return fmt.Errorf("it has %d other keys", len(secret.Data))
		}
		return nil
	})
	return data
}

// requestCertificate has the cluster sign for a new key, which it returns.
func requestCertificate(t *testing.T, c *harness.Cluster) []byte {
	key, err := pki.NewKey()
	harness.Must(t, err)
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: "alice"}}, key)
	harness.Must(t, err)
	c.Apply("default", `{apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: alice}, spec: {signerName: kubernetes.io/kube-apiserver-client,
		usages: [client auth], request: `+base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request}))+`}}`).OK(t)
	c.Kubectl("certificate", "approve", "alice").OK(t)
	encoded, err := x509.MarshalECPrivateKey(key)
	harness.Must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encoded})
}

func requestedCertificate(t *testing.T, c *harness.Cluster) (certificate []byte) {
	harness.Eventually(t, "the requested certificate", func() error {
		request, err := c.Client.CertificatesV1().CertificateSigningRequests().Get(t.Context(), "alice", metav1.GetOptions{})
		if err != nil {
			return err
		}
		certificate = request.Status.Certificate
		return harness.Contains(string(certificate), "CERTIFICATE")
	})
	return certificate
}

// secretsOf collects all that opens a cluster with a witness.
func secretsOf(t *testing.T, c *harness.Cluster) needles {
	secrets := needles{}
	secrets.addKeyFiles(t, c.Folder)
	secrets.addPEM(t, "kubeconfig", append(c.REST.CertData, c.REST.KeyData...))
	secrets.addPEM(t, "requested", requestedCertificate(t, c))
	secrets.addPEM(t, "metrics-server", secretData(t, c, "kube-system", "metrics-server", "tls.key"))
	for _, key := range []string{"tls.key", "next.key"} {
		secrets.addPEM(t, "operator's "+key, secretData(t, c, "raftup-system", "raftup-operator-certificates", key))
	}
	for _, token := range []string{"projected.token", "secret.token"} {
		secrets.addToken(t, token, c.Exec(witnessPod(), "cat /tmp/"+token).OK(t))
	}
	_, err := tunnel.EnsureKey(c.Folder.TunnelKey())
	harness.Must(t, err)
	secrets["tunnel key"], err = os.ReadFile(c.Folder.TunnelKey())
	harness.Must(t, err)
	return secrets
}

func TestCloneHasItsOwnCredentials(t *testing.T) {
	t.Parallel()
	origin, file := harness.Create(t), filepath.Join(t.TempDir(), "origin.tar.zst")
	origin.LoadBusybox(t)
	origin.Apply("shop", witnessManifest).OK(t)
	requestKey := requestCertificate(t, origin)
	origin.AwaitPod(t, witnessPod(), harness.Ready)
	secrets := secretsOf(t, origin)
	// The first container's last words, with its token, go into the pod's status.
	origin.Exec(witnessPod(), "kill 1")
	origin.AwaitPod(t, witnessPod(), func(pod *corev1.Pod) bool {
		return pod.Status.ContainerStatuses[0].RestartCount > 0 && harness.Ready(pod)
	})
	origin.Shell("control-plane", "mkdir -p /var/lib/kubelet/pki && cp "+nodefs.CredentialsDir+"/kubelet.pem /var/lib/kubelet/pki").OK(t)
	// No pod can keep a cluster from being saved.
	origin.Exec(witnessPod(), "truncate -s 1000000000000 /dev/termination-log").OK(t)
	origin.Raftup("snapshot", "save", "--file", file).OK(t)

	t.Run("the snapshot holds none of the origin's", func(t *testing.T) {
		content := []byte(harness.Run(exec.Command("zstd", "--decompress", "--stdout", file)).OK(t))
		if found := secrets.foundIn(content); len(found) > 0 {
			t.Errorf("it holds %q", found)
		}
		if kept := (needles{"Secret": []byte(usersSecret), "log": []byte("my token is eyJ")}).foundIn(content); len(kept) != 2 {
			t.Errorf("of the user's Secret and log, the search finds only %q", kept)
		}
	})
	clones := cloneAtOnce(t, file, 2)
	t.Run("workloads start with the clone's", func(t *testing.T) { expectOwnTrust(t, clones[0], origin) })
	t.Run("each opens its own cluster only", func(t *testing.T) { expectOwnDoorsOnly(t, append(clones, origin), requestKey) })
}

func expectOwnDoorsOnly(t *testing.T, clusters []*harness.Cluster, requestKey []byte) {
	for _, owner := range clusters {
		pair := func(purpose identity.Purpose) rest.TLSClientConfig {
			file := identity.CredentialsDir(owner.Folder.Node("control-plane").Path(nodefs.CredentialsDir)).Pair(purpose)
			return rest.TLSClientConfig{CertFile: file, KeyFile: file}
		}
		credentials := map[string]rest.Config{
			"kubeconfig":            {TLSClientConfig: rest.TLSClientConfig{CertData: owner.REST.CertData, KeyData: owner.REST.KeyData}},
			"requested certificate": {TLSClientConfig: rest.TLSClientConfig{CertData: requestedCertificate(t, owner), KeyData: requestKey}},
			"kubelet":               {TLSClientConfig: pair(identity.ForKubelet)},
			"front proxy":           {TLSClientConfig: pair(identity.ForFrontProxy)},
		}
		for _, token := range []string{"projected.token", "secret.token", "variable.token"} {
			credentials[token] = rest.Config{BearerToken: owner.Exec(witnessPod(), "cat /tmp/"+token).OK(t)}
		}
		for name, credential := range credentials {
			for _, door := range clusters {
				credential.Host, credential.CAData = door.REST.Host, door.REST.CAData
				client, err := kubernetes.NewForConfig(&credential)
				harness.Must(t, err)
				// Every user may read this, and no stranger. Only the front proxy's header counts.
				err = client.RESTClient().Get().AbsPath("/api").SetHeader("X-Remote-User", "bob").Do(t.Context()).Error()
				if refused := apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err); door == owner && err != nil || door != owner && !refused {
					t.Errorf("the %s of %s, at %s: error %v", name, owner.Name, door.Name, err)
				}
			}
		}
	}
}

func expectOwnTrust(t *testing.T, clone, origin *harness.Cluster) {
	authority := strings.TrimSpace(string(clone.REST.CAData))
	for _, file := range []string{"projected.crt", "secret.crt", "map.crt", "bundle.crt"} {
		if got := clone.Exec(witnessPod(), "cat /tmp/"+file).OK(t); got != authority {
			t.Errorf("at its start, the pod's %s was not the clone's authority: %s", file, got)
		}
	}
	if got := clone.Exec(witnessPod(), "cat /data/marker; stat -c %a /data/marker").OK(t); got != "marker\nmarker\nmarker\n640" {
		t.Errorf("after three starts, the pod's volume holds %q", got)
	}
	for _, name := range []string{"robot", "own-certificates"} {
		if got := secretData(t, clone, "shop", name, "note"); string(got) != usersSecret {
			t.Errorf("the Secret %s holds %q", name, got)
		}
	}
	trusted := clone.Kubectl("get", "configmaps,clustertrustbundles,hosts", "--all-namespaces", "-o", "json").OK(t)
	harness.Must(t, harness.Contains(trusted, "requestheader-client-ca-file"))
	keys := identity.AuthorityDir(origin.Folder.AuthorityDir())
	for _, file := range []string{keys.ClusterCertificate(), keys.FrontProxyCertificate()} {
		content, err := os.ReadFile(file)
		harness.Must(t, err)
		if strings.Contains(trusted, strings.Split(string(content), "\n")[1]) {
			t.Errorf("the clone trusts %s", file)
		}
	}
	for _, read := range [][]string{
		{"host/control-plane", "-o", "jsonpath={.spec.publicKey}"},
		{"apiservice/v1beta1.metrics.k8s.io", "-o", "jsonpath={.spec.caBundle}"},
		{"crd/hostvolumes.raftup.dev", "-o", "jsonpath={.spec.conversion.webhook.clientConfig.caBundle}"},
	} {
		get := append([]string{"get"}, read...)
		if own := clone.Kubectl(get...).OK(t); own == "" || own == origin.Kubectl(get...).OK(t) {
			t.Errorf("the clone's %s has the key %q", read[0], own)
		}
	}
	clone.Raftup("volume", "create", "converted").OK(t)
	harness.Eventually(t, "the conversion webhook", func() error { return clone.Kubectl("get", "hostvolumes.v1alpha1.raftup.dev", "converted").Err() })
	harness.Eventually(t, "metrics-server", func() error { return clone.Kubectl("get", "--raw", "/apis/metrics.k8s.io/v1beta1/nodes").Err() })
}

func TestCloneRenewsEncryptedTokens(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	config, file := filepath.Join(dir, "cluster.yaml"), filepath.Join(dir, "origin.tar.zst")
	harness.Must(t, os.WriteFile(filepath.Join(dir, "encryption.yaml"), []byte("---\n"+`{apiVersion: apiserver.config.k8s.io/v1, kind: EncryptionConfiguration, resources: [{resources: [secrets, configmaps],
		providers: [{secretbox: {keys: [{name: one, secret: `+base64.StdEncoding.EncodeToString(make([]byte, 32))+`}]}}]}]}`), 0o600))
	harness.Must(t, os.WriteFile(config, []byte(`{apiVersion: raftup.dev/v1, kind: Cluster, disable: [operator, metrics-server],
		nodeDefaults: {mounts: ["`+dir+`:/keys:ro"]}, kubernetes: {apiServerArgs: [--encryption-provider-config=/keys/encryption.yaml]}}`), 0o600))
	origin := harness.Create(t, "--config", config)
	origin.Apply("default", `{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
		metadata: {name: robot, annotations: {kubernetes.io/service-account.name: default}}}`).OK(t)
	old := secretData(t, origin, "default", "robot", "token")
	origin.Raftup("snapshot", "save", "--file", file).OK(t)
	clone := harness.Create(t, "--from", file, "--config", config)
	renewed := secretData(t, clone, "default", "robot", "token")
	if string(renewed) == string(old) {
		t.Fatal("the clone has its origin's token")
	}
	client, err := kubernetes.NewForConfig(&rest.Config{Host: clone.REST.Host, BearerToken: string(renewed), TLSClientConfig: rest.TLSClientConfig{CAData: clone.REST.CAData}})
	harness.Must(t, err)
	harness.Eventually(t, "the new token to work", func() error { return client.RESTClient().Get().AbsPath("/api").Do(t.Context()).Error() })
}
