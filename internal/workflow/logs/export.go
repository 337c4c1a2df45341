package logs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// Export copies the logs of the keeper, and of each sandbox's programs and pods, into a folder of the caller's.
// It has kind's layout, and unlike a support bundle leaves nothing out.
func Export(ctx context.Context, folder home.Cluster, cluster *spec.Cluster, dir string) error {
	err := copyLogs(ctx, folder.Dir, "logs", dir)
	for _, node := range cluster.Nodes {
		root, target := string(folder.Node(node.Name)), filepath.Join(dir, node.Name)
		err = errors.Join(err,
			copyLogs(ctx, root, nodefs.LogDir, target),
			copyLogs(ctx, root, "/var/log/pods", filepath.Join(target, "pods")),
			copyLogs(ctx, root, "/var/log/containers", filepath.Join(target, "containers")))
	}
	return err
}

// copyLogs reads only plain files below base, since pods can put links and pipes there.
func copyLogs(ctx context.Context, base, source, target string) error {
	root, err := os.OpenRoot(base)
	if err != nil {
		return err
	}
	defer root.Close()
	source = strings.TrimPrefix(source, "/")
	return fs.WalkDir(root.FS(), source, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			err = copyLog(root, name, filepath.Join(target, strings.TrimPrefix(name, source)))
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = nil // Logs go with their pods.
		}
		return errors.Join(err, context.Cause(ctx))
	})
}

func copyLog(root *os.Root, name, target string) error {
	// The kubelet's links are absolute, and start at the node's root.
	if link, err := root.Readlink(name); err == nil && strings.HasPrefix(path.Clean(link), "/var/log/pods/") {
		name = path.Clean(link)[1:]
	} else if err == nil {
		return nil
	}
	log, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer log.Close()
	info, err := log.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	return caller.Current().Do(func() error {
		if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
			return err
		}
		copied, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(copied, io.LimitReader(log, info.Size()))
		return errors.Join(err, copied.Close())
	})
}
