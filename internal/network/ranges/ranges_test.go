package ranges

import (
	"net/netip"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/internal/state/spec"
)

func TestMain(m *testing.M) { testnet.Main(m) }

// chooseWith calls Choose on a host that has the given routes.
func chooseWith(t *testing.T, asked spec.Network, routes ...string) (chosen spec.Network, err error) {
	host := testnet.Namespace(t)
	for _, route := range routes {
		testnet.IP(t, host, "route add "+route+" dev lo")
	}
	err = host.Do(func() error {
		chosen, err = Choose(asked)
		return err
	})
	return chosen, err
}

func TestChosenRangesMissTheRoutes(t *testing.T) {
	for name, routes := range map[string][]string{
		"one address of each": {"10.244.9.9/32", "10.96.0.1/32", "10.213.1.0/24"},
		"another table":       {"10.0.0.0/8 table 52", "172.24.0.0/14 table 51820"},
		"all private blocks":  {"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"},
	} {
		t.Run(name, func(t *testing.T) {
			chosen, err := chooseWith(t, spec.Network{}, routes...)
			testnet.Must(t, err)
			var taken []netip.Prefix
			for _, route := range routes {
				taken = append(taken, netip.MustParsePrefix(strings.Fields(route)[0]))
			}
			for got, bits := range map[netip.Prefix]int{chosen.Nodes: spec.NodeRangeBits, chosen.Pods: spec.PodRangeBits, chosen.Services: spec.ServiceRangeBits} {
				if got.Bits() != bits {
					t.Errorf("%s is not a /%d", got, bits)
				}
				for _, other := range taken {
					if got.Overlaps(other) {
						t.Errorf("%s overlaps %s", got, other)
					}
				}
				taken = append(taken, got)
			}
		})
	}
}

func TestDefaultRoutesDoNotCount(t *testing.T) {
	chosen, err := chooseWith(t, spec.Network{}, "default", "0.0.0.0/1", "128.0.0.0/1")
	testnet.Must(t, err)
	if chosen.Pods.String() != "10.244.0.0/16" || chosen.Services.String() != "10.96.0.0/20" {
		t.Errorf("got %+v, want the usual ranges", chosen)
	}
}

func TestAskedRangeIsKeptAndAvoided(t *testing.T) {
	asked := spec.Network{Services: netip.MustParsePrefix("10.244.0.0/16"), Domain: "example.test"}
	chosen, err := chooseWith(t, asked)
	testnet.Must(t, err)
	if chosen.Services != asked.Services || chosen.Domain != asked.Domain || chosen.Pods.Overlaps(asked.Services) {
		t.Errorf("got %+v", chosen)
	}
}

func TestRefusals(t *testing.T) {
	parse := netip.MustParsePrefix
	for want, asked := range map[string]spec.Network{
		"the host's route 10.50.3.0/24 dev lo table 7": {Pods: parse("10.50.0.0/16")},
		"overlaps the pod range 10.8.0.0/16":           {Pods: parse("10.8.0.0/16"), Services: parse("10.8.4.0/24")},
	} {
		if _, err := chooseWith(t, asked, "10.50.3.0/24 table 7"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestNothingFree(t *testing.T) {
	_, err := chooseWith(t, spec.Network{}, "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "198.18.0.0/15", "100.64.0.0/10")
	if err == nil || !strings.Contains(err.Error(), "route 10.0.0.0/8") {
		t.Errorf("got %v", err)
	}
}
