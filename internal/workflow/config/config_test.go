package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"raftup.dev/raftup/internal/state/spec"
)

const header = "apiVersion: raftup.dev/v1\nkind: Cluster\n"

const everySetting = header + `name: shop
nodeDefaults: {cpus: 1.5, memory: 2g, labels: {version: 1.10}, kubeletArgs: [--max-pods=50]}
nodes:
  worker-2: &big
    memory: 4Gi
    taints: ["gpu=true:NoSchedule"]
    mounts: ["data:/data:ro"]
  control-plane:
    <<: *big
    memory: 1Gi
    taints: []
  worker-1:
    ports: ["0.0.0.0:53:30053/udp"]
ports:
  - 22:22
hostPorts: [5432]
api: {address: 0.0.0.0, port: 7443, extraNames: [k8s.example]}
network: {nodes: 10.1.0.0/23, pods: 10.2.0.0/16, services: 10.3.0.0/24, domain: shop.test, dnsSearch: [corp.example], cni: cni.yaml}
registries:
  docker.io: {mirrors: ["https://mirror.example"], caFile: ca.pem}
  "*": {mirrors: ["http://cache:5000"]}
  "build:5000": {plainHTTP: true, skipVerify: true}
kubernetes:
  featureGates: {Alpha: true}
  runtimeConfig: {api/beta: false}
  apiServerArgs: [--a=1]
  controllerManagerArgs: [--b=2]
  schedulerArgs: [--c=3]
  proxyArgs: [--d]
  etcdArgs: [--e=5]
disable: [operator]
scheduleOnControlPlane: true
monitor: true
removeOnStop: true
retain: true
kubeconfig: out/config
timeout: 90s
`

const cniManifest = `# comment
---
{apiVersion: v1, kind: Namespace, metadata: {name: cni}}
---
apiVersion: v1
kind: List
items: [{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: plugin}}]
---
`

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// load reads text as conf/c.yaml, in a new working folder.
func load(t *testing.T, text string, flags Flags) (*Request, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("SUDO_UID", "")
	ca, err := testCA()
	must(t, err, os.MkdirAll("conf/data", 0o755), os.WriteFile("conf/ca.pem", ca, 0o644),
		os.WriteFile("conf/cni.yaml", []byte(cniManifest), 0o644), os.WriteFile("conf/c.yaml", []byte(text), 0o644))
	flags.Config, flags.DefaultName = "conf/c.yaml", "dev"
	return Load(flags)
}

var testCA = sync.OnceValues(func() ([]byte, error) {
	certificate, _, err := cert.GenerateSelfSignedCertKey("registry", nil, nil)
	return certificate, err
})

// expectCluster compares with a cluster in its stored form, where $PWD is the working folder.
func expectCluster(t *testing.T, got spec.Cluster, wantYAML string) {
	t.Helper()
	var want spec.Cluster
	must(t, yaml.UnmarshalStrict([]byte(os.ExpandEnv(wantYAML)), &want))
	gotText, gotErr := yaml.Marshal(got)
	wantText, wantErr := yaml.Marshal(want)
	must(t, gotErr, wantErr)
	if diff := cmp.Diff(string(wantText), string(gotText)); diff != "" {
		t.Errorf("cluster (-want +got):\n%s", diff)
	}
}

func expectErrors(t *testing.T, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if _, err := load(t, text, Flags{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func TestEverySettingArrives(t *testing.T) {
	for _, text := range []string{everySetting, "\uFEFF---\r\n" + strings.ReplaceAll(everySetting, "\n", "\r\n") + "---\r\n"} {
		r, err := load(t, text, Flags{})
		must(t, err)
		expectCluster(t, r.Cluster, `
name: shop
api: {address: 0.0.0.0, port: 7443, extraNames: [k8s.example]}
network: {nodes: 10.1.0.0/23, pods: 10.2.0.0/16, services: 10.3.0.0/24, domain: shop.test, dnsSearch: [corp.example], customCNI: true}
nodeDefaults: {cpus: 1500m, memory: 2Gi, labels: {version: "1.10"}, kubeletArgs: [--max-pods=50]}
nodes:
- {name: control-plane, role: control-plane, memory: 1Gi, mounts: [{hostPath: $PWD/conf/data, nodePath: /data, readOnly: true}]}
- {name: worker-1, role: worker}
- name: worker-2
  role: worker
  memory: 4Gi
  taints: [{key: gpu, value: "true", effect: NoSchedule}]
  mounts: [{hostPath: $PWD/conf/data, nodePath: /data, readOnly: true}]
ports:
- {address: 127.0.0.1, hostPort: 22, nodePort: 22, protocol: tcp}
- {address: 0.0.0.0, hostPort: 53, nodePort: 30053, protocol: udp, node: worker-1}
hostPorts: [5432]
registries:
- {host: "*", mirrors: ["http://cache:5000"]}
- {host: "build:5000", plainHTTP: true, skipVerify: true}
- {host: docker.io, mirrors: ["https://mirror.example"], caFile: $PWD/conf/ca.pem}
kubernetes:
  featureGates: {Alpha: true}
  runtimeConfig: {api/beta: false}
  apiServerArgs: [--a=1]
  controllerManagerArgs: [--b=2]
  schedulerArgs: [--c=3]
  proxyArgs: [--d]
  etcdArgs: [--e=5]
disabled: [operator]
monitor: true
removeOnStop: true
`)
		if !r.Retain || !r.ScheduleOnControlPlane || r.Timeout != 90*time.Second || r.Kubeconfig != filepath.Join(os.Getenv("PWD"), "conf/out/config") ||
			len(r.CNIManifests) != 2 || r.CNIManifests[1].GetKind() != "DaemonSet" || len(r.Warnings) > 0 {
			t.Errorf("got %+v", r)
		}
	}
}

func TestFlagsOverrideTheFile(t *testing.T) {
	r, err := load(t, header+`name: shop
removeOnStop: true
ports: ["80:80", "81:81"]
disable: [operator]
nodes:
  worker-1: {cpus: 4, memory: 4g, mounts: ["data:/data"]}
  worker-2: {cpus: 4}
`, Flags{
		Name: "mine", Workers: new(1), Node: NodeFlags{CPUs: "1"}, RemoveOnStop: new(false), CNI: "none",
		Ports: []string{"80:30080"}, Mounts: []string{".:/data:ro"}, Disable: []string{"operator", "coredns"},
	})
	must(t, err)
	expectCluster(t, r.Cluster, `
name: mine
network: {customCNI: true}
nodeDefaults: {cpus: 1, mounts: [{hostPath: $PWD, nodePath: /data, readOnly: true}]}
nodes: [{name: control-plane, role: control-plane}, {name: worker-1, role: worker, memory: 4Gi}]
ports:
- {address: 127.0.0.1, hostPort: 81, nodePort: 81, protocol: tcp}
- {address: 127.0.0.1, hostPort: 80, nodePort: 30080, protocol: tcp}
disabled: [coredns, operator]
`)
	if len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], "leaves out worker-2") {
		t.Errorf("warnings: %q", r.Warnings)
	}
}

func TestMistakesNameTheirPlace(t *testing.T) {
	bomb := header + "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	expectErrors(t, map[string]string{
		header + "wrokers: 2":                             `conf/c.yaml:3: wrokers: unknown key; did you mean "workers"?`,
		header + "nodes:\n  worker-1:\n    Memory: 2g":    `conf/c.yaml:5: nodes.worker-1.Memory: unknown key; did you mean "memory"?`,
		header + "api:\n  zzzzzzzz: 1":                    "valid here: address, extraNames, port",
		header + "cpus: 2":                                `did you mean "nodeDefaults.cpus"?`,
		header + "nodes:\n  worker2: {}":                  `c.yaml:4: nodes.worker2: nodes are named control-plane and worker-1 to worker-250; did you mean "worker-2"?`,
		header + "workers: 1\nnodes:\n  worker-2: {}":     "c.yaml:5: nodes.worker-2: there is no such node",
		header + "workers: two":                           `c.yaml:3: workers: expected a whole number, not "two"`,
		header + "workers: 1\nworkers: 2":                 `c.yaml:4: "workers" is already set on line 3`,
		header + "name: My_Cluster":                       `c.yaml:3: name: "My_Cluster" cannot name a cluster`,
		header + "ports: 80:80":                           "c.yaml:3: ports: expected a list",
		header + "ports:\n- 80:80\n- 80:0":                `c.yaml:5: ports[1]: port "80:0"`,
		header + "ports:\n- 80: 80":                       "c.yaml:4: ports[0]: expected a single value",
		header + "network: {pods: 'fd00::/56'}":           "IPv6 is not supported",
		header + "network: {cni: ca.pem}":                 "ca.pem: document 1",
		header + "network: {cni: c.yaml}":                 "not a Kubernetes object",
		header + "nodeDefaults: {mounts: ['gone:/data']}": "gone\": no such file or directory; make it first",
		header + "registries: {a.io: {caFile: c.yaml}}":   "holds no PEM certificate",
		header + "api:\n\tport: 1":                        "c.yaml:4: not valid YAML: indent with spaces",
		header + "name:\u00A0a\nworkers: 1":               "c.yaml:3: not valid YAML: replace the no-break space",
		"```yaml\n" + header:                              "c.yaml:1: not valid YAML: remove the Markdown fence",
		header + "name: {{ name }}":                       "unfilled template",
		header + "\"\\e[2J\": 1":                          `\x1b[2J: unknown key`,
		header + "---\n" + header:                         "c.yaml:4: a second YAML document",
		header + "nodes: &a {worker-1: *a}":               "exceeds the limit",
		header + strings.Repeat("#\n", 1<<19):             "larger than the limit of 1 MiB",
		bomb:                                              "exceeds the limit",
		"# nothing":                                       "is empty",
		"workers: 2":                                      "apiVersion is missing",
		"apiversion: raftup.dev/v1":                       `did you mean "apiVersion"?`,
		"apiVersion: raftup.dev/v2\nkind: Cluster":        "use a newer raftup",
		"apiVersion: k3d.io/v1alpha5\nkind: Simple":       `not "k3d.io/v1alpha5"`,
	})
}

func TestStandardInput(t *testing.T) {
	r, err := Load(Flags{Config: "-", Stdin: strings.NewReader(`{"apiVersion": "raftup.dev/v1", "kind": "Cluster", "workers": 2}`), DefaultName: "dev"})
	if err != nil || len(r.Cluster.Nodes) != 3 || r.Cluster.Name != "dev" {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestExamplesLoadWithoutWarnings(t *testing.T) {
	for _, name := range []string{"cluster.yaml", "cluster-kind.yaml"} {
		if r, err := Load(Flags{Config: "../../../examples/" + name}); err != nil || len(r.Warnings) > 0 || len(r.Cluster.Nodes) != 3 {
			t.Errorf("%s: got %+v, %v", name, r, err)
		}
	}
}
