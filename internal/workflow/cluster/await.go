package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/state/nodefs"
)

const (
	// crashLimit is how many crashes in a row show that waiting is in vain.
	crashLimit = 3
	logLines   = 15
)

// withTimeout bounds a workflow. With no timeout given, it goes on while there is progress, and allows for the number of nodes.
func withTimeout(ctx context.Context, timeout time.Duration, nodes int) (context.Context, context.CancelFunc) {
	return patience.Limit(ctx, timeout, patience.Stall+time.Duration(nodes)*10*time.Second)
}

// final marks an error that waiting will not cure.
type final struct{ error }

// blamed marks an error with the program whose log should explain it.
type blamed struct {
	error
	program process.Record
}

// await polls check until it passes. It gives up early when a program keeps
// crashing. If time runs out, it shows the log of suspect, or of the program that check blames.
func (c *Cluster) await(ctx context.Context, what string, suspect process.Record, check func(context.Context) error) error {
	ctx, cancel := patience.Ensure(ctx)
	defer cancel()
	var fatal error
	last := errors.New("no answer yet")
	err := service.Await(ctx, func(ctx context.Context) bool {
		err := check(ctx)
		if refusal, isFinal := errors.AsType[final](err); isFinal {
			fatal = refusal.error
		} else if err != nil && ctx.Err() == nil {
			last, fatal = err, c.crashLoop()
			c.noteStarts(ctx)
		}
		return err == nil || fatal != nil
	})
	if !errors.Is(err, patience.ErrExhausted) {
		patience.Reached(ctx, "the end of the wait for %s", what)
		return errors.Join(fatal, err)
	}
	if culprit, isBlamed := errors.AsType[blamed](last); isBlamed {
		suspect = culprit.program
	}
	return withLog(fmt.Errorf("%w, waiting for %s: %w", err, what, last), suspect)
}

// noteStarts counts each program's first start as progress.
func (c *Cluster) noteStarts(ctx context.Context) {
	for _, node := range c.Spec.Started() {
		for _, name := range nodefs.Programs {
			if c.Folder.Node(node.Name).Program(name).Running() {
				patience.Reached(ctx, "%s on %s", name, node.Name)
			}
		}
	}
}

// crashLoop reports the first program, in the order in which they depend on each other, that keeps crashing.
func (c *Cluster) crashLoop() error {
	if c.Spec.Detached {
		return nil
	} else if !c.Running() {
		return withLog(errors.New("the cluster's init has ended"), c.Folder.Init())
	}
	if err := keepsCrashing("the keeper", c.Folder.Keeper()); err != nil {
		return err
	}
	for _, node := range c.Spec.Started() {
		if err := keepsCrashing("the sandbox of "+node.Name, c.Folder.Sandbox(node.Name)); err != nil {
			return err
		}
		for _, name := range nodefs.Programs {
			if err := keepsCrashing(name+" on "+node.Name, c.Folder.Node(node.Name).Program(name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func keepsCrashing(who string, program process.Record) error {
	crashes := program.Crashes()
	if crashes.InARow < crashLimit || program.Running() {
		return nil
	}
	return withLog(fmt.Errorf("%s keeps failing: %s", who, crashes.Cause), program)
}

// withLog adds a program's last log lines to an error.
func withLog(err error, program process.Record) error {
	lines := program.LastWords(logLines)
	if len(lines) == 0 {
		return err
	}
	return fmt.Errorf("%w\nThe last lines of its log:\n  %s", err, strings.Join(lines, "\n  "))
}
