package volume

import (
	"testing"

	"raftup.dev/raftup/api/v1alpha1"
	"raftup.dev/raftup/test/fuzz"
)

// FuzzSize wants a size to keep its value in the spellings of both API versions.
func FuzzSize(f *testing.F) {
	fuzz.Check(f, 2000, []string{"10GiB", "20G", "1.5 Mi", "4096", "1EiB", "123456789012345"}, func(t *testing.T, input string) {
		size, err := ParseSize(input)
		if err != nil {
			return
		}
		again, err := ParseSize(size.String())
		if err != nil || size.Sign() < 0 || size.Value() > MaxBytes || again.Value() != size.Value() {
			t.Fatalf("%s reads as %s (%v)", size, again, err)
		}
		if old, err := v1alpha1.SizeOf(size).Quantity(); err != nil || old.Value() != size.Value() {
			t.Fatalf("%s is %s (%v) in v1alpha1", size, old, err)
		}
	})
}
