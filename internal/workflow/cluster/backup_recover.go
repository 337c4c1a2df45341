package cluster

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/image/store"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/linux/machine"
	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/state/backup"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/config"
)

// recovery makes a cluster again from its backup, on a computer that does not have it.
type recovery struct {
	*creation
	saved *backup.Backup
	// dismissed names the backup's machines that may not rejoin.
	dismissed []string
}

// Recover is Create for the cluster in a backup. It keeps its keys, so the machines that are named go on working.
func Recover(ctx context.Context, state home.Home, saved *backup.Backup, machines []string, wish kubebuild.Wish, timeout time.Duration, report *progress.Reporter) error {
	cluster := saved.Cluster
	if err := reattach(ctx, &cluster); err != nil {
		return err
	}
	kept, dismissed, err := chooseMachines(&cluster, machines)
	if err != nil {
		return err
	}
	cluster.Machines = kept
	r := recovery{newCreation(state.Cluster(cluster.Name), &config.Request{Cluster: cluster, Kubernetes: wish, Timeout: timeout}, report), saved, dismissed}
	checks := []progress.Step{{Run: r.checkName}, {Title: "Checking this machine", Run: r.plan}}
	if err := report.Run(ctx, append(checks, r.preparations()...)...); err != nil {
		return err
	} else if err := r.claimAndFinish(ctx, r.steps, r.lastSteps()); err != nil {
		return err
	}
	if saved.Cluster.Detached {
		report.Printf("The cluster runs on this computer, which its machines do not know: run `raftup enroll` for each, and then `raftup detach`.")
		return nil
	}
	return report.Run(ctx, r.rejoinSteps()...)
}

func (r recovery) plan(ctx context.Context) (err error) {
	cluster := r.Spec
	if r.build, err = r.adoptBuild(ctx, cluster, r.request.Kubernetes); err != nil {
		return err
	}
	own, err := release.ID()
	if err != nil {
		return err
	}
	runEverywhere(cluster, own, r.build)
	cluster.FormatVersion, cluster.Complete, cluster.Upgrading, cluster.Kubeconfigs = spec.FormatVersion, false, false, nil
	cluster.BeginEpoch(time.Now())
	if err := r.fitNodes(); err != nil {
		return err
	}
	if address := cluster.API.Address; !address.IsLoopback() && forward.CheckFree(forward.Rule{Protocol: spec.TCP, Listen: netip.AddrPortFrom(address, 0)}) != nil {
		cluster.API.Address = netip.AddrFrom4([4]byte{127, 0, 0, 1})
		r.report.Warnf("this computer does not have the address %s, so the API listens on %s", address, cluster.API.Address)
	}
	cluster.Ports = slices.DeleteFunc(cluster.Ports, func(port spec.Port) bool {
		err := forward.CheckFree(forward.Rule{Protocol: port.Protocol, Listen: netip.AddrPortFrom(port.Address, port.HostPort)})
		if err != nil {
			r.report.Warnf("a port is not published, until you run `raftup port add`: %v", err)
		}
		return err != nil
	})
	if cluster.Autostart && r.autostart().Check() != nil {
		cluster.Autostart = false
		r.report.Warnf("the cluster will not start at boot on this computer")
	}
	return errors.Join(checkDataDir(cluster), r.checkNodes(cluster.Nodes), r.examine(len(cluster.Nodes)), r.checkPorts())
}

// fitNodes gives up the limits that are more than this computer has.
func (r recovery) fitNodes() error {
	host, err := machine.Inspect()
	if err != nil {
		return err
	}
	all := []*spec.NodeSettings{&r.Spec.NodeDefaults}
	for i := range r.Spec.Nodes {
		r.Spec.Nodes[i].Stopped, all = false, append(all, &r.Spec.Nodes[i].NodeSettings)
	}
	for _, settings := range all {
		if checkSize(*settings, host) != nil {
			settings.CPUs, settings.Memory = nil, nil
			r.report.Warnf("a sandbox had more CPUs or memory than this computer, and now has no limit")
		}
	}
	return nil
}

func (r recovery) steps() []progress.Step {
	steps := []progress.Step{
		{Run: r.storeExecutable},
		{Run: r.placeFiles},
		{Run: r.keepMachinesImages},
		{Title: "Unpacking the backup", Run: r.placeDatabase},
		{Title: "Starting the control plane", Run: r.boot},
		{Run: func(ctx context.Context) error { return r.dismissMachines(ctx, r.dismissed) }},
	}
	return slices.Concat(steps, r.readySteps(r.Spec.Nodes, !r.Spec.Network.CustomCNI),
		[]progress.Step{{Run: r.bindUsers}, {Run: r.warnOfSandboxVolumes}})
}

func (r recovery) placeFiles(ctx context.Context) error {
	if err := r.placeMissingFiles(r.saved, true); err != nil {
		return err
	}
	return errors.Join(r.Folder.SaveHosts(home.Hosts{Ahead: true, Machines: r.Spec.Machines}), checkFormats(ctx, r.Folder, r.Spec))
}

// keepMachinesImages lists loaded images for the machines alone. They still hold them, and would drop what is not listed.
func (r recovery) keepMachinesImages(context.Context) error {
	images := store.Store(r.Folder.ImagesDir())
	catalog, err := images.Catalog()
	if err != nil || len(catalog) == 0 {
		return err
	}
	r.report.Warnf("a backup holds no images, so only the machines have those that were loaded: run `raftup load-image` again for the sandboxes")
	var kept store.Catalog
	for _, image := range catalog {
		var holders []string
		for _, enrolled := range r.Spec.Enrolled() {
			if len(image.Nodes) == 0 || slices.Contains(image.Nodes, enrolled.Name) {
				holders = append(holders, enrolled.Name)
			}
		}
		if image.Nodes = holders; len(holders) > 0 {
			kept = append(kept, image)
		}
	}
	return images.Save(kept)
}

func (r recovery) placeDatabase(ctx context.Context) error {
	name := r.Spec.ControlPlane().Name
	if err := disk.MakeFolder(r.Folder.Node(name).Path(nodefs.StateDir), 0o755); err != nil {
		return err
	}
	return backup.Unpack(ctx, r.saved, r.Spec, name, r.Folder.Node(name).Path(nodefs.EtcdDir))
}
