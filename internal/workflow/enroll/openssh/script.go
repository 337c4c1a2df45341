package openssh

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"time"

	"raftup.dev/raftup/internal/base/printable"
)

// maxOutput bounds what a script, or the login scripts before it, may print.
const maxOutput = 1 << 20

// Script is a shell script that runs on the other machine.
type Script struct {
	Input  io.Writer
	Output *bufio.Reader

	input      io.Closer
	complaints lastBytes
	wait       func() error
}

// Start runs a script of one line under sh, and returns once it has begun.
//
// The account's shell may be csh or fish, so it is given only a fixed command
// that all of them read alike. The script, like a password, goes through stdin.
func (c *Connection) Start(ctx context.Context, script string) (*Script, error) {
	command := fmt.Sprintf(`%ssh -c 'echo; echo %s; while read -r line; do case $line in %[2]s*) eval "${line#* }"; exit;; esac; done'`, c.elevate, c.marker)
	s, err := c.launch(ctx, command)
	if err != nil {
		return nil, err
	}
	// A failed write shows as a failed read.
	fmt.Fprint(s.Input, c.password)
	// The script waits until sh runs, since sudo-rs swallows what follows the password.
	if s.skipPast(c.marker) {
		fmt.Fprintf(s.Input, "%s echo %[1]s; umask 022; LC_ALL=C; PATH=/usr/sbin:/usr/bin:/sbin:/bin:$PATH; export LC_ALL PATH; %[2]s\n", c.marker, script)
		if s.skipPast(c.marker) {
			return s, nil
		}
	}
	return nil, s.Failure(errors.New("the account runs no commands"))
}

// skipPast drops what login scripts print, and reports whether the marker came.
func (s *Script) skipPast(marker string) bool {
	for read := 0; read < maxOutput; {
		line, err := s.Output.ReadSlice('\n')
		if string(line) == marker+"\n" {
			return true
		} else if read += len(line); err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
	}
	return false
}

func (c *Connection) launch(ctx context.Context, command string) (*Script, error) {
	ctx, cancel := context.WithCancel(ctx)
	// Without the shared connection ssh would make another, which this proxy command rules out.
	cmd := c.ssh(ctx, "-F", "/dev/null", "-o", "ProxyCommand=false", "-T", "-S", c.socket(), "--", "shared", command)
	s := new(Script)
	cmd.Stderr = &s.complaints
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
		cancel()
		return nil, err
	}
	// The shared connection holds the pipes too, so the end of this ssh would not wake a reader.
	context.AfterFunc(ctx, func() {
		input.Close()
		output.Close()
	})
	s.Input, s.input, s.Output = input, input, bufio.NewReader(output)
	s.wait = sync.OnceValue(func() error {
		defer cancel()
		defer time.AfterFunc(30*time.Second, cancel).Stop()
		if err := cmd.Wait(); ctx.Err() == nil {
			return err
		}
		return context.Cause(ctx)
	})
	return s, nil
}

// Close ends the script's input, waits for its end, and returns its complaints if it failed.
func (s *Script) Close() error {
	s.input.Close()
	err := s.wait()
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case !exited:
		return err
	case exit.ExitCode() == 255 || exit.ExitCode() < 0:
		return errors.New("the SSH connection was cut")
	}
	return &exitError{status: exit.ExitCode(), complaints: oneLine(s.complaints.String())}
}

// exitError is a script's own failure.
type exitError struct {
	status     int
	complaints string
}

// noSuchCommand is the status of a shell that cannot find a program.
const noSuchCommand = 127

func (e *exitError) Error() string { return cmp.Or(e.complaints, fmt.Sprint("exit status ", e.status)) }

// Failure closes a script that has stopped reading or writing, and returns why, or else the symptom.
func (s *Script) Failure(symptom error) error { return cmp.Or(s.Close(), symptom) }

// Run runs a script to its end, and returns the lines that it printed.
func (c *Connection) Run(ctx context.Context, script string) ([]string, error) {
	s, err := c.Start(ctx, script)
	if err != nil {
		return nil, err
	}
	s.input.Close()
	output, err := io.ReadAll(io.LimitReader(s.Output, maxOutput))
	return strings.Split(printable.Lines(strings.TrimSuffix(string(output), "\n")), "\n"), s.Failure(err)
}

const (
	sudo = "sudo -n "
	// -k has sudo read the password each time, and leave no ticket behind.
	sudoWithPassword = "sudo -k -S -p '' "
)

// UseSudo makes later scripts run as root, for an account that is not.
func (c *Connection) UseSudo(ctx context.Context) error {
	c.elevate = sudo
	_, err := c.Run(ctx, ":")
	if err == nil {
		return nil
	}
	// sudo words its refusal in the account's language, so only its name is relied on. csh has no status for a missing program.
	if exit, exited := errors.AsType[*exitError](err); !exited || !strings.Contains(exit.complaints, "sudo") {
		return err
	} else if exit.status == noSuchCommand || strings.Contains(exit.complaints, "not found") {
		return errors.New("the account is not root, and the machine has no sudo: log in as root")
	}
	client := c.client
	client.asking.Lock()
	defer client.asking.Unlock()
	if client.password != "" && c.tryPassword(ctx, client.password) == nil {
		return nil
	}
	password, err := client.SudoPassword(c.to.Destination)
	if err != nil {
		return err
	}
	if err := c.tryPassword(ctx, password); err != nil {
		return fmt.Errorf("sudo refuses the password or the account: %w", err)
	}
	client.password = password
	return nil
}

// tryPassword sends nothing else, which sudo would take for further guesses.
func (c *Connection) tryPassword(ctx context.Context, password string) error {
	s, err := c.launch(ctx, sudoWithPassword+"sh -c :")
	if err != nil {
		return err
	}
	fmt.Fprintln(s.Input, password)
	if err := s.Close(); err != nil {
		return err
	}
	c.elevate, c.password = sudoWithPassword, password+"\n"
	return nil
}
