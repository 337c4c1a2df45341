package monitor

import (
	"crypto/sha256"
	"fmt"
	"net/netip"

	"k8s.io/client-go/rest"

	"raftup.dev/raftup/internal/monitor/history"
)

// ServerOf leaves out one on this computer, where a cluster that is made again carries on its namesake's history.
func ServerOf(api *rest.Config) (history.Server, error) {
	address, _, err := rest.DefaultServerUrlFor(api)
	if err != nil {
		return history.Server{}, err
	}
	if ip, _ := netip.ParseAddr(address.Hostname()); ip.IsLoopback() || ip.IsUnspecified() || address.Hostname() == "localhost" {
		return history.Server{}, nil
	}
	api = rest.CopyConfig(api)
	err = rest.LoadTLSFiles(api)
	return history.Server{Address: address.Host, Authority: fmt.Sprintf("%x", sha256.Sum256(api.CAData))}, err
}
