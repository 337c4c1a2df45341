package keeper

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

func (k *keeper) credentials(node string) (identity.CredentialsDir, error) {
	root := k.folder.Node(node)
	return identity.CredentialsDir(root.Path(nodefs.CredentialsDir)), root.RefuseLinks(nodefs.CredentialsDir)
}

// readOnControlPlane finds a file in that node's mounts or its root, so the node need not run.
func (k *keeper) readOnControlPlane(file string) ([]byte, error) {
	node := k.cluster().Effective(k.cluster().ControlPlane())
	folder, inside := string(k.folder.Node(node.Name)), filepath.Join(".", file)
	for _, mount := range node.Mounts {
		if rest, err := filepath.Rel(mount.NodePath, filepath.Join("/", file)); err == nil && rest == "." {
			return os.ReadFile(mount.HostPath)
		} else if err == nil && filepath.IsLocal(rest) && len(rest) <= len(inside) {
			folder, inside = mount.HostPath, rest
		}
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.ReadFile(inside)
}

// writeNodeFiles prepares a sandbox's root. Its certificates are issued here,
// so that it need not wait for the API server to join.
func (k *keeper) writeNodeFiles(ctx context.Context, config component.Node) error {
	root := k.folder.Node(config.Name)
	made := []string{"/etc", "/root", "/var/tmp", "/opt/cni/bin", "/etc/cni/net.d", nodefs.StateDir}
	if err := root.RefuseLinks(made...); err != nil {
		return err
	}
	if err := root.ClearRecords(); err != nil {
		return err
	}
	for _, dir := range made {
		if err := disk.MakeFolder(root.Path(dir), 0o755); err != nil {
			return err
		}
	}
	if err := disk.MakeFolder(k.folder.VolumeHoldsDir(), 0o700); err != nil {
		return err
	}
	if err := writeEtc(root, etcFiles(k.cluster(), config)); err != nil {
		return err
	}
	if err := disk.WriteJSON(root.Path(nodefs.ConfigFile), config); err != nil {
		return err
	}
	credentials, err := k.credentials(config.Name)
	if err != nil {
		return err
	}
	if err := k.admitSandbox(config.Node); err != nil {
		return err
	}
	return config.IssueCredentials(ctx, credentials, k.keys(), time.Now())
}

type etcFile struct{ name, content string }

func etcFiles(cluster *spec.Cluster, config component.Node) []etcFile {
	resolver := fmt.Sprintf("nameserver %s\n", config.Network.Gateway())
	if len(config.Network.DNSSearch) > 0 {
		resolver += "search " + strings.Join(config.Network.DNSSearch, " ") + "\n"
	}
	machineID := sha256.Sum256([]byte(cluster.ID + config.Name))
	accounts := "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n"
	var files []etcFile
	if ids := podNamespaceIDs(config.Node); ids != "" {
		accounts += "kubelet:x:65533:65534::/:/bin/false\n"
		files = []etcFile{{"subuid", ids}, {"subgid", ids}}
	}
	return append(files, []etcFile{
		{"hostname", config.Name + "\n"},
		// A node that had to ask DNS for its own name would stall when the host is offline.
		{"hosts", fmt.Sprintf("127.0.0.1 localhost\n::1 localhost\n%s %s\n%s %s\n", config.Address, config.Name, config.Network.Host(), spec.HostName)},
		{"resolv.conf", resolver},
		{"nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"},
		{"machine-id", fmt.Sprintf("%x\n", machineID[:16])},
		{"passwd", accounts},
		{"group", "root:x:0:\nnogroup:x:65534:\n"},
		{"os-release", "ID=raftup\nPRETTY_NAME=\"raftup sandbox\"\n"},
	}...)
}

// writeEtc replaces each file and does not write through it, since a pod may
// have made it a link, which out here would point into the host.
func writeEtc(root nodefs.Root, files []etcFile) error {
	inside, err := os.OpenRoot(string(root))
	if err != nil {
		return err
	}
	defer inside.Close()
	for _, file := range files {
		path := filepath.Join("etc", file.name)
		if err := inside.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := inside.WriteFile(path, []byte(file.content), 0o644); err != nil {
			return err
		}
	}
	return nil
}
