package firewall

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"

	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/state/spec"
)

// savedTable is a table as text, with the command that loads it.
type savedTable struct{ loader, text string }

// saveInputTables returns the tables that could keep a packet from the machine's own programs.
func saveInputTables(ctx context.Context) (tables []savedTable, err error) {
	objects, err := nftList(ctx, "chains")
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		c := object.Chain
		if c == nil || c.Type != "filter" || c.Hook != "input" && c.Hook != "prerouting" || c.Family != "ip" && c.Family != "inet" {
			continue
		}
		table, err := c.saveTable(ctx)
		if err != nil {
			return nil, err
		} else if table.text != "" && !slices.Contains(tables, table) {
			tables = append(tables, table)
		}
	}
	// Asking iptables-legacy itself would load its module.
	legacy, _ := os.ReadFile("/proc/thread-self/net/ip_tables_names")
	filters := regexp.MustCompile(`(?m)^(:(INPUT|PREROUTING) DROP|-A (INPUT|PREROUTING) )`)
	for _, name := range []string{"raw", "mangle", "filter"} {
		if !slices.Contains(strings.Fields(string(legacy)), name) {
			continue
		}
		table, err := saveIptables(ctx, "iptables-legacy", name)
		if err != nil {
			return nil, err
		} else if filters.MatchString(table.text) {
			tables = append(tables, table)
		}
	}
	if slices.ContainsFunc(tables, func(table savedTable) bool { return strings.Contains(table.text, " --match-set ") }) {
		sets, err := run(ctx, "", "ipset", "save")
		return append([]savedTable{{"ipset restore", string(sets)}}, tables...), err
	}
	return tables, nil
}

// saveTable returns no text for a chain that accepts everything.
func (c nftChain) saveTable(ctx context.Context) (savedTable, error) {
	if listed, err := c.read(ctx); err != nil || len(listed.rules) == 0 && !listed.dropsByPolicy {
		return savedTable{}, err
	}
	// nft lists iptables' extensions in a form that it cannot load.
	if c.Family == "ip" && c.Name == strings.ToUpper(c.Hook) {
		if table, err := saveIptables(ctx, "iptables-nft", c.Table); err == nil && strings.Contains(table.text, "\nCOMMIT") {
			return table, nil
		}
	}
	text, err := run(ctx, "", "nft", "--stateless", "list", "table", c.Family, c.Table)
	// A table with an owner, as firewalld's, would go when the nft that loads it ends.
	return savedTable{"nft --file -", regexp.MustCompile(`(?m)^\tflags .*\bowner\b.*$`).ReplaceAllString(string(text), "")}, err
}

// saveIptables leaves out the date and the counters, so that the same rules give the same text.
func saveIptables(ctx context.Context, program, table string) (savedTable, error) {
	text, err := run(ctx, "", program+"-save", "--table", table)
	return savedTable{program + "-restore", regexp.MustCompile(`(?m)^#.*\n| \[\d+:\d+\]$`).ReplaceAllString(string(text), "")}, err
}

// replica is a namespace with a copy of the machine's firewall, and a neighbour that stands for the pods.
type replica struct{ machine, pods *netns.Namespace }

func newReplica(ctx context.Context, tables []savedTable, network spec.Network) (r replica, err error) {
	if r.machine, err = netns.New(); err != nil {
		return replica{}, err
	}
	if r.pods, err = netns.New(); err != nil {
		r.machine.Close()
		return replica{}, err
	}
	if err := errors.Join(r.connect(network), r.load(ctx, tables)); err != nil {
		r.close()
		return replica{}, err
	}
	return r, nil
}

func (r replica) close() {
	if r.machine != nil {
		r.machine.Close()
		r.pods.Close()
	}
}

func (r replica) connect(network spec.Network) error {
	attributes := netlink.NewLinkAttrs()
	attributes.Name = tunnel.Interface
	pair := netlink.NewVeth(attributes)
	pair.PeerName, pair.PeerNamespace = tunnel.Interface, netlink.NsFd(r.pods.FD())
	return errors.Join(
		r.machine.Do(func() error { return errors.Join(netlink.LinkAdd(pair), addAddress(spec.Nth(network.Pods, 1))) }),
		r.pods.Do(func() error { return addAddress(spec.Nth(network.Pods, 2)) }),
		r.machine.Do(routeAll), r.pods.Do(routeAll),
	)
}

func addAddress(address netip.Addr) error {
	link, err := netlink.LinkByName(tunnel.Interface)
	if err != nil {
		return err
	}
	return errors.Join(netlink.LinkSetUp(link), netlink.AddrReplace(link, &netlink.Addr{IPNet: netlink.NewIPNet(address.AsSlice())}))
}

func routeAll() error {
	link, err := netlink.LinkByName(tunnel.Interface)
	if err != nil {
		return err
	}
	everywhere := &net.IPNet{IP: net.IPv4zero, Mask: net.CIDRMask(0, 32)}
	return netlink.RouteAdd(&netlink.Route{LinkIndex: link.Attrs().Index, Dst: everywhere, Scope: netlink.SCOPE_LINK})
}

func (r replica) load(ctx context.Context, tables []savedTable) error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	return r.machine.Do(func() error {
		for _, table := range tables {
			// Some of nft's rules load only if the interface that they name is there.
			for _, named := range interfaces {
				if _, missing := netlink.LinkByName(named.Name); missing != nil && strings.Contains(table.text, named.Name) {
					attributes := netlink.NewLinkAttrs()
					attributes.Name = named.Name
					if err := netlink.LinkAdd(&netlink.Bridge{LinkAttrs: attributes}); err != nil {
						return fmt.Errorf("add a stand-in for %s: %w", named.Name, err)
					}
				}
			}
			command := strings.Fields(table.loader)
			if _, err := run(ctx, table.text, command[0], command[1:]...); err != nil {
				return err
			}
		}
		return nil
	})
}

// probeTime is how long silence takes to count as a drop. A packet that passes arrives within the call that sends it.
const probeTime = 300 * time.Millisecond

// admits listens in the replica, and tries to get there. One port takes one call at a time.
func (r replica) admits(ctx context.Context, protocol spec.Protocol, to netip.AddrPort) (bool, error) {
	if err := r.machine.Do(func() error { return addAddress(to.Addr()) }); err != nil {
		return false, err
	}
	if protocol == spec.UDP {
		return r.admitsUDP(ctx, to)
	}
	listener, err := r.machine.Listen(to)
	if err != nil {
		return false, err
	}
	defer listener.Close()
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	conn, dialErr := r.pods.Dial(ctx, string(spec.TCP), to)
	if dialErr == nil {
		conn.Close()
	}
	return dialErr == nil, nil
}

func (r replica) admitsUDP(ctx context.Context, to netip.AddrPort) (bool, error) {
	listener, err := r.machine.ListenUDP(to)
	if err != nil {
		return false, err
	}
	defer listener.Close()
	conn, err := r.pods.Dial(ctx, string(spec.UDP), to)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	datagram := []byte{0}
	if _, err := conn.Write(datagram); err != nil {
		return false, err
	}
	if err := listener.SetReadDeadline(time.Now().Add(probeTime)); err != nil {
		return false, err
	}
	_, readErr := listener.Read(datagram)
	return readErr == nil, nil
}
