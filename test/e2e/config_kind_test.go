package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"raftup.dev/raftup/test/harness"
)

func TestKindFileTakesEffect(t *testing.T) {
	t.Parallel()
	dir := configFolder(t, map[string]string{"page": "shared page", "policy.yaml": configAuditPolicy})
	name, webPort := harness.NewName(t), harness.FreePort(t)
	file := `---
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: overridden
networking: {podSubnet: 10.60.0.0/16, serviceSubnet: 10.96.0.0/12, kubeProxyMode: ipvs}
containerdConfigPatches:
- |-
  [plugins."io.containerd.grpc.v1.cri".registry.mirrors."mirrored.example"]
    endpoint = ["` + configMirror(t) + `"]
kubeadmConfigPatches:
- |
  kind: KubeletConfiguration
  allowedUnsafeSysctls: [net.core.somaxconn]
  containerLogMaxFiles: 3
  containerLogMaxSize: 5Mi
  cpuManagerPolicy: none
  evictionHard: {memory.available: 7Mi, nodefs.available: 0%}
  featureGates: {APIResponseCompression: false}
  imageGCHighThresholdPercent: 100
  imageGCLowThresholdPercent: 99
  kubeReserved: {memory: 9Mi}
  logging: {verbosity: 1}
  maxPods: 42
  nodeStatusUpdateFrequency: 5s
  podPidsLimit: 999
  registryBurst: 7
  registryPullQPS: 6
  seccompDefault: true
  serializeImagePulls: true
  syncFrequency: 30s
  systemReserved: {memory: 8Mi}
  topologyManagerPolicy: best-effort
  ---
  kind: KubeProxyConfiguration
  metricsBindAddress: 0.0.0.0
  nodePortAddresses: [primary]
nodes:
- role: control-plane
  image: own/node:v1.30.0
  extraMounts: [{hostPath: ., containerPath: /etc/kubernetes/policies}]
  kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    apiServer:
      certSANs: [api.example]
      extraArgs: {audit-policy-file: /policies/policy.yaml, audit-log-path: /policies/audit.log}
      extraVolumes: [{name: policies, hostPath: /etc/kubernetes/policies, mountPath: /policies}]
- role: worker
  labels: {tier: web}
  extraMounts: [{hostPath: ., containerPath: /shared, readOnly: true}]
  extraPortMappings: [{containerPort: 80, hostPort: ` + webPort + `}]
  kubeadmConfigPatches:
  - |
    kind: JoinConfiguration
    nodeRegistration:
      kubeletExtraArgs: {node-labels: "ingress-ready=true"}
`
	create := harness.Command("create", "--config", "-", "--name", name)
	create.Dir, create.Stdin = dir, strings.NewReader("\uFEFF"+strings.ReplaceAll(file, "\n", "\r\n"))
	result := harness.Run(create)
	result.OK(t)
	for _, warning := range []string{"standard input:5: networking.kubeProxyMode", `"own/node:v1.30.0" is not used`} {
		harness.Must(t, harness.Contains(result.Stderr, warning))
	}
	c := harness.Attach(t, name)
	configExpect(t, c, map[string]string{
		"get nodes -l=tier=web,ingress-ready=true -o=jsonpath={..metadata.name},{..podCIDR}": "worker-1,10.60.0.128/25",
		"get node control-plane -o=jsonpath={.spec.taints[*].key}":                           "node-role.kubernetes.io/control-plane",
		"get servicecidr kubernetes --tls-server-name=api.example":                           "10.96.0.0/12",
		"get --raw=/api/v1/nodes/worker-1:10250/proxy/metrics":                               `name="APIResponseCompression",stage="BETA"} 0`,
	})
	kubelet := c.Kubectl("get", "--raw=/api/v1/nodes/worker-1/proxy/configz").OK(t)
	for setting := range strings.FieldsSeq(`"allowedUnsafeSysctls":["net.core.somaxconn"] "containerLogMaxFiles":3 "containerLogMaxSize":"5Mi"
		"evictionHard":{"memory.available":"7Mi","nodefs.available":"0%"} "imageGCLowThresholdPercent":99 "kubeReserved":{"memory":"9Mi"}
		"verbosity":1 "maxPods":42 "nodeStatusUpdateFrequency":"5s" "podPidsLimit":999 "registryBurst":7 "registryPullQPS":6
		"serializeImagePulls":true "syncFrequency":"30s" "systemReserved":{"memory":"8Mi"} "topologyManagerPolicy":"best-effort"`) {
		harness.Must(t, harness.Contains(kubelet, setting))
	}
	if info, err := os.Stat(filepath.Join(dir, "audit.log")); err != nil || info.Size() == 0 {
		t.Errorf("there is no audit log: %v", err)
	}
	pod := configServer(t, c, "worker-1")
	configAwaitPage(t, "http://127.0.0.1:"+webPort+"/page", "shared page")
	c.AwaitOutput(t, pod, "grep Seccomp: /proc/1/status", "2")
	c.AwaitOutput(t, pod, "wget -qO- http://"+pod.Status.HostIP+":10249/proxyMode", "nftables")
}
