package cli

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"raftup.dev/raftup/test/fuzz"
)

// FuzzResult wants text from a cluster to steer no terminal in any format, and to reach programs unchanged.
func FuzzResult(f *testing.F) {
	fuzz.Check(f, 300, []string{"out of memory\n", "\u009b2J\x7f\u202egpj.exe"}, func(t *testing.T, message string) {
		for _, format := range []outputFormat{formatTable, formatJSON, formatYAML} {
			var out strings.Builder
			cmd := new(cobra.Command)
			cmd.SetOut(&out)
			if err := printResult(cmd, &format, []string{message}, func(t *table) { t.row(message) }); err != nil || fuzz.Steers(out.String()) {
				t.Fatalf("%s: got %q (%v)", format, &out, err)
			}
			var read []string
			if err := yaml.Unmarshal([]byte(out.String()), &read); format != formatTable && utf8.ValidString(message) && (err != nil || read[0] != message) {
				t.Fatalf("%s: %q reads as %q (%v)", format, &out, read, err)
			}
		}
	})
}
