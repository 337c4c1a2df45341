// Package harness runs tests against the real executable, inside network, mount
// and PID namespaces that have no way out, and with a state folder of their own.
package harness

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/home"
)

const (
	scratchVariable  = "RAFTUP_TEST_SCRATCH"
	checkoutVariable = "RAFTUP_TEST_CHECKOUT"
)

// Rootless runs the tests, and so raftup, as Developer.
var Rootless = flag.Bool("rootless", false, "run as an ordinary user")

// Main is a package's TestMain. The test executable runs three times: outside
// the namespaces to clean up, as their pid 1 to reap orphans, and for the tests.
func Main(m *testing.M) {
	flag.Parse()
	stage := func() (int, error) {
		if *Rootless {
			if err := dropHeritage(); err != nil {
				return 0, err
			}
		}
		return m.Run(), nil
	}
	if Scratch() == "" {
		stage = seal
	} else if os.Getpid() == 1 {
		stage = reapOrphans
	}
	code, err := stage()
	if err != nil {
		fmt.Fprintln(os.Stderr, "harness:", err)
		code = 1
	}
	os.Exit(code)
}

// Scratch is a folder that lasts as long as the run. Everyone may enter it.
func Scratch() string { return os.Getenv(scratchVariable) }

// Home is the run's state folder.
func Home() home.Home { return home.Home(os.Getenv(home.Variable)) }

// Checkout is where the machine has the repository.
func Checkout() string { return os.Getenv(checkoutVariable) }

// Root is the repository's root, at a path that the accounts can reach.
func Root() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}

// ExecutableName is the file in bin that is tested. A TestMain may change it.
var ExecutableName = "raftup"

// Executable is the raftup under test.
func Executable() string { return filepath.Join(Root(), "bin", ExecutableName) }

func seal() (code int, err error) {
	if os.Geteuid() != 0 {
		return 0, errors.New("these tests need root: run `make test`")
	}
	if _, err := os.Stat(Executable()); err != nil {
		return 0, fmt.Errorf("run `make` first: %w", err)
	}
	// Not /tmp, which is often in memory.
	scratch, err := os.MkdirTemp("/var/tmp", "raftup-test-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, cleanUp(scratch)) }()
	if err := errors.Join(os.Chmod(scratch, 0o755), isolateEnvironment(scratch)); err != nil {
		return 0, err
	}
	runtime.LockOSThread() // Pdeathsig goes by the thread.
	init := again()
	init.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID, Pdeathsig: unix.SIGKILL}
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	if err := init.Start(); err != nil {
		return 0, err
	}
	go func() {
		<-interrupted
		_ = init.Process.Kill()
		thawClusters()
	}()
	if init.Wait() != nil {
		return 1, nil
	}
	return 0, nil
}

// isolateEnvironment keeps the developer's own clusters, files and proxies out of the tests.
func isolateEnvironment(scratch string) error {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "SUDO_") || strings.HasSuffix(strings.ToUpper(name), "_PROXY") || slices.Contains([]string{"RAFTUP_NAME", "CONTAINER_HOST", "DOAS_USER", "PKEXEC_UID"}, name) {
			if err := os.Unsetenv(name); err != nil {
				return err
			}
		}
	}
	return errors.Join(
		os.Setenv(scratchVariable, scratch),
		os.Setenv(checkoutVariable, Root()),
		os.Setenv(home.Variable, filepath.Join(scratch, "home")),
		os.Setenv("KUBECONFIG", filepath.Join(scratch, "kubeconfig")),
		os.Setenv("KUBECACHEDIR", filepath.Join(scratch, "kube-cache")),
		os.Setenv("DOCKER_CONFIG", filepath.Join(scratch, "docker")),
		// A socket's path crosses network namespaces, so this one leads nowhere.
		os.Setenv("DOCKER_HOST", "unix://"+filepath.Join(scratch, "no-docker.sock")),
	)
}

func again() *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd
}

func reapOrphans() (int, error) {
	// Cut off from the machine's mounts, then shared as on a machine with systemd, so that a leak would show.
	if err := errors.Join(
		unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""),
		unix.Mount("proc", "/proc", "proc", 0, ""),
		unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""),
		netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}),
	); err != nil {
		return 0, err
	}
	unix.Umask(0)
	err := addAccounts()
	unix.Umask(0o022)
	tests := again()
	if err == nil && *Rootless {
		err = Developer.become(tests)
	}
	if err != nil {
		return 0, err
	}
	if err := tests.Start(); err != nil {
		return 0, err
	}
	defer thawClusters()
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil)
		if pid == tests.Process.Pid {
			return status.ExitStatus(), nil
		} else if err != nil && !errors.Is(err, unix.EINTR) {
			return 0, err
		}
	}
}

// cleanUp deletes the clusters that are left, since their cgroups outlast the namespaces.
func cleanUp(scratch string) error {
	clusters, err := Home().Clusters()
	err = errors.Join(err, removeMachineCgroups(scratch))
	if slots, _ := Home().Slots(); len(slots) > 0 && Home().RequireOwn() == nil {
		err = errors.Join(err, Raftup("spare", "remove", "--all").Err())
	}
	for _, cluster := range clusters {
		if cluster.RequireOwn() != nil {
			continue // Its cgroups have gone with its user's.
		}
		if output, deleteErr := Command("delete", "--name", cluster.Name).CombinedOutput(); deleteErr != nil {
			err = errors.Join(err, fmt.Errorf("delete %s: %s", cluster.Name, output))
		}
	}
	if err != nil {
		return err
	}
	return disk.RemoveTree(scratch)
}
