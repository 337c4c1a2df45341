package doctor

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/base/checkup"
	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/linux/sandbox"
)

// oldestKernel is what kube-proxy's nftables mode needs.
var oldestKernel = []int{5, 13}

const afterUpgrade = "; after a kernel upgrade, reboot first"

func checkKernel(Needs) checkup.Finding {
	var name unix.Utsname
	if err := unix.Uname(&name); err != nil {
		return failed(err, "run raftup on Linux")
	}
	return judgeKernel(unix.ByteSliceToString(name.Release[:]))
}

func judgeKernel(release string) checkup.Finding {
	var major, minor int
	if _, err := fmt.Sscanf(release, "%d.%d", &major, &minor); err != nil || slices.Compare([]int{major, minor}, oldestKernel) < 0 {
		return failed(fmt.Errorf("version %s is too old", release), fmt.Sprintf("boot Linux %d.%d or later", oldestKernel[0], oldestKernel[1]))
	}
	return ok("Linux %s", release)
}

func checkNamespaces(Needs) checkup.Finding {
	probe := exec.Command("/bin/sh", "-c", ":")
	probe.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWCGROUP,
	}
	if err := probe.Run(); err != nil {
		return failed(fmt.Errorf("cannot make namespaces: %w", err), "use a privileged container or a VM, and see that no user.max_*_namespaces setting is 0")
	}
	return ok("mount, PID, UTS, IPC and cgroup")
}

// inScratchNetwork tries something in a network namespace that ends with the try.
func inScratchNetwork(try func() error) error {
	scratch, err := netns.New()
	if err != nil {
		return err
	}
	defer scratch.Close()
	return scratch.Do(try)
}

func checkNetworkDevices(Needs) checkup.Finding {
	err := inScratchNetwork(func() error {
		for _, link := range []netlink.Link{
			&netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: "bridge"}},
			&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "left"}, PeerName: "right"},
		} {
			if err := netlink.LinkAdd(link); err != nil {
				return fmt.Errorf("cannot make a %s device: %w", link.Type(), err)
			}
		}
		tun, err := os.OpenFile("/dev/net/tun", os.O_RDWR, 0)
		if err != nil {
			return err
		}
		return tun.Close()
	})
	if errors.Is(err, unix.EACCES) {
		return mendable(err, "sudo chmod 666 /dev/net/tun", ", which is the mode that udev gives it")
	} else if err != nil {
		return mendable(err, "sudo modprobe -a bridge veth tun", afterUpgrade)
	}
	return ok("bridge, veth and TUN")
}

// probeRules uses what kube-proxy and hostPort need of the kernel.
const probeRules = `table ip probe {
	chain incoming { type nat hook prerouting priority -100; ct state new numgen random mod 2 0 dnat to 192.0.2.1; }
	chain outgoing { type nat hook postrouting priority 100; fib daddr type local masquerade; }
	chain refused { type filter hook input priority 0; reject; }
}`

func checkNftables(Needs) checkup.Finding {
	nft, err := sandbox.FindTool("nft")
	if err != nil {
		return failed(err, "install the nftables package; its service need not run")
	}
	err = inScratchNetwork(func() error {
		probe := exec.Command(nft, "--check", "-f", "-")
		probe.Stdin = strings.NewReader(probeRules)
		output, err := probe.CombinedOutput()
		if first, _, _ := bytes.Cut(output, []byte("\n")); err != nil {
			return fmt.Errorf("the kernel refuses NAT rules (%w): %s", err, first)
		}
		return nil
	})
	if err != nil {
		return mendable(err, "sudo modprobe -a nf_tables nft_chain_nat nft_ct nft_fib_ipv4 nft_masq nft_nat nft_numgen nft_reject_ipv4", afterUpgrade)
	}
	return ok("%s, with NAT in the kernel", nft)
}

func checkMount(Needs) checkup.Finding {
	mount, err := sandbox.FindTool("mount")
	if err != nil {
		return failed(err, "install the mount or util-linux package")
	}
	return ok("%s", mount)
}
