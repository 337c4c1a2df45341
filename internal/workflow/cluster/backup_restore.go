package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/backup"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// RestoreBackup puts a cluster's objects back to a backup's. Its nodes, keys, users and
// settings stay as they are now, but for files that are lost, which the backup replaces.
func RestoreBackup(ctx context.Context, folder home.Cluster, saved *backup.Backup, machines []string, timeout time.Duration, report *progress.Reporter, confirm func() error) error {
	c, err := lock(ctx, folder, report)
	if err != nil {
		return err
	}
	defer c.Close()
	if err := folder.RefusePaused(); err != nil {
		return err
	}
	savedMachines, err := c.loadForRestore(saved)
	var dismissed []string
	if err == nil && savedMachines {
		c.Spec.Machines, dismissed, err = chooseMachines(c.Spec, machines)
	} else if err == nil && len(machines) > 0 {
		err = errors.New("the cluster is here, and keeps today's machines: leave out --machine")
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(kubebuild.CheckStep(saved.Cluster.KubernetesVersion, c.Spec.KubernetesVersion), checkDataDir(c.Spec)); err != nil {
		return err
	}
	if err := confirm(); err != nil {
		return err
	}
	ctx, cancel := withTimeout(ctx, timeout, len(c.Spec.Nodes))
	defer cancel()
	volumes := c.volumesIfServing(ctx)
	if c.Spec.Detached {
		err = c.restoreOnMachines(ctx, saved)
	} else if err = c.placeMissingFiles(saved, false); err == nil {
		err = c.replaceDatabase(ctx, saved, timeout)
	}
	if err != nil {
		return err
	}
	if err := c.dismissMachines(ctx, dismissed); err != nil {
		return err
	}
	c.warnOfForgottenVolumes(ctx, volumes)
	return report.Run(ctx, c.rejoinSteps()...)
}

// replaceDatabase starts the sandboxes again with other data.
func (c *Cluster) replaceDatabase(ctx context.Context, data backup.Database, timeout time.Duration) error {
	restored, backups := *c.Spec, c.Folder.BackupsDir()
	restored.BeginEpoch(time.Now())
	// No restore erases the database that an earlier one has replaced.
	unpacked, replaced := filepath.Join(backups, "etcd-unpacked"), filepath.Join(backups, "etcd-until-"+time.Now().UTC().Format("20060102-150405"))
	if err := c.report.Run(ctx,
		progress.Step{Run: func(context.Context) error { return disk.MakeFolder(backups, 0o700) }},
		progress.Step{Run: c.checkStart},
		progress.Step{Title: "Unpacking the database", Run: func(ctx context.Context) error {
			return backup.Unpack(ctx, data, &restored, c.Spec.ControlPlane().Name, unpacked)
		}},
		progress.Step{Title: "Stopping the sandboxes", Run: c.stopSandboxes},
		progress.Step{Run: func(context.Context) error { return c.swapDatabase(unpacked, replaced, restored.Epoch) }},
	); err != nil {
		return err
	}
	c.announceEpoch(ctx, restored.Epoch)
	c.report.Printf("The database from before the restore stays in %s until you remove it.", replaced)
	return c.Start(ctx, timeout)
}

// loadForRestore knows the cluster by its description or its authority, whichever can be read, and else refuses.
// It reports whether the list of machines is the backup's.
func (c *Cluster) loadForRestore(saved *backup.Backup) (savedMachines bool, err error) {
	stored, err := c.Folder.Load()
	if _, newer := errors.AsType[*disk.NewerFormatError](err); newer || errors.Is(err, fs.ErrPermission) {
		return false, err
	}
	authority, authorityErr := os.ReadFile(c.keys().ClusterCertificate())
	hasAuthority := authorityErr == nil && len(authority) > 0
	switch {
	case err == nil && stored.ID != saved.Cluster.ID, hasAuthority && !bytes.Equal(authority, saved.Files[backup.AuthorityFile]), err != nil && !hasAuthority:
		return false, fmt.Errorf("the backup is of another cluster than the %[1]q here, so nothing was changed: to replace that one, first run `raftup delete --name %[1]s`", c.Folder.Name)
	case err == nil && !stored.Complete:
		return false, fmt.Errorf("cluster %[1]q was not made or deleted completely: run `raftup delete --name %[1]s`, and then restore it", c.Folder.Name)
	case err == nil:
		c.Spec = stored
		return false, nil
	}
	c.report.Warnf("the backup's settings take the place of the cluster's, which cannot be read: %v", err)
	c.Spec = &saved.Cluster
	c.Spec.FormatVersion = spec.FormatVersion
	view, err := c.Folder.LoadHosts()
	if len(view.Machines) > 0 {
		c.Spec.Machines = view.Machines
	}
	return len(view.Machines) == 0, err
}

// placeMissingFiles never replaces one, since today's lists of users and revocations must hold.
func (c *Cluster) placeMissingFiles(saved *backup.Backup, anew bool) error {
	if err := c.replaceLostLists(saved, anew); err != nil {
		return err
	}
	for name, content := range saved.Files {
		path := filepath.Join(c.Folder.Dir, name)
		if !isLost(path) {
			continue
		}
		if err := cmp.Or(disk.MakeFolder(filepath.Dir(path), 0o700), disk.WriteFile(path, content, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// checkDataDir refuses to restore a database to where etcd would not look.
func checkDataDir(cluster *spec.Cluster) error {
	if !cluster.Detached && len(cluster.WithRole(spec.ControlPlane)) == 0 {
		return errors.New("the cluster has no control plane on this computer, which the backup could be restored to")
	}
	for _, arg := range cluster.Kubernetes.EtcdArgs {
		if strings.HasPrefix(arg, "--data-dir=") || strings.HasPrefix(arg, "--wal-dir=") {
			return fmt.Errorf("etcd runs with %s, and a backup is restored only to raftup's own folder: unpack its etcd.db with etcdutl", arg)
		}
	}
	return nil
}

// swapDatabase first does what is harmless with either database, so that a crash leaves the cluster whole.
func (c *Cluster) swapDatabase(unpacked, replaced string, epoch int) error {
	root := c.Folder.Node(c.Spec.ControlPlane().Name)
	if err := root.RefuseLinks(nodefs.EtcdDir); err != nil {
		return err
	}
	// The keeper then brings the restored Hosts up to date.
	if err := errors.Join(c.Folder.SaveHosts(home.Hosts{Ahead: true, Machines: c.Spec.Machines}), c.Folder.Save(c.Spec),
		disk.MakeFolder(root.Path(nodefs.EtcdDir), 0o700)); err != nil {
		return err
	}
	if err := disk.Rename(unpacked, replaced); err != nil {
		return err
	}
	if err := disk.Exchange(replaced, root.Path(nodefs.EtcdDir)); err != nil {
		return err
	}
	// From here on, the other members set their data aside. Before, it is this one that would.
	c.Spec.Epoch = epoch
	return c.Folder.Save(c.Spec)
}
