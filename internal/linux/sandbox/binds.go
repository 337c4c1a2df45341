package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// programDirs are the host's folders that a node sees, read-only, but for /usr/local.
var programDirs = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix"}

// programSettings is what those programs need from the host's /etc. No private key lies there.
var programSettings = []string{
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/protocols", "/etc/services", "/etc/mke2fs.conf",
	"/etc/ssl/certs", "/etc/ca-certificates", "/etc/pki/ca-trust", "/etc/pki/tls/certs",
}

// ShowsAlready reports whether every node sees a path of the host's.
func ShowsAlready(path string) bool {
	return !strings.HasPrefix(path, "/usr/local/") && slices.ContainsFunc(programDirs, func(dir string) bool { return strings.HasPrefix(path, dir+"/") })
}

type link struct{ path, target string }

// hostPrograms lists what the host has of programDirs and programSettings.
func hostPrograms() (links []link, binds []Bind, err error) {
	var paths []string
	for _, dir := range programDirs {
		if target, err := os.Readlink(dir); err == nil {
			links = append(links, link{dir, target})
		} else {
			paths = append(paths, dir)
		}
	}
	for _, path := range append(paths, programSettings...) {
		if _, err := os.Stat(path); err == nil {
			binds = append(binds, Bind{Source: path, Target: path, ReadOnly: true})
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, nil, err
		}
	}
	return links, binds, nil
}

func makeLinks(links []link) error {
	for _, link := range links {
		if err := os.Symlink(link.target, link.path); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// mountOwnProgramFolders gives network and storage plugins the places where they install themselves.
func mountOwnProgramFolders() error {
	if isFolder("/usr/local") {
		if err := os.MkdirAll("/var/usr-local/bin", 0o755); err != nil {
			return err
		}
		if err := mount("/var/usr-local", "/usr/local", "", unix.MS_BIND, ""); err != nil {
			return err
		}
	}
	if !isFolder("/usr/libexec") {
		return nil
	}
	// The upper layer is in memory, because unmounting an overlay flushes its whole upper filesystem.
	for _, dir := range []string{"/run/libexec/upper/kubernetes", "/run/libexec/work"} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	return mount("overlay", "/usr/libexec", "overlay", 0, "lowerdir=/usr/libexec,upperdir=/run/libexec/upper,workdir=/run/libexec/work")
}

func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// tree is a copy of a mount and those below it, not yet attached anywhere.
type tree struct {
	Bind
	file *os.File
}

func pickUp(binds []Bind) ([]tree, error) {
	var trees []tree
	for _, bind := range binds {
		var attributes unix.MountAttr
		if bind.ReadOnly {
			attributes.Attr_set = unix.MOUNT_ATTR_RDONLY
		}
		if !bind.Shared {
			attributes.Propagation = unix.MS_SLAVE
		}
		fd, err := unix.OpenTree(unix.AT_FDCWD, bind.Source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
		if err == nil {
			err = unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attributes)
		}
		if err != nil {
			return nil, fmt.Errorf("mount %s from the host: %w", bind.Source, err)
		}
		trees = append(trees, tree{bind, os.NewFile(uintptr(fd), bind.Source)})
	}
	return trees, nil
}

func putDown(trees []tree) error {
	for _, tree := range trees {
		if err := tree.attach(); err != nil {
			return fmt.Errorf("%s at %s: %w", tree.Source, tree.Target, err)
		}
	}
	return nil
}

func (t tree) attach() error {
	defer t.file.Close()
	info, err := t.file.Stat()
	if err != nil {
		return err
	}
	err = makeMountpoint(t.Target, info.IsDir())
	if errors.Is(err, unix.EROFS) {
		err = makeMountpointInMirror(t.Target, info.IsDir())
	}
	if err != nil {
		return err
	}
	return unix.MoveMount(int(t.file.Fd()), "", unix.AT_FDCWD, t.Target, unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_SYMLINKS)
}

func makeMountpoint(path string, folder bool) error {
	if folder {
		return os.MkdirAll(path, 0o755)
	}
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, nil, 0o644)
}

func mount(source, target, filesystem string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, filesystem, flags, options); err != nil {
		return &fs.PathError{Op: "mount", Path: target, Err: err}
	}
	return nil
}
