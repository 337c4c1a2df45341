package local

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"raftup.dev/raftup/internal/volume"
)

// newMachine keeps its volumes on a disk of their own, which is mounted.
func newMachine(t *testing.T) (n *node, mount, unmountDisk func()) {
	n, folder := newNode(t), t.TempDir()
	mount, unmountDisk = newDisk(t, "ext4", folder)
	mount()
	n.config.Dirs = []string{filepath.Join(folder, "missing"), filepath.Join(folder, "volumes")}
	must(t, os.Mkdir(n.config.Dirs[1], 0o755))
	n.restart()
	return n, mount, unmountDisk
}

func (n *node) reinstall() {
	n.config.StateDir = n.t.TempDir()
	n.restart()
}

func TestAReinstalledMachineServesItsVolumesOnceTheirDiskIsBack(t *testing.T) {
	n, mount, unmountDisk := newMachine(t)
	wanted := describe(volume.PluginMkdir, 0)
	record := n.ensure(wanted)
	if filepath.Dir(record.Path) != n.config.Dirs[1] {
		t.Fatalf("the volume lies at %s", record.Path)
	}
	mark(t, record.Path)

	unmountDisk()
	n.reinstall()
	if _, err := n.Get(wanted.ID); !errors.Is(err, ErrNotFound) {
		t.Fatalf("without its disk, the error is %v", err)
	}
	expectError(t, n.Ensure(t.Context(), describe(volume.PluginMkdir, 0)), "mount its disk")

	mount()
	expectFile(t, filepath.Join(n.publish(wanted, "pod"), "marker"), "mine")
}

func TestADeletedVolumeDoesNotComeBackFromItsCopy(t *testing.T) {
	n, _, _ := newMachine(t)
	wanted := describe(volume.PluginMkdir, 0)
	n.ensure(wanted)
	n.reinstall()
	if records, err := n.List(); len(records) != 1 {
		t.Fatalf("the records are %v, %v", records, err)
	}
	n.remove(wanted.ID)
	n.reinstall()
	n.expectEmpty()
}

func TestARecordWithoutACopyGetsOneAtTheNextStart(t *testing.T) {
	n, _, _ := newMachine(t)
	record := n.ensure(describe(volume.PluginMkdir, 0))
	must(t, n.removeCopy(record.ID))
	n.restart()
	n.reinstall()
	if found, err := n.Get(record.ID); err != nil || found.Path != record.Path {
		t.Errorf("got %+v, %v", found, err)
	}
}
