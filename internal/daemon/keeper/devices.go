package keeper

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"raftup.dev/raftup/internal/linux/devices"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/linux/sandbox"
	"raftup.dev/raftup/internal/state/spec"
)

// passDevices writes a sandbox's CDI files, and returns the mounts that they need. A node must boot without a device that has gone.
func (k *keeper) passDevices(node spec.Node) (binds []sandbox.Bind, err error) {
	const dir = "/etc/cdi"
	root := k.folder.Node(node.Name)
	if err := root.RefuseLinks(dir); err != nil {
		return nil, err
	}
	entries, _ := os.ReadDir(root.Path(dir)) // It has had no device.
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "raftup-") {
			if err := disk.RemoveFile(root.Path(filepath.Join(dir, entry.Name()))); err != nil {
				return nil, err
			}
		}
	}
	if len(node.Devices) == 0 {
		return nil, nil
	}
	catalog, _ := devices.Read(devices.Dirs) // Pass names what is missing.
	passage, missing := catalog.Pass(node.Devices)
	if missing != nil {
		slog.Warn("a node lacks a device", "node", node.Name, "error", missing)
	}
	for i, file := range passage.Files {
		if err := disk.WriteFile(root.Path(fmt.Sprintf("%s/raftup-%d.json", dir, i)), file, 0o644); err != nil {
			return nil, err
		}
	}
	for _, path := range passage.Paths {
		if info, err := os.Stat(path); err == nil && filepath.IsAbs(path) && !sandbox.ShowsAlready(path) {
			binds = append(binds, sandbox.Bind{Source: path, Target: path, ReadOnly: info.Mode().IsRegular()})
		}
	}
	return binds, nil
}
