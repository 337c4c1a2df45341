package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// makeMountpointInMirror makes a new path below a read-only folder, such as a
// company's CA in /etc/ssl/certs. It covers the nearest folder with one in
// memory that has the same entries. An overlay would hide the mounts below it.
func makeMountpointInMirror(path string, folder bool) error {
	dir := filepath.Dir(path)
	entries, err := os.ReadDir(dir)
	for os.IsNotExist(err) {
		dir = filepath.Dir(dir)
		entries, err = os.ReadDir(dir)
	}
	if err != nil {
		return err
	}
	var links []link
	var binds []Bind
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		if entry.Type() != fs.ModeSymlink {
			binds = append(binds, Bind{Source: name, Target: name})
			continue
		}
		target, err := os.Readlink(name)
		if err != nil {
			return err
		}
		links = append(links, link{name, target})
	}
	trees, err := pickUp(binds)
	if err != nil {
		return err
	}
	for _, step := range []func() error{
		func() error { return mount("tmpfs", dir, "tmpfs", 0, "mode=755") },
		func() error { return makeLinks(links) },
		func() error { return putDown(trees) },
		func() error { return makeMountpoint(path, folder) },
		func() error { return mount("", dir, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, "") },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
