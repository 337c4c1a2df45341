package local

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/volume/plugin"
	"raftup.dev/raftup/internal/volume/store"
)

func TestRegisteringIsLimitedToAllowedFolders(t *testing.T) {
	n, top := newNode(t), t.TempDir()
	allowed, sibling := top+"/data", top+"/data-private"
	must(t, errors.Join(os.MkdirAll(allowed+"/photos", 0o755), os.Mkdir(sibling, 0o755), os.Symlink(sibling, allowed+"/link")))
	must(t, os.WriteFile(allowed+"/photos/cat", []byte("meow"), 0o644))
	registered := func(path string) store.Record {
		wanted := describe("", 0)
		wanted.HostPath = path
		return wanted
	}
	expectError(t, n.Ensure(t.Context(), registered(allowed)), "outside the folders")

	must(t, os.WriteFile(filepath.Join(n.stateDir, allowedFile), []byte("\uFEFF# for photos\r\n\r\n "+allowed+"/ \r\n"), 0o644))
	for _, path := range []string{sibling, allowed + "/../data-private", allowed + "/link", top, top + "/absent", n.Dir()} {
		expectError(t, n.Ensure(t.Context(), registered(path)), "outside the folders")
	}
	expectError(t, n.Ensure(t.Context(), registered(allowed+"/absent")), "does not exist")
	expectError(t, n.Ensure(t.Context(), registered(allowed+"/photos/cat")), "not a folder")

	photos := registered(allowed + "/photos")
	n.ensure(photos)
	target := n.publish(photos, "first")
	expectFile(t, target+"/cat", "meow")
	must(t, n.Unpublish(photos.ID, target))

	// The check is made again at each mount.
	must(t, errors.Join(os.Rename(allowed+"/photos", allowed+"/moved"), os.Symlink(sibling, allowed+"/photos")))
	_, err := n.tryPublish(photos, "second", false)
	expectError(t, err, "outside the folders")
	must(t, errors.Join(os.Remove(allowed+"/photos"), os.Rename(allowed+"/moved", allowed+"/photos")))

	must(t, n.Delete(t.Context(), photos.ID))
	expectFile(t, allowed+"/photos/cat", "meow")
}

func TestPluginCannotHandOutOtherPaths(t *testing.T) {
	n, outside := newNode(t), t.TempDir()
	other := n.ensure(describe("mkdir", 0))
	n.install("naive", `echo "$1" >> "$DHV_PLUGIN_DIR/../calls"; echo "$DHV_PARAMETERS"`)
	for path, refusal := range map[string]string{
		outside: "outside the folders", n.Dir(): "outside the folders", n.Dir() + "/../" + pluginsFolder: "outside the folders", other.Path: "volume /data has " + other.Path,
	} {
		wanted := describe("naive", 0)
		wanted.Wanted.Parameters = map[string]string{"path": path}
		expectError(t, n.Ensure(t.Context(), wanted), refusal)
		must(t, errors.Join(n.CleanUp(t.Context(), wanted.ID), n.Delete(t.Context(), wanted.ID)))
	}
	expectFile(t, n.stateDir+"/calls", strings.Repeat("create\n", 4))
	if _, err := n.Get("../" + pluginsFolder); !errors.Is(err, ErrNotFound) {
		t.Errorf("an ID with a path gave %v", err)
	}
}

func TestFailedCreateLeavesNoOrphan(t *testing.T) {
	n, wanted := newNode(t), describe("sloppy", 0)
	n.install("sloppy", `[ "$1" = delete ] && exit; mkdir "$DHV_VOLUMES_DIR/$DHV_VOLUME_ID"; setsid sleep 100 >/dev/null 2>&1 & echo done`)
	expectError(t, n.Ensure(t.Context(), wanted), "bad JSON")
	must(t, n.CleanUp(t.Context(), wanted.ID))
	if left, _ := os.ReadDir(n.Dir()); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	eventually(t, func() error {
		if strays := findMarked(plugin.IDVariable(wanted.ID)); len(strays) > 0 {
			return fmt.Errorf("process %d still runs", strays[0].Pid)
		}
		return nil
	})
	n.remove(wanted.ID)
}

func TestFailureAfterARestartLosesNothing(t *testing.T) {
	n, wanted := newNode(t), describe("folder", 0)
	working := `folder="$DHV_VOLUMES_DIR/$DHV_VOLUME_ID"
[ "$1" = delete ] && exec rm -r "$folder"
mkdir -p "$folder"; printf x >> "$folder/runs"; echo "{\"path\": \"$folder\"}"`
	n.install("folder", working)
	path := n.ensure(wanted).Path
	n.ensure(wanted)
	expectFile(t, path+"/runs", "x")

	n.install("folder", `[ "$1" = create ] && exit 1; `+working)
	n.restart()
	expectError(t, n.Ensure(t.Context(), wanted), "create failed")
	must(t, n.CleanUp(t.Context(), wanted.ID))

	n.install("folder", working)
	must(t, n.Restore(t.Context(), wanted.ID))
	expectFile(t, path+"/runs", "xx")
	n.remove(wanted.ID)
}

func TestMissingDataIsNotMadeAgain(t *testing.T) {
	for _, name := range []string{"mkdir", "ext4"} {
		n, wanted := newNode(t), describe(name, 8<<20)
		must(t, os.RemoveAll(n.ensure(wanted).Path))
		n.restart()
		expectError(t, n.Ensure(t.Context(), wanted), "does not exist")
		n.remove(wanted.ID)
	}
}

func TestNewerRecordIsRefusedAndKept(t *testing.T) {
	n, wanted := newNode(t), describe("mkdir", 0)
	path := n.ensure(wanted).Path
	must(t, os.WriteFile(filepath.Join(n.stateDir, "volume-records", wanted.ID+".json"), []byte(`{"formatVersion": 99}`), 0o600))
	expectError(t, n.Ensure(t.Context(), wanted), "use a newer raftup")
	expectError(t, n.Delete(t.Context(), wanted.ID), "use a newer raftup")
	_, err := os.Stat(path)
	must(t, err)
}

const smallDisk = 16 << 20

func newNodeOfSize(t *testing.T, size int) *node {
	n := newNode(t)
	must(t, syscall.Mount("own", n.stateDir, "tmpfs", 0, fmt.Sprint("size=", size)))
	t.Cleanup(func() { must(t, syscall.Unmount(n.stateDir, syscall.MNT_DETACH)) })
	n.restart()
	return n
}

func TestFilesystemThatGaveUpIsReported(t *testing.T) {
	n, wanted := newNodeOfSize(t, 1<<30), describe("ext4", 128<<20)
	// Release 0.1.0 made sparse files, and the disk may have no room to fill them in.
	image := n.ensure(wanted).Path
	must(t, exec.Command("sh", "-c", `cp --sparse=always "$0" "$0.copy" && cp --sparse=always "$0.copy" "$0" && rm "$0.copy"`, image).Run())
	must(t, syscall.Mount("", n.stateDir, "", syscall.MS_REMOUNT, fmt.Sprint("size=", smallDisk)))
	target := n.publish(wanted, "first")
	must(t, os.WriteFile(target+"/note", []byte("kept"), 0o600))
	folder, err := os.Open(target)
	must(t, err)
	must(t, unix.Syncfs(int(folder.Fd())))
	n.ensure(wanted)

	expectError(t, os.WriteFile(n.stateDir+"/ballast", make([]byte, smallDisk), 0o600), "no space")
	eventually(t, func() error {
		if err := os.Mkdir(filepath.Join(target, rand.Text()), 0o700); errors.Is(err, syscall.EROFS) {
			return nil
		}
		return errors.Join(errors.New("it still takes writes"), folder.Sync())
	})
	must(t, errors.Join(folder.Close(), os.Remove(n.stateDir+"/ballast")))
	expectError(t, n.Ensure(t.Context(), wanted), "turned read-only")

	must(t, n.Unpublish(wanted.ID, target))
	target = n.publish(wanted, "second")
	n.ensure(wanted)
	expectFile(t, target+"/note", "kept")
	must(t, os.WriteFile(target+"/more", nil, 0o600))
}

func TestVolumeThatFilledTheDiskCanBeDeleted(t *testing.T) {
	n := newNodeOfSize(t, smallDisk)
	record := n.ensure(describe("mkdir", 0))
	expectError(t, os.WriteFile(record.Path+"/all", make([]byte, smallDisk), 0o600), "no space")
	must(t, n.Delete(t.Context(), record.ID))
	n.expectEmpty()
}
