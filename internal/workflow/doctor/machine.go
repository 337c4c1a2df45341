package doctor

import (
	"slices"
	"strings"
)

// ExamineMachine runs the checks for a machine that is to be one node, whose state has a fixed place.
func ExamineMachine(stateDir string) []Finding {
	findings := slices.DeleteFunc(Examine(Needs{StateDir: stateDir, Nodes: 1}), func(finding Finding) bool {
		return finding.Check == "neighbour table"
	})
	for i := range findings {
		findings[i].Fix = strings.ReplaceAll(findings[i].Fix, moveState, "mount an ext4, XFS or btrfs filesystem at "+stateDir)
	}
	return findings
}

// Judge makes the finding of a check that has failed if there is a problem.
func Judge(check, fine string, problem error, fix string) Finding {
	finding := ok("%s", fine)
	if problem != nil {
		finding = failed(problem, fix)
	}
	finding.Check = check
	return finding
}
