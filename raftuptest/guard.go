package raftuptest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
)

// guardScript makes a cluster, prints how that went, and deletes the cluster at the end of its input.
// The kernel ends that input when the test process dies. A create that fails has removed what it made, and no more.
const guardScript = `
raftup=$1 name=$2 dir=$3; shift 3
"$raftup" create "$@" --name "$name" --kubeconfig "$dir/kubeconfig" --retain=false </dev/null >"$dir/log" 2>&1
created=$?
(echo $created)
read -r nothing
[ $created != 0 ] || "$raftup" delete --name "$name" --yes </dev/null >"$dir/log" 2>&1 || exit
rm -r -- "$dir"
`

// guard is a shell that outlives this process for as long as it takes to delete the cluster.
type guard struct {
	dir     string
	release func() error
}

func (g *guard) kubeconfig() string { return filepath.Join(g.dir, "kubeconfig") }

// failure gives what raftup has printed.
func (g *guard) failure(verb string) error {
	log, err := os.ReadFile(filepath.Join(g.dir, "log"))
	return errors.Join(fmt.Errorf("raftup %s failed:\n%s", verb, log), err)
}

func create(ctx context.Context, executable, name string, args []string) (*guard, error) {
	dir, err := os.MkdirTemp("", "raftuptest-")
	if err != nil {
		return nil, err
	}
	shell := exec.Command("/bin/sh", append([]string{"-c", guardScript, "raftuptest", executable, name, dir}, args...)...)
	// In a session of its own, it gets no signal that is meant for the test.
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	input, inputErr := shell.StdinPipe()
	output, outputErr := shell.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, shell.Start()); err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	g := &guard{dir: dir}
	g.release = sync.OnceValue(func() error {
		if input.Close(); shell.Wait() != nil {
			return g.failure("delete --name " + name)
		}
		return nil
	})
	created := make(chan bool, 1)
	go func() {
		var status int
		_, err := fmt.Fscan(output, &status)
		created <- err == nil && status == 0
	}()
	select {
	case <-ctx.Done():
		go func() { _ = g.release() }() // The shell lets create finish, and then deletes the cluster.
		return nil, context.Cause(ctx)
	case ok := <-created:
		if !ok {
			return nil, errors.Join(g.failure("create"), g.release())
		}
		return g, nil
	}
}
