package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"raftup.dev/raftup/internal/base/checkup"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/linux/machine"
	"raftup.dev/raftup/internal/linux/userns"
	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/network/ranges"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/doctor"
)

// Ports are chosen below the kernel's ephemeral range, where an outgoing
// connection could hold one just when a stopped cluster starts again.
const (
	firstFreePort = 26443
	lastFreePort  = 29999
)

func (c *creation) checkName(context.Context) error {
	if _, err := os.Stat(c.Folder.Dir); err == nil && !c.leftOver() {
		return c.nameInUse()
	}
	return nil
}

// plan fills in what the request leaves open, and checks it against this machine. It changes nothing.
func (c *creation) plan(ctx context.Context) (err error) {
	c.warnOfUnknownMirrors(ctx)
	cluster := c.Spec
	cluster.Network.Domain = cmp.Or(cluster.Network.Domain, spec.DefaultDomain)
	if c.build, err = c.adoptBuild(ctx, cluster, c.request.Kubernetes); err != nil {
		return err
	}
	if !cluster.Software().OffersDevices() && slices.ContainsFunc(cluster.Nodes, func(node spec.Node) bool { return len(node.Devices) > 0 }) {
		return errors.New("devices need Kubernetes 1.34 or later: leave out --device, or choose another version")
	}
	if cluster.Release, err = release.ID(); err != nil {
		return err
	}
	if cluster.Network, err = ranges.Choose(cluster.Network); err != nil {
		return err
	}
	if len(cluster.WithRole(spec.Worker)) > 0 && !c.request.ScheduleOnControlPlane {
		cluster.TaintControlPlane()
	}
	if err := cluster.AssignAddresses(); err != nil {
		return err
	}
	return c.fitToMachine()
}

// warnOfUnknownMirrors looks up only names without a dot, which are often those of Docker's containers.
func (c *creation) warnOfUnknownMirrors(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for _, registry := range c.Spec.Registries {
		for _, mirror := range registry.Mirrors {
			parsed, err := url.Parse(mirror)
			if err != nil || strings.ContainsAny(parsed.Hostname(), ".:") {
				continue
			}
			if _, err := net.DefaultResolver.LookupHost(ctx, parsed.Hostname()); err != nil {
				c.report.Warnf("this machine cannot resolve the mirror %q of %s: if that is a Docker container, publish its port and write localhost", mirror, registry.Host)
			}
		}
	}
}

// fitToMachine is the part of the plan that a clone needs too.
func (c *creation) fitToMachine() error {
	cluster := c.Spec
	if err := errors.Join(c.checkNodes(cluster.Nodes, c.request.MissingFolders...), c.examine(len(cluster.Nodes))); err != nil {
		return err
	}
	cluster.FormatVersion = spec.FormatVersion
	cluster.ID = strings.ToLower(rand.Text()[:10])
	cluster.Created = time.Now().UTC().Truncate(time.Second)
	cluster.API.Address = cmp.Or(cluster.API.Address, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	if cluster.Autostart {
		if err := cmp.Or(c.autostart().Check(), doctor.CheckProfileAtBoot()); err != nil {
			return err
		}
	}
	return c.checkPorts()
}

func (c *Cluster) examine(nodes int) error {
	findings := doctor.Examine(doctor.Needs{StateDir: string(c.Folder.Home), Nodes: nodes, Stored: c.Spec.Complete})
	for _, finding := range findings {
		if finding.Verdict == checkup.Warning {
			c.report.Warnf("%s: %s: %s", finding.Check, finding.Detail, finding.Fix)
		}
	}
	return checkup.Err(findings)
}

// checkNodes refuses a node that is larger than the machine, or lacks a folder to mount.
func (c *Cluster) checkNodes(nodes []spec.Node, foldersToMake ...string) error {
	host, err := machine.Inspect()
	if err != nil {
		return err
	}
	for _, node := range nodes {
		node = c.Spec.Effective(node)
		if err := checkSize(node.NodeSettings, host); err != nil {
			return fmt.Errorf("%s %w", node.Name, err)
		}
		for _, mount := range node.Mounts {
			if _, err := os.Stat(mount.HostPath); err != nil && !slices.Contains(foldersToMake, mount.HostPath) {
				return fmt.Errorf("%s mounts a path that must exist on the host (%w): bring it back, or change the mount with `raftup mount add` or `remove`", node.Name, err)
			}
			if err := c.checkPropagation(mount); err != nil {
				return fmt.Errorf("%s cannot mount %q with Bidirectional propagation: %w", node.Name, mount.HostPath, err)
			}
		}
	}
	return nil
}

func checkSize(node spec.NodeSettings, host machine.Facts) error {
	if node.CPUs != nil && node.CPUs.MilliValue() > host.MilliCPUs {
		return fmt.Errorf("cannot have %s CPUs, since this machine has %d: give fewer with --cpus", node.CPUs, host.MilliCPUs/1000)
	}
	if node.Memory != nil && node.Memory.Value() > host.Memory {
		return fmt.Errorf("cannot have %s of memory, since this machine has %dMi: give less with --memory", node.Memory, host.Memory>>20)
	}
	return nil
}

func (c *Cluster) checkPorts() error {
	if c.Folder.IsSpare() {
		return nil
	}
	for _, rule := range forward.RulesOf(c.Spec) {
		if err := forward.CheckFree(rule); err != nil {
			return err
		}
	}
	return nil
}

func (c *creation) nameInUse() error {
	return fmt.Errorf("a cluster named %[1]q exists already: choose another --name, or remove it with `raftup delete --name %[1]s`", c.Spec.Name)
}

// leftOver reports a cluster of this name that was made with --rm and has stopped unasked, as at a reboot.
func (c *creation) leftOver() bool {
	old, err := c.Folder.Load()
	return err == nil && old.RemoveOnStop && old.Complete && !c.Running()
}

func (c *creation) removeLeftOver(ctx context.Context) error {
	if !c.leftOver() {
		return nil
	}
	old, err := Open(ctx, c.Folder, c.report)
	if err != nil {
		return err
	}
	defer old.Close()
	// Whoever held the lock may have started it.
	if !c.leftOver() {
		return c.nameInUse()
	}
	return old.destroy(ctx, 0)
}

// claimName makes and locks the cluster's folder, and stores the description.
func (c *creation) claimName(ctx context.Context) error {
	unlock, err := c.Folder.Home.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := c.placePorts(); err != nil {
		return err
	}
	if err := os.Mkdir(c.Folder.Dir, 0o700); errors.Is(err, fs.ErrExist) {
		return c.nameInUse()
	} else if err != nil {
		return err
	}
	if c.unlock, err = c.Folder.Lock(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	if err := errors.Join(c.Folder.Save(c.Spec), disk.Sync(filepath.Dir(c.Folder.Dir))); err != nil {
		defer c.Close()
		return errors.Join(err, c.Folder.Remove())
	}
	return nil
}

func (c *creation) placePorts() (err error) {
	if api := &c.Spec.API; api.Port == 0 || c.Folder.IsSpare() {
		if api.Port, err = c.freePort(spec.TCP, api.Address); err != nil {
			return err
		}
	}
	for _, port := range c.unplacedPorts {
		if port.HostPort, err = c.freePort(port.Protocol, port.Address); err != nil {
			return err
		}
		c.Spec.Ports = append(c.Spec.Ports, port)
	}
	return nil
}

// freePort also passes over the ports of clusters that are stopped, or about to start.
func (c *creation) freePort(protocol spec.Protocol, address netip.Addr) (uint16, error) {
	rules := forward.RulesOf(c.Spec)
	for folder, err := range c.Folder.Home.ClustersAndSpares() {
		if err != nil {
			return 0, err
		} else if folder.Paused() && folder.IsSpare() {
			continue
		}
		if other, err := folder.Load(); err == nil {
			rules = append(rules, forward.RulesOf(other)...)
		}
	}
	promised := map[uint16]bool{}
	for _, rule := range rules {
		promised[rule.Listen.Port()] = true
	}
	// Each user begins elsewhere, since nobody sees the ports of another's stopped clusters.
	const count, stride = lastFreePort - firstFreePort + 1, 64
	for step := range count {
		port := uint16(firstFreePort + (userns.Self().UID*stride+step)%count)
		if !promised[port] && forward.CheckFree(forward.Rule{Protocol: protocol, Listen: netip.AddrPortFrom(address, port)}) == nil {
			return port, nil
		}
	}
	return 0, fmt.Errorf("no port from %d to %d is free on %s", firstFreePort, lastFreePort, address)
}
