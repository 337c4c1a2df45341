package caller

import (
	"os"
	"strings"
	"testing"

	"raftup.dev/raftup/test/fuzz"
)

// FuzzProcessName wants a process's name, which it chooses itself, to name no other parent.
func FuzzProcessName(f *testing.F) {
	own, err := readAncestor(os.Getpid())
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = os.WriteFile("/proc/self/comm", []byte(own.name), 0) })
	fuzz.Check(f, 300, []string{"sudo", "a) S 1 (b"}, func(t *testing.T, input string) {
		name, _, _ := strings.Cut(input[:min(len(input), 15)], "\x00")
		if err := os.WriteFile("/proc/self/comm", []byte(name+"\x00"), 0); err != nil {
			t.Fatal(err)
		}
		if got, err := readAncestor(os.Getpid()); err != nil || got.name != name || got.parent != os.Getppid() {
			t.Fatalf("got %q, the child of %d (%v)", got.name, got.parent, err)
		}
	})
}
