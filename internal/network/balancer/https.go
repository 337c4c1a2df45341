package balancer

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"time"

	"raftup.dev/raftup/internal/network/forward"
)

// Servers are of one kind, and answer HTTPS at the same port.
type Servers struct {
	// Addresses is as Config.Backends.
	Addresses func() []netip.Addr
	Port      uint16
	Dial      forward.Dialer
	// TLS is for the checks.
	TLS *tls.Config
}

// OfAPI drops an API server within about six seconds of its freezing or losing etcd.
func OfAPI(servers Servers) *Balancer {
	return servers.balancer("/readyz", time.Second, func(status int) bool { return status == http.StatusOK })
}

// OfAnswering takes any answer to a path for health.
func OfAnswering(servers Servers, path string) *Balancer {
	return servers.balancer(path, 2*time.Second, func(int) bool { return true })
}

func (s Servers) balancer(path string, interval time.Duration, good func(status int) bool) *Balancer {
	transport := &http.Transport{TLSClientConfig: s.TLS, IdleConnTimeout: time.Minute, TLSHandshakeTimeout: 10 * time.Second,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			// A transport's dial outlives its request.
			ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
			defer cancel()
			return s.Dial(ctx, network, netip.MustParseAddrPort(address))
		}}
	return New(Config{
		Dial: s.Dial, Interval: interval, Patience: 2 * time.Second,
		Backends: func() (backends []netip.AddrPort) {
			for _, address := range s.Addresses() {
				backends = append(backends, netip.AddrPortFrom(address, s.Port))
			}
			return backends
		},
		Check: func(ctx context.Context, address netip.AddrPort) error {
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address.String()+path, nil)
			if err != nil {
				return err
			}
			response, err := transport.RoundTrip(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if !good(response.StatusCode) {
				// Left unread, the connection closes, and the next one shows a renewed certificate.
				return fmt.Errorf("%s answers %s", path, response.Status)
			}
			_, err = io.Copy(io.Discard, io.LimitReader(response.Body, 4096))
			return err
		},
	})
}
