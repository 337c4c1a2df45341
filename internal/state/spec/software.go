package spec

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Software names the programs that a node runs.
type Software struct {
	// Release is raftup's. It is empty for a machine that only SSH can upgrade.
	Release string `json:"release,omitempty"`
	// Build names a stored set of Kubernetes' programs, and begins with their version. It is empty for the release's own.
	Build string `json:"build,omitempty"`
}

// Software is what the cluster's nodes run once no upgrade is under way.
func (c *Cluster) Software() Software { return Software{Release: c.Release, Build: c.KubernetesBuild} }

// Before reports whether its Kubernetes is older than version 1.minor. The built-in one never is.
func (s Software) Before(minor int) bool {
	own, _, _ := strings.Cut(strings.TrimPrefix(s.Build, "v1."), ".")
	number, err := strconv.Atoi(own)
	return err == nil && number < minor
}

// OffersDevices reports whether its Kubernetes has the API of dynamic resource allocation that the agent's driver speaks.
func (s Software) OffersDevices() bool { return !s.Before(34) }

// Validate keeps both names fit to be part of a path.
func (s Software) Validate() error {
	if strings.Trim(s.Release, "0123456789abcdef") != "" {
		return fmt.Errorf("%q is not a release", s.Release)
	}
	if s.Build != "" && !regexp.MustCompile(`^v1\.\d{1,3}\.\d{1,3}(-[0-9a-f]{12})?$`).MatchString(s.Build) {
		return fmt.Errorf("%q is not a build of Kubernetes", s.Build)
	}
	return nil
}
