package tools

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"raftup.dev/raftup/test/harness"
)

// withOwnPrometheus runs conda-forge's Prometheus in place of the image, which the tests cannot pull. Debian's cannot find Nodes.
const withOwnPrometheus = `
spec:
  template:
    spec:
      containers:
        - name: prometheus
          image: ` + harness.Busybox + `
          command: [/tools/prometheus, --config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/tmp/data]
          volumeMounts: [{name: tools, mountPath: /tools}]
      volumes: [{name: tools, hostPath: {path: /tools}}]
`

func TestPrometheusRecipe(t *testing.T) {
	example := filepath.Join(harness.Root(), "examples/prometheus")
	c := harness.Create(t, "--config", example+"/cluster.yaml", "--workers", "1", "--mount", harness.Root()+"/bin/tools/bin:/tools:ro")
	c.LoadBusybox(t)
	c.Kubectl("apply", "-f", example+"/prometheus.yaml").OK(t)
	c.Kubectl("patch", "deployment", "prometheus", "--patch", withOwnPrometheus).OK(t)
	harness.Eventually(t, "every target to be up", func() error {
		targets := c.Kubectl("exec", "deployment/prometheus", "--", "wget", "-qO-", "http://127.0.0.1:9090/api/v1/targets")
		if up := strings.Count(targets.Stdout, `"health":"up"`); up != 5 {
			return fmt.Errorf("%d of three programs and two kube-proxies are up: %s", up, targets)
		}
		return nil
	})
}
