package cgroup

import (
	"slices"
	"strings"
	"testing"

	"raftup.dev/raftup/test/fuzz"
)

// FuzzMemberships wants a cgroup's name to be read whole. The kernel allows any without a line's end.
func FuzzMemberships(f *testing.F) {
	fuzz.Check(f, 300, []string{"/user.slice/a.scope", "/a:b,c: "}, func(t *testing.T, path string) {
		if strings.Contains(path, "\n") {
			return
		}
		text := "3:cpu,cpuacct:" + path + "\n0::" + path + "\n"
		for unified, controllers := range map[bool][]string{true: nil, false: {"cpu", "cpuacct"}} {
			if got := parseMemberships(text, unified); len(got) != 1 || got[0].path != path || !slices.Equal(got[0].controllers, controllers) {
				t.Fatalf("got %q", got)
			}
		}
	})
}
