package keeper

import (
	"context"
	"errors"
	"os"
	"time"

	"raftup.dev/raftup/internal/linux/disk"
)

const (
	reserveSize = 64 << 20
	// reserveSlice is given back at a time, so that a program that goes on filling the disk does not get it all at once.
	reserveSlice = 8 << 20
)

// keepReserve holds some of the disk back while there is room, and hands it out when there is none.
// etcd and containerd have to write in order to delete a pod.
func (k *keeper) keepReserve(ctx context.Context) error {
	file, err := os.OpenFile(k.folder.ReserveFile(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	for {
		room, err := disk.Room(file.Name())
		if err != nil {
			return err
		}
		if err := adjustReserve(file, room); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(disk.TimeToFill(room, 250*time.Millisecond)):
		}
	}
}

func adjustReserve(file *os.File, room int64) error {
	if room >= reserveSlice/2 {
		if err := disk.Reserve(file, reserveSize, disk.GuardedRoom); !errors.Is(err, disk.ErrNoRoom) {
			return err
		}
		return nil
	}
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	// A filesystem hands freed blocks out again only once their freeing is on disk.
	return errors.Join(file.Truncate(max(0, info.Size()-reserveSlice)), file.Sync())
}
