package userns

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"

	"github.com/moby/sys/user"
)

const (
	// Needed is how many subordinate ids it takes for every id that images use.
	Needed = 65536
	// ForPodNamespaces adds what a kubelet hands out to 110 pods with hostUsers: false.
	ForPodNamespaces = 111 * Needed
)

// Kind is where user or group ids are granted, the program that hands them over, and where the kernel shows them.
type Kind struct{ File, Program, mapFile string }

// The two kinds of id.
var (
	Users  = Kind{"/etc/subuid", "newuidmap", "/proc/self/uid_map"}
	Groups = Kind{"/etc/subgid", "newgidmap", "/proc/self/gid_map"}
)

// Range is a run of ids.
type Range struct{ First, Count int64 }

func (r Range) end() int64 { return r.First + r.Count }

// Total counts the ids.
func Total(ranges []Range) (total int64) {
	for _, ids := range ranges {
		total += ids.Count
	}
	return total
}

func (k Kind) grants() ([]user.SubID, error) {
	grants, err := user.ParseSubIDFile(k.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return grants, err
}

// Ranges returns this user's subordinate ids, and fails if they are too few.
// They keep the file's order, so that a further range changes no file's owner.
func (k Kind) Ranges(name string) ([]Range, error) {
	grants, err := k.grants()
	if err != nil {
		return nil, err
	}
	ranges := rangesOf(grants, name, Self().UID)
	if total := Total(ranges); total < Needed {
		return nil, fmt.Errorf("%s gives you %d subordinate ids, and pods need %d", k.File, total, Needed)
	}
	return ranges, nil
}

// rangesOf gives each id once, since the kernel refuses a map with overlaps.
func rangesOf(grants []user.SubID, name string, uid int) (ranges []Range) {
	for _, grant := range grants {
		if grant.Name != strconv.Itoa(uid) && (grant.Name != name || name == "") {
			continue
		}
		rest := Range{grant.SubID, grant.Count}
		var parts []Range
		for _, had := range slices.SortedFunc(slices.Values(ranges), func(a, b Range) int { return cmp.Compare(a.First, b.First) }) {
			if had.First < rest.end() && rest.First < had.end() {
				parts = append(parts, Range{rest.First, had.First - rest.First})
				rest = Range{had.end(), rest.end() - had.end()}
			}
		}
		ranges = append(ranges, slices.DeleteFunc(append(parts, rest), func(part Range) bool { return part.Count <= 0 })...)
	}
	return ranges
}

// FirstFree is where the ids begin that nobody has been granted, as users or as groups.
func FirstFree() int64 {
	// Directory services give accounts ids up to about 2,000,200,000, and a range must cover none of those.
	first := int64(2_010_000_000)
	for _, kind := range []Kind{Users, Groups} {
		grants, _ := kind.grants() // The command that uses this would fail on the same file.
		for _, grant := range grants {
			first = max(first, grant.SubID+grant.Count)
		}
	}
	return first
}

// Mapped reports whether an id exists for this process.
func (k Kind) Mapped() (func(id uint32) bool, error) {
	mapped, err := user.ParseIDMapFile(k.mapFile)
	return func(id uint32) bool {
		return slices.ContainsFunc(mapped, func(ids user.IDMap) bool { return ids.ID <= int64(id) && int64(id) < ids.ID+ids.Count })
	}, err
}
