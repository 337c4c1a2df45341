package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/test/harness"
)

// TestOwnNetworkPlugin installs a plugin as real ones are: a DaemonSet copies
// the program and its configuration onto the node.
func TestOwnNetworkPlugin(t *testing.T) {
	t.Parallel()
	busybox, err := exec.LookPath("busybox")
	harness.Must(t, err)
	dir := configFolder(t, map[string]string{"cni.yaml": `
apiVersion: v1
kind: ConfigMap
metadata: {name: plugin}
data:
  config: '{"cniVersion": "1.0.0", "name": "own", "plugins": [{"type": "own-ptp", "mtu": 1234,
    "ipam": {"type": "host-local", "subnet": "10.70.0.0/25", "routes": [{"dst": "0.0.0.0/0"}]}}]}'
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: plugin}
spec:
  selector: {matchLabels: {app: plugin}}
  template:
    metadata: {labels: {app: plugin}}
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      volumes: [{name: opt, hostPath: {path: /opt}}, {name: config, hostPath: {path: /etc/cni/net.d}}]
      containers:
      - name: install
        image: raftup.local/pause:1
        securityContext: {runAsUser: 0}
        envFrom: [{configMapRef: {name: plugin}}]
        volumeMounts: [{name: opt, mountPath: /opt}, {name: config, mountPath: /config}]
        command: [/opt/busybox, sh, -c, '/opt/busybox cp /opt/raftup/bin/ptp /opt/cni/bin/own-ptp && echo "$config" >/config/own.conflist && exec /pause']
`})
	c := harness.Create(t, "--config", configFile(t, "network: {pods: 10.70.0.0/24}"), "--cni", filepath.Join(dir, "cni.yaml"),
		"--mount", busybox+":/opt/busybox:ro", "--disable", "operator,metrics-server", "--timeout", "150s")
	pod := c.RunPod(t, harness.Pod("default", "client", "", harness.Idle))
	c.AwaitOutput(t, pod, "cat /sys/class/net/eth0/mtu", "1234")
	c.AwaitOutput(t, pod, "nslookup kubernetes.default.svc.cluster.local", c.Spec(t).Network.APIService().String()+"\n")
}

func TestBareClusterWithMounts(t *testing.T) {
	t.Parallel()
	dir := configFolder(t, map[string]string{"ca": "corporate "})
	c := harness.Create(t, "--cni", "none", "--disable", "coredns,kube-proxy,load-balancer,metrics-server,operator",
		// These lie in folders that the node has from the host, read-only.
		"--mount", dir+"/ca:/etc/ssl/certs/raftup-a.pem", "--mount", dir+"/ca:/etc/ssl/certs/raftup-b.pem", "--mount", dir+":/usr/raftup-test/app")
	if got := c.Shell("control-plane", "cat /etc/ssl/certs/raftup-?.pem /usr/raftup-test/app/ca; test -w /usr/local -a ! -w /usr -a ! -w /usr/bin").OK(t); got != "corporate corporate corporate" {
		t.Errorf("the mounts hold %q", got)
	}
	configExpect(t, c, map[string]string{"get nodes": "NotReady", "get nodes -o=jsonpath={..podCIDR}": "/25"})
	deployments, err := c.Client.AppsV1().Deployments("").List(t.Context(), metav1.ListOptions{})
	if err != nil || len(deployments.Items) > 0 || c.Folder.Node("control-plane").Program("kube-proxy").Running() {
		t.Errorf("an add-on runs: %v, %v", deployments, err)
	}
}
