package local

import (
	"testing"

	"raftup.dev/raftup/internal/volume/store"
)

func TestVolumeWaitsForItsDisk(t *testing.T) {
	for _, kind := range []string{"ext4", "xfs"} {
		top := t.TempDir()
		n := newNodeAllowing(t, top)
		mount, unmountDisk := newDisk(t, kind, top+"/disk")
		mountOther, _ := newDisk(t, kind, top+"/disk")
		mount()
		intact := mark(t, top+"/disk/old")
		volumes := []store.Record{at("", top+"/disk/old"), at("careless", top+"/disk/new")}
		for _, wanted := range volumes {
			n.ensure(wanted)
		}
		for _, instead := range []func(){func() {}, mountOther} {
			unmountDisk()
			instead()
			mark(t, top+"/disk/old")
			n.restart()
			for _, wanted := range volumes {
				expectError(t, n.Ensure(t.Context(), wanted), "is not mounted")
				_, err := n.tryPublish(wanted, "pod", false)
				expectError(t, err, "is not mounted")
			}
		}
		// The other disk stays beneath, so the right one gets another device number.
		mount()
		for _, wanted := range volumes {
			n.ensure(wanted)
		}
		intact()
	}
}

func TestVolumeFolderWaitsForItsDisk(t *testing.T) {
	n := newNode(t)
	mount, unmountDisk := newDisk(t, "ext4", n.Dir())
	mount()
	old, doomed, later := describe("mkdir", 0), describe("mkdir", 0), describe("mkdir", 0)
	intact, doomedPath := mark(t, n.ensure(old).Path), n.ensure(doomed).Path
	unmountDisk()
	n.restart()
	for _, err := range []error{n.Ensure(t.Context(), old), n.Ensure(t.Context(), later), n.Delete(t.Context(), doomed.ID)} {
		expectError(t, err, "is not mounted")
	}
	mount()
	n.ensure(old)
	n.ensure(later)
	must(t, n.Delete(t.Context(), doomed.ID))
	expectGone(t, doomedPath)
	intact()
}
