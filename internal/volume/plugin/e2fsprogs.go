package plugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/volume/loop"
	"raftup.dev/raftup/internal/volume/made"
)

// lookPath is replaced by tests.
var lookPath = exec.LookPath

// findTool also looks in sbin, which a service's PATH may lack.
func findTool(name string) (string, error) {
	for _, candidate := range []string{name, "/usr/sbin/" + name, "/sbin/" + name} {
		if path, err := lookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is missing: install e2fsprogs on the node's machine", name)
}

// runTool passes the device on, so that it stays attached if the agent dies first.
func runTool(ctx context.Context, device *os.File, name string, args ...string) error {
	path, err := findTool(name)
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, path, append(args, device.Name())...)
	command.ExtraFiles = []*os.File{device}
	// A file, because a write to a dead agent's pipe would end the tool halfway.
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	output := os.NewFile(uintptr(fd), name)
	defer output.Close()
	command.Stdout, command.Stderr = output, output
	if err := command.Run(); err != nil {
		text := make([]byte, maxMessage)
		length, _ := output.ReadAt(text, 0)
		return fmt.Errorf("%s: %w: %s", name, err, printable.Brief(string(text[:length]), maxMessage))
	}
	return nil
}

func format(ctx context.Context, image made.Data, root made.Owner) error {
	device, err := loop.Open(image.Path(), false)
	if err != nil {
		return err
	}
	defer device.Close()
	// The type is fixed because a small filesystem would get a layout that suits
	// it badly once grown. A new file reads as zeros, so nothing needs clearing.
	err = runTool(ctx, device, "mkfs.ext4", "-q", "-T", "default", "-b", strconv.Itoa(blockSize), "-m", "0",
		"-E", "nodiscard,lazy_itable_init=1,lazy_journal_init=1")
	if err != nil {
		return err
	}
	return image.SetFilesystemOwner(device, root)
}

// growFilesystem takes no context: stopping these tools halfway could damage the data.
func growFilesystem(image string) error {
	device, err := loop.Open(image, false)
	if err != nil {
		return err
	}
	defer device.Close()
	if _, err := findTool("resize2fs"); err != nil {
		return err
	}
	// Given no size, resize2fs fills the device and so can never shrink.
	resize := func() error { return runTool(context.Background(), device, "resize2fs") }

	exclusive, err := os.OpenFile(device.Name(), os.O_RDONLY|unix.O_EXCL, 0)
	if errors.Is(err, unix.EBUSY) {
		if err := resize(); err != nil {
			return fmt.Errorf("%w (%w)", ErrGrowsAtNextMount, err)
		}
		return nil
	} else if err != nil {
		return err
	}
	exclusive.Close()

	// Status 1 means that errors were corrected.
	var exit *exec.ExitError
	if err := runTool(context.Background(), device, "e2fsck", "-f", "-p"); err != nil && (!errors.As(err, &exit) || exit.ExitCode() != 1) {
		return err
	}
	return resize()
}
