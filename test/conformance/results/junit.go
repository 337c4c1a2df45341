package results

import (
	"encoding/xml"
	"fmt"

	"github.com/onsi/ginkgo/v2/reporters"
)

// JUnit reports each spec's last outcome, with its earlier failures as its output.
// A spec that has not run is an error, so that an unfinished run never looks green.
func (r *Results) JUnit(name string, specs []string) ([]byte, error) {
	suite := reporters.JUnitTestSuite{Name: name, Tests: len(specs)}
	if len(r.Runs) > 0 {
		suite.Timestamp = r.Runs[0].Began.Format("2006-01-02T15:04:05")
	}
	for _, spec := range specs {
		test := reporters.JUnitTestCase{Name: spec, Classname: name, Status: "passed"}
		attempts := r.attempts(spec)
		if len(attempts) == 0 {
			test.Status, test.Error = "aborted", &reporters.JUnitError{Type: "aborted", Message: "the run ended before this spec did"}
			suite.Errors++
		}
		for i, attempt := range attempts {
			test.Time = attempt.Seconds
			if i < len(attempts)-1 {
				test.SystemErr += fmt.Sprintf("Attempt %d failed: %s\n", i+1, attempt.Failure)
			} else if !attempt.Passed {
				test.Status, test.Failure = "failed", &reporters.JUnitFailure{Type: "failed", Message: attempt.Failure}
				suite.Failures++
			}
		}
		suite.Time += test.Time
		suite.TestCases = append(suite.TestCases, test)
	}
	data, err := xml.MarshalIndent(reporters.JUnitTestSuites{
		Tests: suite.Tests, Errors: suite.Errors, Failures: suite.Failures, Time: suite.Time,
		TestSuites: []reporters.JUnitTestSuite{suite},
	}, "", "  ")
	return append([]byte(xml.Header), data...), err
}
