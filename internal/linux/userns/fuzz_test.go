package userns

import (
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/user"

	"raftup.dev/raftup/test/fuzz"
)

// FuzzSubordinateIDs wants each id once, since the kernel refuses a map with overlaps, and none that is another user's.
func FuzzSubordinateIDs(f *testing.F) {
	fuzz.Check(f, 1000, []string{"ann:100000:65536\n1000:150000:65536\nbob:300000:65536\n# a note\nann:90000:200000\n"}, func(t *testing.T, file string) {
		grants, err := user.ParseSubID(strings.NewReader(file))
		// newuidmap refuses what is no id.
		if err != nil || slices.ContainsFunc(grants, func(grant user.SubID) bool { return uint64(grant.SubID|grant.Count) >= 1<<32 }) {
			return
		}
		ranges := rangesOf(grants, "ann", 1000)
		for _, around := range grants {
			for _, id := range []int64{around.SubID - 1, around.SubID, around.SubID + around.Count - 1, around.SubID + around.Count} {
				granted := slices.ContainsFunc(grants, func(grant user.SubID) bool {
					return (grant.Name == "ann" || grant.Name == "1000") && grant.SubID <= id && id < grant.SubID+grant.Count
				})
				holding := slices.DeleteFunc(slices.Clone(ranges), func(r Range) bool { return id < r.First || id >= r.end() })
				if len(holding) > 1 || (len(holding) == 1) != granted {
					t.Fatalf("%d is in %v of %v", id, holding, ranges)
				}
			}
		}
	})
}
