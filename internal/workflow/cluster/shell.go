package cluster

import (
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

// Shell starts a command in a node, or with none a shell, on this process's standard streams.
func Shell(folder home.Cluster, node string, command []string) (*exec.Cmd, error) {
	if _, err := loadNode(folder, node); err != nil {
		return nil, err
	}
	// The node's shell finds the program, since only it sees the node's files.
	script := `exec "$@"`
	if len(command) == 0 {
		script = `command -v bash >/dev/null && exec bash --norc; exec sh`
	}
	cmd := exec.Command("/bin/sh", append([]string{"-c", script, node}, command...)...)
	cmd.Env = append(nodefs.Environment(), "TERM="+os.Getenv("TERM"), "PS1="+node+":$PWD# ")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	err := sandbox.Enter(folder.Sandbox(node), cmd)
	if errors.Is(err, process.ErrNotRunning) {
		return nil, fmt.Errorf("%s is not running: see `raftup status --name %s`", node, folder.Name)
	}
	return cmd, err
}
