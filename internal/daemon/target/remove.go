package target

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/network/firewall"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/protocol/machineapi"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/volume/local"
)

// Remove undoes an enrolment, and returns the paths that it kept. It can be run
// again after a crash, and on a machine that was never enrolled it removes only raftup's keys.
func Remove(ctx context.Context, removal machineapi.Removal) ([]string, error) {
	if err := caller.RequireRoot(); err != nil {
		return nil, err
	}
	if err := requireKey(removal.TunnelKey); err != nil {
		return nil, err
	}
	before, err := loadRecord()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, removeKeys()
	} else if err != nil {
		return nil, err
	}
	for _, step := range []func() error{
		func() error { return stopNode(ctx, manager().remove) },
		func() error { return removeNetwork(ctx) },
		before.restoreSettings,
		before.removeKubeletFiles,
		func() error { return removeState(removal.DeleteVolumes) },
		func() error { return removeExecutable(removal.KeepExecutable) },
		func() error { return disk.RemoveFile(recordFile) },
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	_ = unix.Rmdir(nodefs.StateDir) // It stays if it holds anything.
	if err := disk.Sync(filepath.Dir(nodefs.StateDir)); err != nil {
		return nil, err
	}
	return filepath.Glob(nodefs.StateDir + "/*")
}

// requireKey keeps a name that now leads to another node from harming that one.
func requireKey(tunnelKey string) error {
	if key, err := tunnel.LoadKey(nodefs.TunnelKeyFile); err == nil && tunnelKey != "" && key.Public() != tunnelKey {
		return errors.New("the machine that answers has another node's keys, so nothing was removed from it")
	}
	return nil
}

func removeKeys() error {
	// A sandbox has keys and no record, and they are not enrolment's.
	if exists(nodefs.ConfigFile) {
		return errNotEnrolled
	}
	err := disk.Discard(nodefs.CredentialsDir)
	_ = unix.Rmdir(nodefs.StateDir) // It stays if it holds anything.
	return err
}

func removeNetwork(ctx context.Context) error {
	if err := errors.Join(firewall.Restore(ctx), firewall.RemoveTables(ctx)); err != nil {
		return err
	}
	node, err := nodeconfig.LoadUnchecked(nodefs.ConfigFile)
	if err != nil {
		return tunnel.RemoveInterface()
	}
	return tunnel.TearDownMachine(node.Node)
}

// restoreSettings leaves those that somebody else has changed since.
func (r *record) restoreSettings() error {
	for _, setting := range kernelSettings() {
		if setting.Name == forwarding && othersForward() {
			continue
		}
		if earlier := r.Settings[setting.Name]; earlier != "" && earlier != setting.Value && currentValue(setting) == setting.Value {
			if err := os.WriteFile(setting.Path(), []byte(earlier), 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// othersForward reports a bridge with an address. Docker, podman and libvirt each have one,
// and if they came after the node, they found forwarding on and rely on it.
func othersForward() bool {
	links, _ := netlink.LinkList()
	return slices.ContainsFunc(links, func(link netlink.Link) bool {
		addresses, _ := netlink.AddrList(link, netlink.FAMILY_V4)
		return link.Type() == "bridge" && len(addresses) > 0
	})
}

func (r *record) removeKubeletFiles() error {
	if !r.OwnKubeletMount {
		// The kubelet binds its folder onto itself, where mounts are not shared.
		if err := unmount(nodefs.KubeletDir); err != nil {
			return err
		}
	}
	logLinks, _ := filepath.Glob("/var/log/containers/*.log")
	for _, link := range logLinks {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, podLogsDir+"/") {
			if err := os.Remove(link); err != nil {
				return err
			}
		}
	}
	for _, dir := range []string{nodefs.KubeletDir, podLogsDir, nodefs.RunDir, nodefs.LogDir} {
		if err := emptyFolder(dir); err != nil {
			return err
		}
		_ = unix.Rmdir(dir) // It stays if it is a mount.
	}
	for _, dir := range r.Absent {
		// A containerd that the machine has got since needs its empty folders.
		if !exists(filepath.Join(dir, "containerd.sock")) {
			pruneEmpty(dir)
		}
	}
	return nil
}

// removeState keeps the administrator's plugins and settings for volumes, and all data but that which it is asked to and may erase.
func removeState(deleteVolumes bool) error {
	if deleteVolumes {
		node, _ := nodeconfig.LoadUnchecked(nodefs.ConfigFile) // The records name their folders too.
		volumes, err := local.Open(local.Config{StateDir: nodefs.StateDir, Dirs: node.VolumeDirs})
		if err != nil {
			return err
		}
		if err := volumes.EraseAll(); err != nil {
			return err
		}
	}
	kept := slices.Concat(local.AdministratorsFiles(), local.DataFolders())
	if err := emptyFolder(nodefs.StateDir, append(kept, filepath.Base(recordFile))...); err != nil {
		return err
	}
	for _, name := range kept {
		_ = unix.Rmdir(filepath.Join(nodefs.StateDir, name)) // It stays if it holds anything.
	}
	return nil
}

func removeExecutable(keep bool) error {
	if keep {
		return nil
	}
	// A power cut can leave an upload behind.
	uploads, _ := filepath.Glob(machineapi.StagingPrefix + "*")
	for _, path := range append(uploads, nodefs.BuildsDir, nodefs.BinDir, nodefs.BinDir+".partial", nodefs.ReleasesDir) {
		if err := disk.Discard(path); err != nil {
			return err
		}
	}
	_ = unix.Rmdir(nodefs.ProgramsDir) // It stays if it holds anything.
	return nil
}

func emptyFolder(dir string, except ...string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if entry.Name() == "lost+found" || slices.Contains(except, entry.Name()) {
			continue
		}
		if err := disk.Discard(filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// pruneEmpty removes a tree as far as it holds nothing but folders.
func pruneEmpty(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			pruneEmpty(filepath.Join(dir, entry.Name()))
		}
	}
	_ = unix.Rmdir(dir)
}
