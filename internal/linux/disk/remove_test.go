package disk

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// precious returns a folder with a file that must still be there when the test ends.
func precious(t *testing.T) (dir, marker string) {
	dir = t.TempDir()
	marker = filepath.Join(dir, "marker")
	must(t, os.WriteFile(marker, nil, 0o600))
	t.Cleanup(func() {
		if _, err := os.Stat(marker); err != nil {
			t.Error(err)
		}
	})
	return dir, marker
}

func TestRemoveTreeFollowsNoLink(t *testing.T) {
	outside, _ := precious(t)
	tree := filepath.Join(t.TempDir(), "tree")
	must(t, os.MkdirAll(filepath.Join(tree, "a", "b"), 0o755))
	must(t, os.Symlink(outside, filepath.Join(tree, "a", "link")))
	must(t, RemoveTree(tree))
	if _, err := os.Lstat(tree); err == nil {
		t.Error("the tree is still there")
	}
	must(t, RemoveTree(tree))
	must(t, RemoveTree(filepath.Join(tree, "below", "nothing")))
}

func TestRemoveTreeStopsAtBindMounts(t *testing.T) {
	runtime.LockOSThread() // The mount namespace ends with this goroutine's thread.
	must(t, unix.Unshare(unix.CLONE_NEWNS))
	must(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	dir, marker := precious(t)
	tree := t.TempDir()
	for source, target := range map[string]string{dir: filepath.Join(tree, "folder"), marker: filepath.Join(tree, "file")} {
		if source == dir {
			must(t, os.Mkdir(target, 0o755))
		} else {
			must(t, os.WriteFile(target, nil, 0o600))
		}
		must(t, unix.Mount(source, target, "", unix.MS_BIND, ""))
		for _, start := range []string{tree, target} {
			if mount, stopped := errors.AsType[*MountError](RemoveTree(start)); !stopped || mount.Path != target {
				t.Errorf("removing %s did not stop at %s: %v", start, target, mount)
			}
		}
		must(t, unix.Unmount(target, 0))
	}
}
