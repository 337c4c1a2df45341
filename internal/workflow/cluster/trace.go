package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/workflow/trace"
)

// Trace runs a workflow that starts a cluster, and writes its timeline to
// path, also if it fails. With no path, it only runs the workflow.
func Trace(ctx context.Context, path string, folder home.Cluster, report *progress.Reporter, workflow func() error) error {
	if path == "" {
		return workflow()
	}
	var file *os.File
	if err := caller.Current().Do(func() (err error) { file, err = os.Create(path); return err }); err != nil {
		return fmt.Errorf("--trace: %w: name a file in a folder that you can write to", err)
	}
	timeline := trace.New()
	report.OnStep = func(title string, began time.Time) {
		timeline.Span(trace.Row{Group: "raftup", Name: "steps"}, title, began, time.Now())
	}
	ctx, stop := context.WithCancel(ctx)
	var observers sync.WaitGroup
	observers.Go(func() { observe(ctx, timeline, folder) })
	failure := workflow()
	stop()
	observers.Wait()
	if err := errors.Join(timeline.Write(file), file.Close()); err != nil {
		report.Warnf("cannot write the trace: %v", err)
	}
	return failure
}

// Trace is the function of that name, for an existing cluster.
func (c *Cluster) Trace(ctx context.Context, path string, workflow func() error) error {
	return Trace(ctx, path, c.Folder, c.report, workflow)
}

func observe(ctx context.Context, timeline *trace.Timeline, folder home.Cluster) {
	var group cgroup.Group
	if service.Await(ctx, func(context.Context) bool {
		var err error
		group, err = cgroup.Load(folder.CgroupFile())
		return err == nil && folder.Init().Running()
	}) != nil {
		return
	}
	var observers sync.WaitGroup
	defer observers.Wait()
	observers.Go(func() { timeline.Processes(ctx, group) })
	// Until the add-ons bind its role, the administrator is refused, and asks again.
	if api, err := APIClient(folder); err == nil {
		observers.Go(func() { timeline.Nodes(ctx, api.CoreV1()) })
		observers.Go(func() { timeline.Pods(ctx, api.CoreV1()) })
	}
}
