package local

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/volume/store"
)

// A block volume's loop device frees itself when nobody has it open, and its pod
// would then write to whichever file got that device next. So two keep it open:
// the agent, and a process that outlasts the agent but not the node. Each restores the other.

func holderMark(id string, readOnly bool) string {
	return fmt.Sprintf("RAFTUP_HOLDS_VOLUME=%s,read-only=%t", id, readOnly)
}

func (v *Volumes) hold(device *os.File, mark string) error {
	if _, held := v.devices.Load(mark); !held {
		own, err := os.Open(descriptorPath(device))
		if err != nil {
			return fmt.Errorf("hold %s open: %w", device.Name(), err)
		}
		v.devices.Store(mark, own)
	}
	if len(findMarked(mark)) > 0 {
		return nil
	}
	holder := exec.Command("sleep", "2147483647")
	holder.Env, holder.Dir, holder.Stdin = []string{mark}, "/", device
	holder.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := holder.Start(); err != nil {
		return fmt.Errorf("hold %s open: %w", device.Name(), err)
	}
	go func() { _ = holder.Wait() }() // It ends by being killed.
	return nil
}

// keepHolding makes up for an agent or a holder that was killed.
func (v *Volumes) keepHolding(record *store.Record) (err error) {
	if !record.Block {
		return nil
	}
	for _, mount := range record.Mounts {
		mark := holderMark(record.ID, mount.ReadOnly)
		if own, held := v.devices.Load(mark); held {
			err = errors.Join(err, v.hold(own.(*os.File), mark))
		} else if holders := findMarked(mark); len(holders) > 0 {
			// Opening the pod's mount would keep that busy.
			own, openErr := os.Open(fmt.Sprintf("/proc/%d/fd/0", holders[0].Pid))
			if err = errors.Join(err, openErr); openErr == nil {
				v.devices.Store(mark, own)
			}
		}
	}
	return err
}

// releaseDevices frees the loop devices that no mount needs.
func (v *Volumes) releaseDevices(record *store.Record) {
	if !record.Block {
		return
	}
	for _, readOnly := range []bool{false, true} {
		if slices.ContainsFunc(record.Mounts, func(m store.Mount) bool { return m.ReadOnly == readOnly }) {
			continue
		}
		mark := holderMark(record.ID, readOnly)
		killMarked(mark)
		if own, held := v.devices.LoadAndDelete(mark); held {
			own.(*os.File).Close()
		}
	}
}

// ReleaseAllDevices is for a machine whose pods and agent have ended. A sandbox's holders end with it.
func ReleaseAllDevices() {
	records, _ := store.List(nodefs.StateDir) // A damaged record must not keep a node from stopping.
	for _, record := range records {
		DropKubeletLocks(&record)
		record.Mounts = nil
		new(Volumes).releaseDevices(&record)
	}
}

// Close leaves the devices to their holders.
func (v *Volumes) Close() {
	for _, own := range v.devices.Range {
		own.(*os.File).Close()
	}
	v.devices.Clear()
}
