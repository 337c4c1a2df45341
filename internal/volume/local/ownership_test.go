package local

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/volume/store"
)

func TestOnlyWhatWasMadeIsErasedOrAltered(t *testing.T) {
	top := t.TempDir()
	n := newNodeAllowing(t, top)
	for _, name := range []string{"careless", "binding"} {
		intact, found := mark(t, top+"/old"), at(name, top+"/old")
		n.ensure(found)
		n.useWithGroup(found.ID)
		expectError(t, n.CheckOwned(found.ID), "was there before the volume")
		n.remove(found.ID)
		intact()

		fresh := at(name, top+"/new")
		n.ensure(fresh)
		mark(t, top+"/new")
		must(t, os.Symlink(top+"/old/marker", top+"/new/link"))
		n.restart()
		n.useWithGroup(fresh.ID)
		expectMode(t, top+"/new/marker", "660 2000")
		expectMode(t, top+"/new", "2775 2000")
		n.remove(fresh.ID)
		expectGone(t, top+"/new")
		intact()
	}
}

func TestFolderSwappedForALinkIsNotErased(t *testing.T) {
	top := t.TempDir()
	n, wanted, intact := newNodeAllowing(t, top), at("careless", top+"/link/data"), mark(t, top+"/other/data")
	n.ensure(wanted)
	must(t, errors.Join(os.RemoveAll(top+"/link"), os.Symlink("other", top+"/link")))
	n.useWithGroup(wanted.ID)
	n.remove(wanted.ID)
	intact()
}

func TestNoTwoVolumesOverlap(t *testing.T) {
	top := t.TempDir()
	n, holder := newNodeAllowing(t, top), at("careless", top+"/a/db")
	n.ensure(holder)
	intact := mark(t, top+"/a/db/inner")
	must(t, errors.Join(os.Symlink("a/db", top+"/link"), os.Mkdir(top+"/bound", 0o755), unix.Mount(top+"/a", top+"/bound", "", unix.MS_BIND, "")))
	t.Cleanup(func() { must(t, unmount(top+"/bound")) })
	n.restart()
	for _, path := range []string{"/a/db", "/a/db/inner", "/a", "/link", "/bound/db/inner"} {
		for _, name := range []string{"", "careless", "binding"} {
			wanted := at(name, top+path)
			expectError(t, n.Ensure(t.Context(), wanted), "volume team/data has "+top+"/a/db on node here")
			must(t, errors.Join(n.CleanUp(t.Context(), wanted.ID), n.Delete(t.Context(), wanted.ID)))
			intact()
		}
	}
	n.ensure(at("careless", top+"/a/db2"))
	must(t, n.Release(holder.ID))
	n.ensure(at("", top+"/a/db"))
	must(t, n.Delete(t.Context(), holder.ID))
	intact()
}

func TestSandboxesThatRaceForAFolderHaveOneWinner(t *testing.T) {
	top, holds := t.TempDir(), t.TempDir()
	mount, _ := newDisk(t, "ext4", top)
	mount()
	var nodes []*node
	for i := range 8 {
		n := newNodeAllowing(t, top)
		n.config.Node, n.config.HoldsDir = fmt.Sprint("worker-", i), holds
		n.restart()
		nodes = append(nodes, n)
	}
	outcomes, winners := make(chan error), 0
	for _, n := range nodes {
		go func() { outcomes <- n.Ensure(t.Context(), at("", top)) }()
	}
	for range nodes {
		if err := <-outcomes; err == nil {
			winners++
		} else {
			expectError(t, err, "on node worker-")
		}
	}
	if winners != 1 {
		t.Errorf("%d volumes have the folder", winners)
	}
}

func TestCloneErasesOnlyWhatIsInItsNode(t *testing.T) {
	top := t.TempDir()
	n := newNodeAllowing(t, top)
	mount, _ := newDisk(t, "ext4", top+"/host")
	mount()
	for _, name := range []string{"careless", "binding"} {
		shared, copied := at(name, top+"/host/"+name), at(name, top+"/copied")
		for _, wanted := range []store.Record{shared, copied} {
			n.ensure(wanted)
			n.rewrite(wanted.ID, func(record *store.Record) { record.Cloned = true })
		}
		intact := mark(t, top+"/host/"+name)
		n.useWithGroup(shared.ID)
		must(t, n.Delete(t.Context(), shared.ID))
		intact()
		n.remove(copied.ID)
		if name == "careless" {
			expectGone(t, top+"/copied")
		}
	}
}

func TestRecordsOfFormat1AreServedAndSafe(t *testing.T) {
	top := t.TempDir()
	n := newNodeAllowing(t, top)
	first, second, own := at("careless", top+"/db"), at("careless", top+"/db"), at("careless", "")
	own.Wanted.Parameters["path"] = filepath.Join(n.Dir(), own.ID)
	intact := mark(t, top+"/db")
	for _, wanted := range []store.Record{first, second, own} {
		n.inherit(wanted, wanted.Wanted.Parameters["path"])
	}
	expectError(t, n.Ensure(t.Context(), at("", top+"/db")), "is refused")
	for _, wanted := range []store.Record{first, second, own} {
		n.useWithGroup(wanted.ID)
		must(t, n.Delete(t.Context(), wanted.ID))
		intact()
	}
	expectGone(t, own.Wanted.Parameters["path"])

	mount, _ := newDisk(t, "ext4", top+"/disk")
	registered := at("", top+"/disk")
	n.inherit(registered, registered.HostPath)
	expectError(t, n.Restore(t.Context(), registered.ID), "as if its disk were not mounted")
	mount()
	must(t, n.Restore(t.Context(), registered.ID))
}

func TestVolumeThatWasPendingInASnapshotIsNotErasedByItsTwin(t *testing.T) {
	top, wanted := t.TempDir(), describe("mkdir", 0)
	mount, _ := newDisk(t, "ext4", top)
	mount()
	origin, clone := newNode(t), newNode(t)
	for _, n := range []*node{origin, clone} {
		n.config.PlainDir = top
		n.restart()
	}
	intact := mark(t, origin.ensure(wanted).Path)
	clone.ensure(wanted)
	clone.useWithGroup(wanted.ID)
	must(t, clone.Delete(t.Context(), wanted.ID))
	intact()
}
