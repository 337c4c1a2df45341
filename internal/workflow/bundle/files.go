package bundle

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
)

// maxLogSize is how much is kept of the end of each log.
const maxLogSize = 2 << 20

const podLogDir = "/var/log/pods"

func (w *writer) addHost() {
	for _, file := range []string{
		"/etc/os-release", "/proc/version", "/proc/meminfo", "/proc/loadavg", "/proc/cgroups", "/proc/self/cgroup",
		"/proc/filesystems", "/proc/sys/fs/inotify/max_user_instances", "/proc/sys/fs/inotify/max_user_watches",
	} {
		if content, err := os.ReadFile(file); !errors.Is(err, fs.ErrNotExist) {
			w.add(path.Join("host", file), content, err)
		}
	}
}

// addFolder does without the cluster's description, which may be what is broken.
func (w *writer) addFolder(ctx context.Context, folder home.Cluster) {
	content, err := os.ReadFile(folder.SpecFile())
	w.add("cluster.json", content, err)
	w.addLogs(ctx, "logs", filepath.Dir(folder.Keeper().LogFile), ".", everyLog)
	nodes, err := os.ReadDir(string(folder.Node("")))
	if err != nil {
		w.add("nodes", nil, err)
	}
	for _, node := range nodes {
		root, name := string(folder.Node(node.Name())), path.Join("nodes", node.Name())
		w.addLogs(ctx, name, root, nodefs.LogDir, everyLog)
		w.addLogs(ctx, path.Join(name, "pods"), root, podLogDir, isSystemPodLog)
	}
}

func everyLog(string) bool { return true }

// isSystemPodLog takes a path that starts NAMESPACE_POD_UID.
func isSystemPodLog(name string) bool {
	namespace, _, _ := strings.Cut(name, "_")
	return isSystem(namespace)
}

// addLogs stores the logs below base/dir. Pods can write there, so it takes
// only plain files, and follows no link out of the folder.
func (w *writer) addLogs(ctx context.Context, prefix, base, dir string, wanted func(name string) bool) {
	root, err := openRoot(base, strings.TrimPrefix(dir, "/"))
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			w.add(prefix, nil, err)
		}
		return
	}
	defer root.Close()
	// The callback notes every failure itself.
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		isLog := strings.HasSuffix(name, ".log") || strings.HasSuffix(name, ".log.1")
		if err != nil {
			w.add(path.Join(prefix, name), nil, err)
		} else if entry.Type().IsRegular() && isLog && wanted(name) {
			content, err := readEnd(root, name)
			w.add(path.Join(prefix, name), content, err)
		}
		return errors.Join(ctx.Err(), w.err)
	})
}

func openRoot(base, dir string) (*os.Root, error) {
	outer, err := os.OpenRoot(base)
	if err != nil {
		return nil, err
	}
	defer outer.Close()
	return outer.OpenRoot(dir)
}

// readEnd starts at a whole line, so that the redactor sees no half credential.
func readEnd(root *os.Root, name string) ([]byte, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	piece, err := process.ReadPiece(file, 0, maxLogSize)
	return append(piece.Text, piece.Unfinished...), err
}
