package keeper

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/daemon/steward"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o600))
}

// newKeeper returns the keeper of a control plane and a worker. It has their files, and runs nothing.
func newKeeper(t *testing.T) *keeper {
	cluster := &spec.Cluster{
		FormatVersion: spec.FormatVersion, Name: "dev", ID: "0123456789", Release: "release",
		API: spec.API{Address: netip.MustParseAddr("127.0.0.1"), Port: 26443},
		Network: spec.Network{
			Nodes: netip.MustParsePrefix("10.213.0.0/23"), Pods: netip.MustParsePrefix("10.244.0.0/16"),
			Services: netip.MustParsePrefix("10.96.0.0/16"), Domain: spec.DefaultDomain,
		},
		Nodes: []spec.Node{{Name: "control-plane", Role: spec.ControlPlane}, {Name: "worker-1", Role: spec.Worker}},
	}
	must(t, cluster.AssignAddresses())
	k := &keeper{folder: home.Home(t.TempDir()).Cluster(cluster.Name)}
	k.current.Store(cluster)
	k.steward = steward.New(k, k.reach, k.keys(), "")
	must(t, k.folder.Save(cluster))
	must(t, k.keys().Ensure(time.Now()))
	must(t, identity.NewTokenKey()(k.keys()))
	var err error
	k.authority, err = k.keys().Cluster()
	must(t, err)
	must(t, k.openRecord(t.Context()))
	return k
}

func (k *keeper) worker() *spec.Node { return &k.cluster().Nodes[1] }
