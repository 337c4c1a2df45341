// Package openssh runs shell scripts as root on another machine, through the
// system's ssh and with the configuration, keys and agent of the calling user.
package openssh

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"raftup.dev/raftup/internal/base/textfile"
	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/state/spec"
)

// Client holds what all of a command's connections have in common.
type Client struct {
	User             caller.User
	AcceptNewHostKey bool
	// Interactive lets ssh ask on the terminal, about host keys, passwords and passphrases.
	Interactive bool
	// SudoPassword is called when a machine's sudo wants one.
	SudoPassword func(destination string) (string, error)

	// program stands in for ssh in tests.
	program string
	// asking lets one question onto the terminal at a time.
	asking sync.Mutex
	// password is the last that worked, and is tried before asking again.
	password string
}

// Connection is one SSH connection, shared by all the scripts that run through it.
type Connection struct {
	client *Client
	to     spec.SSH
	dir    string
	// marker sets raftup's lines apart from a password, and from what login scripts print.
	marker string

	master *exec.Cmd
	ended  chan struct{}

	// elevate is the words before sh that make it root's, and password what they read first.
	elevate, password string
}

// Connect logs in. It asks no questions unless it has to, so that many machines connect at once.
func (c *Client) Connect(ctx context.Context, to spec.SSH) (*Connection, error) {
	if err := ValidateDestination(to.Destination); err != nil {
		return nil, err
	}
	if _, err := exec.LookPath(c.sshProgram()); err != nil {
		return nil, errors.New("ssh is not installed here: install OpenSSH's client")
	}
	conn := &Connection{client: c, to: to, marker: "raftup" + rand.Text()}
	// Not TMPDIR: a socket's path is short, and ssh passes this one to a shell unquoted.
	if err := c.User.Do(func() (err error) {
		conn.dir, err = os.MkdirTemp("/tmp", "raftup-ssh-")
		return err
	}); err != nil {
		return nil, err
	}
	err := conn.logInPatiently(ctx, false)
	if refusal, refused := errors.AsType[*loginError](err); refused && c.Interactive && refusal.answerable() {
		c.asking.Lock()
		err = conn.logInPatiently(ctx, true)
		c.asking.Unlock()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// ValidateDestination refuses what ssh could take for an option, or pass to a shell.
func ValidateDestination(destination string) error {
	if destination == "" || len(destination) > 255 || destination[0] == '-' || strings.HasSuffix(destination, "@") ||
		strings.ContainsFunc(destination, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("'\"`$;&|<>(){}=,", r) }) {
		return fmt.Errorf("%q is not a machine to log in to: write [USER@]HOST", destination)
	}
	return nil
}

func (c *Client) sshProgram() string { return cmp.Or(c.program, "ssh") }

func (c *Connection) socket() string { return filepath.Join(c.dir, "socket") }

func (c *Connection) logIn(ctx context.Context, ask bool) error {
	config := filepath.Join(c.dir, "config")
	if err := c.client.User.Do(func() error { return c.writeConfig(config, ask) }); err != nil {
		return err
	}
	args := []string{"-F", config, "-M", "-N", "-S", c.socket()}
	if c.to.User != "" && !strings.Contains(c.to.Destination, "@") {
		args = append(args, "-l", c.to.User)
	}
	if c.to.Port != 0 {
		args = append(args, "-p", strconv.Itoa(int(c.to.Port)))
	}
	if c.to.Identity != "" {
		args = append(args, "-i", c.to.Identity)
	}
	master := c.ssh(ctx, append(args, "--", c.to.Destination)...)
	var complaints lastBytes
	master.Stderr = &complaints
	if err := master.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	c.master, c.ended = master, ended
	go func() {
		_ = master.Wait() // Its stderr says more than its status.
		close(ended)
	}()
	for {
		select {
		case <-ended:
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return &loginError{complaints.String()}
		case <-time.After(5 * time.Millisecond):
		}
		if _, err := os.Lstat(c.socket()); err == nil {
			return nil
		}
	}
}

// writeConfig puts raftup's settings before the user's, so that they win. Unlike
// options on the command line, those in a file also hold for jump hosts.
func (c *Connection) writeConfig(path string, ask bool) error {
	checking, batch := "yes", "yes"
	if ask {
		checking, batch = "ask", "no"
	}
	if c.client.AcceptNewHostKey {
		checking = "accept-new"
	}
	lines := []string{
		"StrictHostKeyChecking " + checking, "BatchMode " + batch, "LogLevel ERROR",
		"ControlMaster no", "ControlPath none", "ControlPersist no", "ClearAllForwardings yes", "PermitLocalCommand no",
		"RemoteCommand none", "RequestTTY no",
	}
	if c.to.ConfigFile == "" {
		lines = append(lines, "Include ~/.ssh/config", "Include /etc/ssh/ssh_config")
	} else {
		// A copy, since Include is stricter than -F about a file's name and mode.
		text, err := textfile.Read(c.to.ConfigFile, textfile.MiB)
		if err != nil {
			return err
		}
		copied := filepath.Join(c.dir, "copy-of-ssh-config")
		if err := os.WriteFile(copied, text, 0o600); err != nil {
			return err
		}
		lines = append(lines, "Include "+copied)
	}
	// These come last, since the user knows best how slow a machine is.
	lines = append(lines, "ConnectTimeout 30", "ServerAliveInterval 10", "ServerAliveCountMax 6")
	return os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600)
}

func (c *Connection) ssh(ctx context.Context, args ...string) *exec.Cmd {
	cmd := c.client.User.Command(ctx, c.client.sshProgram(), args...)
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGTERM
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	// The shared connection and proxy commands hold on to its pipes.
	cmd.WaitDelay = time.Second
	return cmd
}

// Close ends the connection, and every script that still runs through it.
func (c *Connection) Close() {
	if c.master != nil {
		_ = c.master.Process.Signal(syscall.SIGTERM) // It may have ended.
		<-c.ended
	}
	_ = c.client.User.Do(func() error { return os.RemoveAll(c.dir) }) //nolint:forbidigo // It is a new temporary folder, and goes with its user's rights.
}
