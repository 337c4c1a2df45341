package configure

import (
	"slices"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/test/fuzz"
)

// FuzzNodeFlags wants a flag to change nothing when it is given again, and its removal to leave nothing.
func FuzzNodeFlags(f *testing.F) {
	fuzz.Check(f, 1000, []string{"rack=a", "rack-", "gpu=true:NoSchedule", "gpu:NoExecute-", "--max_pods=50", "log-file=-", "2Gi", "0.5", "-"}, func(t *testing.T, input string) {
		edits := []string{input}
		for _, flags := range []NodeFlags{{CPUs: input}, {Memory: input}, {Labels: edits}, {Taints: edits}, {KubeletArgs: edits}} {
			var settings spec.NodeSettings
			if err := flags.edit(&settings); err != nil {
				if !strings.HasPrefix(err.Error(), "--") {
					t.Fatalf("the error names no flag: %v", err)
				}
				continue
			}
			once := nodeLines(settings)
			if err := flags.edit(&settings); err != nil || !slices.Equal(nodeLines(settings), once) {
				t.Fatalf("%+v makes %q into %q (%v)", flags, once, nodeLines(settings), err)
			}
			if err := flags.asRemovals().edit(&settings); err != nil || len(nodeLines(settings)) > 0 {
				t.Fatalf("%+v leaves %q (%v)", flags.asRemovals(), nodeLines(settings), err)
			}
		}
	})
}

// FuzzSwitch wants NAME- to undo NAME=VALUE.
func FuzzSwitch(f *testing.F) {
	fuzz.Check(f, 500, []string{"InPlacePodVerticalScaling=true", "api/beta=0", "A-"}, func(t *testing.T, edit string) {
		var switches map[string]bool
		if editSwitches(&switches, []string{edit}) != nil {
			return
		}
		for name := range switches {
			if err := editSwitches(&switches, []string{name + "-"}); err != nil || len(switches) > 0 || !strings.HasPrefix(edit, name+"=") {
				t.Fatalf("removing %q leaves %v (%v)", name, switches, err)
			}
		}
	})
}

// FuzzRegistryPair wants the whole value, and no error that repeats a password.
func FuzzRegistryPair(f *testing.F) {
	fuzz.Check(f, 500, []string{"docker.io=https://me:hunter2@mirror.test/?a=b-", "https://me:hunter2@mirror.test", "docker.io-"}, func(t *testing.T, edit string) {
		host, value, err := registryPair(edit, "URL")
		if err != nil && strings.Contains(err.Error(), "hunter2") || err == nil && edit != host+"="+value && (edit != host+"-" || value != "") {
			t.Fatalf("got %q and %q (%v)", host, value, err)
		}
	})
}
