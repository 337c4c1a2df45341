package e2e

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/test/harness"
)

// enrollUnderSudo runs enroll as sudo would for a user whose alias is in their
// own configuration, and whose key is only in their agent.
func enrollUnderSudo(t *testing.T, c *harness.Cluster, lab *harness.Lab) harness.Result {
	const nobody = 65534
	home, err := os.MkdirTemp(harness.Scratch(), "user-")
	harness.Must(t, err)
	config := fmt.Sprintf("Host mine\n  HostName 198.18.1.11\n  User %s\n  IdentityFile none\n  UserKnownHostsFile %s/known\n", harness.SudoUser, home)
	harness.Must(t, disk.WriteFile(home+"/.ssh/config", []byte(config), 0o644))
	harness.Must(t, os.Chown(home, nobody, nobody))

	agent := exec.Command("ssh-agent", "-D", "-a", home+"/agent")
	agent.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	harness.StartBackground(t, agent)
	environment := append(os.Environ(), "SSH_AUTH_SOCK="+home+"/agent")
	harness.Eventually(t, "the SSH agent", func() error {
		add := exec.Command("ssh-add", lab.Key)
		add.Env = environment
		return harness.Run(add).Err()
	})

	// Like sudo, the shell keeps the agent's variable from its child, and tells it who called.
	sudo := exec.Command("sh", "-c", `env -u SSH_AUTH_SOCK "$@"; exit $?`, "sudo", "SUDO_UID=65534", "SUDO_GID=65534", "SUDO_HOME="+home,
		harness.Executable(), "enroll", "--name", c.Name, "--accept-new-host-key", "mine")
	sudo.Env = environment
	result := harness.Run(sudo)
	if info, err := os.Stat(home + "/known"); err != nil || info.Sys().(*syscall.Stat_t).Uid != nobody {
		t.Errorf("the user has no known hosts of their own (%v): %s", err, result)
	}
	return result
}

// enrollOnTerminal answers the questions about a host key and sudo's password, and returns what the terminal showed.
func enrollOnTerminal(t *testing.T, c *harness.Cluster, lab *harness.Lab) string {
	lab.Configure(t, "Host stranger\n  HostName 198.18.1.11\n  HostKeyAlias stranger\n  StrictHostKeyChecking no\n")
	cmd := c.Command("enroll", "--ssh-config", lab.Config, harness.PasswordUser+"@stranger")
	terminal, err := pty.Start(cmd)
	harness.Must(t, err)
	defer terminal.Close()
	screen, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	harness.Must(t, err)
	defer screen.Close()
	go io.Copy(screen, terminal) //nolint:errcheck // It ends when the terminal does.
	await := func(text string) (shown string) {
		harness.Eventually(t, text, func() error {
			data, _ := os.ReadFile(screen.Name())
			shown = string(data)
			return harness.Contains(shown, text)
		})
		return shown
	}
	await("continue connecting")
	fmt.Fprintln(terminal, "yes")
	await("Password for sudo")
	harness.Eventually(t, "the echo to be off", func() error {
		settings, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS)
		if err == nil && settings.Lflag&unix.ECHO != 0 {
			return errors.New("it is on")
		}
		return err
	})
	fmt.Fprintln(terminal, harness.SudoPassword)
	shown := await("error: ")
	if cmd.Wait() == nil || strings.Contains(shown, harness.SudoPassword) {
		t.Errorf("it succeeded, or showed the password: %s", shown)
	}
	return await("needed")
}
