package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"raftup.dev/raftup/internal/base/textfile"
	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/enroll/openssh"
)

type sshFlags struct {
	to                              spec.SSH
	acceptNewHostKey, passwordStdin bool
}

// addLoginFlags is enough for machines that are reached as they were enrolled.
func addLoginFlags(cmd *cobra.Command) *sshFlags {
	f := new(sshFlags)
	cmd.Flags().BoolVar(&f.passwordStdin, "sudo-password-stdin", false, "read the password for a machine's sudo from standard input")
	return f
}

func addSSHFlags(cmd *cobra.Command) *sshFlags {
	f := addLoginFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.to.User, "ssh-user", "", "log in as this `USER`")
	flags.Uint16Var(&f.to.Port, "ssh-port", 0, "connect to this `PORT`")
	flags.StringVar(&f.to.ConfigFile, "ssh-config", "", "use this `FILE` in place of ~/.ssh/config")
	flags.StringVar(&f.to.Identity, "identity", "", "log in with the private key in this `FILE`")
	flags.BoolVar(&f.acceptNewHostKey, "accept-new-host-key", false, "trust a host key that is not known yet; a changed one is still refused")
	return f
}

func (f *sshFlags) resolve(cmd *cobra.Command) (client *openssh.Client, to spec.SSH, err error) {
	to = f.to
	client = &openssh.Client{User: caller.Current(), AcceptNewHostKey: f.acceptNewHostKey, Interactive: term.IsTerminal(int(os.Stdin.Fd()))}
	// They are stored for unenroll, which may run in another folder.
	for _, path := range []*string{&to.ConfigFile, &to.Identity} {
		if *path == "" {
			continue
		}
		if *path, err = filepath.Abs(*path); err != nil {
			return nil, to, err
		}
		if err := client.User.Do(func() error { _, err := os.Stat(*path); return err }); err != nil {
			return nil, to, err
		}
	}
	client.SudoPassword = func(destination string) (string, error) {
		if !client.Interactive {
			return "", errors.New("its sudo wants a password: run this on a terminal, or pass it with --sudo-password-stdin")
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Password for sudo on %s: ", destination)
		defer fmt.Fprintln(cmd.ErrOrStderr())
		return readPassword(cmd.Context())
	}
	if f.passwordStdin && !client.Interactive {
		text, err := textfile.ReadFrom(cmd.InOrStdin(), "standard input", 4096)
		if err != nil {
			return nil, to, err
		}
		password, _, _ := strings.Cut(string(text), "\n")
		client.SudoPassword = func(string) (string, error) { return password, nil }
	}
	return client, to, nil
}

// readPassword gives the terminal its echo back if the command is interrupted.
func readPassword(ctx context.Context) (string, error) {
	terminal := int(os.Stdin.Fd())
	state, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	var password []byte
	read := make(chan error, 1)
	go func() {
		var err error
		password, err = term.ReadPassword(terminal)
		read <- err
	}()
	select {
	case err := <-read:
		return string(password), err
	case <-ctx.Done():
		return "", errors.Join(context.Cause(ctx), term.Restore(terminal, state))
	}
}
