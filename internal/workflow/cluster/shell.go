package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/linux/sandbox"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

func loadNode(folder home.Cluster, name string) (*spec.Node, error) {
	cluster, err := folder.Load()
	if err != nil {
		return nil, err
	}
	return cluster.Node(name)
}

// RunShell runs a command in a node, or with none a shell, on this process's standard streams, and returns its exit status.
func RunShell(ctx context.Context, folder home.Cluster, node string, command []string) (int, error) {
	if _, err := loadNode(folder, node); err != nil {
		return 0, err
	} else if err := folder.RefusePaused(); err != nil {
		return 0, err
	}
	// The node's shell finds the program, since only it sees the node's files.
	script := `exec "$@"`
	if len(command) == 0 {
		script = `command -v bash >/dev/null && exec bash --norc; exec sh`
	}
	var lent []*os.File
	// The host's /usr/local and home folders are not in the node, so the program comes as an open file. Visit numbers it 5.
	if path, err := exec.LookPath("crictl"); err == nil {
		if crictl, err := os.Open(path); err == nil {
			defer crictl.Close()
			lent, script = append(lent, crictl), `mkdir -p /run/lent && ln -sf /proc/self/fd/5 /run/lent/crictl; PATH=$PATH:/run/lent; `+script
		}
	}
	cmd := exec.Command("/bin/sh", append([]string{"-c", script, node}, command...)...)
	cmd.Env = append(nodefs.Environment(), "TERM="+os.Getenv("TERM"), "PS1="+node+":$PWD# ")
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = os.Stdin, os.Stdout, os.Stderr, lent
	status, err := sandbox.Visit(ctx, folder.Sandbox(node), cmd)
	if errors.Is(err, process.ErrNotRunning) {
		return 0, fmt.Errorf("%s is not running: see `raftup status --name %s`", node, folder.Name)
	}
	return status, err
}
