package target

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"

	"raftup.dev/raftup/internal/daemon/changeover"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/linux/sysctl"
	"raftup.dev/raftup/internal/network/firewall"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/protocol/machineapi"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
)

const (
	recordFile   = nodefs.StateDir + "/enrolment.json"
	recordFormat = 1
)

// record says whose node the machine is, and how it was before. It is written first and removed last.
type record struct {
	FormatVersion int    `json:"formatVersion"`
	ClusterID     string `json:"clusterID"`
	ClusterName   string `json:"clusterName"`
	// Settings holds the earlier values of the kernel settings that the node changes.
	Settings map[string]string `json:"settings"`
	// Absent lists the sharedDirs that were not there.
	Absent []string `json:"absent"`
	// OwnKubeletMount is true if the administrator has mounted something at the kubelet's folder.
	OwnKubeletMount bool `json:"ownKubeletMount"`
}

func loadRecord() (*record, error) { return disk.ReadJSON[record](recordFile, recordFormat) }

const forwarding = "net.ipv4.ip_forward"

// kernelSettings are set by the agent, for the first, and by the kubelet.
func kernelSettings() []sysctl.Setting {
	return append([]sysctl.Setting{{Name: forwarding, Value: "1"}}, sysctl.ForKubelet()...)
}

// currentValue is empty if the kernel has no such setting.
func currentValue(setting sysctl.Setting) string {
	value, _ := os.ReadFile(setting.Path())
	return strings.TrimSpace(string(value))
}

// sharedDirs are where the node's programs put things, and others may too.
var sharedDirs = []string{
	"/run/containerd", "/run/netns", "/run/mount", "/var/lib/cni", "/etc/cni",
	"/usr/libexec/kubernetes", "/usr/libexec/kubernetes/kubelet-plugins", "/var/log/containers",
}

const podLogsDir = "/var/log/pods"

// change is one thing that a machine lacks. With no apply, the agent sees to it when it starts.
type change struct {
	description string
	apply       func(context.Context) error
}

// install works from one list for real runs and dry ones, so the two cannot differ.
func (s *session) install(ctx context.Context, wanted machineapi.Installation) ([]string, error) {
	if wanted.Node.Kind != nodeconfig.Machine {
		return nil, errors.New("the configuration is not a machine's")
	}
	if own, err := release.ID(); err != nil || own != wanted.Node.Software.Release {
		return nil, errors.Join(errors.New("the configuration is for another executable"), err)
	}
	var made []string
	for _, change := range plan(ctx, wanted) {
		if !wanted.DryRun && change.apply != nil {
			s.stopAnswering()
			if err := change.apply(ctx); err != nil {
				return nil, fmt.Errorf("%s: %w", change.description, err)
			}
		}
		made = append(made, change.description)
	}
	return made, nil
}

func plan(ctx context.Context, wanted machineapi.Installation) (changes []change) {
	unless := func(done bool, description string, apply func(context.Context) error) {
		if !done {
			changes = append(changes, change{description, apply})
		}
	}
	_, err := loadRecord()
	installed := err == nil
	unless(installed, "note the machine's present state in "+recordFile, func(context.Context) error { return saveRecord(wanted) })
	config, id := wanted.Node, wanted.Node.Software.Release
	unless(exists(filepath.Join(nodefs.ReleasesDir, id)), "put the executable and its helpers in "+nodefs.ReleasesDir, func(context.Context) error {
		return release.InstallLinked(filepath.Join(nodefs.ReleasesDir, id))
	})

	authority, _ := os.ReadFile(component.Credentials.Authority())
	unless(bytes.Equal(authority, wanted.Authority), "trust the cluster's authority, in "+component.Credentials.Authority(), func(context.Context) error {
		return disk.WriteFile(component.Credentials.Authority(), wanted.Authority, 0o644)
	})
	lacking := component.Authority.Lacks(wanted.ClusterKeys)
	unless(len(lacking) == 0, "put the cluster's keys in "+nodefs.AuthorityDir, func(context.Context) error { return component.Authority.Add(lacking) })
	peers, _ := nodeconfig.LoadPeers(nodefs.SiteFile) // It is written anew.
	unless(knowsControlPlanes(peers, wanted), "note its peers in "+nodefs.SiteFile, func(context.Context) error { return nodeconfig.SavePeers(nodefs.SiteFile, wanted.Peers) })
	stored, err := nodeconfig.Load(nodefs.ConfigFile)
	// The agent takes up drop-ins that have changed, and so one that is broken cannot fail an enrolment.
	config.DropIns = stored.DropIns
	configured := err == nil && stored.Stamp() == config.Stamp() && slices.Equal(stored.ControlPlanes, config.ControlPlanes) && nodefs.Self.LinkedRelease() == id
	// A changeover could take a node back to being a worker after etcd has begun to count on it.
	if nodefs.Self.Program(nodefs.Kubelet).Running() && (err != nil || stored.Role == config.Role) {
		unless(configured && len(changes) == 0, "write the node's configuration to "+nodefs.ConfigFile+", and restart the programs that it changes, but no pod",
			func(ctx context.Context) error {
				if err := adoptPrograms(); err != nil {
					return err
				}
				// A connection that breaks must not leave the node with nobody to take it back.
				signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
				return changeover.Run(context.WithoutCancel(ctx), config, manager().restart)
			})
		unless(len(changes) > 0 || manager().running(), manager().describe(), manager().restart)
	} else {
		unless(configured, "write the node's configuration to "+nodefs.ConfigFile, func(ctx context.Context) error {
			// Stopped first, so that after an interruption no agent runs with the old one.
			if err := errors.Join(manager().stop(ctx), adoptPrograms()); err != nil {
				return err
			}
			return errors.Join(config.Save(nodefs.ConfigFile), nodefs.Self.LinkRelease(id))
		})
		unless(len(changes) == 0 && manager().running(), manager().describe(), manager().restart)
	}

	for _, setting := range kernelSettings() {
		current := currentValue(setting)
		unless(installed || current == "" || current == setting.Value, fmt.Sprintf("change the kernel setting %s from %s to %s", setting.Name, current, setting.Value), nil)
	}
	network := wanted.Node.Network
	for _, description := range []string{
		fmt.Sprintf("add the interface %s as %s on UDP port %d, with routes to %s, %s, %s and %s",
			tunnel.Interface, wanted.Node.Address, spec.TunnelPort, network.Nodes, network.Pods, network.Services, spec.LoadBalancerRange()),
		"add the nftables tables " + nodefs.FirewallTable + " and kube-proxy, and the cgroup kubepods",
		"keep state and logs in " + strings.Join([]string{nodefs.StateDir, nodefs.KubeletDir, nodefs.RunDir, nodefs.LogDir, podLogsDir}, ", "),
	} {
		unless(installed, description, nil)
	}
	if !wanted.Node.Tunnel.KeepFirewall {
		closed, _ := firewall.Closed(ctx) // The preflight has warned of a failure.
		for _, chain := range closed {
			unless(false, "accept the cluster's traffic at the end of the chain "+chain, nil)
		}
	}
	return changes
}

// knowsControlPlanes is enough, since they tell a machine of the rest.
func knowsControlPlanes(peers []spec.Peer, wanted machineapi.Installation) bool {
	return !slices.ContainsFunc(wanted.Peers, func(peer spec.Peer) bool {
		return slices.Contains(wanted.Node.ControlPlanes, peer.Ranges[0].Addr()) &&
			!slices.ContainsFunc(peers, func(known spec.Peer) bool { return known.Key == peer.Key && known.Endpoint == peer.Endpoint })
	})
}

func saveRecord(wanted machineapi.Installation) error {
	before := record{FormatVersion: recordFormat, ClusterID: wanted.ClusterID, ClusterName: wanted.ClusterName, Settings: map[string]string{}}
	for _, setting := range kernelSettings() {
		before.Settings[setting.Name] = currentValue(setting)
	}
	before.Absent = slices.DeleteFunc(slices.Clone(sharedDirs), exists)
	before.OwnKubeletMount, _ = mountinfo.Mounted(nodefs.KubeletDir) // It is not, if it is missing.
	return disk.WriteJSON(recordFile, before)
}

// adoptPrograms makes a release of the folder that release 0.1.0 had in the place of the link. No path in it is missing at any moment.
func adoptPrograms() error {
	if info, err := os.Lstat(nodefs.BinDir); err != nil || !info.IsDir() {
		return nil
	}
	id, err := release.IDOf(nodefs.Executable)
	if err != nil {
		return err
	}
	place := filepath.Join(nodefs.ReleasesDir, id)
	if err := disk.Link(nodefs.ReleaseLink(id), place); err != nil {
		return err
	}
	return disk.Exchange(nodefs.BinDir, place)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
