package kubeconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v3"
	"golang.org/x/sys/unix"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"raftup.dev/raftup/internal/base/textfile"
	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/linux/userns"
	"raftup.dev/raftup/internal/state/spec"
)

const (
	maxSize     = 64 * textfile.MiB
	maxSymlinks = 40
)

// asOwner runs work with the owner's rights, on the path that the file's symlinks lead to.
func asOwner(file spec.KubeconfigFile, work func(path string) error) error {
	owner := caller.User{UID: file.UID}
	if file.UID != userns.Self().UID {
		owner = caller.Lookup(file.UID, file.GID)
	}
	err := owner.Do(func() error {
		path, err := followLinks(file.Path)
		// KUBECONFIG=/dev/null is how people ask for no kubeconfig.
		if err != nil || path == os.DevNull {
			return err
		}
		return work(path)
	})
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EROFS) {
		return fmt.Errorf("kubeconfig %s is closed to user %d (%w): correct its owner or mode, or choose another with --kubeconfig",
			file.Path, file.UID, err)
	}
	return err
}

// followLinks differs from filepath.EvalSymlinks in that the target may be missing.
func followLinks(path string) (string, error) {
	for range maxSymlinks {
		target, err := os.Readlink(path)
		if err != nil {
			return path, nil
		}
		if !filepath.IsAbs(target) {
			dir, err := filepath.EvalSymlinks(filepath.Dir(path))
			if err != nil {
				return "", err
			}
			target = filepath.Join(dir, target)
		}
		path = target
	}
	return "", fmt.Errorf("kubeconfig %s: %w", path, unix.ELOOP)
}

func edit(file spec.KubeconfigFile, change func(*api.Config)) error {
	return asOwner(file, func(path string) error {
		if err := checkWritable(path); err != nil {
			return err
		}
		if err := disk.MakeFolder(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		unlock, err := lock(file.Path, path)
		if err != nil {
			return err
		}
		defer unlock()
		config, err := load(path)
		if err != nil {
			return err
		}
		change(config)
		data, err := clientcmd.Write(*config)
		if err != nil {
			return fmt.Errorf("encode kubeconfig %s: %w", path, err)
		}
		return replace(path, data)
	})
}

// load reads a missing file as an empty one, and keeps relative paths relative.
func load(path string) (*api.Config, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return api.NewConfig(), nil
	} else if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("kubeconfig %s is not a regular file: choose another with --kubeconfig", path)
	}
	text, err := textfile.Read(path, maxSize)
	if errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	var config *api.Config
	if err == nil {
		config, err = parse(text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a valid kubeconfig and was left alone: repair it, or choose another with --kubeconfig (%w)", path, err)
	}
	return config, nil
}

// parse is stricter than client-go, which reads any YAML as a kubeconfig and
// would drop the rest of it on writing.
func parse(text []byte) (*api.Config, error) {
	known := []string{"apiVersion", "kind", "preferences", "clusters", "users", "contexts", "current-context", "extensions"}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	empty := true
	for index := 0; ; index++ {
		var document map[string]yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		for _, key := range slices.Sorted(maps.Keys(document)) {
			if index > 0 {
				return nil, errors.New("it holds several YAML documents")
			} else if !slices.Contains(known, key) {
				return nil, fmt.Errorf("line %d: unknown key %q", document[key].Line, key)
			}
			empty = false
		}
	}
	if empty {
		return api.NewConfig(), nil
	}
	return clientcmd.Load(text)
}

// checkWritable looks at the file, and at the nearest folder above it that exists.
func checkWritable(path string) error {
	// unix.Access would answer for root, whoever the thread acts as.
	if file, err := os.OpenFile(path, os.O_WRONLY|unix.O_NONBLOCK, 0); err == nil {
		file.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("kubeconfig: %w", err)
	}
	for dir := filepath.Dir(path); ; dir = filepath.Dir(dir) {
		probe, err := os.CreateTemp(dir, ".raftup-")
		if err == nil {
			probe.Close()
			return os.Remove(probe.Name())
		} else if !errors.Is(err, fs.ErrNotExist) || dir == "/" {
			return fmt.Errorf("cannot write in %s: %w", dir, errors.Unwrap(err))
		}
	}
}

func replace(path string, data []byte) error {
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	var old syscall.Stat_t
	if syscall.Stat(path, &old) == nil {
		// Root leaves somebody else's file theirs. Others may not, and need not.
		_ = pending.Chown(int(old.Uid), int(old.Gid))
	}
	if _, err := pending.Write(data); err != nil {
		return err
	}
	err = pending.CloseAtomicallyReplace()
	if errors.Is(err, unix.EBUSY) {
		// A file that is mounted into a container cannot be renamed over.
		return errors.Join(os.WriteFile(path, data, 0o600), disk.Sync(path))
	} else if err != nil {
		return err
	}
	return disk.Sync(filepath.Dir(path))
}
