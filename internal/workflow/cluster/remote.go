package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

// The folder of a detached cluster holds the administrator's credential, and a copy of what its control planes have on record.

// refreshPatience keeps a command from hanging on a cluster that is away.
const refreshPatience = 15 * time.Second

// Refresh brings that copy up to date. It does nothing for a cluster that has a keeper.
func Refresh(ctx context.Context, folder home.Cluster, report *progress.Reporter) error {
	if !folder.Detached() {
		return nil
	}
	// A command that is at work keeps it so.
	unlock, err := disk.TryLock(folder.Dir)
	if err != nil {
		return nil
	}
	c := &Cluster{Folder: folder, report: report, unlock: unlock}
	defer c.Close()
	if c.Spec, err = folder.Load(); err != nil {
		return err
	}
	return c.refresh(ctx)
}

func (c *Cluster) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, refreshPatience)
	defer cancel()
	stored, err := keeperapi.Describe.Call(ctx, keeperapi.Connect(c.Folder), rpc.Nothing{})
	if err != nil {
		return err
	}
	if err := c.adopt(stored); err != nil {
		return err
	}
	api, err := restConfig(c.Folder)
	if admin := identity.AdminCertificate(c.Folder); err != nil || admin != nil && !pki.Due(admin, time.Now()) && api.Host == c.Spec.Server() {
		return err
	}
	entry, err := c.adminEntry(ctx)
	if err != nil {
		return err
	}
	return identity.StoreAdmin(c.Folder, c.Spec, entry, func(err error) { c.report.Warnf("%v", err) })
}

// adopt keeps this computer's own ways to the machines, since another's aliases and paths mean nothing here.
func (c *Cluster) adopt(stored record.Record) error {
	if stored.FormatVersion > record.Format || stored.Description.FormatVersion > spec.FormatVersion {
		return &disk.NewerFormatError{Path: "the cluster's description", Found: stored.Description.FormatVersion, Newest: spec.FormatVersion}
	}
	cluster, err := stored.Cluster().Copy()
	if err != nil {
		return err
	}
	cluster.Name, cluster.Kubeconfigs = c.Folder.Name, c.Spec.Kubeconfigs
	usual := c.Folder.UsualSSH()
	for i, machine := range cluster.Machines {
		if known := c.Spec.Machine(machine.Name); known != nil && known.LANAddress == machine.LANAddress {
			cluster.Machines[i].SSH = known.SSH
		} else {
			cluster.Machines[i].SSH, cluster.Machines[i].SSH.Destination = usual, machine.LANAddress.String()
		}
	}
	c.Spec = cluster
	return errors.Join(c.keys().SaveUsers(stored.Users), c.saveCopy(cluster))
}

func (c *Cluster) saveCopy(cluster *spec.Cluster) error {
	return cmp.Or(c.Folder.SaveHosts(home.Hosts{Machines: cluster.Machines}), c.Folder.Save(cluster))
}

// applyRemotely calls a control plane that is one both before the change and after it.
func (c *Cluster) applyRemotely(ctx context.Context, before *spec.Cluster, change keeperapi.Change) error {
	wanted := change.Cluster
	staying := slices.DeleteFunc(before.ControlPlaneMachines(), func(machine spec.Machine) bool {
		return !slices.Contains(spec.Names(wanted.ControlPlanes()), machine.Name)
	})
	if len(staying) == 0 {
		return errors.New("a cluster needs a control plane: add another first, with `raftup enroll --control-plane`")
	}
	hostname, _ := os.Hostname() // The folder still tells most computers apart.
	change.By = fmt.Sprintf("%.8x", sha256.Sum256([]byte(hostname+c.Folder.Dir)))
	if err := c.applyAt(ctx, keeperapi.ConnectTo(c.Folder, staying...), change); err != nil {
		return err
	}
	return c.saveCopy(wanted)
}
