package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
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

// FuzzLifetime wants a time within the limits, and never a number of days that wraps around into them.
func FuzzLifetime(f *testing.F) {
	fuzz.Check(f, 500, []string{"30d", "8h", "1h30m", "213504d"}, func(t *testing.T, input string) {
		lifetime, err := parseLifetime(input)
		if err != nil {
			return
		}
		days, inDays := strings.CutSuffix(strings.TrimLeft(input, "0"), "d")
		if lifetime < time.Minute || lifetime > longestLifetime*day || inDays && days != fmt.Sprint(int64(lifetime/day)) {
			t.Fatalf("got %s", lifetime)
		}
	})
}

// FuzzKubectlArguments wants kubectl, and the command that it runs in a pod, to get all but the cluster's name.
func FuzzKubectlArguments(f *testing.F) {
	fuzz.Check(f, 500, []string{"get pods --name=a", "-- expose pod a --name b", "exec a -- run --name"}, func(t *testing.T, input string) {
		args := strings.Split(input, " ")
		for _, start := range [][]string{{"--name", "dev", "--"}, {"--name=dev", "--"}, {"--"}} {
			name, given, rest, err := cutName(slices.Concat(start, args))
			if err != nil || given != (len(start) > 1) || given && name != "dev" || !slices.Equal(rest, args) {
				t.Fatalf("after %q, got %q and %q (%v)", start, name, rest, err)
			}
		}
	})
}
