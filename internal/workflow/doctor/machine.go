package doctor

import (
	"slices"

	"raftup.dev/raftup/internal/base/checkup"
	"raftup.dev/raftup/internal/state/nodefs"
)

// ExamineMachine runs the checks for a machine that is to be one node.
func ExamineMachine() []checkup.Finding {
	return slices.DeleteFunc(Examine(Needs{StateDir: nodefs.StateDir, Nodes: 1, fixedPlace: true}), func(finding checkup.Finding) bool {
		return finding.Check == "neighbour table"
	})
}
