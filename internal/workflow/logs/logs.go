// Package logs reads the logs of a node's programs, whichever kind of node it is.
package logs

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// Log reads the log of one of a node's programs, each time from where it left off.
type Log struct {
	Name   string
	offset int64
	read   func(ctx context.Context, offset int64) (process.Piece, error)
}

// Next returns the lines that are new.
func (l *Log) Next(ctx context.Context) (process.Piece, error) {
	piece, err := l.read(ctx, l.offset)
	if err == nil {
		l.offset = piece.Next
	}
	return piece, err
}

// Find returns the logs of a node's programs. With no names, it finds all that have one.
func Find(folder home.Cluster, node string, names []string) ([]*Log, error) {
	cluster, err := folder.Load()
	if err != nil {
		return nil, err
	} else if _, err := cluster.Member(node); err != nil {
		return nil, err
	}
	present, open := nodefs.WorkerPrograms, OnMachine
	if machine := cluster.Machine(node); machine != nil && machine.Role == spec.ControlPlane {
		present = nodefs.Programs
	} else if machine == nil {
		present, open = sandboxPrograms(folder.Node(node)), inSandbox
	}
	if len(names) == 0 {
		names = present
	}
	var logs []*Log
	for _, name := range names {
		if !slices.Contains(present, name) {
			return nil, fmt.Errorf("%s has no log of %q: it has those of %s", node, name, strings.Join(present, ", "))
		}
		logs = append(logs, open(folder, node, name))
	}
	return logs, nil
}

func sandboxPrograms(root nodefs.Root) []string {
	return slices.DeleteFunc(slices.Clone(nodefs.Programs), func(name string) bool {
		_, err := os.Stat(root.Program(name).LogFile)
		return err != nil
	})
}

// inSandbox reads the file, and so works while no daemon does.
func inSandbox(folder home.Cluster, node, name string) *Log {
	return &Log{name, process.Beginning, func(_ context.Context, offset int64) (process.Piece, error) {
		root := folder.Node(node)
		if err := root.RefuseLinks(nodefs.LogDir); err != nil {
			return process.Piece{}, err
		}
		return root.Program(name).ReadLog(offset, process.WholeLog)
	}}
}

// OnMachine asks an enrolled machine's agent, through the keeper.
func OnMachine(folder home.Cluster, node, name string) *Log {
	return &Log{name, process.Beginning, func(ctx context.Context, offset int64) (process.Piece, error) {
		piece, err := keeperapi.ReadLog.Call(ctx, keeperapi.Connect(folder), agentapi.LogRequest{Node: node, Program: name, Offset: offset})
		if err != nil {
			err = fmt.Errorf("ask the agent of %s, which has its logs in %s: %w", node, nodefs.LogDir, err)
		}
		return piece, err
	}}
}
