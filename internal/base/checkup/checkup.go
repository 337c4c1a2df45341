// Package checkup holds the results of checking a machine.
package checkup

import (
	"errors"
	"fmt"
	"strings"
)

// Verdict is the outcome of one check.
type Verdict string

// A warning does not stop create.
const (
	OK      Verdict = "ok"
	Warning Verdict = "warning"
	Failed  Verdict = "failed"
)

// Finding is the result of one check. Unless it is OK, it has a Fix.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Fix     string  `json:"fix,omitempty"`
	// Command is the shell command that Fix names, if running it is all that it takes.
	Command string `json:"command,omitempty"`
}

// Judge makes the finding of a check that has failed if there is a problem.
func Judge(check, fine string, problem error, fix string) Finding {
	if problem != nil {
		return Finding{Check: check, Verdict: Failed, Detail: problem.Error(), Fix: fix}
	}
	return Finding{Check: check, Verdict: OK, Detail: fine}
}

// Err describes the failures among the findings, if there are any.
func Err(findings []Finding) error {
	var lines []string
	for _, finding := range findings {
		if finding.Verdict == Failed {
			lines = append(lines, fmt.Sprintf("  %s: %s\n    fix: %s", finding.Check, finding.Detail, finding.Fix))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return errors.New("this machine is not ready:\n" + strings.Join(lines, "\n"))
}
