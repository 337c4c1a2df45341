package podstop

import (
	"context"
	"os"
	"time"

	"raftup.dev/raftup/internal/state/nodefs"
)

// Nodes that stop together keep their system pods and programs until the
// ordinary pods of all have ended. The files are empty, so a full disk is no obstacle.
const (
	holdFile = nodefs.RecordsDir + "/hold"
	heldFile = nodefs.RecordsDir + "/held"
)

// HoldInterval is how often either side looks at a hold.
const HoldInterval = 5 * time.Millisecond

// Hold makes the node's next End wait for Release once its ordinary pods have ended.
func Hold(node nodefs.Root) error {
	if err := node.RefuseLinks(holdFile); err != nil {
		return err
	}
	return os.WriteFile(node.Path(holdFile), nil, 0o600)
}

// Busy reports whether a node that is held still has ordinary pods to end.
func Busy(node nodefs.Root) bool {
	return exists(node.Path(holdFile)) && !exists(node.Path(heldFile))
}

// Release lets a node finish.
func Release(node nodefs.Root) {
	if node.RefuseLinks(nodefs.RecordsDir) == nil {
		// Either may be missing.
		_, _ = os.Remove(node.Path(holdFile)), os.Remove(node.Path(heldFile))
	}
}

func awaitRelease(ctx context.Context) {
	_ = os.Rename(holdFile, heldFile) // There is none on a node that stops alone.
	for exists(heldFile) && ctx.Err() == nil {
		time.Sleep(HoldInterval)
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
