package tunnel

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"net"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/state/spec"
)

// A probe is the token and padding, sent to the tunnel's own port so that it
// meets the same firewalls. The answer is shorter, and so amplifies nothing:
// the prefix, the probe's size, and the address that it came from.
const (
	answerPrefix = "raftup!"
	answerSize   = len(answerPrefix) + 2 + 4
	udpHeaders   = 20 + 8

	probeRounds = 4
	// firstWait doubles with each round, for slow machines and long paths.
	firstWait = 200 * time.Millisecond

	// SmallestPath is the least MTU of a path that can carry the tunnel.
	SmallestPath = 1000
	largestPath  = spec.PodMTU + overhead
)

// Token begins each probe. Without it a port stays as silent as WireGuard's own.
type Token string

// HubToken is what a cluster's hub answers to.
func HubToken(cluster *spec.Cluster) Token { return tokenOf("hub", cluster) }

// MachineToken is what its machines answer to. It differs so that none of them, such as a jump host, passes for the hub.
func MachineToken(cluster *spec.Cluster) Token { return tokenOf("machine", cluster) }

func tokenOf(role string, cluster *spec.Cluster) Token {
	sum := sha256.Sum256([]byte(role + cluster.ID + cluster.Created.UTC().Format(time.RFC3339Nano)))
	return Token("raftup?" + hex.EncodeToString(sum[:16]))
}

// Path is a way that UDP takes. Its MTU is 0 if there is none.
type Path struct {
	To netip.AddrPort `json:"to,omitzero"`
	// MTU is measured only up to what the tunnel can use.
	MTU int `json:"mtu"`
	// SeenAs is the sender's address at the other end, which behind NAT is not its own.
	SeenAs netip.Addr `json:"seenAs,omitzero"`
}

// Probe returns the path to the first of the candidates that answers.
func Probe(ctx context.Context, candidates []netip.AddrPort, token Token) (Path, error) {
	socket, err := listenUnfragmented(ctx)
	if err != nil {
		return Path{}, err
	}
	defer socket.Close()
	packet := make([]byte, largestPath)
	copy(packet, token)
	found := map[netip.AddrPort]Path{}
	// One more round follows the first answer, so that one lost packet does not lower the MTU.
	for round, last := 0, false; round < probeRounds && !last && ctx.Err() == nil; round++ {
		last = len(found) > 0
		for _, candidate := range candidates {
			// Rising sizes keep the receiver's offload from joining them into one.
			for mtu := SmallestPath; mtu <= largestPath; mtu += 20 {
				_, _ = socket.WriteToUDPAddrPort(packet[:mtu-udpHeaders], candidate) // Too large, or no route: no answer.
			}
		}
		if err := socket.SetReadDeadline(time.Now().Add(firstWait << round)); err != nil {
			return Path{}, err
		}
		for path, more := readAnswer(socket); more; path, more = readAnswer(socket) {
			if path.MTU > found[path.To].MTU {
				found[path.To] = path
			}
			if len(candidates) > 0 && found[candidates[0]].MTU == largestPath {
				return found[candidates[0]], nil
			}
		}
	}
	for _, candidate := range candidates {
		if path, answered := found[candidate]; answered {
			return path, nil
		}
	}
	return Path{}, context.Cause(ctx)
}

func readAnswer(socket *net.UDPConn) (path Path, more bool) {
	packet := make([]byte, answerSize+1)
	size, from, err := socket.ReadFromUDPAddrPort(packet)
	body, isAnswer := bytes.CutPrefix(packet[:max(size, 0)], []byte(answerPrefix))
	if err != nil || !isAnswer || size != answerSize {
		return Path{}, err == nil
	}
	return Path{To: from, MTU: int(binary.BigEndian.Uint16(body)) + udpHeaders, SeenAs: netip.AddrFrom4([4]byte(body[2:]))}, true
}

func listenUnfragmented(ctx context.Context) (*net.UDPConn, error) {
	socket, err := net.ListenUDP("udp4", nil)
	if err != nil {
		return nil, err
	}
	raw, err := socket.SyscallConn()
	if err == nil {
		var optionErr error
		err = raw.Control(func(fd uintptr) {
			optionErr = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_MTU_DISCOVER, unix.IP_PMTUDISC_PROBE)
		})
		err = errors.Join(err, optionErr, context.Cause(ctx))
	}
	if err != nil {
		socket.Close()
		return nil, err
	}
	return socket, nil
}

// LocalAddresses lists this machine's IPv4 addresses that others may reach, each with its subnet's length.
func LocalAddresses() ([]netip.Prefix, error) {
	addresses, err := net.InterfaceAddrs()
	var local []netip.Prefix
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().Is4() && prefix.Addr().IsGlobalUnicast() {
			local = append(local, prefix)
		}
	}
	return local, err
}
