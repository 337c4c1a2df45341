package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/revocation"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

func TestRemovedSandboxIsRevoked(t *testing.T) {
	t.Parallel()
	// The user's own authorizer lets everybody do everything, and even that is no way in for the revoked.
	dir := t.TempDir()
	config := filepath.Join(dir, "kind.yaml")
	harness.Must(t, os.WriteFile(filepath.Join(dir, "authorizers.yaml"), []byte(`{"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AuthorizationConfiguration",
		"authorizers": [{"type": "Node", "name": "node"}, {"type": "RBAC", "name": "rbac"}, {"type": "AlwaysAllow", "name": "alwaysallow"}]}`), 0o644))
	harness.Must(t, os.WriteFile(config, []byte(`{"kind": "Cluster", "apiVersion": "kind.x-k8s.io/v1alpha4", "kubeadmConfigPatches":
		["kind: ClusterConfiguration\napiServer: {extraArgs: {authorization-config: /etc/own/authorizers.yaml}}"]}`), 0o644))
	c := harness.Create(t, "--config", config, "--mount", dir+":/etc/own:ro", "--workers", "1", "--disable", "operator,metrics-server")
	awaitHost := func() {
		harness.Eventually(t, "the Host", func() error { return c.Kubectl("get", "host", "worker-1").Err() })
	}
	awaitHost()
	first := copyCredentials(t, c, "worker-1", credentialsOf(c, "worker-1"))
	renewed, err := first.renew(t)
	harness.Must(t, err)
	first.require(t, http.StatusOK, identity.ForProxy, first.url(t, nodefs.APIPort, "/api/v1/secrets"))
	requireRevoked := func(t *testing.T) {
		t.Helper()
		first.requireEverywhere(t, http.StatusForbidden)
		renewed.requireEverywhere(t, http.StatusForbidden)
	}
	host := c.Kubectl("get", "host", "worker-1", "-o", `jsonpath={"{"}"apiVersion": "raftup.dev/v1", "kind": "Host", "metadata": {"{"}"name": "worker-1"}, "spec": {.spec}}`).OK(t)
	var heir *copiedCredentials

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"a deleted Host revokes nothing, and is made again", func(t *testing.T) {
			c.Kubectl("delete", "host", "worker-1").OK(t)
			first.requireEverywhere(t, http.StatusOK)
			renewed.requireEverywhere(t, http.StatusOK)
			awaitHost()
			_, err := first.renew(t)
			harness.Must(t, err)
		}},
		{"removal", func(step *testing.T) {
			c.Raftup("node", "remove", "worker-1").OK(step)
			requireRevoked(step)
			first.require(step, http.StatusForbidden, identity.ForKubelet, first.url(step, nodefs.KubeletPort, "/pods"))
			c.Apply("default", host).OK(step)
			first.requireNoRenewal(step)
			c.Kubectl("delete", "host", "worker-1").OK(step)
		}},
		{"the next holder of the name", func(step *testing.T) {
			harness.Must(step, harness.Contains(c.Raftup("node", "add").OK(step), "worker-1"))
			heir = copyCredentials(t, c, "worker-1", credentialsOf(c, "worker-1"))
			heir.requireEverywhere(step, http.StatusOK)
			heir.require(step, http.StatusOK, identity.ForKubelet, heir.url(step, nodefs.KubeletPort, "/pods"))
			requireRevoked(step)
		}},
		{"a change of key", func(step *testing.T) {
			c.Raftup("node", "stop", "worker-1").OK(step)
			harness.Must(step, os.Remove(credentialsOf(c, "worker-1").NodeKeyFile()))
			c.Raftup("node", "start", "worker-1").OK(step)
			heir.requireEverywhere(step, http.StatusForbidden)
			heir.requireNoRenewal(step)
			heir = copyCredentials(t, c, "worker-1", credentialsOf(c, "worker-1"))
			heir.requireEverywhere(step, http.StatusOK)
		}},
		{"a clone starts with an empty list", func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "origin.tar.zst")
			c.Raftup("snapshot", "save", "--file", file).OK(t)
			clone := harness.Create(t, "--from", file, "--mount", dir+":/etc/own:ro")
			list, err := revocation.Load(identity.AuthorityDir(clone.Folder.AuthorityDir()))
			if err != nil || list.Condition() != "" || len(list.Members) != 2 {
				t.Errorf("the clone's list is %+v, %v", list, err)
			}
			requireRevoked(t)
		}},
		{"restarts, with the list and with a damaged one", func(t *testing.T) {
			for _, damaged := range []bool{false, true} {
				c.Raftup("stop").OK(t)
				if damaged {
					harness.Must(t, os.WriteFile(revocation.File(identity.AuthorityDir(c.Folder.AuthorityDir())), []byte("{"), 0o600))
				}
				c.Raftup("start").OK(t)
				first.hangUp()
				renewed.hangUp()
				heir.hangUp()
				requireRevoked(t)
				heir.requireEverywhere(t, http.StatusOK)
			}
		}},
	} {
		t.Run(step.name, step.run)
	}
}
