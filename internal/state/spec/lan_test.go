package spec

import (
	"net/netip"
	"strings"
	"testing"
)

func TestParseAddressRange(t *testing.T) {
	for text, want := range map[string]string{
		"192.0.2.10-192.0.2.20": "192.0.2.10-192.0.2.20", " 192.0.2.10 ": "192.0.2.10", "192.0.2.16/28": "192.0.2.16-192.0.2.31",
		"192.0.2.240/28": "192.0.2.240-192.0.2.254", "192.0.2.0/24": "192.0.2.1-192.0.2.254", "192.0.2.7/32": "192.0.2.7",
		"": "", "192.0.2.10-": "", "192.0.2.10-20": "", "192.0.2.20-192.0.2.10": "", "192.0.2.17/28": "", "10.0.0.0/8": "", "0.0.0.0/0": "",
		"127.0.0.1-127.0.0.5": "", "2001:db8::1-2001:db8::5": "", "2001:db8::/120": "",
	} {
		got, err := ParseAddressRange(text)
		if got.String() != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v", text, got, err)
		} else if err == nil && got.Nth(got.Size()-1) != got.Last {
			t.Errorf("%q has %d addresses, up to %s", text, got.Size(), got.Nth(got.Size()-1))
		}
	}
}

func TestLANIsHeldAgainstTheMachines(t *testing.T) {
	cluster := &Cluster{Network: Network{Pods: netip.MustParsePrefix("10.244.0.0/16")}, Machines: []Machine{
		{Node: Node{Name: "m1", Role: ControlPlane}, Site: "192.0.2.0/24 behind 203.0.113.1", LANAddress: netip.MustParseAddr("192.0.2.1")},
		{Node: Node{Name: "w1", Role: Worker}, LANAddress: netip.MustParseAddr("192.0.2.9")},
	}}
	for _, c := range []struct{ api, balancers, complaint string }{
		{"", "", ""}, {"192.0.2.100", "192.0.2.101-192.0.2.254", ""}, {"api.example.test", "", ""}, {"192.0.2.1", "", ""},
		{"192.0.2.9", "", "w1"}, {"192.0.2.255", "", "subnet"}, {"192.0.2.300", "", "unused"}, {"api:6443", "", "no port"}, {"::1", "", "IPv4"},
		{"198.51.100.1", "", "subnet"}, {"10.244.0.1", "", "inside"}, {"192.0.2.100", "192.0.2.96/28", "also in"},
		{"", "192.0.2.5-192.0.2.20", "w1"}, {"", "192.0.2.250-192.0.3.5", "subnet"},
	} {
		lan := LAN{APIAddress: c.api}
		lan.LoadBalancers, _ = ParseAddressRange(c.balancers)
		if err := lan.Validate(cluster); (err == nil) != (c.complaint == "") || err != nil && !strings.Contains(err.Error(), c.complaint) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
