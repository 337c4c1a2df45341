package gateway

import (
	"context"
	"fmt"
	"hash/maphash"
	"net/netip"

	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/tcpip/transport/udp"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/firewall"
	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/state/spec"
)

// uplink turns the packets that leave the hub into socket calls on the host.
type uplink struct {
	network spec.Network
	device  *tun
	udp     *forward.Flows[endpoints]
	pings   *forward.Flows[endpoints]
	seed    maphash.Seed
	// firewall is the host's. waiting has a place for each datagram that awaits its verdict.
	firewall *firewall.Judge
	waiting  chan struct{}
}

// endpoints names a conversation. For a ping, the inside port is its identifier.
type endpoints struct{ inside, outside netip.AddrPort }

func runUplink(ctx context.Context, hub *netns.Namespace, network spec.Network) error {
	device, err := openTUN(hub)
	if err != nil {
		return err
	}
	defer device.file.Close()
	u := &uplink{
		network: network, device: device, udp: forward.NewFlows[endpoints](), pings: forward.NewFlows[endpoints](), seed: maphash.MakeSeed(),
		firewall: firewall.NewJudge(network), waiting: make(chan struct{}, maxWaiting),
	}
	defer u.firewall.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer u.udp.Close()
	defer u.pings.Close()

	netstack := stack.New(stack.Options{
		NetworkProtocols:   []stack.NetworkProtocolFactory{ipv4.NewProtocol},
		TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol, udp.NewProtocol},
	})
	defer netstack.Destroy()
	if err := answerForEveryAddress(netstack, device); err != nil {
		return fmt.Errorf("set up the gateway's network stack: %s", err)
	}
	netstack.SetTransportProtocolHandler(tcp.ProtocolNumber, u.newTCPForwarder(ctx, netstack).HandlePacket)
	netstack.SetTransportProtocolHandler(udp.ProtocolNumber, func(id stack.TransportEndpointID, packet *stack.PacketBuffer) bool {
		return u.forwardUDP(ctx, id, packet)
	})

	defer context.AfterFunc(ctx, func() { device.file.Close() })()
	if err := device.receive(u.route); ctx.Err() == nil {
		return err
	}
	return nil
}

func answerForEveryAddress(netstack *stack.Stack, device *tun) tcpip.Error {
	const nic = 1
	if err := netstack.CreateNIC(nic, device); err != nil {
		return err
	}
	netstack.SetRouteTable([]tcpip.Route{{Destination: header.IPv4EmptySubnet, NIC: nic}})
	if err := netstack.SetPromiscuousMode(nic, true); err != nil {
		return err
	}
	if err := netstack.SetSpoofing(nic, true); err != nil {
		return err
	}
	selectiveAcks := tcpip.TCPSACKEnabled(true)
	return netstack.SetTransportProtocolOption(tcp.ProtocolNumber, &selectiveAcks)
}

// route is the only way from the cluster to the forwarders.
func (u *uplink) route(data []byte) {
	packet := header.IPv4(data)
	if !packet.IsValid(len(data)) {
		return
	}
	switch destination := toAddr(packet.DestinationAddress()); {
	case destination.IsMulticast():
		// No error may be sent about these.
	case !isOutside(u.network, destination):
		u.reject(packet, header.ICMPv4AdminProhibited)
	case packet.TransportProtocol() == header.ICMPv4ProtocolNumber:
		// Netstack would answer pings itself, for any address.
		u.forwardPing(packet)
	default:
		inbound := stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(data)})
		u.device.InjectInbound(ipv4.ProtocolNumber, inbound)
		inbound.DecRef()
	}
}

func toAddr(address tcpip.Address) netip.Addr { return netip.AddrFrom4(address.As4()) }

func endpointsOf(id stack.TransportEndpointID) endpoints {
	return endpoints{
		inside:  netip.AddrPortFrom(toAddr(id.RemoteAddress), id.RemotePort),
		outside: netip.AddrPortFrom(toAddr(id.LocalAddress), id.LocalPort),
	}
}
