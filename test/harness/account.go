package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/state/home"
)

// Account is an ordinary user, who exists only inside the tests' mount namespace.
type Account struct {
	Name string
	// ID is both the user's and their group's.
	ID int
	// FirstID and IDs are their subordinate ids.
	FirstID, IDs int
}

// The accounts. Only Developer has enough ids for pods with hostUsers: false.
var (
	Developer = Account{"developer", 61001, 1 << 30, 111 << 16}
	Colleague = Account{"colleague", 61002, 1<<30 + 111<<16, 1 << 16}
	// Newcomer has been given neither ids nor a cgroup.
	Newcomer = Account{Name: "newcomer", ID: 61003}
)

// HomeDir is the user's home folder.
func (a Account) HomeDir() string { return filepath.Join(Scratch(), "users", a.Name) }

// State is the user's default state folder.
func (a Account) State() home.Home {
	return home.Home(filepath.Join(a.HomeDir(), ".local/share/raftup"))
}

func (a Account) cgroupFile() string {
	return CgroupRecord("user-" + a.Name)
}

// Run has the user run a program after a login: with their own variables, and in their own cgroup. It is for tests that run as root.
func (a Account) Run(program string, args ...string) *exec.Cmd {
	var cgroups []string
	if group, err := cgroup.Load(a.cgroupFile()); err == nil {
		cgroups = group.Child(cgroup.HandedLeaf).Dirs
	}
	const login = `for dir in $1; do echo $$ >"$dir/cgroup.procs" || exit; done; id=$2; shift 2; exec setpriv --reuid "$id" --regid "$id" --clear-groups "$@"`
	cmd := exec.Command("/bin/sh", append([]string{"-c", login, "login", strings.Join(cgroups, " "), fmt.Sprint(a.ID), program}, args...)...)
	cmd.Env = []string{"HOME=" + a.HomeDir(), "USER=" + a.Name, "PATH=/usr/local/bin:/usr/bin:/bin", "DOCKER_HOST=" + os.Getenv("DOCKER_HOST")}
	return cmd
}

// Raftup runs raftup as the user.
func (a Account) Raftup(args ...string) Result { return Run(a.Run(Executable(), args...)) }

// addAccounts covers the machine's files with copies that have the accounts, and lets them reach the checkout and /dev/net/tun.
func addAccounts() error {
	own := filepath.Join(Scratch(), "accounts")
	if err := errors.Join(os.Mkdir(own, 0o755), unix.Mount("tmpfs", own, "tmpfs", 0, "mode=755"), os.Mkdir(filepath.Join(Scratch(), "users"), 0o755)); err != nil {
		return err
	}
	passwd, err := os.ReadFile("/etc/passwd")
	var grants []byte
	for _, account := range []Account{Developer, Colleague, Newcomer} {
		passwd = fmt.Appendf(passwd, "%s:x:%d:%[2]d::%s:/bin/sh\n", account.Name, account.ID, account.HomeDir())
		err = errors.Join(err, os.Mkdir(account.HomeDir(), 0o755), os.Chown(account.HomeDir(), account.ID, account.ID))
		if account.IDs > 0 {
			grants = fmt.Appendf(grants, "%s:%d:%d\n", account.Name, account.FirstID, account.IDs)
			err = errors.Join(err, account.addCgroup())
		}
	}
	for name, content := range map[string][]byte{"passwd": passwd, "subuid": grants, "subgid": grants} {
		err = errors.Join(err, os.WriteFile(filepath.Join(own, name), content, 0o644), bind(filepath.Join(own, name), "/etc/"+name))
	}
	tun, checkout := filepath.Join(own, "tun"), filepath.Join(own, "checkout")
	dir, _ := os.Getwd()
	inside, _ := filepath.Rel(Root(), dir)
	return errors.Join(err,
		unix.Mknod(tun, unix.S_IFCHR|0o666, int(unix.Mkdev(10, 200))), bind(tun, "/dev/net/tun"),
		os.Mkdir(checkout, 0o755), bind(Root(), checkout), os.Chdir(filepath.Join(checkout, inside)), os.Setenv("PWD", filepath.Join(checkout, inside)),
		// This is the tests' own network, and the value is systemd's.
		os.WriteFile("/proc/sys/net/ipv4/ping_group_range", []byte("0 2147483647"), 0))
}

func bind(source, target string) error {
	if err := unix.Mount(source, target, "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("mount over %s: %w", target, err)
	}
	return nil
}

func (a Account) addCgroup() error {
	parent, err := cgroup.Parent()
	if err != nil {
		return err
	}
	group := parent.Child(filepath.Base(Scratch()) + "-" + a.Name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(a.cgroupFile()), 0o755), group.Save(a.cgroupFile())); err != nil {
		return err
	}
	return group.HandOver(a.ID, a.ID)
}

// become makes the tests the user's. They keep the capabilities to look into nodes and pods, which dropHeritage keeps from their programs.
func (a Account) become(tests *exec.Cmd) error {
	group, err := cgroup.Load(a.cgroupFile())
	if err != nil {
		return err
	}
	tests.Env = append(tests.Environ(), "HOME="+a.HomeDir(), "USER="+a.Name)
	tests.SysProcAttr = &syscall.SysProcAttr{
		Credential: &syscall.Credential{Uid: uint32(a.ID), Gid: uint32(a.ID)},
		AmbientCaps: []uintptr{
			unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_KILL, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SYS_ADMIN, unix.CAP_SYS_PTRACE,
		},
	}
	return errors.Join(os.Chown(Scratch(), a.ID, a.ID), group.Child(cgroup.HandedLeaf).Join(os.Getpid()))
}

func dropHeritage() error {
	if _, _, errno := syscall.AllThreadsSyscall6(unix.SYS_PRCTL, unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0, 0); errno != 0 {
		return fmt.Errorf("keep the tests' capabilities from their programs: %w", errno)
	}
	return nil
}

// IDInNodes is what the nodes of the tests' clusters see of a file's owner or group.
func IDInNodes(id uint32) int {
	switch {
	case !*Rootless:
		return int(id)
	case int(id) == Developer.ID:
		return 0
	}
	return int(id) - Developer.FirstID + 1
}
