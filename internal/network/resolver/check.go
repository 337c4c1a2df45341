package resolver

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/miekg/dns"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/state/spec"
)

// CheckClusterDNS fails unless the kube-dns Service answers in a node's namespace.
func CheckClusterDNS(ctx context.Context, node *netns.Namespace, network spec.Network) error {
	conn, err := node.Dial(ctx, "udp", netip.AddrPortFrom(network.DNSService(), 53))
	if err != nil {
		return err
	}
	defer conn.Close()
	question := new(dns.Msg).SetQuestion("kubernetes.default.svc."+network.Domain+".", dns.TypeA)
	// A question that came before kube-proxy's rule is lost, and the caller asks again.
	client := dns.Client{Timeout: 250 * time.Millisecond}
	reply, _, err := client.ExchangeWithConnContext(ctx, question, &dns.Conn{Conn: conn})
	if err == nil && len(reply.Answer) == 0 {
		return fmt.Errorf("cluster DNS answers %s", dns.RcodeToString[reply.Rcode])
	}
	return err
}
