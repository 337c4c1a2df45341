package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/base/textfile"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/store"
)

// defaultAllowed may be registered on a node whose administrator has listed no folders.
const defaultAllowed = "/srv/raftup"

// openPath checks where a volume's path leads now, and pins the result. Mounts
// are made from the descriptor, so a symbolic link swapped in later changes nothing.
func (v *Volumes) openPath(record *store.Record) (*os.File, error) {
	var allowed []string
	if !volume.BuiltIn(record.Plugin) {
		var err error
		if allowed, err = v.allowedFolders(); err != nil {
			return nil, err
		}
	}
	refusal := fmt.Errorf("%s is outside the folders that this node allows (%s): its administrator can list more in %s",
		record.Path, strings.Join(allowed, ", "), filepath.Join(v.stateDir, allowedFile))
	// This comes first so that the answer does not tell what exists elsewhere.
	if record.Registered() && !withinAny(allowed, record.Path) {
		return nil, refusal
	}
	resolved, err := filepath.EvalSymlinks(record.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, v.missing(record)
	} else if err != nil {
		return nil, err
	}
	fd, err := unix.Openat2(unix.AT_FDCWD, resolved, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: resolved, Err: err}
	}
	data := os.NewFile(uintptr(fd), resolved)
	info, err := data.Stat()
	if err == nil {
		// A plugin's block device is in /dev, wherever its data is.
		fromPlugin := !record.Registered() && (v.inPluginFolder(record, resolved) || info.Mode().Type() == fs.ModeDevice)
		if err = checkKind(record, info.Mode()); !fromPlugin && !withinAny(allowed, resolved) {
			err = refusal
		}
	}
	if err != nil {
		data.Close()
		return nil, err
	}
	return data, nil
}

func checkKind(record *store.Record, mode fs.FileMode) error {
	switch {
	case record.Block && !mode.IsRegular() && mode.Type() != fs.ModeDevice:
		return fmt.Errorf("%s is neither a block device nor a file, as a block volume must be", record.Path)
	case !record.Block && !mode.IsDir() && record.Plugin != volume.PluginExt4:
		return fmt.Errorf("%s is not a folder", record.Path)
	}
	return nil
}

// inPluginFolder reports whether a path lies in a folder in which the volume's plugin keeps data.
func (v *Volumes) inPluginFolder(record *store.Record, path string) bool {
	return strings.HasPrefix(path, v.dirOf(record)+"/") || strings.HasPrefix(path, v.folderOf(record)+"/")
}

func withinAny(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		relative, err := filepath.Rel(folder, path)
		return err == nil && filepath.IsLocal(relative)
	})
}

// allowedFolders reads the administrator's list. A folder that is a link also stands for its target.
func (v *Volumes) allowedFolders() ([]string, error) {
	file := filepath.Join(v.stateDir, allowedFile)
	text, err := textfile.Read(file, textfile.MiB)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(defaultAllowed)
	} else if err != nil {
		return nil, err
	}
	var folders []string
	for index, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		if !filepath.IsAbs(line) {
			return nil, fmt.Errorf("%s:%d: %q is not an absolute path", file, index+1, line)
		}
		folders = append(folders, filepath.Clean(line))
		if target, err := filepath.EvalSymlinks(line); err == nil {
			folders = append(folders, target)
		}
	}
	return slices.Compact(folders), nil
}

func descriptorPath(file *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", file.Fd()) }
