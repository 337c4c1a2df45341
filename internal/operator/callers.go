package operator

import (
	"context"
	"net/netip"
	"time"

	"github.com/go-logr/logr"
	"github.com/vishvananda/netlink"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"raftup.dev/raftup/internal/operator/fairness"
)

// preferOwnNode covers the kubelet's probes and an API server on this pod's node, which call from its gateway.
func preferOwnNode(gate *fairness.Gate) {
	routes, _ := netlink.RouteList(nil, netlink.FAMILY_ALL) // Without them, the node is as any other caller.
	for _, route := range routes {
		if gateway, has := netip.AddrFromSlice(route.Gw); has {
			gate.Prefer(gateway)
		}
	}
}

// preferAPIServer asks the API server for its own address, until it answers.
func preferAPIServer(ctx context.Context, config *rest.Config, gate *fairness.Gate) error {
	api, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	var versions metav1.APIVersions
	for api.RESTClient().Get().AbsPath("/api").Do(ctx).Into(&versions) != nil {
		if !pause(ctx, time.Second) {
			return nil
		}
	}
	for _, server := range versions.ServerAddressByClientCIDRs {
		if address, err := netip.ParseAddrPort(server.ServerAddress); err == nil {
			logr.FromContextOrDiscard(ctx).Info("The API server's calls go first", "address", address.Addr())
			gate.Prefer(address.Addr())
		}
	}
	return nil
}
