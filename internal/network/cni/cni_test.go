package cni

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/network/testnet"
)

func TestStateFolderStaysText(t *testing.T) {
	const folder = `/run/a "b"\c`
	data, err := Config(testnet.Network(), testnet.Node(1).PodRange, folder, true)
	testnet.Must(t, err)
	var parsed list
	testnet.Must(t, json.Unmarshal(data, &parsed))
	if got := parsed.Plugins[0].IPAM; got.DataDir != folder || got.Subnet != testnet.Node(1).PodRange {
		t.Errorf("got %+v", got)
	}
}

func TestPodRangeOutsideTheClusterIsRefused(t *testing.T) {
	for _, podRange := range []netip.Prefix{{}, netip.MustParsePrefix("10.1.0.0/25"), netip.MustParsePrefix("10.244.0.0/15")} {
		if _, err := Config(testnet.Network(), podRange, "/run", true); err == nil || !strings.Contains(err.Error(), "outside") {
			t.Errorf("%s: got %v", podRange, err)
		}
	}
}
