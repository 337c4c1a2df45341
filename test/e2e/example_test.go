package e2e

import (
	"path/filepath"
	"testing"

	"raftup.dev/raftup/test/harness"
)

// TestHelloExample takes the steps of `make up`.
func TestHelloExample(t *testing.T) {
	t.Parallel()
	c := harness.Shared(t)
	namespace := "--namespace=" + c.Namespace(t)
	c.Kubectl(namespace, "apply", "-f", filepath.Join(harness.Root(), "examples", "hello.yaml")).OK(t)
	c.Kubectl(namespace, "rollout", "status", "deployment/hello", "--timeout=2m").OK(t)
	answer := c.Kubectl(namespace, "exec", "deployment/hello", "--", "/hello", "get", "http://hello").OK(t)
	harness.Must(t, harness.Contains(answer, "Hello from hello-"))
	harness.Must(t, harness.Contains(answer, " on worker-"))
}
