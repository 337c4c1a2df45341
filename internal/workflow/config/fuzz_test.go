package config

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/test/fuzz"
)

// readText is Load without the steps that look at the host's files, or make folders.
func readText(text string) (*Request, error) {
	r := &Request{}
	r.setWorkers(0)
	if err := r.readFile("-", strings.NewReader(text)); err != nil {
		return nil, err
	}
	return r, r.override(Flags{DefaultName: "dev"})
}

// checkConfig wants an error to name its place, and a valid cluster to be stored as it is.
func checkConfig(t *testing.T, input string) {
	r, err := readText(input)
	if err != nil {
		if !strings.HasPrefix(err.Error(), "standard input") {
			t.Fatalf("the error has no place: %v", err)
		}
		return
	}
	if r.Cluster.Validate() != nil {
		return
	}
	var stored spec.Cluster
	data, err := json.Marshal(r.Cluster)
	if err != nil || json.Unmarshal(data, &stored) != nil || stored.Validate() != nil {
		t.Fatalf("it cannot be stored (%v): %s", err, data)
	}
	if stored.ControlPlane().Role != spec.ControlPlane || !reflect.DeepEqual(stored.Ports, r.Cluster.Ports) {
		t.Fatalf("it is stored as %s", data)
	}
}

func FuzzOwnConfig(f *testing.F) {
	fuzz.Check(f, 1000, append(fuzz.Files(f, "../../../examples/cluster.yaml"), `{"apiVersion": "raftup.dev/v1", "kind": "Cluster", "workers": 1}`, `
apiVersion: raftup.dev/v1
kind: Cluster
nodeDefaults: &a {cpus: 0.5, memory: 1Gi, labels: {a: b}, taints: ["a=b:NoSchedule"], mounts: ["/a:/a:ro"], kubeletArgs: [--v=2]}
nodes: {worker-2: {<<: *a, ports: [53/udp]}}
api: {address: 127.0.0.2, port: 6443, extraNames: [api.test]}
network: {nodes: 10.1.0.0/23, pods: 10.2.0.0/16, services: 10.3.0.0/24, domain: test, dnsSearch: [a.test], cni: none}
registries: {docker.io: {mirrors: ["https://mirror.test"], plainHTTP: yes}}
kubernetes: {featureGates: {A: true}, runtimeConfig: {api/beta: on}, etcdArgs: [--a=b]}
hostPorts: [5432]
disable: [operator]
timeout: 90s
`, `
apiVersion: raftup.dev/v1
kind: Cluster
controlPlanes: 3
kubernetes: {version: "1.34"}
nodes: {worker-1: {devices: [example.com/gpu=0]}}
machines: {gpu-01: {pool: gpu, volumeDirs: [/srv], taints: ["a:NoExecute"], ssh: {destination: me@gpu-01, port: 2222}}}
lendLogins: [ghcr.io]
registryPort: 5001
`), checkConfig)
}

const kindStart = "apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\n"

func FuzzKindConfig(f *testing.F) {
	fuzz.Check(f, 1500, append(fuzz.Files(f, "../../../examples/cluster-kind.yaml"), kindStart+`
networking: {podSubnet: 10.2.0.0/16, apiServerPort: 6443, kubeProxyMode: none, dnsSearch: [a.test]}
runtimeConfig: {api/beta: "true"}
nodes:
- extraMounts: [{hostPath: /a, containerPath: /certs, propagation: None}]
  extraPortMappings: [{containerPort: 80, hostPort: 8080, protocol: udp}]
- {role: worker, image: "kindest/node:v1.30.0", labels: {a: b}}
containerdConfigPatches:
- |
  [plugins."io.containerd.grpc.v1.cri".registry]
  mirrors."localhost:5001".endpoint = ["http://kind-registry:5000", "mirror.test"]
  configs."a.test".tls.ca_file = "/certs/ca.pem"
`, kindStart+`
nodes: [{role: control-plane}, {role: worker, kubeadmConfigPatches: ["{kind: KubeletConfiguration, evictionHard: {memory.available: 1Mi}}"]}]
kubeadmConfigPatches:
- |
  kind: ClusterConfiguration
  apiServer: {extraArgs: {audit-log-path: /log/a}, extraVolumes: [{hostPath: /var/a, mountPath: /log}], certSANs: [a.test]}
  ---
  kind: JoinConfiguration
  nodeRegistration: {kubeletExtraArgs: [{name: node-labels, value: a=b}], taints: [{key: a, effect: NoSchedule}]}
  skipPhases: [addon/coredns]
kubeadmConfigPatchesJSON6902:
- {kind: ClusterConfiguration, patch: "[{op: add, path: /apiServer/certSANs/-, value: b.test}]"}
`), checkConfig)
}

func FuzzCNIManifest(f *testing.F) {
	fuzz.Check(f, 500, []string{
		"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {b: '1'}\n",
		`{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}}]}`,
	}, func(t *testing.T, input string) {
		r := &Request{}
		if r.addManifest([]byte(input)) != nil {
			return
		}
		for _, object := range r.CNIManifests {
			if _, err := object.DeepCopy().MarshalJSON(); err != nil || object.GetName() == "" {
				t.Fatalf("%v cannot be applied: %v", object, err)
			}
		}
	})
}

// No mutation finds these: each is within the limit of a file's size, and far larger with its aliases spelled out.
func TestAliasesCannotMultiplyAFile(t *testing.T) {
	aliases := func(anchor string, count int) string { return strings.Repeat(", *"+anchor, count) }
	var patch strings.Builder
	patch.WriteString("{a0: &a0 [1, 1]")
	for level := range 4 {
		fmt.Fprintf(&patch, ", a%d: &a%[1]d [1%s]", level+1, aliases(fmt.Sprint("a", level), 9))
	}
	for name, text := range map[string]string{
		"text":    "apiVersion: raftup.dev/v1\nkind: Cluster\nkubernetes: {etcdArgs: [&a --a=" + strings.Repeat("a", 500_000) + aliases("a", 10_000) + "]}",
		"patches": kindStart + "kubeadmConfigPatches: [&p '" + patch.String() + "}'" + aliases("p", 1000) + "]",
	} {
		fuzz.Frugal(t, 500<<20, func() {
			if _, err := readText(text); err == nil || !strings.Contains(err.Error(), "counting aliases") {
				t.Errorf("%s: got %.200v", name, err)
			}
		})
	}
}
