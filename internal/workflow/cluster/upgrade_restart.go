package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/nodefs"
)

// startAnew starts the stopped sandboxes of release 0.1.0 with this one, or else leaves them to that release.
func (u *Upgrade) startAnew(ctx context.Context) error {
	c := u.cluster
	earlier, err := c.readMigratedFiles()
	if err != nil {
		return err
	}
	runEverywhere(c.Spec, u.target.Release, u.build)
	c.Spec.Upgrading, c.Spec.KubernetesPinned = true, u.request.Kubernetes.Given()
	if err = c.Folder.Save(c.Spec); err == nil {
		err = c.Start(ctx, u.request.Timeout)
	}
	if err == nil {
		c.renewAutostart(ctx)
		return nil
	}
	ctx, cancel := patience.Afterwards(ctx)
	defer cancel()
	if undoErr := c.handBack(ctx, earlier); undoErr != nil {
		return errors.Join(err, fmt.Errorf("going back to the earlier release failed too: %w", undoErr))
	}
	return fmt.Errorf("%w\nThe cluster is back on its earlier release, and stopped: `raftup start --name %s` starts it", err, c.Spec.Name)
}

// storedFile is one as release 0.1.0 wrote it.
type storedFile struct {
	path    string
	content []byte
}

// readMigratedFiles returns those that a start brings to a later format, the description last.
func (c *Cluster) readMigratedFiles() (files []storedFile, err error) {
	for _, node := range c.Spec.Nodes {
		root := c.Folder.Node(node.Name)
		if err := root.RefuseLinks(nodefs.VolumeRecordsDir); err != nil {
			return nil, err
		}
		records, _ := os.ReadDir(root.Path(nodefs.VolumeRecordsDir)) // It has had no volume.
		for _, record := range records {
			if record.Type().IsRegular() {
				files = append(files, storedFile{path: filepath.Join(root.Path(nodefs.VolumeRecordsDir), record.Name())})
			}
		}
	}
	files = append(files, storedFile{path: c.Folder.SpecFile()})
	for i := range files {
		if files[i].content, err = os.ReadFile(files[i].path); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// handBack removes what release 0.1.0 would refuse, and then restores its files.
func (c *Cluster) handBack(ctx context.Context, files []storedFile) error {
	if err := c.halt(ctx, syscall.SIGKILL); err != nil {
		return err
	}
	for _, node := range c.Spec.Nodes {
		root := c.Folder.Node(node.Name)
		if err := root.RefuseLinks(nodefs.ProgramsDir, nodefs.VolumeRecordsDir); err != nil {
			return err
		} else if root.LinkedRelease() == "" {
			continue
		} else if err := disk.RemoveFile(root.Path(nodefs.BinDir)); err != nil {
			return err
		}
	}
	for _, file := range files {
		if err := disk.WriteFile(file.path, file.content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
