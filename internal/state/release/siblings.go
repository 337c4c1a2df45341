package release

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

// InstalledVariable tells a cluster's own executable which folder the one that the user ran is in.
const InstalledVariable = "RAFTUP_INSTALLED_IN"

// InstalledIn is that folder.
func InstalledIn() string {
	own, _ := os.Executable() // Without /proc, nothing works.
	return cmp.Or(os.Getenv(InstalledVariable), filepath.Dir(own))
}

// SiblingName is the name that `make dist` gives to this version's executable for an architecture.
func SiblingName(architecture string) string { return "raftup-" + version + "-linux-" + architecture }

// Siblings returns the paths of this version's executables for other architectures that lie beside the installed one.
func Siblings() (paths []string) {
	for _, architecture := range architectures {
		path := filepath.Join(InstalledIn(), SiblingName(architecture.Go))
		if _, err := os.Stat(path); err == nil && architecture.Go != runtime.GOARCH {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// SiblingFor is SiblingName for what `uname -m` prints.
func SiblingFor(uname string) string {
	for _, architecture := range architectures {
		if architecture.Uname == uname {
			return SiblingName(architecture.Go)
		}
	}
	return SiblingName(uname)
}
