package conformance

import (
	"flag"
	"path/filepath"
	"strings"
	"testing"

	"raftup.dev/raftup/test/conformance/standin"
	"raftup.dev/raftup/test/harness"
)

var skip = flag.String("skip", "", "leave out the storage specs that match this regular expression")

// leftOut matches the specs that cannot run here. Disruptive ones restart the kubelet
// over SSH, the features are snapshots, Windows and the like, and the one for
// data sources deploys a volume populator from a registry.
const leftOut = `\[Disruptive\]|\[Feature:|with any volume data source`

// TestStorage runs the External Storage suite for each built-in class.
func TestStorage(t *testing.T) {
	cluster := clusterWith(t, standin.Basic())
	cluster.Raftup("volume", "create", "operator-is-up").OK(t)
	for _, class := range []string{"standard", "sized"} {
		t.Run(class, func(t *testing.T) {
			definition, err := filepath.Abs("storage-" + class + ".yaml")
			harness.Must(t, err)
			harness.Must(t, ginkgo(t, cluster,
				[]string{"--focus=External Storage.*" + *focus, "--skip=" + strings.TrimSuffix(leftOut+"|"+*skip, "|")},
				[]string{"-storage.testdriver=" + definition},
			).Run())
		})
	}
}
