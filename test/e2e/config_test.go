package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/test/harness"
)

const (
	configAuditPolicy = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata, resources: [{resources: [namespaces]}]}]"
	// configMirrored exists only on the mirror that configMirror starts.
	configMirrored = "mirrored.example/busybox:1"
)

// configFolder makes a folder with those files.
func configFolder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		harness.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return dir
}

// configMirror starts a registry that has configMirrored, and returns its URL.
func configMirror(t *testing.T) string {
	t.Helper()
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	image, err := harness.BusyboxImage()
	harness.Must(t, err)
	tag, err := name.NewTag(server.Listener.Addr().String() + "/busybox:1")
	harness.Must(t, err)
	harness.Must(t, remote.Write(tag, image))
	return server.URL
}

// configServer runs configMirrored on a node. It serves the node's /shared on the node's port 80.
func configServer(t *testing.T, c *harness.Cluster, node string) *corev1.Pod {
	t.Helper()
	pod := harness.Pod("default", "server", node, "httpd -p 80 -h /shared; "+harness.Idle)
	pod.Spec.Volumes = []corev1.Volume{{Name: "shared", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/shared"}}}}
	container := &pod.Spec.Containers[0]
	container.Image = configMirrored
	container.Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
	container.VolumeMounts = []corev1.VolumeMount{{Name: "shared", MountPath: "/shared"}}
	return c.RunPod(t, pod)
}

func configAwaitPage(t *testing.T, url, want string) {
	t.Helper()
	harness.Eventually(t, url, func() error {
		response, err := http.Get(url)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body)
		return harness.Contains(string(page), want)
	})
}

// configExpect checks that what kubectl prints for each command holds the text.
func configExpect(t *testing.T, c *harness.Cluster, wants map[string]string) {
	t.Helper()
	for command, want := range wants {
		if got := c.Kubectl(strings.Fields(command)...).OK(t); !strings.Contains(got, want) {
			t.Errorf("kubectl %s: want %q in %.500q", command, want, got)
		}
	}
}

func TestConfigFileTakesEffect(t *testing.T) {
	t.Parallel()
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "from the host") }))
	t.Cleanup(host.Close)
	_, hostPort, _ := strings.Cut(host.Listener.Addr().String(), ":")
	name, apiPort, webPort := harness.NewName(t), harness.FreePort(t), harness.FreePort(t)
	dir := configFolder(t, map[string]string{"page": "shared page", "policy.yaml": configAuditPolicy, "cluster.yaml": `
apiVersion: raftup.dev/v1
kind: Cluster
name: ` + name + `
kubeconfig: kubeconfig
scheduleOnControlPlane: true
nodeDefaults: {cpus: 1, memory: 1g, labels: {zone: a}, mounts: [".:/shared:ro"], kubeletArgs: [--max-pods=42]}
nodes:
  control-plane: {mounts: [".:/audit"]}
  worker-1:
    memory: 512m
    labels: {zone: b, node-role.kubernetes.io/database: ""}
    taints: ["tier=database:NoSchedule"]
    ports: ["` + webPort + `:80"]
hostPorts: [` + hostPort + `]
api: {address: 127.0.0.7, port: ` + apiPort + `, extraNames: [api.example]}
network: {nodes: 10.50.0.0/23, pods: 10.51.0.0/24, services: 10.52.0.0/28, domain: shop.test, dnsSearch: [corp.example]}
registries: {mirrored.example: {mirrors: ["` + configMirror(t) + `"]}}
disable: [operator, metrics-server]
kubernetes:
  featureGates: {APIResponseCompression: false}
  runtimeConfig: {autoscaling/v1: false}
  apiServerArgs: [--audit-policy-file=/audit/policy.yaml, --audit-log-path=/audit/audit.log]
  controllerManagerArgs: [--bind-address=0.0.0.0]
  schedulerArgs: [--bind-address=0.0.0.0]
  proxyArgs: [--metrics-bind-address=0.0.0.0:10249]
  etcdArgs: ["--listen-metrics-urls=http://0.0.0.0:2381"]
`})
	harness.Raftup("create", "--config", filepath.Join(dir, "cluster.yaml"), "--cpus", "0.5").OK(t)
	c := harness.Attach(t, name)

	const gateOff = `kubernetes_feature_enabled{name="APIResponseCompression",stage="BETA"} 0`
	const facts = "-o=jsonpath={.status.allocatable.cpu},{.status.allocatable.memory},{.status.capacity.pods},{.metadata.labels.zone},{.spec.podCIDR},{.spec.taints[*].key}."
	configExpect(t, c, map[string]string{
		"get node control-plane " + facts:                      "500m,1Gi,42,a,10.51.0.0/25,.",
		"get node worker-1 " + facts:                           "500m,512Mi,42,b,10.51.0.128/25,tier.",
		"get node worker-1 -o=wide":                            "database",
		"get --raw=/metrics":                                   gateOff,
		"get --raw=/api/v1/nodes/worker-1/proxy/metrics":       gateOff,
		"get service kubernetes --tls-server-name=api.example": "10.52.0.1",
	})
	if got := c.Kubectl("get", "deployments", "-A", "-o=name").OK(t); got != "deployment.apps/coredns" {
		t.Errorf("the add-ons are %q, want only coredns", got)
	}
	if slices.Contains(strings.Fields(c.Kubectl("api-versions").OK(t)), "autoscaling/v1") {
		t.Error("autoscaling/v1 is still served")
	}
	for file, want := range map[string]string{"kubeconfig": "https://127.0.0.7:" + apiPort, "audit.log": `"resource":"namespaces"`} {
		content, err := os.ReadFile(filepath.Join(dir, file))
		harness.Must(t, err)
		harness.Must(t, harness.Contains(string(content), want))
	}

	pod := configServer(t, c, "worker-1")
	configAwaitPage(t, "http://127.0.0.1:"+webPort+"/page", "shared page")
	c.Exec(pod, "touch /shared/new").Fails(t, "Read-only")
	for script, want := range map[string]string{
		"cat /etc/resolv.conf":                              "svc.shop.test shop.test corp.example",
		"nslookup kubernetes.default.svc.shop.test":         "10.52.0.1\n",
		"wget -qO- http://host.raftup.internal:" + hostPort: "from the host",
		"wget -qO- http://10.50.0.2:2381/metrics":           "etcd_server_has_leader 1",
		"wget -qO- http://10.50.0.3:10249/metrics":          gateOff,
		"nc 10.50.0.2 10257 </dev/null && echo open":        "open",
		"nc 10.50.0.2 10259 </dev/null && echo open":        "open",
	} {
		c.AwaitOutput(t, pod, script, want)
	}
}

// configFile writes a file of raftup's format with those settings.
func configFile(t *testing.T, settings string) string {
	t.Helper()
	return filepath.Join(configFolder(t, map[string]string{"c.yaml": "apiVersion: raftup.dev/v1\nkind: Cluster\n" + settings}), "c.yaml")
}

func TestBadConfigurationLeavesNothing(t *testing.T) {
	t.Parallel()
	name := harness.NewName(t)
	for want, args := range map[string][]string{
		`c.yaml:3: wrokers: unknown key; did you mean "workers"?`: {"--config", configFile(t, "wrokers: 2")},
		"unrecognized feature gate: NoSuchGate":                   {"--config", configFile(t, "kubernetes: {featureGates: {NoSuchGate: true}}")},

		"larger than the limit of 1 MiB": {"--config", "/dev/zero"},
		"0 to 250 workers":               {"--workers", "251"},
		"at least 128Mi":                 {"--memory", "512"},
		"no such file":                   {"--mount", "/no/such/folder:/data"},
		"choose from coredns":            {"--disable", "traefik"},
	} {
		harness.Raftup(append([]string{"create", "--name", name}, args...)...).Fails(t, want)
		if _, err := os.Stat(harness.Home().Cluster(name).Dir); err == nil {
			t.Fatalf("%q left a cluster", args)
		}
	}
}
