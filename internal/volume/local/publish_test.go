package local

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume/loop"
	"raftup.dev/raftup/internal/volume/plugin"
)

func TestBuiltInPluginsKeepDataAndOwner(t *testing.T) {
	for _, name := range []string{"mkdir", "ext4"} {
		t.Run(name, func(t *testing.T) {
			n, wanted := newNode(t), describe(name, 16<<20)
			wanted.Wanted.Parameters = map[string]string{"mode": "2750", "uid": "1000", "gid": "2000"}
			n.ensure(wanted)
			first, second := n.publish(wanted, "first"), n.publish(wanted, "second")
			var stat unix.Stat_t
			if must(t, unix.Stat(first, &stat)); stat.Mode&0o7777 != 0o2750 || stat.Uid != 1000 || stat.Gid != 2000 {
				t.Errorf("got mode %o and owner %d:%d", stat.Mode, stat.Uid, stat.Gid)
			}
			must(t, os.WriteFile(first+"/note", []byte("kept"), 0o644))
			expectFile(t, second+"/note", "kept")
			expectError(t, n.Delete(t.Context(), wanted.ID), "still has the volume mounted")

			// A node that stops loses its mounts without a word from the kubelet.
			must(t, errors.Join(unmount(first), unmount(second)))
			n.restart()
			third := n.publish(wanted, "third")
			expectFile(t, third+"/note", "kept")
			must(t, n.Unpublish(wanted.ID, third))
			n.remove(wanted.ID)
		})
	}
}

// A container that asks to write is held to this by raftup-runc, as the end-to-end tests show.
func TestReaderOnlyIsMountedReadOnly(t *testing.T) {
	for _, name := range []string{"mkdir", "ext4"} {
		n, wanted := newNode(t), describe(name, 16<<20)
		n.ensure(wanted)
		writer := n.publish(wanted, "writer")
		must(t, os.WriteFile(writer+"/note", []byte("fixed"), 0o644))
		must(t, n.Unpublish(wanted.ID, writer))

		wanted.AccessMode = v1.SingleNodeReaderOnly
		n.ensure(wanted)
		for _, target := range []string{n.publish(wanted, "first"), n.publish(wanted, "second")} {
			if err := os.WriteFile(target+"/note", nil, 0o644); !errors.Is(err, unix.EROFS) {
				t.Errorf("%s: writing gave %v", name, err)
			}
			expectFile(t, target+"/note", "fixed")
		}
	}
}

func TestSingleWriterHoldsAcrossARestart(t *testing.T) {
	n, wanted := newNode(t), describe("mkdir", 0)
	wanted.AccessMode = v1.SingleNodeSingleWriter
	n.ensure(wanted)
	first := n.publish(wanted, "first")
	n.restart()
	_, err := n.tryPublish(wanted, "second", true)
	expectError(t, err, "pod first has it")
	must(t, n.Unpublish(wanted.ID, first))
	n.publish(wanted, "second")
}

func TestExt4IsFullAtItsSizeAndGrows(t *testing.T) {
	n, wanted := newNode(t), describe("ext4", 16<<20)
	n.ensure(wanted)
	target, tooMuch := n.publish(wanted, "first"), make([]byte, 17<<20)
	must(t, os.WriteFile(target+"/note", []byte("kept"), 0o644))
	if err := os.WriteFile(target+"/big", tooMuch, 0o644); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("writing past the size gave %v", err)
	}

	wanted.Wanted.MinBytes = 64 << 20
	if err := n.Ensure(t.Context(), wanted); errors.Is(err, plugin.ErrGrowsAtNextMount) {
		must(t, n.Unpublish(wanted.ID, target))
		target = n.publish(wanted, "second")
	} else {
		must(t, err)
	}
	must(t, os.WriteFile(target+"/big", tooMuch, 0o644))
	expectFile(t, target+"/note", "kept")

	wanted.Wanted.MinBytes = 8 << 20
	record := n.ensure(wanted)
	usage, err := n.Measure(t.Context(), record)
	if err != nil || record.Bytes != 64<<20 || usage.Bytes.Used < 17<<20 || usage.Bytes.Total < 48<<20 {
		t.Errorf("after asking for less: %d bytes, %+v, %v", record.Bytes, usage, err)
	}
	wanted.Wanted.MinBytes = 1 << 59
	expectError(t, n.Ensure(t.Context(), wanted), "there is no room")
}

func TestBlockVolume(t *testing.T) {
	n, wanted := newNode(t), describe("ext4", 1<<20)
	wanted.Block = true
	image := n.ensure(wanted).Path
	writer := n.publish(wanted, "writer-"+wanted.ID)

	// The kubelet's way to hold a device open.
	if output, err := exec.Command("losetup", "--find", writer).CombinedOutput(); err != nil {
		t.Fatal(err, string(output))
	}
	t.Cleanup(func() { _, _ = loop.DropKubeletLock(writer) }) // In case the test fails before it does so.
	n.restart()
	must(t, os.WriteFile(writer, []byte("raw"), 0))
	wanted.Wanted.MinBytes = 2 << 20
	DropKubeletLocks(n.ensure(wanted))
	syscall.Sync()

	reader, err := n.tryPublish(wanted, "reader", true)
	must(t, err)
	if data, err := os.ReadFile(reader); err != nil || len(data) != 2<<20 || string(data[:3]) != "raw" {
		t.Fatalf("read %d bytes, %v", len(data), err)
	}
	if err := os.WriteFile(reader, []byte("no"), 0); err == nil {
		t.Error("a read-only device took a write")
	}
	must(t, n.Unpublish(wanted.ID, reader))
	eventually(t, func() error { return n.Unpublish(wanted.ID, writer) })
	eventually(t, func() error {
		devices, err := loop.Find(image)
		for _, device := range devices {
			err = fmt.Errorf("%s is still attached", device.Name())
			device.Close()
		}
		return err
	})
	n.remove(wanted.ID)
}

func TestBlockDeviceOutlastsEitherOfItsKeepers(t *testing.T) {
	n, wanted := newNode(t), describe("ext4", 1<<20)
	wanted.Block = true
	n.ensure(wanted)
	target, mark := n.publish(wanted, "writer"), holderMark(wanted.ID, false)
	for range 2 {
		killMarked(mark)
		eventually(t, func() error {
			if len(findMarked(mark)) > 0 {
				return errors.New("the holder still runs")
			}
			return nil
		})
		n.ensure(wanted)
		n.restart()
		must(t, n.Restore(t.Context(), wanted.ID))
		if data, err := os.ReadFile(target); err != nil || len(data) != 1<<20 || len(findMarked(mark)) != 1 {
			t.Fatalf("read %d bytes (%v), with %d holders", len(data), err, len(findMarked(mark)))
		}
	}
}

func TestFolderUsageCountsOnlyTheVolume(t *testing.T) {
	n := newNode(t)
	record := n.ensure(describe("mkdir", 4<<20))
	must(t, os.WriteFile(filepath.Join(record.Path, "a"), make([]byte, 1<<20), 0o644))
	must(t, os.Link(filepath.Join(record.Path, "a"), filepath.Join(record.Path, "b")))
	must(t, os.Symlink("/usr", filepath.Join(record.Path, "c")))
	usage, err := n.Measure(t.Context(), record)
	if err != nil || usage.Bytes.Total != 4<<20 || usage.Bytes.Used>>20 != 1 || usage.Inodes.Used != 3 {
		t.Errorf("got %+v, %v", usage, err)
	}
}
