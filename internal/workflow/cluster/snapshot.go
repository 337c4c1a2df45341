package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"time"

	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/image/store"
	"raftup.dev/raftup/internal/linux/cgroup"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/snapshot"
)

// longPause is when programs that hold a Lease usually give up and restart.
const longPause = 10 * time.Second

// SaveRequest says where a snapshot goes. Any of the fields may be empty.
type SaveRequest struct {
	Name   string
	File   string
	Stream io.Writer
}

// Saved is the outcome of SaveSnapshot.
type Saved struct {
	Manifest snapshot.Manifest
	// Paused is how long the cluster stood still.
	Paused time.Duration
}

type saving struct {
	*Cluster
	SaveRequest
	snapshots snapshot.Store
	draft     *snapshot.Snapshot
	file      *snapshot.File
	paused    time.Duration
}

// SaveSnapshot captures the cluster at one instant, whether it runs or not. If it fails, it leaves nothing.
func (c *Cluster) SaveSnapshot(ctx context.Context, request SaveRequest) (Saved, error) {
	s := &saving{Cluster: c, SaveRequest: request, snapshots: snapshot.Store{Home: c.Folder.Home}}
	steps := []progress.Step{{Run: s.prepare}, {Title: "Capturing the cluster", Run: s.capture}}
	if s.File != "" || s.Stream != nil {
		steps = append(steps, progress.Step{Title: "Writing the file", Run: s.export})
	}
	last := progress.Step{Run: s.publish}
	if s.Name != "" {
		last.Title = "Storing the snapshot"
	}
	err := c.report.Run(ctx, append(steps, last)...)
	if errors.Is(err, syscall.ENOSPC) {
		err = fmt.Errorf("nothing was saved, and the cluster is unharmed: make room and try again: %w", err)
	}
	if err := errors.Join(err, s.close()); err != nil {
		return Saved{}, err
	}
	s.warnOfOmissions()
	return Saved{Manifest: s.draft.Manifest, Paused: s.paused}, nil
}

func (s *saving) prepare(ctx context.Context) (err error) {
	if s.Spec.Replicated {
		return snapshot.ErrReplicated
	}
	// This executable rewrites the objects, also for a cluster whose own is gone.
	if err := checkNotNewer(s.Spec.KubernetesVersion); err != nil {
		return err
	}
	if s.Name != "" {
		if err := s.snapshots.CheckFree(s.Name); err != nil {
			return err
		}
	}
	if s.File != "" {
		if s.file, err = snapshot.CreateFile(s.File); err != nil {
			return err
		}
	}
	s.draft, err = s.snapshots.Draft(ctx)
	return err
}

func (s *saving) capture(ctx context.Context) error {
	// load-image works without the cluster's lock.
	unlock, err := store.Store(s.Folder.ImagesDir()).Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	mountPoints, err := s.draft.Capture(ctx, s.Folder.Dir, snapshot.NewManifest(*s.Spec, time.Now()), s.pause)
	for _, path := range mountPoints {
		s.report.Warnf("%q is a mount point, and what is mounted there is not captured", path)
	}
	return err
}

func (s *saving) pause(ctx context.Context, work func(context.Context) error) error {
	if !s.Running() {
		return work(ctx)
	}
	// This leaves little to flush in the pause. A node that is restarting may fail it.
	_ = s.flushVolumes()
	began := time.Now()
	defer func() { s.paused += time.Since(began) }()
	return keeperapi.WhileFrozen(ctx, s.Folder, func(ctx context.Context) error {
		if err := s.flushVolumes(); err != nil {
			return err
		}
		return work(ctx)
	})
}

// thaw ends a freeze that the keeper has not, since on cgroup v1 a frozen process cannot be killed.
func (c *Cluster) thaw(context.Context) error {
	if group, err := cgroup.Load(c.Folder.CgroupFile()); err == nil {
		_ = group.ThawAll() // If that fails and matters, so does the next step.
	}
	return nil
}

func (s *saving) flushVolumes() error {
	for _, node := range s.Spec.Started() {
		if err := snapshot.FlushVolumes(s.Folder.Sandbox(node.Name)); err != nil {
			return fmt.Errorf("%s: %w", node.Name, err)
		}
	}
	return nil
}

func (s *saving) export(ctx context.Context) error {
	if s.file == nil {
		return s.draft.Export(ctx, s.Stream)
	}
	return s.file.Fill(ctx, s.draft)
}

// publish is one step, so that an interruption leaves both results or neither.
func (s *saving) publish(ctx context.Context) error {
	if s.file != nil {
		if err := s.file.Publish(); err != nil {
			return err
		}
	}
	if s.Name == "" {
		return nil
	}
	err := s.snapshots.Keep(ctx, s.draft, s.Name)
	if err != nil && s.file != nil {
		s.file.Withdraw()
	}
	return err
}

func (s *saving) close() (err error) {
	if s.file != nil {
		err = s.file.Close()
	}
	if s.draft != nil {
		err = errors.Join(err, s.draft.Close())
	}
	return err
}

func (s *saving) warnOfOmissions() {
	var folders []string
	for _, node := range s.Spec.Nodes {
		for _, mount := range s.Spec.Effective(node).Mounts {
			folders = append(folders, fmt.Sprintf("%q", mount.HostPath))
		}
	}
	if len(folders) > 0 {
		s.report.Warnf("mounted host folders are not captured: %s", strings.Join(slices.Compact(slices.Sorted(slices.Values(folders))), ", "))
	}
	if s.Spec.RegistryPort != 0 {
		s.report.Warnf("of the images in the registry at %s, only those that nodes have pulled are captured", s.Spec.RegistryHost())
	}
	s.warnOfOutsideStorage()
	if machines := s.draft.Manifest.Machines; len(machines) > 0 {
		s.report.Warnf("enrolled machines and their volumes are not captured, and a clone does without them: %s", strings.Join(machines, ", "))
	}
	if s.paused > longPause {
		s.report.Warnf("the cluster stood still for so long that programs which hold a Lease may restart. On a filesystem with reflinks, volumes take no time to copy.")
	}
}

// DeleteSnapshot removes a stored snapshot, and reports whether there was one. Its clones do not need it.
func DeleteSnapshot(ctx context.Context, state home.Home, name string) (existed bool, err error) {
	return snapshot.Store{Home: state}.Delete(ctx, name)
}
