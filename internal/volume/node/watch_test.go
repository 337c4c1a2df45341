package node

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume/local"
)

func TestAVolumeWithoutARecordIsLookedForAgain(t *testing.T) {
	volumes, err := local.Open(local.Config{StateDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer volumes.Close()
	r := &reconciler{node: &advertiser{name: "here"}, volumes: volumes}
	r.placed = r.newInformer().GetIndexer()
	if err := r.placed.Add(&v1.HostVolume{ObjectMeta: metav1.ObjectMeta{Name: "data", UID: "lost"}}); err != nil {
		t.Fatal(err)
	}
	if got := r.known(); !slices.Equal(got, []string{"lost"}) {
		t.Errorf("it looks at %q", got)
	}
}
