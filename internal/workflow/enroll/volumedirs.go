package enroll

import (
	"context"
	"fmt"
	"slices"

	"github.com/kballard/go-shellquote"

	"raftup.dev/raftup/internal/base/checkup"
)

// checkVolumeDirs makes no folder, since one that is missing may be on a disk that is not mounted.
func (j *job) checkVolumeDirs(ctx context.Context) (findings []checkup.Finding, err error) {
	dirs := j.machine.VolumeDirs
	if len(dirs) == 0 {
		return nil, nil
	}
	answers, err := j.session.conn.Run(ctx, "for dir in "+shellquote.Join(dirs...)+`; do if [ -d "$dir" ]; then echo yes; else echo no; fi; done`)
	if err != nil {
		return nil, fmt.Errorf("look for its volume folders: %w", err)
	}
	for i, dir := range dirs {
		finding := checkup.Finding{Check: "volume folder", Verdict: checkup.OK, Detail: dir}
		if i >= len(answers) || answers[i] != "yes" {
			finding.Detail, finding.Fix = dir+" is not a folder on the machine", "mount its disk, or make it with `mkdir -p`"
			// A disk of an earlier enrolment may have died, which must not keep the machine out.
			if finding.Verdict = checkup.Warning; slices.Contains(j.request.VolumeDirs, dir) {
				finding.Verdict = checkup.Failed
			}
		}
		findings = append(findings, finding)
	}
	return findings, nil
}
