package userns

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// New makes a namespace for a user of that name. All of one user's namespaces have the same ids, and so can use the same files.
func New(name string) (*os.File, error) {
	if NeedsProfile() && Profile() == "" {
		return nil, ErrConfined
	}
	// The ids can be set only through a process, and only from outside.
	holder := exec.Command("/bin/sh", "-c", "read -r line")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER}
	input, err := holder.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := holder.Start(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrForbidden, err)
	}
	defer func() {
		input.Close()
		_ = holder.Wait() // Its read fails.
	}()
	var group errgroup.Group
	group.Go(func() error { return Users.set(holder.Process.Pid, Self().UID, name) })
	group.Go(func() error { return Groups.set(holder.Process.Pid, Self().GID, name) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return Of(holder.Process.Pid)
}

// The ways in which a host keeps its users from making namespaces.
var (
	ErrForbidden = errors.New("the kernel makes no user namespace for you")
	ErrConfined  = errors.New("AppArmor allows user namespaces only to programs with a profile, and this executable has none")
)

// NeedsProfile reports whether AppArmor restricts user namespaces, as Ubuntu does since 23.10.
func NeedsProfile() bool {
	setting, _ := os.ReadFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
	return strings.TrimSpace(string(setting)) == "1"
}

// Profile names the AppArmor profile that this process has, or is empty. A terminal may have passed on its own.
func Profile() string {
	label, _ := os.ReadFile("/proc/self/attr/apparmor/current")
	name, _, _ := strings.Cut(strings.TrimSpace(string(label)), " ")
	return strings.TrimPrefix(name, "unconfined")
}

// set makes the user's own id 0, and numbers the subordinate ones from 1.
func (k Kind) set(pid, own int, name string) error {
	ranges, err := k.Ranges(name)
	if err != nil {
		return err
	}
	args, next := []string{strconv.Itoa(pid), "0", strconv.Itoa(own), "1"}, int64(1)
	for _, ids := range ranges {
		args = append(args, fmt.Sprint(next), fmt.Sprint(ids.First), fmt.Sprint(ids.Count))
		next += ids.Count
	}
	if output, err := exec.Command(k.Program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", k.Program, err, bytes.TrimSpace(output))
	}
	return nil
}
