package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/spec"
)

// check names all that is in the way at once.
func (d detachment) check(ctx context.Context) error {
	machines := d.Spec.ControlPlaneMachines()
	if len(machines) == 0 {
		return errors.New("no machine is a control plane: first run `raftup enroll --control-plane` with one or three")
	} else if err := d.Folder.RequireRunning(); err != nil {
		return err
	}
	errs := []error{d.checkVolumes(), d.checkHost(), d.checkMachines(ctx), d.lan().LAN.Validate(d.Spec)}
	if len(machines) > 1 && d.lan().LAN.APIAddress == "" {
		errs = append(errs, errors.New("a kubeconfig holds one address, which must outlast any one machine: give --api-address a free address on the machines' network, or a name for them"))
	}
	if d.Spec.Upgrading {
		errs = append(errs, errors.New("an upgrade has not finished: run `raftup upgrade`"))
	}
	for _, node := range d.Spec.Nodes {
		if !d.Force {
			errs = append(errs, d.checkReplaceable(ctx, node.Name))
		}
	}
	if len(machines) == 2 {
		d.report.Warnf("two control planes stop when either does: enroll a third")
	}
	return errors.Join(errs...)
}

func (d detachment) checkVolumes() error {
	if volumes := d.storedVolumes(); len(volumes) > 0 {
		return fmt.Errorf("these volumes are in sandboxes:\n  %s\nCopy each to one on a machine with `raftup volume export` and `raftup volume import`, and then delete it",
			strings.Join(volumes, "\n  "))
	}
	return nil
}

// checkHost refuses what leads to this computer.
func (d detachment) checkHost() (err error) {
	for _, port := range d.Spec.Ports {
		err = errors.Join(err, fmt.Errorf("port %d is published on this computer: use the NodePort on a machine or a LoadBalancer, and run `raftup port remove`", port.HostPort))
	}
	for _, port := range d.Spec.HostPorts {
		err = errors.Join(err, fmt.Errorf("pods reach port %d of this computer: move that program, and run `raftup port remove --host-port %[1]d`", port))
	}
	if pushed, _ := os.ReadDir(d.Folder.RegistryDir()); d.Spec.RegistryPort != 0 && slices.ContainsFunc(pushed, fs.DirEntry.IsDir) {
		err = errors.Join(err, fmt.Errorf("images were pushed to %s, which ends with the keeper: load those that pods use with `raftup load-image`, and remove %s",
			d.Spec.RegistryHost(), d.Folder.RegistryDir()))
	}
	if node, found := d.withHostFiles(); found && !d.Force {
		err = errors.Join(err, fmt.Errorf("%s has mounts or devices of this computer, which its pods will not find on a machine: "+
			"copy the files there and run `raftup mount remove`, or add --force", node))
	}
	for _, node := range d.Spec.WithRole(spec.ControlPlane) {
		if !d.Force && !d.Folder.Sandbox(node.Name).Running() {
			err = errors.Join(err, fmt.Errorf("%[1]s is stopped, and may hold pods: run `raftup node start %[1]s`, or add --force", node.Name))
		}
	}
	return err
}

func (d detachment) withHostFiles() (name string, found bool) {
	for _, node := range d.Spec.Nodes {
		if node = d.Spec.Effective(node); len(node.Mounts)+len(node.Devices) > 0 {
			return node.Name, true
		}
	}
	return "", false
}

// checkMachines asks through the control planes, since a machine that they cannot reach would be stranded.
func (d detachment) checkMachines(ctx context.Context) error {
	members, err := d.Members(ctx)
	if err != nil {
		return fmt.Errorf("ask etcd for its members: %w", err)
	}
	machines := d.Spec.Enrolled()
	errs := make([]error, len(machines))
	var asking sync.WaitGroup
	for i, machine := range machines {
		asking.Go(func() {
			if machine.Role == spec.ControlPlane && !agentapi.Votes(members, machine.Name) {
				errs[i] = fmt.Errorf("%s has no vote in etcd: enroll it again, or unenroll it", machine.Name)
			} else if _, err := keeperapi.CheckMachine.Call(ctx, keeperapi.ConnectTo(d.Folder, d.Spec.ControlPlaneMachines()...), machine.Name); err != nil {
				errs[i] = fmt.Errorf("%s must be reached without this computer's tunnel: bring it back, or unenroll it: %w", machine.Name, err)
			}
		})
	}
	asking.Wait()
	return errors.Join(errs...)
}
