package identity

import (
	"context"
	"encoding/json"
	"net"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	raftupv1 "raftup.dev/raftup/api/v1"
)

// HostsIn reads Hosts from an API server. Each lookup has a connection of its
// own, so none is left over from before a certificate was renewed.
func HostsIn(api *rest.Config) HostGetter {
	return func(ctx context.Context, name string) (*raftupv1.Host, error) {
		dialer := connrotation.NewDialer(new(net.Dialer).DialContext)
		defer dialer.CloseAll()
		config := rest.CopyConfig(api)
		config.Dial = dialer.DialContext
		if err := rest.LoadTLSFiles(config); err != nil {
			return nil, err
		}
		client, err := discovery.NewDiscoveryClientForConfig(config)
		if err != nil {
			return nil, err
		}
		data, err := client.RESTClient().Get().AbsPath("/apis", raftupv1.GroupVersion.String(), "hosts", name).DoRaw(ctx)
		if err != nil {
			return nil, err
		}
		host := new(raftupv1.Host)
		return host, json.Unmarshal(data, host)
	}
}
