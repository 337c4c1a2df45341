package conformance

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"raftup.dev/raftup/test/conformance/standin"
	"raftup.dev/raftup/test/harness"
)

// TestNetworkPolicy runs upstream's specs of NetworkPolicy, but for those that need SCTP.
func TestNetworkPolicy(t *testing.T) {
	wanted, err := regexp.Compile(*focus)
	harness.Must(t, err)
	specs := slices.DeleteFunc(listSpecs(t, `\[sig-network\] Netpol .*\[Feature:NetworkPolicy\]`), func(spec string) bool {
		return strings.Contains(spec, "[Feature:SCTPConnectivity]") || !wanted.MatchString(spec)
	})
	selection{"network-policy", specs, standin.Basic()}.run(t)
}
