package results

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2/types"
)

// Follow reads Ginkgo's verbose output to its end, and tells of each of the specs as it ends. Ginkgo
// writes its report only at the very end, so this is what a run that is killed leaves to resume from.
func Follow(output io.Reader, specs []string, ended func(spec string, outcome Outcome)) error {
	verdictLine := regexp.MustCompile(`^• (\[[A-Z]+\] )?\[[0-9.]+ seconds\]$`)
	// A title has labels at its end, and may name the step that failed.
	additions := regexp.MustCompile(`\[(It|(Just)?(Before|After)Each|DeferCleanup \(Each\))\] | \[[^][]*\]$`)
	var spec, verdict string
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		// With one process the title comes before the verdict, and with several after it.
		switch line = strings.TrimSuffix(line, "\n"); {
		case line == strings.Repeat("-", 30):
			spec, verdict = "", ""
		case verdictLine.MatchString(line):
			verdict = line
		case strings.HasPrefix(line, "["):
			if title := additions.ReplaceAllString(line, ""); slices.Contains(specs, title) {
				spec = title
			}
		}
		if spec != "" && verdict != "" {
			outcome := Outcome{Passed: verdictLine.FindStringSubmatch(verdict)[1] == ""}
			if !outcome.Passed {
				outcome.Failure = verdict
			}
			ended(spec, outcome)
			spec, verdict = "", ""
		}
	}
}

// ReadReport returns the outcomes of those specs that have one in Ginkgo's JSON report.
func ReadReport(path string, specs []string) (map[string]Outcome, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var reports []types.Report
	if err := json.Unmarshal(data, &reports); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	outcomes := map[string]Outcome{}
	for _, report := range reports {
		for _, spec := range report.SpecReports {
			// A spec that the suite never reached has no attempt, unlike one that skipped itself.
			if spec.NumAttempts == 0 || !slices.Contains(specs, spec.FullText()) {
				continue
			}
			outcome := Outcome{Passed: spec.State == types.SpecStatePassed, Seconds: spec.RunTime.Seconds()}
			if !outcome.Passed {
				outcome.Failure = fmt.Sprintf("%s at %s: %s", spec.State, spec.Failure.Location, spec.Failure.Message)
			}
			outcomes[spec.FullText()] = outcome
		}
	}
	return outcomes, nil
}
