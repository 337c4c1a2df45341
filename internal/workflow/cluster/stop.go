package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/protocol/podwatch"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

// Stop stops a cluster and keeps all its data, or deletes it if it was made with --rm.
func (c *Cluster) Stop(ctx context.Context, timeout time.Duration) error {
	steps := []progress.Step{{Title: "Stopping the nodes", Run: func(ctx context.Context) error {
		limit, cancel := withTimeout(ctx, timeout, len(c.Spec.Nodes))
		defer cancel()
		return c.stopSandboxes(limit)
	}}}
	if c.Spec.RemoveOnStop {
		steps = append(steps, progress.Step{Title: "Deleting the cluster, which was made with --rm", Run: func(ctx context.Context) error { return c.destroy(ctx, 0) }})
	}
	return c.report.Run(ctx, steps...)
}

func (c *Cluster) stopSandboxes(limit context.Context) error {
	if err := c.wake(limit); err != nil {
		return err
	}
	return c.overseeStop(limit, spec.Names(c.Spec.Nodes), func(ctx context.Context) error { return c.halt(ctx, syscall.SIGTERM) }, c.Folder.Init())
}

// StopNodes shuts nodes down without telling Kubernetes, which sees them fail.
func (c *Cluster) StopNodes(ctx context.Context, names []string, timeout time.Duration) error {
	if err := c.Folder.RequireRunning(); err != nil {
		return err
	}
	limit, cancel := withTimeout(ctx, timeout, len(names))
	defer cancel()
	return c.stopNodes(limit, names)
}

func (c *Cluster) stopNodes(limit context.Context, names []string) error {
	var inits []process.Record
	for _, name := range names {
		if _, err := c.Spec.Node(name); err != nil {
			return err
		}
		inits = append(inits, c.Folder.Sandbox(name))
	}
	return c.overseeStop(limit, names, func(ctx context.Context) error { return c.setStopped(ctx, names, true) }, inits...)
}

// overseeStop runs stop, which shuts the nodes down. If time runs out, it kills the inits that they run under.
func (c *Cluster) overseeStop(limit context.Context, nodes []string, stop func(context.Context) error, inits ...process.Record) error {
	return podwatch.Stop{
		Run:  stop,
		Left: func() []podwatch.Pod { return c.podsLeft(nodes) },
		Kill: func(ctx context.Context) (err error) {
			for _, init := range inits {
				err = errors.Join(err, kill(ctx, init))
			}
			return err
		},
	}.Oversee(limit, c.report)
}

// podsLeft gives nodes that have only just been told to stop a moment to list their pods.
func (c *Cluster) podsLeft(nodes []string) (all []podwatch.Pod) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	for _, node := range nodes {
		_ = service.Await(ctx, func(context.Context) bool { // One that stays silent has none to name.
			pods, begun := podwatch.Left(c.Folder.Node(node))
			all = slices.Concat(all, pods)
			return begun || !c.Folder.Sandbox(node).Running()
		})
	}
	return all
}

func kill(ctx context.Context, init process.Record) error {
	return explainHalt(init.Stop(ctx, syscall.SIGKILL))
}

// halt ends the cluster's init, and with it every process, mount and interface.
// SIGTERM lets pods end in good order first.
func (c *Cluster) halt(ctx context.Context, signal syscall.Signal) error {
	if err := explainHalt(c.Folder.Init().Stop(ctx, signal)); err != nil {
		return err
	}
	return c.clearRun(ctx)
}

func explainHalt(err error) error {
	if errors.Is(err, patience.ErrExhausted) {
		// The kernel keeps init until every process has been reaped, also by a parent outside.
		return fmt.Errorf("%w, waiting for the cluster's processes to end: resume or end any suspended program that has entered a node, such as nsenter, and try again", err)
	}
	return err
}

// Shutdown stops the cluster whose init has that pid, when the host goes down. It
// takes no lock, since a command that holds one must not cost the pods their time.
func Shutdown(ctx context.Context, state home.Home, pid int, report *progress.Reporter) error {
	folder, found := state.OfInit(pid)
	if !found {
		return nil
	}
	c := &Cluster{Folder: folder}
	if err := c.wake(ctx); err != nil {
		return err
	}
	if cluster, err := folder.Load(); err == nil {
		defer podwatch.Watch(ctx, report, func() []podwatch.Pod { return c.podsLeft(spec.Names(cluster.Nodes)) })()
	}
	return folder.Init().Stop(ctx, syscall.SIGTERM)
}
