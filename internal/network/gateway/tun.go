package gateway

import (
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/stack"

	"raftup.dev/raftup/internal/linux/netns"
)

const (
	tunName = "uplink"
	tunMTU  = 1500
	// tunQueue holds a burst from thousands of connections that start at once.
	tunQueue = 8192
	// offloadHeaderSize is that of struct virtio_net_hdr, which precedes each packet.
	offloadHeaderSize = 10
	maxPacket         = 1<<16 - 1
)

// tun is the hub's default route. It and the route vanish with the process.
//
// It uses segmentation offload in both directions: TCP data crosses it 64 KiB at
// a time and without checksums, not in one system call for each 1,500 bytes.
type tun struct {
	// Endpoint supplies the plain parts of a netstack link. Its queue is not used.
	*channel.Endpoint
	file *os.File
	raw  syscall.RawConn
}

var (
	_ stack.LinkEndpoint = (*tun)(nil)
	_ stack.GSOEndpoint  = (*tun)(nil)
)

func openTUN(hub *netns.Namespace) (*tun, error) {
	var fd int
	err := hub.Do(func() (err error) {
		if fd, err = unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0); err != nil {
			return fmt.Errorf("open /dev/net/tun (try `modprobe tun`, or pass the device to this container): %w", err)
		}
		if err = configureTUN(fd); err != nil {
			unix.Close(fd)
			return fmt.Errorf("set up the cluster's uplink: %w", err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	device := &tun{Endpoint: channel.New(0, tunMTU, ""), file: os.NewFile(uintptr(fd), tunName)}
	device.LinkEPCapabilities = stack.CapabilityRXChecksumOffload
	device.SupportedGSOKind = stack.HostGSOSupported
	if device.raw, err = device.file.SyscallConn(); err != nil {
		device.file.Close()
		return nil, err
	}
	return device, nil
}

func configureTUN(fd int) error {
	request, err := unix.NewIfreq(tunName)
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI | unix.IFF_VNET_HDR)
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		return err
	}
	if err := unix.IoctlSetInt(fd, unix.TUNSETOFFLOAD, unix.TUN_F_CSUM|unix.TUN_F_TSO4); err != nil {
		return err
	}
	link, err := netlink.LinkByName(tunName)
	if err != nil {
		return err
	}
	if err := netlink.LinkSetTxQLen(link, tunQueue); err != nil {
		return err
	}
	if err := netlink.LinkSetUp(link); err != nil {
		return err
	}
	everywhere := &net.IPNet{IP: net.IPv4zero, Mask: net.CIDRMask(0, 32)}
	return netlink.RouteReplace(&netlink.Route{LinkIndex: link.Attrs().Index, Dst: everywhere, Scope: netlink.SCOPE_LINK})
}

// receive hands each IP packet from the cluster to handle, which must not keep it.
func (t *tun) receive(handle func(packet []byte)) error {
	buffer := make([]byte, offloadHeaderSize+maxPacket)
	for {
		size, err := t.file.Read(buffer)
		if err != nil {
			return fmt.Errorf("read from the cluster's uplink: %w", err)
		}
		if size > offloadHeaderSize {
			handle(buffer[offloadHeaderSize:size])
		}
	}
}

// send passes one IP packet, given in parts, to the cluster.
func (t *tun) send(parts ...[]byte) error {
	return t.write(make([]byte, offloadHeaderSize), parts)
}

func (t *tun) write(offload []byte, parts [][]byte) error {
	var writeErr error
	err := t.raw.Control(func(fd uintptr) { _, writeErr = unix.Writev(int(fd), append([][]byte{offload}, parts...)) })
	if err != nil {
		return err
	}
	return writeErr
}

// GSOMaxSize implements stack.GSOEndpoint.
func (*tun) GSOMaxSize() uint32 { return maxPacket }

// WritePackets implements stack.LinkEndpoint.
func (t *tun) WritePackets(packets stack.PacketBufferList) (int, tcpip.Error) {
	for written, packet := range packets.AsSlice() {
		parts := packet.AsSlices()
		// A segment gathered from many tiny writes can exceed what writev takes.
		if len(parts) > 512 {
			view := packet.ToView()
			parts = [][]byte{view.ToSlice()}
			view.Release()
		}
		if err := t.write(offloadHeader(packet), parts); err != nil {
			return written, &tcpip.ErrNoBufferSpace{}
		}
	}
	return packets.Len(), nil
}

// offloadHeader asks the kernel to finish the checksum and to cut the packet, should it ever need to.
func offloadHeader(packet *stack.PacketBuffer) []byte {
	header := make([]byte, offloadHeaderSize)
	offload := packet.GSOOptions
	if offload.Type != stack.GSOTCPv4 {
		return header
	}
	if offload.NeedsCsum {
		header[0] = unix.VIRTIO_NET_HDR_F_NEEDS_CSUM
		binary.NativeEndian.PutUint16(header[6:], offload.L3HdrLen)
		binary.NativeEndian.PutUint16(header[8:], offload.CsumOffset)
	}
	if packet.Data().Size() > int(offload.MSS) {
		header[1] = unix.VIRTIO_NET_HDR_GSO_TCPV4
		binary.NativeEndian.PutUint16(header[2:], uint16(packet.HeaderSize()))
		binary.NativeEndian.PutUint16(header[4:], offload.MSS)
	}
	return header
}
