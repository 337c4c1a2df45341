package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/base/apistate"
	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/backup"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// DetachRequest says how a cluster leaves this computer.
type DetachRequest struct {
	// LAN replaces, where it is set, the cluster's addresses.
	LAN spec.LAN
	// Force ends pods that nothing makes again, and ignores disruption budgets.
	Force   bool
	Timeout time.Duration
	// Images and History each return once every control plane has them.
	Images, History func(context.Context, home.Cluster) error
}

type detachment struct {
	*Cluster
	DetachRequest
}

// Detach leaves a cluster to the machines among its control planes. It can be run again after a crash.
func (c *Cluster) Detach(ctx context.Context, request DetachRequest) error {
	d := detachment{c, request}
	ctx, cancel := withTimeout(ctx, request.Timeout, len(c.Spec.Members()))
	defer cancel()
	if err := d.noteHandOver(ctx); err != nil {
		return err
	} else if !c.Spec.Detached {
		if err := c.report.Run(ctx, progress.Step{Title: "Checking the cluster", Run: d.check}); err != nil {
			return fmt.Errorf("%w\nNothing was changed", err)
		}
		if err := c.report.Run(ctx,
			progress.Step{Title: "Reaching the API on the machines", Run: d.reachLAN},
			progress.Step{Title: "Handing over the images", Run: func(ctx context.Context) error { return d.Images(ctx, c.Folder) }},
			progress.Step{Title: "Draining the sandboxes", Run: d.drainSandboxes},
			progress.Step{Title: "Handing over the history", Run: func(ctx context.Context) error { return d.History(ctx, c.Folder) }},
			progress.Step{Run: d.moveKubeconfigs},
			progress.Step{Title: "Taking the sandboxes out of the cluster", Run: d.dropSandboxes},
			progress.Step{Title: "Handing over the settings", Run: d.handOver},
		); err != nil {
			return fmt.Errorf("%w\nThe cluster still needs this computer. When that is mended, run the command again", err)
		}
	}
	return c.report.Run(ctx,
		progress.Step{Title: "Waiting for the machines to let go of this computer", Run: d.awaitMachines},
		progress.Step{Title: "Stopping the keeper", Run: func(ctx context.Context) error { return c.halt(ctx, syscall.SIGTERM) }},
		progress.Step{Run: d.removeOwnFiles},
		progress.Step{Title: "Waiting for the add-ons", Run: d.awaitRolled},
	)
}

// noteHandOver finds out whether an earlier run was cut short just after the control planes had taken over.
func (d detachment) noteHandOver(ctx context.Context) error {
	if d.Spec.Detached || len(d.Spec.Nodes) > 0 {
		return nil
	}
	stored, err := keeperapi.Describe.Call(ctx, keeperapi.ConnectTo(d.Folder, d.Spec.ControlPlaneMachines()...), rpc.Nothing{})
	if err != nil || !stored.Description.Detached {
		return err
	}
	d.Spec.Detached = true
	return d.Folder.Save(d.Spec)
}

// lan is the cluster with the addresses that it is to have.
func (d detachment) lan() *spec.Cluster {
	detached := *d.Spec
	detached.Detached, detached.LAN = true, d.LAN.Over(detached.LAN)
	return &detached
}

func (d detachment) reachLAN(ctx context.Context) error {
	if err := d.update(ctx, func(cluster *spec.Cluster) error {
		cluster.LAN = d.lan().LAN
		return nil
	}); err != nil {
		return err
	}
	config, err := restConfig(d.Folder)
	if err != nil {
		return err
	}
	config.Host, config.Timeout = d.lan().Server(), 5*time.Second
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	return d.await(ctx, "the API at "+config.Host, d.Folder.Keeper(), func(ctx context.Context) error { return apistate.Ready(ctx, api.CoreV1().RESTClient()) })
}

// drainSandboxes cordons them all first, so that no pod moves twice.
func (d detachment) drainSandboxes(ctx context.Context) (err error) {
	for _, node := range d.Spec.Nodes {
		err = cmp.Or(err, d.cordon(ctx, node.Name, forRemoval, true))
	}
	// The add-ons then have their pods on the machines.
	err = cmp.Or(err, d.awaitAddons(ctx))
	for _, node := range d.Spec.Nodes {
		if err == nil {
			err = d.evict(ctx, node, d.Force)
		}
	}
	// A pod may have made one since the check.
	if err = cmp.Or(err, d.checkVolumes()); err != nil {
		undoing, cancel := patience.Afterwards(ctx)
		defer cancel()
		for _, node := range d.Spec.Nodes {
			err = errors.Join(err, d.cordon(undoing, node.Name, forRemoval, false))
		}
	}
	return err
}

// moveKubeconfigs comes while the keeper's port still serves whoever has read them earlier.
func (d detachment) moveKubeconfigs(context.Context) error {
	return identity.RenewKubeconfigs(d.Folder, d.lan(), func(err error) { d.report.Warnf("%v", err) })
}

// dropSandboxes knows those of an earlier run by their folders.
func (d detachment) dropSandboxes(ctx context.Context) error {
	if err := d.autostart().Remove(ctx); err != nil {
		return err
	}
	if err := d.update(ctx, func(cluster *spec.Cluster) error {
		cluster.Nodes, cluster.NodeDefaults = nil, spec.NodeSettings{}
		cluster.Autostart, cluster.RemoveOnStop, cluster.API.Internal, cluster.LendLogins = false, false, false, nil
		return nil
	}); err != nil {
		return err
	}
	folders, _ := os.ReadDir(d.Folder.NodesDir()) // None is left.
	for _, folder := range folders {
		if err := d.unregisterPatiently(ctx, folder.Name()); err != nil {
			return err
		} else if err := disk.Discard(string(d.Folder.Node(folder.Name()))); err != nil {
			return err
		}
	}
	return nil
}

func (d detachment) handOver(ctx context.Context) error {
	last, err := keeperapi.Describe.Call(ctx, keeperapi.Connect(d.Folder), rpc.Nothing{})
	if err != nil {
		return err
	}
	machines := keeperapi.ConnectTo(d.Folder, d.Spec.ControlPlaneMachines()...)
	if err := d.await(ctx, "a control plane to take over", d.Folder.Keeper(), func(ctx context.Context) error {
		_, err := keeperapi.TakeOver.Call(ctx, machines, last.Serial)
		return err
	}); err != nil {
		return err
	}
	d.Spec.Detached = true
	return d.Folder.Save(d.Spec)
}

func (d detachment) awaitMachines(ctx context.Context) error {
	if !d.Folder.Init().Running() {
		return nil
	}
	for _, machine := range d.Spec.Enrolled() {
		if err := d.await(ctx, machine.Name, d.Folder.Node(machine.Name).Program(nodefs.Agent), func(ctx context.Context) error {
			report, err := keeperapi.InspectMachine.Call(ctx, keeperapi.Connect(d.Folder), machine.Name)
			if err == nil && (report.HasKeeper || machine.Role == spec.ControlPlane && !report.ServesAPI) {
				return errors.New(cmp.Or(report.Failure, "it has yet to change"))
			}
			return err
		}); err != nil {
			return err
		}
	}
	return d.awaitControlPlane(ctx)
}

// removeOwnFiles leaves what a connected computer has, and the backups.
func (d detachment) removeOwnFiles(ctx context.Context) error {
	keys, err := d.keys().Files()
	for name := range keys {
		if path := filepath.Join(string(d.keys()), name); path != d.keys().ClusterCertificate() && path != d.keys().UsersFile() {
			err = errors.Join(err, disk.RemoveFile(path))
		}
	}
	for _, path := range []string{d.Folder.TunnelKey(), d.Folder.NodesDir(), d.Folder.ImagesDir(), d.Folder.VolumeHoldsDir(), d.Folder.ReserveFile()} {
		err = errors.Join(err, disk.RemoveTree(path))
	}
	if len(backup.Daily.Files(d.Folder))+len(backup.BeforeUpgrade.Files(d.Folder)) > 0 {
		d.report.Printf("The earlier backups stay in %s. Like every backup, they hold the cluster's keys.", d.Folder.BackupsDir())
	}
	return errors.Join(err, d.refresh(ctx))
}

// awaitRolled returns once the add-ons' pods are spread over the machines.
func (d detachment) awaitRolled(ctx context.Context) error {
	return d.awaitAPI(ctx, "the add-ons", d.controlPlaneProgram(nodefs.Kubelet), func(ctx context.Context, api kubernetes.Interface) error {
		deployments, err := api.AppsV1().Deployments("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		} else if i := slices.IndexFunc(deployments.Items, func(one appsv1.Deployment) bool { return isAddon(one) && !hasRolled(one) }); i >= 0 {
			return fmt.Errorf("%s has not rolled: see `kubectl get pods -A`", deployments.Items[i].Name)
		}
		return nil
	})
}
