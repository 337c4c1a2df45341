package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/kubeconfig"
	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/linux/netns"
	"raftup.dev/raftup/internal/linux/thread"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// Exec runs a program of the host in the cluster's hub, as the caller, and returns its exit status as a shell would.
func Exec(ctx context.Context, folder home.Cluster, command []string) (int, error) {
	cluster, err := folder.Load()
	if err != nil {
		return 0, err
	}
	hub, err := openHub(folder)
	if err != nil {
		return 0, err
	}
	defer hub.Close()
	dir, err := writeVisitorFiles(folder, cluster)
	if err != nil {
		return 0, err
	}
	defer func() { _ = disk.RemoveTree(dir) }() // It is the caller's, and nobody else can read it.

	cmd := caller.Current().Command(ctx, command[0], command[1:]...)
	cmd.Env = append(cmd.Environ(), "KUBECONFIG="+filepath.Join(dir, "kubeconfig"))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := thread.Run(func() error {
		if err := errors.Join(coverResolver(dir), unix.Setns(hub.FD(), unix.CLONE_NEWNET)); err != nil {
			return fmt.Errorf("enter the cluster's network: %w", err)
		}
		return cmd.Start()
	}); err != nil {
		return 0, err
	}
	// The terminal sends Ctrl-C to the program itself, which may well go on, as a debugger does.
	signal.Ignore(os.Interrupt)
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return 0, err
	} else if status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

func openHub(folder home.Cluster) (*netns.Namespace, error) {
	if err := folder.RequireRunning(); err != nil {
		return nil, err
	}
	init, err := folder.Init().PID()
	if err != nil {
		return nil, err
	}
	// It is mounted only where the cluster's own processes are.
	dir, err := filepath.EvalSymlinks(folder.RunDir())
	if err != nil {
		return nil, err
	}
	return netns.Open(filepath.Join(fmt.Sprintf("/proc/%d/root", init), dir, filepath.Base(folder.Hub())))
}

// writeVisitorFiles returns a new folder of the caller's.
func writeVisitorFiles(folder home.Cluster, cluster *spec.Cluster) (dir string, err error) {
	entry, err := identity.AuthorityDir(folder.AuthorityDir()).AdminEntry(cluster, time.Now())
	if err != nil {
		return "", err
	}
	entry.Server = "https://" + netip.AddrPortFrom(cluster.ControlPlane().Address, nodefs.APIPort).String()
	if cluster.Replicated {
		entry.Server = "https://" + nodefs.OnLoopback(nodefs.LocalAPIPort).String()
	}
	credentials, err := kubeconfig.Encode(entry)
	if err != nil {
		return "", err
	}
	resolver := fmt.Appendf(nil, "nameserver %s\nsearch default.svc.%s svc.%[2]s %[2]s\noptions ndots:5\n", cluster.Network.DNSService(), cluster.Network.Domain)
	// systemd-resolved and mDNS would be asked before that file is read.
	switches, _ := os.ReadFile("/etc/nsswitch.conf")
	switches = regexp.MustCompile(`(?m)^hosts:.*$`).ReplaceAll(switches, []byte("hosts: files dns"))
	err = caller.Current().Do(func() (err error) {
		if dir, err = os.MkdirTemp("", "raftup-exec-"); err != nil {
			return err
		}
		return errors.Join(
			os.WriteFile(filepath.Join(dir, "kubeconfig"), credentials, 0o600),
			os.WriteFile(filepath.Join(dir, "resolv.conf"), resolver, 0o644),
			os.WriteFile(filepath.Join(dir, "nsswitch.conf"), switches, 0o644))
	})
	return dir, err
}

// coverResolver gives the calling thread mounts of its own, in which names are resolved as in a pod.
func coverResolver(dir string) error {
	if err := unix.Unshare(unix.CLONE_FS | unix.CLONE_NEWNS); err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	for _, name := range []string{"resolv.conf", "nsswitch.conf"} {
		if err := unix.Mount(filepath.Join(dir, name), "/etc/"+name, "", unix.MS_BIND, ""); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
