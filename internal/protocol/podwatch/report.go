// Package podwatch carries the names of the pods that a stopping node still has, from the node to the command
// that waits. They go through a file, since a stop has to work while the keeper does not.
package podwatch

import (
	"encoding/json"
	"os"
	"time"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/nodefs"
)

// Pod is one that still runs on a node that is stopping.
type Pod struct {
	// Name begins with the namespace.
	Name string `json:"name"`
	// Until is the end of its grace period, or zero while that has not begun.
	Until time.Time `json:"until,omitzero"`
}

const (
	reportFile   = nodefs.RecordsDir + "/ending-pods.json"
	reportFormat = 1
)

type report struct {
	FormatVersion int   `json:"formatVersion"`
	Pods          []Pod `json:"pods"`
}

// Left returns the pods that still run on a node, and whether it has begun to end them.
func Left(node nodefs.Root) (pods []Pod, begun bool) {
	found, err := disk.ReadJSON[report](node.Path(reportFile), reportFormat)
	if err != nil {
		return nil, false
	}
	return found.Pods, true
}

// Report neither waits for the disk nor minds a full one: the report only serves to show progress.
func Report(pods []Pod) {
	const partial = reportFile + ".partial"
	if data, err := json.Marshal(report{reportFormat, pods}); err == nil && os.WriteFile(partial, data, 0o600) == nil {
		_ = os.Rename(partial, reportFile)
	}
}

// ClearReport says that this node is not stopping.
func ClearReport() { _ = os.Remove(reportFile) } // There may be none.
