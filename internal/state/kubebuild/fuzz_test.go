package kubebuild

import (
	"strings"
	"testing"

	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/test/fuzz"
)

func FuzzParseVersion(f *testing.F) {
	fuzz.Check(f, 2000, []string{"1.34", "v1.33.12", " V1.35.0\n"}, func(t *testing.T, text string) {
		version, err := ParseVersion(text)
		if err != nil {
			return
		}
		if again, err := ParseVersion(version); again != version || err != nil {
			t.Errorf("%q reads back as %q, %v", version, again, err)
		}
		if err := (spec.Software{Build: version}).Validate(); err != nil && strings.Count(version, ".") == 2 {
			t.Errorf("no node would take it: %v", err)
		}
	})
}
