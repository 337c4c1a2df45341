package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/protocol/machineapi"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// Connection is what a control plane has told over SSH.
type Connection struct {
	machineapi.Introduction
	// SSH is how that one was reached, which then serves for the others too.
	SSH spec.SSH
	// Kubeconfig is as in KubeconfigRequest.
	Kubeconfig string
}

// Connect makes or renews this computer's folder for a detached cluster, and returns the kubeconfig that got its context.
func Connect(ctx context.Context, folder home.Cluster, connection Connection, report *progress.Reporter) (kubeconfig string, err error) {
	c, err := claimForConnection(ctx, folder, connection.Record.Cluster(), report)
	if err != nil {
		return "", err
	}
	defer c.Close()
	// Its way is the one that was just used.
	own := *connection.Record.Cluster().Machine(connection.Node)
	own.SSH = connection.SSH
	c.Spec.Machines = append([]spec.Machine{own}, c.Spec.Machines...)
	usual := connection.SSH
	if user, _, hasUser := strings.Cut(usual.Destination, "@"); hasUser {
		usual.User = user
	}
	usual.Destination = ""
	if err := cmp.Or(folder.SaveUsualSSH(usual), disk.MakeFolder(string(c.keys()), 0o700),
		disk.WriteFile(c.keys().ClusterCertificate(), connection.Admin.CA, 0o644), c.adopt(connection.Record)); err != nil {
		return "", err
	}
	connection.Admin.Name = c.Spec.Context()
	if err := identity.StoreAdmin(folder, c.Spec, connection.Admin, func(err error) { report.Warnf("%v", err) }); err != nil {
		return "", err
	}
	if kubeconfig, err = c.WriteKubeconfig(ctx, KubeconfigRequest{Path: connection.Kubeconfig, Use: true}); err != nil {
		return "", fmt.Errorf("%w\nThis computer must reach TCP ports %s and %d of the control planes", err, spec.LANPort, nodefs.ManagementPort)
	}
	return kubeconfig, nil
}

func claimForConnection(ctx context.Context, folder home.Cluster, cluster *spec.Cluster, report *progress.Reporter) (*Cluster, error) {
	unlock, err := folder.Home.Lock(ctx)
	if err != nil {
		return nil, err
	}
	err = disk.MakeFolder(folder.Dir, 0o700)
	if unlock(); err != nil {
		return nil, err
	}
	c, err := lock(ctx, folder, report)
	if err != nil {
		return nil, err
	}
	c.Spec, err = folder.Load()
	if _, isNew := errors.AsType[*home.NotFoundError](err); isNew {
		// A description comes first, so that delete knows the folder for raftup's.
		if c.Spec, err = cluster.Copy(); err == nil {
			c.Spec.Name, c.Spec.Machines = folder.Name, nil
			if err = folder.CheckOwned(); err == nil {
				err = folder.Save(c.Spec)
			}
		}
	} else if err == nil && c.Spec.ID == cluster.ID && !c.Spec.Detached && len(c.Spec.Nodes) == 0 {
		err = fmt.Errorf("its move from this computer has not ended: run `raftup detach --name %s`", folder.Name)
	} else if err == nil && (c.Spec.ID != cluster.ID || !c.Spec.Detached) {
		err = fmt.Errorf("this computer has another cluster named %q: choose a name for this one with --name", folder.Name)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}
