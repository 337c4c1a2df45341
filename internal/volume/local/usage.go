package local

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/volume/store"
)

// walkShare spaces the walks of a large folder, so that they take 1/walkShare of the time.
const walkShare = 50

// Usage is how full a volume is, in bytes and in inodes.
type Usage struct{ Bytes, Inodes Amount }

// Amount is the use of one resource.
type Amount struct{ Total, Used, Available int64 }

// usageCache has its own lock, since a walk must not hold up a mount.
type usageCache struct {
	sync.Mutex
	bytes, inodes int64
	validUntil    time.Time
}

// Measure returns a volume's usage.
func (v *Volumes) Measure(ctx context.Context, record *store.Record) (Usage, error) {
	data, _, err := v.openData(record)
	if err != nil {
		return Usage{}, err
	}
	defer data.Close()
	info, err := data.Stat()
	if err != nil {
		return Usage{}, err
	}
	if !info.IsDir() {
		if !record.Block && len(record.Mounts) > 0 {
			return filesystemUsage(record.Mounts[0].Target)
		}
		total := max(record.Bytes, info.Size())
		used := min(total, writtenBytes(descriptorPath(data)))
		return Usage{Bytes: Amount{Total: total, Used: used, Available: total - used}}, nil
	}
	usage, err := filesystemUsage(descriptorPath(data))
	if err != nil {
		return Usage{}, err
	}
	if ownFilesystem, _ := mountinfo.Mounted(data.Name()); ownFilesystem && record.Bytes > 0 {
		return usage, nil
	}
	if usage.Bytes.Used, usage.Inodes.Used, err = v.slot(record.ID).usage.get(ctx, descriptorPath(data)+"/."); err != nil {
		return Usage{}, err
	}
	if size := record.Capacity(); size > 0 {
		usage.Bytes.Total, usage.Bytes.Available = size, max(0, min(usage.Bytes.Available, size-usage.Bytes.Used))
	}
	return usage, nil
}

// writtenBytes leaves out the room in a file that is only reserved.
func writtenBytes(path string) (written int64) {
	file, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer file.Close()
	for end := int64(0); ; {
		start, err := file.Seek(end, unix.SEEK_DATA)
		if err == nil {
			end, err = file.Seek(start, unix.SEEK_HOLE)
		}
		if err != nil {
			return written // No data follows.
		}
		written += end - start
	}
}

func filesystemUsage(path string) (Usage, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return Usage{}, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	bytes := func(blocks uint64) int64 { return int64(blocks) * stat.Bsize }
	return Usage{
		Bytes:  Amount{Total: bytes(stat.Blocks), Used: bytes(stat.Blocks - stat.Bfree), Available: bytes(stat.Bavail)},
		Inodes: Amount{Total: int64(stat.Files), Used: int64(stat.Files - stat.Ffree), Available: int64(stat.Ffree)},
	}, nil
}

func (c *usageCache) get(ctx context.Context, folder string) (bytes, inodes int64, err error) {
	c.Lock()
	defer c.Unlock()
	if started := time.Now(); started.After(c.validUntil) {
		if bytes, inodes, err = walk(ctx, folder); err != nil {
			return 0, 0, err
		}
		c.bytes, c.inodes, c.validUntil = bytes, inodes, time.Now().Add(walkShare*time.Since(started))
	}
	return c.bytes, c.inodes, nil
}

// walk counts like du -x. Files come and go meanwhile, so it passes over what it cannot read.
func walk(ctx context.Context, folder string) (bytes, inodes int64, err error) {
	var top unix.Stat_t
	if err := unix.Stat(folder, &top); err != nil {
		return 0, 0, err
	}
	linked := map[uint64]bool{}
	err = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, readErr error) error {
		var stat unix.Stat_t
		if readErr != nil || unix.Lstat(path, &stat) != nil || linked[stat.Ino] {
			return ctx.Err()
		}
		if entry.IsDir() && stat.Dev != top.Dev {
			return filepath.SkipDir
		}
		if !entry.IsDir() && stat.Nlink > 1 {
			linked[stat.Ino] = true
		}
		bytes, inodes = bytes+stat.Blocks*512, inodes+1
		return ctx.Err()
	})
	return bytes, inodes, err
}
