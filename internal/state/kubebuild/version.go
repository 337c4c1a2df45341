// Package kubebuild stores upstream's programs of other versions of Kubernetes than the built-in one.
package kubebuild

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
	baseversion "k8s.io/component-base/version"

	"raftup.dev/raftup/internal/state/release"
)

// OldestMinor is the first with all that raftup relies on, such as kube-proxy's nftables mode.
const OldestMinor = 33

// Build is a set of Kubernetes' programs.
type Build struct {
	// ID is empty for the built-in one. Otherwise it is the version, and for one that came from a folder also a hash of its content.
	ID      string
	Version string

	// from is the folder, or else mirror the site, that has its programs.
	from, mirror string
}

// BuiltIn returns the one that this executable holds.
func BuiltIn() Build {
	if linked := release.Version().Kubernetes; linked != "" {
		return Build{Version: linked}
	}
	return Build{Version: "v" + baseversion.DefaultKubeBinaryVersion + ".0"} // A test's executable lists no modules.
}

// IsImported reports whether an ID is that of a build from a folder, which cannot be fetched again.
func IsImported(id string) bool { return strings.Contains(id, "-") }

// Minor returns 34 for v1.34.3, and 0 for what is no version.
func Minor(text string) uint {
	parsed, err := version.ParseGeneric(text)
	if err != nil || parsed.Major() != 1 {
		return 0
	}
	return parsed.Minor()
}

// ParseVersion reads 1.34 or 1.34.3, with or without a v, and returns it with one.
func ParseVersion(text string) (string, error) {
	parts := regexp.MustCompile(`^[vV]?(1\.[1-9]\d{0,2}(\.(0|[1-9]\d{0,2}))?)$`).FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return "", fmt.Errorf("%q is not a version of Kubernetes such as 1.34 or 1.34.3", text)
	}
	return "v" + parts[1], CheckSupported(parts[1])
}

// CheckSupported refuses a version outside those that this executable can run.
func CheckSupported(text string) error {
	switch minor, newest := Minor(text), Minor(BuiltIn().Version); {
	case minor > newest:
		return fmt.Errorf("this raftup runs Kubernetes 1.%d to 1.%d, and not %s: use a newer raftup", OldestMinor, newest, text)
	case minor < OldestMinor:
		return fmt.Errorf("this raftup runs Kubernetes 1.%d to 1.%d, and not %s", OldestMinor, newest, text)
	}
	return nil
}

// CheckStep refuses to run one version on the data of another. An older minor would drop
// every field that it does not know, and upstream upgrades only one minor at a time.
func CheckStep(data, next string) error {
	switch from, to := Minor(data), Minor(next); {
	case from == 0:
		return fmt.Errorf("the cluster's version of Kubernetes, %q, cannot be read", data)
	case to < from && from > Minor(BuiltIn().Version):
		return fmt.Errorf("the cluster's data is from Kubernetes %s, and this raftup has %s: use a newer raftup", data, BuiltIn().Version)
	case to < from:
		return fmt.Errorf("the cluster's data is from Kubernetes %s, and cannot go back to %s", data, next)
	case to > from+1:
		return fmt.Errorf("the cluster's data is from Kubernetes %s, and cannot go straight to %s, since Kubernetes can only be upgraded by one minor version at a time: "+
			"first upgrade it to Kubernetes v1.%d", data, next, from+1)
	}
	return nil
}
