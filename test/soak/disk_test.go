package soak

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/test/harness"
)

const diskSize = 3 << 30

// smallDisk is the mount point of a filesystem in a sparse file, which can be filled without filling the machine's.
type smallDisk string

// useSmallDisk moves the state folder onto a new one.
func useSmallDisk(t *testing.T) smallDisk {
	image, dir := filepath.Join(harness.Scratch(), "disk.img"), filepath.Join(harness.Scratch(), "disk")
	harness.Must(t, errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(image, nil, 0o600), os.Truncate(image, diskSize)))
	harness.Run(exec.Command("mkfs.ext4", "-q", "-m", "0", image)).OK(t)
	harness.Run(exec.Command("mount", "-o", "loop", image, dir)).OK(t)
	t.Cleanup(func() {
		// A loop device that still had a volume's file would keep the disk busy.
		harness.Eventually(t, "the disk to be unused", func() error { return unix.Unmount(dir, 0) })
		harness.Must(t, errors.Join(os.Remove(image), os.Remove(dir)))
	})
	t.Setenv(home.Variable, filepath.Join(dir, "home"))
	return smallDisk(dir)
}

func (d smallDisk) ballast() string { return filepath.Join(string(d), "ballast") }

// fill takes every block that is free now.
func (d smallDisk) fill(t *testing.T) {
	t.Helper()
	file, err := os.OpenFile(d.ballast(), os.O_WRONLY|os.O_CREATE, 0o600)
	harness.Must(t, err)
	defer file.Close()
	if err := unix.Fallocate(int(file.Fd()), 0, 0, diskSize); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("filling the disk ended with %v", err)
	}
}

func (d smallDisk) free(t *testing.T) { harness.Must(t, os.Remove(d.ballast())) }
