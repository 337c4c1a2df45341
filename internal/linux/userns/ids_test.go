package userns

import (
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/user"
)

func TestRangesAreTheUsersOwnAndNeverOverlap(t *testing.T) {
	for name, c := range map[string]struct {
		file string
		want []Range
	}{
		"by name and by number":   {"ann:100:10\nbob:200:10\n1000:300:10\n", []Range{{100, 10}, {300, 10}}},
		"in the file's order":     {"ann:300:10\nann:100:10", []Range{{300, 10}, {100, 10}}},
		"granted twice":           {"ann:100:10\n1000:100:10\n", []Range{{100, 10}}},
		"around an earlier range": {"ann:100:10\nann:90:30\n", []Range{{100, 10}, {90, 10}, {110, 10}}},
		"as an editor saves it":   {"# ranges\r\n\r\nann:100:10\r\n", []Range{{100, 10}}},
		"a longer name":           {"anna:100:10\n", nil},
	} {
		grants, err := user.ParseSubID(strings.NewReader(c.file))
		if got := rangesOf(grants, "ann", 1000); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v (%v), want %v", name, got, err, c.want)
		}
	}
}
