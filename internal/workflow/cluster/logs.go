package cluster

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/daemon/keeper"
	"raftup.dev/raftup/internal/protocol/nodelog"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
)

// Log is the log of one of a node's programs.
type Log struct {
	Name string
	// Tail returns up to count of the last lines.
	Tail func(count int) []string
	// Follow writes what is logged from now on, until its context ends.
	Follow func(context.Context, io.Writer) error
}

// Logs finds the logs of a node's programs. With no names, it finds all that have one.
func Logs(ctx context.Context, folder home.Cluster, node string, names []string) ([]Log, error) {
	cluster, err := folder.Load()
	if err != nil {
		return nil, err
	} else if _, err := cluster.Member(node); err != nil {
		return nil, err
	}
	present, open := nodelog.Programs(), machineLog
	if cluster.Machine(node) == nil {
		present, open = sandboxPrograms(folder.Node(node)), sandboxLog
	}
	if len(names) == 0 {
		names = present
	}
	var logs []Log
	for _, name := range names {
		if !slices.Contains(present, name) {
			return nil, fmt.Errorf("%s has no log of %q: it has those of %s", node, name, strings.Join(present, ", "))
		}
		log, err := open(ctx, folder, node, name)
		if err != nil {
			return nil, err
		}
		logs = append(logs, log)
	}
	return logs, nil
}

func sandboxPrograms(root nodefs.Root) []string {
	return slices.DeleteFunc(slices.Clone(nodefs.Programs), func(name string) bool {
		_, err := os.Stat(root.Program(name).LogFile)
		return err != nil
	})
}

func sandboxLog(_ context.Context, folder home.Cluster, node, name string) (Log, error) {
	root := folder.Node(node)
	if err := root.RefuseLinks(nodefs.LogDir); err != nil {
		return Log{}, err
	}
	program := root.Program(name)
	return Log{name, program.Tail, program.FollowLog}, nil
}

func machineLog(ctx context.Context, folder home.Cluster, node, name string) (Log, error) {
	reader := &nodelog.Reader{Keeper: keeper.Connect(folder), Request: nodelog.Request{Node: node, Program: name}}
	text, err := reader.Next(ctx)
	lines := strings.Split(string(text), "\n")
	lines = lines[:len(lines)-1]
	return Log{name, func(count int) []string { return lines[max(0, len(lines)-count):] }, reader.Follow}, err
}
