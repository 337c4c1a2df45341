package local

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/volume/made"
	"raftup.dev/raftup/internal/volume/store"
)

// ErrChanged says that an export is whole, but not of one instant.
var ErrChanged = errors.New("files changed while they were read")

var errImportUnfinished = errors.New("an import into the volume has not finished: run that again")

// Export writes a volume's files as a tar archive. Pods can use it meanwhile.
func (v *Volumes) Export(ctx context.Context, id string, archive io.Writer) error {
	slot := v.lock(id)
	_, top, err := v.openTop(ctx, slot, id, true)
	slot.Unlock()
	if err != nil {
		return err
	}
	defer top.Close()
	if made.Filling(descriptorPath(top)) {
		return errImportUnfinished
	}
	tar := tarCommand(ctx, descriptorPath(top), "--create", "--format=posix", "--sparse", "--anchored", "--exclude=./lost+found", ".")
	tar.Stdout = archive
	err = runTar(tar)
	if tar.ProcessState != nil && tar.ProcessState.ExitCode() == 1 && ctx.Err() == nil {
		return ErrChanged
	}
	return err
}

// Import unpacks a tar archive into an empty volume that no pod has.
func (v *Volumes) Import(ctx context.Context, id string, archive io.Reader) error {
	slot := v.lock(id)
	defer slot.Unlock()
	record, top, err := v.openTop(ctx, slot, id, false)
	if err != nil {
		return err
	}
	defer top.Close()
	if len(record.Mounts) > 0 {
		return fmt.Errorf("pod %s still has the volume mounted", record.Mounts[0].Pod)
	}
	data, err := v.own(record)
	if err != nil {
		return fmt.Errorf("raftup writes only to volumes that it made: %w", err)
	}
	defer v.mountsChanged(id)
	return data.Fill(ctx, descriptorPath(top), func(folder string) error {
		var end lastBytes
		archive := io.TeeReader(archive, &end)
		tar := tarCommand(ctx, folder, "--extract", "--same-owner", "--same-permissions", "--xattrs-include=*",
			"--exclude="+made.UnpackingFolder, "--exclude="+made.UnpackedFolder)
		tar.Stdin = archive
		err := runTar(tar)
		// The sender hears of a failure only once it has sent everything.
		_, readErr := io.Copy(io.Discard, archive)
		if err = cmp.Or(readErr, err); err == nil && !end.isEndOfArchive() {
			return errors.New("the archive is empty or cut off")
		}
		return err
	})
}

// finishImport keeps a pod from seeing what an import has left when its node died.
func (v *Volumes) finishImport(record *store.Record, target string) error {
	if !made.Filling(target) {
		return nil
	}
	data, err := v.own(record)
	if isForeign(err) {
		return nil
	} else if err != nil {
		return err
	}
	return data.FinishFill(target)
}

// openTop opens a volume's top folder through a mount that has no path, and so ends with the file.
func (v *Volumes) openTop(ctx context.Context, slot *slot, id string, readOnly bool) (*store.Record, *os.File, error) {
	record, err := v.Get(id)
	if err != nil {
		return nil, nil, err
	} else if record.Block {
		return nil, nil, errors.New("a block volume has no files: copy its device from a pod")
	}
	var resize *ResizeError
	if err := v.prepare(ctx, slot, record); err != nil && !errors.As(err, &resize) {
		return nil, nil, err
	}
	target := filepath.Join(v.runDir, "volume-"+id)
	if err := unmount(target); err != nil {
		return nil, nil, err
	}
	defer func() { _ = errors.Join(unix.Unmount(target, unix.MNT_DETACH), os.Remove(target)) }() // The next attempt clears what stays.
	request := Request{Mount: store.Mount{Target: target}}
	request.ReadOnly = readOnly
	// An image's mounts all have to agree on whether it is sealed.
	sealed := record.AccessMode == v1.SingleNodeReaderOnly && readOnly
	if err := v.mountFilesystem(record, request, sealed); err != nil {
		return nil, nil, err
	}
	top, err := os.Open(target)
	return record, top, err
}

func tarCommand(ctx context.Context, folder string, args ...string) *exec.Cmd {
	tar := exec.CommandContext(ctx, "tar", append([]string{"--file=-", "--numeric-owner", "--xattrs", "--acls"}, args...)...)
	tar.Dir = folder
	return tar
}

func runTar(tar *exec.Cmd) error {
	var complaint strings.Builder
	tar.Stderr = &complaint
	if err := tar.Run(); err != nil {
		return fmt.Errorf("GNU tar failed (%w): %s", err, printable.Brief(complaint.String(), 1000))
	}
	return nil
}

// lastBytes keeps the end of what is written to it. tar itself accepts an archive that is cut off between two files.
type lastBytes []byte

const endOfArchiveSize = 1024

func (l *lastBytes) Write(data []byte) (int, error) {
	*l = append(*l, data[max(0, len(data)-endOfArchiveSize):]...)
	*l = (*l)[max(0, len(*l)-endOfArchiveSize):]
	return len(data), nil
}

func (l lastBytes) isEndOfArchive() bool { return bytes.Equal(l, make([]byte, endOfArchiveSize)) }
