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
	"syscall"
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
	made := []string{"/etc", "/root", "/var/tmp", nodefs.CNIBinDir, nodefs.CNIConfigDir, "/etc/kubernetes/pki", nodefs.StaticPodDir, nodefs.StateDir, nodefs.ProgramsDir}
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
	_ = syscall.Rmdir(root.Path(nodefs.BinDir)) // Release 0.1.0 has left a mount point there.
	if err := errors.Join(k.makeSharedFolders(), root.LinkRelease(config.Software.Release)); err != nil {
		return err
	}
	expected, err := k.kubeadmFiles(config)
	if err != nil {
		return err
	}
	if err := writeEtc(root, append(etcFiles(k.cluster(), config, k.names().SearchDomains()), expected...)); err != nil {
		return err
	}
	if err := disk.WriteJSON(root.Path(nodefs.ConfigFile), config); err != nil {
		return err
	}
	credentials, err := k.credentials(config.Name)
	if err != nil {
		return err
	}
	if err := k.admitSandbox(ctx, config.Node); err != nil {
		return err
	}
	return config.IssueCredentials(ctx, credentials, k.keys(), time.Now())
}

// sharingRoot is that of the first sandbox, whose shared volumes all others mount.
func (k *keeper) sharingRoot() nodefs.Root {
	return k.folder.Node(k.cluster().Nodes[0].Name)
}

// makeSharedFolders makes those that every sandbox has, whichever boots first.
func (k *keeper) makeSharedFolders() error {
	root := k.sharingRoot()
	if err := root.RefuseLinks(nodefs.SharedVolumesDir); err != nil {
		return err
	}
	return errors.Join(disk.MakeFolder(root.Path(nodefs.StateDir), 0o755), disk.MakeFolder(root.Path(nodefs.SharedVolumesDir), 0o700),
		disk.MakeFolder(k.folder.VolumeHoldsDir(), 0o700), disk.MakeFolder(k.folder.Home.BuildsDir(), 0o755))
}

type etcFile struct {
	name, content string
	private       bool
}

func etcFiles(cluster *spec.Cluster, config component.Node, hostSearch []string) []etcFile {
	resolver := fmt.Sprintf("nameserver %s\n", config.Network.Gateway())
	search := config.Network.DNSSearch
	if len(search) == 0 && !config.Network.NoHostSearch {
		search = hostSearch
	}
	if len(search) > 0 {
		resolver += "search " + strings.Join(search, " ") + "\n"
	}
	machineID := sha256.Sum256([]byte(cluster.ID + config.Name))
	accounts := "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n"
	var files []etcFile
	if ids := podNamespaceIDs(config.Node); ids != "" {
		accounts += "kubelet:x:65533:65534::/:/bin/false\n"
		files = []etcFile{{name: "subuid", content: ids}, {name: "subgid", content: ids}}
	}
	return append(files, []etcFile{
		{name: "hostname", content: config.Name + "\n"},
		// A node that had to ask DNS for its own name would stall when the host is offline.
		{name: "hosts", content: fmt.Sprintf("127.0.0.1 localhost\n::1 localhost\n%s %s\n%s %s\n", config.Address, config.Name, config.Network.Host(), spec.HostName)},
		{name: "resolv.conf", content: resolver},
		{name: "nsswitch.conf", content: "passwd: files\ngroup: files\nhosts: files dns\n"},
		{name: "machine-id", content: fmt.Sprintf("%x\n", machineID[:16])},
		{name: "passwd", content: accounts},
		{name: "group", content: "root:x:0:\nnogroup:x:65534:\n"},
		{name: "os-release", content: "ID=raftup\nPRETTY_NAME=\"raftup sandbox\"\n"},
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
		mode := fs.FileMode(0o644)
		if file.private {
			mode = 0o600
		}
		if err := inside.WriteFile(path, []byte(file.content), mode); err != nil {
			return err
		}
	}
	return nil
}
