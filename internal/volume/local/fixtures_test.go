package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/volume/store"
)

// careless makes the folder that its parameter names, and erases that whatever it is told.
const careless = `path=$(echo "$DHV_PARAMETERS" | cut -d'"' -f4)
[ "$1" = delete ] && exec rm -rf "$path"
mkdir -p "$path"; echo "$DHV_PARAMETERS"`

// binding shows the folder that its parameter names under the volume's ID.
const binding = `path=$(echo "$DHV_PARAMETERS" | cut -d'"' -f4) own="$DHV_VOLUMES_DIR/$DHV_VOLUME_ID"
[ "$1" = delete ] && umount "$own" && exec rm -rf "$path" "$own"
mkdir -p "$path" "$own"; mountpoint -q "$own" || mount --bind "$path" "$own"; echo "{\"path\": \"$own\"}"`

func newNodeAllowing(t *testing.T, folder string) *node {
	n := newNode(t)
	must(t, os.WriteFile(filepath.Join(n.stateDir, allowedFile), []byte(folder), 0o644))
	n.install("careless", careless)
	n.install("binding", binding)
	return n
}

func at(pluginName, path string) store.Record {
	wanted := describe(pluginName, 0)
	if wanted.Namespace = "team"; pluginName == "" {
		wanted.HostPath = path
	} else {
		wanted.Wanted.Parameters = map[string]string{"path": path}
	}
	return wanted
}

// mark puts a file in a folder, and returns a check that it is unchanged.
func mark(t *testing.T, folder string) (intact func()) {
	file := filepath.Join(folder, "marker")
	must(t, errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(file, []byte("mine"), 0o600)))
	return func() {
		t.Helper()
		expectFile(t, file, "mine")
		expectMode(t, file, "600 0")
	}
}

func expectMode(t *testing.T, path, want string) {
	t.Helper()
	var stat unix.Stat_t
	must(t, unix.Lstat(path, &stat))
	if got := fmt.Sprintf("%o %d", stat.Mode&0o7777, stat.Gid); got != want {
		t.Errorf("%s has the mode and group %s, want %s", path, got, want)
	}
}

func expectGone(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Lstat(path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("%s is still there (%v)", path, err)
	}
}

func (n *node) useWithGroup(id string) {
	n.t.Helper()
	target := filepath.Join(n.t.TempDir(), "pod")
	group := &Group{ID: 2000, OnRootMismatch: func(context.Context) (bool, error) { return false, nil }}
	must(n.t, errors.Join(n.Publish(n.t.Context(), id, Request{Mount: store.Mount{Target: target}, Group: group}), n.Unpublish(id, target)))
}

// rewrite changes a record behind the back of a node that is down.
func (n *node) rewrite(id string, change func(*store.Record)) {
	record, err := n.Get(id)
	must(n.t, err)
	change(record)
	must(n.t, n.save(record))
	n.restart()
}

// inherit gives the node a record of format 1.
func (n *node) inherit(wanted store.Record, path string) {
	record := fmt.Sprintf(`{"formatVersion": 1, "state": "ready", "id": %q, "plugin": %q, "hostPath": %q, "path": %q, "parameters": {"path": %[5]q}, "wanted": {"parameters": {"path": %[5]q}}}`,
		wanted.ID, wanted.Plugin, wanted.HostPath, path, wanted.Wanted.Parameters["path"])
	folder := filepath.Join(n.stateDir, store.Folder)
	must(n.t, errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, wanted.ID+".json"), []byte(record), 0o600)))
	n.restart()
}

// newDisk returns the means to mount a filesystem at a folder and take it off.
func newDisk(t *testing.T, kind, folder string) (mount, unmountDisk func()) {
	image := filepath.Join(t.TempDir(), "disk")
	must(t, errors.Join(os.MkdirAll(folder, 0o755), os.WriteFile(image, nil, 0o600), os.Truncate(image, 320<<20), exec.Command("mkfs."+kind, "-q", image).Run()))
	t.Cleanup(func() { must(t, unmount(folder)) })
	return func() { must(t, exec.Command("mount", "-o", "loop", image, folder).Run()) }, func() { must(t, unmount(folder)) }
}
