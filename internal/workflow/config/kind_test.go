package config

import (
	"os"
	"slices"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/state/spec"
)

const kindHeader = "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n"

func TestKindFileArrives(t *testing.T) {
	r, err := load(t, kindHeader+`name: old
featureGates: {Alpha: true}
runtimeConfig: {api/alpha: "false"}
networking:
  ipFamily: ipv4
  apiServerAddress: 127.0.0.2
  apiServerPort: 6443
  podSubnet: 10.244.0.0/16
  serviceSubnet: 10.96.0.0/12
  disableDefaultCNI: true
  kubeProxyMode: none
  dnsSearch: [corp.example]
kubeadmConfigPatches:
- |
  kind: KubeletConfiguration
  maxPods: 50
  serverTLSBootstrap: true
  evictionHard: {memory.available: 5%, nodefs.available: 0%}
  allowedUnsafeSysctls: [net.*, kernel.msg*]
  ---
  kind: JoinConfiguration
  nodeRegistration:
    kubeletExtraArgs: [{name: v, value: "2"}]
kubeadmConfigPatchesJSON6902:
- {group: kubeadm.k8s.io, version: v1beta4, kind: ClusterConfiguration, patch: '[{op: add, path: /apiServer/certSANs/-, value: k8s.example}]'}
containerdConfigPatches:
- |-
  [plugins."io.containerd.grpc.v1.cri".registry.mirrors."docker.io"]
    endpoint = ["https://mirror.example"]
  [plugins."io.containerd.grpc.v1.cri".registry.configs."mirror.example".tls]
    ca_file = "/etc/conf/ca.pem"
nodes:
- role: worker
  image: kindest/node:v1.37.0@sha256:0123
  labels: {tier: web}
  extraPortMappings: [{containerPort: 53, hostPort: 5353, listenAddress: 0.0.0.0, protocol: udp}]
- role: control-plane
  extraMounts: [{hostPath: ./conf, containerPath: /etc/conf/, readOnly: true}]
  extraPortMappings: [{containerPort: 80, hostPort: 8080, listenAddress: 127.0.0.1}]
  kubeadmConfigPatches:
  - |
    kind: InitConfiguration
    nodeRegistration:
      taints: []
      kubeletExtraArgs:
        node-labels: "ingress-ready=true,zone=a"
  - |
    apiVersion: kubeadm.k8s.io/v1beta3
    kind: ClusterConfiguration
    metadata: {name: config}
    networking: {dnsDomain: old.test}
    apiServer:
      extraVolumes: [{name: audit, hostPath: /etc/conf, mountPath: /policies}]
      extraArgs: {audit-policy-file: /policies/audit.yaml, audit-log-path: /policies-log}
    controllerManager: {extraArgs: {bind-address: 0.0.0.0}}
    scheduler: {extraArgs: [{name: bind-address, value: 0.0.0.0}]}
    etcd: {local: {extraArgs: {quota-backend-bytes: "1000000000"}}}
- role: worker
  kubeadmConfigPatches:
  - |
    kind: JoinConfiguration
    nodeRegistration:
      taints: [{key: a, effect: NoExecute}]
      kubeletExtraArgs: {register-with-taints: "b=c:NoSchedule"}
`, Flags{})
	must(t, err)
	expectCluster(t, r.Cluster, `
name: old
api: {address: 127.0.0.2, port: 6443, extraNames: [k8s.example]}
network: {pods: 10.244.0.0/16, services: 10.96.0.0/12, domain: old.test, dnsSearch: [corp.example], customCNI: true}
disabled: [kube-proxy]
nodeDefaults:
  kubeletArgs: [--max-pods=50, "--eviction-hard=memory.available<5%,nodefs.available<0%", "--allowed-unsafe-sysctls=net.*,kernel.msg*"]
nodes:
- name: control-plane
  role: control-plane
  labels: {ingress-ready: "true", zone: a}
  mounts: [{hostPath: $PWD/conf, nodePath: /etc/conf, readOnly: true}]
- {name: worker-1, role: worker, labels: {tier: web}, kubeletArgs: [--v=2]}
- {name: worker-2, role: worker, kubeletArgs: [--v=2], taints: [{key: a, effect: NoExecute}, {key: b, value: c, effect: NoSchedule}]}
ports:
- {address: 0.0.0.0, hostPort: 5353, nodePort: 53, protocol: udp, node: worker-1}
- {address: 127.0.0.1, hostPort: 8080, nodePort: 80, protocol: tcp}
registries:
- {host: docker.io, mirrors: ["https://mirror.example"]}
- {host: mirror.example, caFile: $PWD/conf/ca.pem}
kubernetes:
  featureGates: {Alpha: true}
  runtimeConfig: {api/alpha: false}
  apiServerArgs: [--audit-policy-file=/etc/conf/audit.yaml, --audit-log-path=/policies-log]
  controllerManagerArgs: [--bind-address=0.0.0.0]
  schedulerArgs: [--bind-address=0.0.0.0]
  etcdArgs: [--quota-backend-bytes=1000000000]
`)
	if len(r.Warnings) > 0 || !r.ScheduleOnControlPlane {
		t.Errorf("warnings: %q; pods on the control plane: %t", r.Warnings, r.ScheduleOnControlPlane)
	}
}

func TestKindRefusals(t *testing.T) {
	expectErrors(t, map[string]string{
		kindHeader + "nodes:" + strings.Repeat("\n- role: control-plane", 8):             "1 to 7 control planes",
		kindHeader + "nodes:\n- role: worker":                                            "add a node with `role: control-plane`",
		kindHeader + "nodes:\n- role: master":                                            `not "master"`,
		kindHeader + "networking:\n  ipFamily: dual":                                     "c.yaml:4: networking.ipFamily: \"dual\" is not supported",
		kindHeader + "networking:\n  apiServerPort: 70000":                               "c.yaml:4: networking.apiServerPort",
		kindHeader + "nodes:\n- extraPortMapping: []":                                    `c.yaml:4: nodes[0].extraPortMapping: unknown key; did you mean "extraPortMappings"?`,
		kindHeader + "nodes:\n- extraPortMappings: [{containerPort: 1, protocol: SCTP}]": `"SCTP" is not supported`,
		kindHeader + "nodes:\n- extraMounts: [{hostPath: /tmp}]":                         "both hostPath and containerPath",
		kindHeader + "kubeadmConfigPatches:\n- |\n  kind: A\n  b: c: d":                  "c.yaml:6: kubeadmConfigPatches[0]: not valid YAML",
		kindHeader + "containerdConfigPatches:\n- |\n  a = 1\n  [b":                      "c.yaml:6: containerdConfigPatches[0]",
		"kind: Cluster\napiVersion: kind.sigs.k8s.io/v1alpha3":                           "kind.x-k8s.io/v1alpha4, not",
	})
}

func TestNothingOfKindsIsDroppedSilently(t *testing.T) {
	const kubeadm, containerd = "kubeadmConfigPatches:\n- |\n  ", "containerdConfigPatches:\n- |\n  "
	const registry = `plugins."io.containerd.grpc.v1.cri".registry`
	for text, want := range map[string]string{
		"nodes:\n- image: own/node:v1.30.0\n- {role: worker, image: 'own/node:v1.30.0'}":   `c.yaml:4: nodes[0].image: "own/node:v1.30.0" is not used`,
		"networking: {kubeProxyMode: ipvs}":                                                "nftables mode, not ipvs",
		"nodes: [{extraPortMappings: [{containerPort: 80, hostPort: 80}]}]":                "127.0.0.1 only",
		"nodes: [{extraMounts: [{hostPath: ., containerPath: /a, propagation: None}]}]":    "always spread",
		"nodes: [{extraMounts: [{hostPath: ., containerPath: /a, selinuxRelabel: true}]}]": "does not relabel",
		"nodes: [{kubeadmConfigPatches: ['kind: JoinConfiguration']}]":                     "does nothing on control-plane",
		kubeadm + "kind: ClusterConfiguration\n  etcd:\n    local:\n      dataDir: /tmp":   "c.yaml:8: kubeadmConfigPatches[0].etcd.local.dataDir: ignored",
		kubeadm + "kind: ClusterConfiguration\n  apiServer: {extraArg: {a: b}}":            `did you mean "extraArgs"?`,
		kubeadm + "kind: KubeletConfiguration\n  cgroupDriver: systemd":                    "cgroupDriver: ignored",
		kubeadm + "kind: InitConfiguration\n  skipPhases: [preflight]":                     `no phase "preflight"`,
		kubeadm + "kind: Other": `no patch of kind "Other"`,
		"kubeadmConfigPatchesJSON6902: [{kind: InitConfiguration, patch: '[{op: remove, path: /a}]'}]": `cannot "remove" "/a"`,
		"containerdConfigPatchesJSON6902: ['[]']":                                                      "ignored",
		containerd + "[plugins.\"io.containerd.grpc.v1.cri\".containerd]\n  snapshotter = 'zfs'":       `c.yaml:5: containerdConfigPatches[0]: "plugins.io.containerd.grpc.v1.cri.containerd" is ignored`,
		containerd + "[" + registry + "]\n  config_path = '/etc/containerd/certs.d'":                   "config_path is ignored",
		containerd + "[" + registry + ".configs.a.auth]\n  password = 'secret'":                        "docker login",
		containerd + "[" + registry + ".mirrors.'localhost:5001']\n  endpoint = ['http://reg:5000']":   "Docker container's name",
	} {
		r, err := load(t, kindHeader+text, Flags{})
		if err != nil {
			t.Errorf("%s\n%v", text, err)
		} else if len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], want) || strings.Contains(r.Warnings[0], "secret") {
			t.Errorf("%s\ngot  %q\nwant %s", text, r.Warnings, want)
		}
	}
}

func TestKindsDefaultsForPortsAndFolders(t *testing.T) {
	r, err := load(t, kindHeader+`nodes:
- extraPortMappings: [{containerPort: 80}, {containerPort: 81, hostPort: -1}, {containerPort: 82, protocol: UDP}]
  extraMounts: [{hostPath: new/folder, containerPath: /data}]`, Flags{})
	must(t, err)
	if len(r.Cluster.Ports) != 3 || slices.ContainsFunc(r.Cluster.Ports, func(p spec.Port) bool { return p.HostPort < 1024 }) {
		t.Errorf("ports: %+v", r.Cluster.Ports)
	}
	if err := r.MakeMissingFolders(); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat("new/folder"); err != nil || !info.IsDir() {
		t.Errorf("the missing folder was not made: %v", err)
	}
}
