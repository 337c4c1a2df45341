package hostrange

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"raftup.dev/raftup/test/fuzz"
)

// FuzzExpand wants a bounded list of names, each of which stands for itself.
func FuzzExpand(f *testing.F) {
	fuzz.Check(f, 1000, []string{"gpu[01-04,07]", "me@gpu[01:16:2].test:22", "rack[a:f]n[:3]", "[fd00::1]:22"}, func(t *testing.T, pattern string) {
		names, err := Expand(pattern)
		if err != nil {
			if !strings.HasPrefix(err.Error(), fmt.Sprintf("%.80q: ", pattern)) {
				t.Fatalf("the error does not name the pattern: %v", err)
			}
			return
		}
		if len(names) == 0 || len(names) > Max {
			t.Fatalf("got %d names", len(names))
		}
		for _, name := range names {
			if again, err := Expand(name); err != nil || len(name) > maxLength || !slices.Equal(again, []string{name}) {
				t.Fatalf("%q reads as %.9q (%v)", name, again, err)
			}
		}
	})
}
