package openssh

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"raftup.dev/raftup/internal/state/spec"
)

// Shell runs a command as root, or with none a shell, on this process's standard streams, and returns its exit status.
func (c *Client) Shell(ctx context.Context, to spec.SSH, command []string) (int, error) {
	conn, err := c.Connect(ctx, to)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	if len(command) == 0 {
		command = []string{"sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"}
	}
	script := `PATH=$PATH:/usr/sbin:/sbin; set --`
	for _, word := range command {
		script += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	script += `; [ "$(id -u)" = 0 ] && exec "$@"; exec sudo -- "$@"`
	terminal := "-T"
	if c.Interactive {
		terminal = "-t"
	}
	// Encoded, it reads alike whatever the account's shell, and standard input stays the command's.
	cmd := conn.ssh(ctx, "-F", "/dev/null", "-o", "ProxyCommand=false", "-o", "LogLevel=ERROR", terminal, "-S", conn.socket(), "--", "shared",
		fmt.Sprintf(`sh -c 'eval "$(echo %s | base64 -d)"'`, base64.StdEncoding.EncodeToString([]byte(script))))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	err = cmd.Run()
	if exit, exited := errors.AsType[*exec.ExitError](err); exited && exit.ExitCode() > 0 {
		return exit.ExitCode(), nil
	}
	return 0, err
}
