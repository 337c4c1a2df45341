package vitals

import (
	"testing"

	"raftup.dev/raftup/test/fuzz"
)

// FuzzParse wants whatever is read to be within bounds.
func FuzzParse(f *testing.F) {
	fuzz.Check(f, 1000, []string{formatOne}, func(t *testing.T, input string) {
		if report := Parse(input); report != nil && (len(report.Disks) > MaxDisks || !report.Current(report.Measured)) {
			t.Fatalf("read %+v", report)
		}
	})
}
