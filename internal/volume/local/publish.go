package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/store"
)

// Request asks for a volume in one pod.
type Request struct {
	store.Mount
	Block bool
	// ManyNodes is set if the claim lets pods on other nodes have the volume too.
	ManyNodes bool
	// Options are mount options, as in a storage class.
	Options []string
	// Group is the pod's fsGroup, or nil.
	Group *Group
}

// RefusedError reports a request that the volume's rules forbid.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

// Publish mounts a volume for a pod, if its access mode allows.
func (v *Volumes) Publish(ctx context.Context, id string, request Request) error {
	slot := v.lock(id)
	defer slot.Unlock()
	record, err := v.Get(id)
	if errors.Is(err, ErrNotFound) && request.ManyNodes {
		return v.publishToGuest(ctx, id, request)
	} else if err != nil {
		return err
	}
	if index := slices.IndexFunc(record.Mounts, func(m store.Mount) bool { return m.Target == request.Target }); index >= 0 {
		return expectKubeletLock(record, record.Mounts[index])
	}
	// The pod's wish can only narrow what the volume allows.
	sealed := record.AccessMode == v1.SingleNodeReaderOnly || slices.Contains(request.Options, "ro")
	request.ReadOnly = request.ReadOnly || sealed
	request.Exclusive = request.Exclusive || record.AccessMode == v1.SingleNodeSingleWriter
	if err := admit(record, request); err != nil {
		return err
	}
	// A mount that is not on record is one that a crash cut short.
	if err := unmount(request.Target); err != nil {
		return err
	}
	// Failing to grow is no reason to keep a pod from its data.
	var resize *ResizeError
	if err := v.prepare(ctx, slot, record); err != nil && !errors.As(err, &resize) {
		return err
	}
	if record.Block {
		err = v.mountDevice(record, request)
	} else {
		err = v.mountFilesystem(record, request, sealed)
	}
	if err == nil && !record.Block && !request.ReadOnly && len(record.Mounts) == 0 {
		err = v.finishImport(record, request.Target)
	}
	if err == nil && request.Group != nil && !record.Block && !request.ReadOnly {
		err = v.applyGroup(ctx, record, request.Target, *request.Group)
	}
	if err == nil {
		published := *record
		published.Mounts = append(slices.Clone(record.Mounts), request.Mount)
		err = v.save(&published)
	}
	if err != nil {
		err = errors.Join(err, unmount(request.Target))
		v.releaseDevices(record)
		return err
	}
	v.mountsChanged(id)
	return expectKubeletLock(record, request.Mount)
}

func admit(record *store.Record, request Request) error {
	if record.Block != request.Block {
		return &RefusedError{Reason: "the claim's volumeMode is not the one that the volume was made with"}
	}
	if request.ManyNodes && record.Plugin != volume.PluginShared {
		return &RefusedError{Reason: "an access mode for many nodes is refused: " + volume.ValidAccessModes}
	}
	for _, other := range record.Mounts {
		if other.Exclusive || request.Exclusive {
			return &RefusedError{Reason: fmt.Sprintf("volume %s is %s, and pod %s has it: waiting until that pod is gone",
				record.Name, v1.SingleNodeSingleWriter, other.Pod)}
		}
	}
	return nil
}

// Unpublish takes a volume from a pod. It works without a record, so no pod gets stuck.
func (v *Volumes) Unpublish(id, target string) error {
	defer v.lock(id).Unlock()
	if err := unmount(target); err != nil {
		return err
	}
	if err := os.Remove(target); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	record, err := v.Get(id)
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	v.releaseDevices(record)
	v.mountsChanged(id)
	// On a full disk the record stays as it was, and Get leaves the dead mount out.
	if err := v.save(record); !errors.Is(err, unix.ENOSPC) {
		return err
	}
	return nil
}

// liveMounts drops mounts that a restart of the node has ended. One that cannot be checked stays.
func liveMounts(mounts []store.Mount) []store.Mount {
	return slices.DeleteFunc(mounts, func(mount store.Mount) bool {
		mounted, err := mountinfo.Mounted(mount.Target)
		return errors.Is(err, fs.ErrNotExist) || err == nil && !mounted
	})
}

func unmount(target string) error {
	for {
		err := unix.Unmount(target, unix.UMOUNT_NOFOLLOW)
		if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT) {
			return nil
		} else if err != nil {
			return &fs.PathError{Op: "unmount", Path: target, Err: err}
		}
	}
}
