package sandbox

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/cgroup"
)

// setUp turns init's new namespaces into a machine. All that it needs of the
// host is picked up first, and everything is mounted after the root has been
// switched, so no link in the node's folder can lead a step out to the host.
func (n *Node) setUp(ownTrees []tree) error {
	unified := cgroup.Unified()
	kernelTrees, err := pickUpKernel()
	if err != nil {
		return err
	}
	deviceTrees, err := pickUp(hostDevices(n.Root))
	if err != nil {
		return err
	}
	links, programs, err := hostPrograms()
	if err != nil {
		return err
	}
	programTrees, err := pickUp(programs)
	if err != nil {
		return err
	}
	for _, step := range []struct {
		goal string
		run  func() error
	}{
		{"switch the root", func() error { return switchRoot(n.Root) }},
		{"mount the filesystems in memory", mountMemoryFilesystems},
		{"mount the kernel's filesystems", func() error { return putDown(kernelTrees) }},
		{"mount devices", func() error { return putDown(deviceTrees) }},
		{"protect the host's kernel settings", protectKernelSettings},
		{"link the host's programs", func() error { return makeLinks(links) }},
		{"mount the host's programs", func() error { return putDown(programTrees) }},
		{"make the node's own program folders", mountOwnProgramFolders},
		{"mount host folders", func() error { return putDown(ownTrees) }},
		{"mount cgroups", func() error { return cgroup.MountOwnView(unified) }},
		{"arrange cgroups", n.arrangeCgroups},
		{"share mounts with pods", func() error { return mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "") }},
		{"set the hostname", func() error { return unix.Sethostname([]byte(n.Hostname)) }},
	} {
		if err := step.run(); err != nil {
			return fmt.Errorf("%s: %w", step.goal, err)
		}
	}
	return nil
}

func switchRoot(root string) error {
	if err := mount(root, root, "", unix.MS_BIND, ""); err != nil {
		return err
	}
	if err := os.Chdir(root); err != nil {
		return err
	}
	// With both arguments the same, the old root lies on top of the new one, ready to be detached.
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("pivot_root: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("detach the host's root: %w", err)
	}
	return os.Chdir("/")
}

// arrangeCgroups moves init to a leaf, since on v2 only an empty cgroup can
// hand controllers down, and caps the cgroup in which the kubelet puts pods.
func (n *Node) arrangeCgroups() error {
	root, err := cgroup.Of(os.Getpid())
	if err != nil {
		return err
	}
	if err := root.Child("system").Join(os.Getpid()); err != nil {
		return err
	}
	if err := root.Delegate(); err != nil {
		return err
	}
	if n.MilliCPUs == 0 {
		return nil
	}
	pods := root.Child("kubepods")
	if err := pods.Create(); err != nil {
		return err
	}
	return pods.LimitCPU(n.MilliCPUs)
}
