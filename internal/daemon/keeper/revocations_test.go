package keeper

import (
	"crypto/x509"
	"os"
	"testing"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/auth/revocation"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/state/spec"
)

// prepare does what a boot does to a node's files, and returns its kube-proxy's certificate.
func (k *keeper) prepare(t *testing.T, node spec.Node) *x509.Certificate {
	t.Helper()
	must(t, k.writeNodeFiles(t.Context(), component.NodeOf(k.cluster(), node)))
	credentials, err := k.credentials(node.Name)
	must(t, err)
	pair, err := pki.LoadPair(credentials.Pair(identity.ForProxy))
	must(t, err)
	return pair.Leaf
}

func TestWhatRevokesASandbox(t *testing.T) {
	leave := func(_ *testing.T, k *keeper) {
		k.cluster().Nodes = k.cluster().Nodes[:1]
		k.record.Store(new(k.Record().With(k.cluster())))
	}
	loseList := func(t *testing.T, k *keeper) { must(t, os.Remove(revocation.File(k.keys()))) }
	for name, c := range map[string]struct {
		change  func(*testing.T, *keeper)
		revoked bool
	}{
		"a stop":      {func(_ *testing.T, k *keeper) { k.worker().Stopped = true }, false},
		"a lost list": {loseList, false},
		"its removal": {leave, true},
		"a new key": {func(t *testing.T, k *keeper) {
			credentials, err := k.credentials("worker-1")
			must(t, err)
			must(t, os.Remove(credentials.NodeKeyFile()))
		}, true},
		"its removal, and then a lost list": {func(t *testing.T, k *keeper) {
			leave(t, k)
			must(t, k.steward.UpdateRevocations(t.Context()))
			loseList(t, k)
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			k := newKeeper(t)
			controlPlane, worker := k.prepare(t, k.cluster().ControlPlane()), k.prepare(t, *k.worker())
			c.change(t, k)
			must(t, k.openRecord(t.Context()))
			stored, err := revocation.Load(k.keys())
			must(t, err)
			if stored.Refuses(worker) != c.revoked || stored.Refuses(controlPlane) {
				t.Errorf("the worker is refused: %t; the control plane: %t", stored.Refuses(worker), stored.Refuses(controlPlane))
			}
		})
	}
}
