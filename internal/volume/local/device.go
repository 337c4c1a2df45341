package local

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/volume/loop"
	"raftup.dev/raftup/internal/volume/store"
)

const (
	// lockWait bounds how long the kubelet's own loop device is looked for after a mount.
	lockWait = 10 * time.Second
	lockPoll = 10 * time.Millisecond
)

// mountDevice puts a volume's block device at the request's target.
func (v *Volumes) mountDevice(record *store.Record, request Request) error {
	device, _, err := v.openData(record)
	if err != nil {
		return err
	}
	defer device.Close()
	info, err := device.Stat()
	if err != nil {
		return err
	}
	// A read-only mount of a device does not stop writes, but a read-only loop device does.
	if info.Mode().IsRegular() || request.ReadOnly {
		if device, err = loop.OpenPinned(device, request.ReadOnly); err != nil {
			return err
		}
		defer device.Close()
		if err := v.hold(device, holderMark(record.ID, request.ReadOnly)); err != nil {
			return err
		}
	}
	if err := os.WriteFile(request.Target, nil, 0o600); err != nil {
		return err
	}
	if err := unix.Mount(descriptorPath(device), request.Target, "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("mount %s: %w", device.Name(), err)
	}
	return nil
}

// expectKubeletLock readies the node for the loop device that the kubelet adds to a block volume.
func expectKubeletLock(record *store.Record, mount store.Mount) error {
	if !record.Block {
		return nil
	}
	if len(findMarked(holderMark(record.ID, mount.ReadOnly))) > 0 {
		go func() {
			for deadline := time.Now().Add(lockWait); time.Now().Before(deadline); time.Sleep(lockPoll) {
				if dropped, err := loop.DropKubeletLock(mount.Target); dropped || err != nil {
					logLockError(err)
					return
				}
			}
		}()
	}
	return loop.PrepareForKubelet()
}

// DropKubeletLocks frees those of the kubelet's loop devices that came late, or while the agent was down.
func DropKubeletLocks(record *store.Record) {
	for _, mount := range record.Mounts {
		if record.Block && len(findMarked(holderMark(record.ID, mount.ReadOnly))) > 0 {
			_, err := loop.DropKubeletLock(mount.Target)
			logLockError(err)
		}
	}
}

func logLockError(err error) {
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		slog.Warn("cannot free the kubelet's loop device", "error", err)
	}
}
