// Package results keeps what became of each spec over the runs of a suite, so
// that a run can be resumed and the whole reported.
package results

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"raftup.dev/raftup/internal/linux/disk"
)

const formatVersion = 1

// Results are the runs so far, oldest first. A spec's last outcome counts.
type Results struct {
	Version int   `json:"version"`
	Runs    []Run `json:"runs"`
}

// Run is one start of the suite.
type Run struct {
	Began time.Time `json:"began"`
	// Executable is the start of the SHA-256 of the raftup under test.
	Executable string             `json:"executable"`
	Outcomes   map[string]Outcome `json:"outcomes"`
}

// Outcome is how a spec ended. A spec that skips itself has not passed.
type Outcome struct {
	Passed  bool    `json:"passed"`
	Seconds float64 `json:"seconds,omitempty"`
	Failure string  `json:"failure,omitempty"`
}

// New returns results without runs.
func New() *Results { return &Results{Version: formatVersion} }

// Load reads what Save wrote. A missing file holds no runs.
func Load(path string) (*Results, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return New(), nil
	}
	var results Results
	if err == nil {
		err = json.Unmarshal(data, &results)
	}
	if err == nil && results.Version != formatVersion {
		err = fmt.Errorf("its format is %d and not %d", results.Version, formatVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot resume from %s, so remove it or start afresh: %w", path, err)
	}
	return &results, nil
}

// Save replaces the file atomically, so a run may be killed at any moment.
func (r *Results) Save(path string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return disk.WriteFile(path, data, 0o644)
}

// Begin adds a run, to which Record then adds.
func (r *Results) Begin(began time.Time, executable string) {
	r.Runs = append(r.Runs, Run{Began: began, Executable: executable, Outcomes: map[string]Outcome{}})
}

// Record sets a spec's outcome in the latest run.
func (r *Results) Record(spec string, outcome Outcome) {
	r.Runs[len(r.Runs)-1].Outcomes[spec] = outcome
}

// attempts are a spec's outcomes, oldest first.
func (r *Results) attempts(spec string) (outcomes []Outcome) {
	for _, run := range r.Runs {
		if outcome, ran := run.Outcomes[spec]; ran {
			outcomes = append(outcomes, outcome)
		}
	}
	return outcomes
}

// Remaining are those of the specs that have failed or not yet run.
func (r *Results) Remaining(specs []string) []string {
	return slices.DeleteFunc(slices.Clone(specs), func(spec string) bool {
		attempts := r.attempts(spec)
		return len(attempts) > 0 && attempts[len(attempts)-1].Passed
	})
}

// Summary counts the specs, and names each that did not pass at its first attempt.
func (r *Results) Summary(specs []string) string {
	var summary strings.Builder
	fmt.Fprintf(&summary, "%d of %d specs passed.\n", len(specs)-len(r.Remaining(specs)), len(specs))
	for _, run := range r.Runs {
		fmt.Fprintf(&summary, "The run of %s, with executable %s, finished %d.\n", run.Began.Format(time.DateTime), run.Executable, len(run.Outcomes))
	}
	for _, spec := range specs {
		switch attempts := r.attempts(spec); {
		case len(attempts) == 0:
			fmt.Fprintf(&summary, "Not run: %s\n", spec)
		case !attempts[len(attempts)-1].Passed:
			fmt.Fprintf(&summary, "Failed: %s\n", spec)
		case len(attempts) > 1:
			fmt.Fprintf(&summary, "Passed at attempt %d: %s\n", len(attempts), spec)
		}
	}
	return summary.String()
}
