package enroll

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/checkup"
	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/protocol/machineapi"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// makeKeys is the first change to a machine. One that was revoked starts afresh, so that its old keys stay useless.
func (r *run) makeKeys(_ context.Context, j *job) (err error) {
	for _, finding := range j.Findings {
		if finding.Verdict == checkup.Warning && !r.DryRun {
			j.say(printable.Lines(fmt.Sprintf("warning: %s: %s; %s", finding.Check, finding.Detail, finding.Fix)))
		}
	}
	if j.known {
		return nil
	}
	if j.facts.Installed {
		if r.PrintHost {
			return errors.New("it holds a revoked node, whose keys will not be used again: enroll it, or run `" + nodefs.Executable + " machine remove` on it")
		}
		j.Changes = append(j.Changes, "remove the revoked node that it holds, but for its volumes")
	}
	j.Changes = append(j.Changes, "make its keys in "+nodefs.CredentialsDir)
	if r.DryRun {
		return nil
	}
	if j.facts.Installed {
		if _, err := call(j.session, machineapi.Uninstall, machineapi.Removal{KeepExecutable: true}); err != nil {
			return err
		}
	}
	keys, err := call(j.session, machineapi.MakeKeys, rpc.Nothing{})
	if err != nil {
		return fmt.Errorf("make its keys: %w", err)
	}
	j.machine.PublicKey, j.machine.TunnelKey = keys.Node, keys.Tunnel
	_, err = pki.ParsePublicKey(keys.Node)
	return errors.Join(err, tunnel.ValidateKey(keys.Tunnel))
}

// admit has the steward give the machines their addresses, and open the tunnel to them.
func (r *run) admit(ctx context.Context) (err error) {
	if r.draft, err = r.cluster.Draft(); err != nil {
		return err
	}
	var admitted []*job
	for _, j := range r.jobs {
		if j.Outcome == Failed {
			continue
		}
		if j.note(r.addToDraft(j, admitted)); j.Outcome != Failed {
			admitted = append(admitted, j)
		}
	}
	if len(admitted) == 0 {
		return nil
	} else if r.draft.LAN = r.LAN.Over(r.draft.LAN); r.draft.LAN != r.cluster.Spec.LAN {
		if err := r.draft.LAN.Validate(r.draft); err != nil {
			return err
		}
	}
	before := r.cluster.Spec
	if r.DryRun || r.PrintHost {
		err = r.draft.PlaceMachines() // As the steward would now.
	} else if !spec.Alike(r.draft.Machines, before.Machines) || r.draft.LAN != before.LAN {
		err = r.saveDraft(ctx, admitted)
	}
	if err != nil {
		return err
	}
	for _, j := range admitted {
		j.machine = *r.draft.Machine(j.machine.Name)
		j.Node, j.Address = j.machine.Name, j.machine.Address
		if !spec.Alike(before.Machine(j.Node), &j.machine) {
			j.Changes = append(j.Changes, fmt.Sprintf("record the Host %s, with the address %s and the pod range %s", j.Node, j.Address, j.machine.PodRange))
		}
	}
	return nil
}

func (r *run) saveDraft(ctx context.Context, admitted []*job) error {
	if len(r.draft.ControlPlaneMachines()) > 0 && !r.draft.Replicated {
		r.report.Printf("Preparing the cluster for more control planes ...")
		if err := r.cluster.Replicate(ctx); err != nil {
			return err
		}
		r.draft.Replicated = true
	}
	for _, j := range admitted {
		// Its old Node would pass for Ready, and lists pods that are gone.
		if j.replaces {
			if err := r.cluster.RevokeMachine(ctx, j.machine.Name); err != nil {
				return err
			}
		}
	}
	if !r.draft.Detached {
		r.draft.TunnelPort = r.hubPort
	}
	err := r.cluster.SaveDraft(ctx, r.draft)
	r.draft = r.cluster.Spec
	return err
}

func (r *run) addToDraft(j *job, admitted []*job) error {
	for _, other := range admitted {
		if other.machine.Name == j.machine.Name {
			return fmt.Errorf("%s and %s would both be the node %s: give one another name with --node-name", other.Machine, j.Machine, j.machine.Name)
		} else if key := j.machine.TunnelKey; key != "" && key == other.machine.TunnelKey {
			return fmt.Errorf("it has the same keys as %s, and so is the same machine or a copy of it", other.Machine)
		}
	}
	if err := r.checkRole(j); err != nil {
		return err
	}
	return r.draft.SetMachine(j.machine)
}

func (r *run) install(ctx context.Context, j *job) error {
	if r.PrintHost {
		j.Outcome, j.Host = Planned, j.machine.Host()
		return nil
	}
	installation, err := r.installation(ctx, j)
	if err != nil {
		return err
	}
	if !r.DryRun {
		j.say("installing")
		if err := r.storePrograms(j); err != nil {
			return resumable(j, err)
		}
	}
	changes, err := call(j.session, machineapi.Install, installation)
	if j.Changes = slices.Concat(j.Changes, changes); r.DryRun {
		j.Outcome = Planned
		return err
	} else if err != nil {
		return resumable(j, err)
	}
	j.say("waiting for the node")
	if err := r.await(ctx, j); err != nil {
		return resumable(j, err)
	}
	j.say("Ready")
	if j.Outcome = Enrolled; len(j.Changes) == 0 {
		j.Outcome = Unchanged
	}
	return nil
}

func resumable(j *job, err error) error {
	return fmt.Errorf("%w\n  Run the command again to go on, or `raftup unenroll %s` to undo it", err, j.Node)
}

func (r *run) installation(ctx context.Context, j *job) (machineapi.Installation, error) {
	steward := keeperapi.Connect(r.cluster.Folder)
	stored, err := keeperapi.Describe.Call(ctx, steward, rpc.Nothing{})
	if err != nil {
		return machineapi.Installation{}, err
	}
	installation := machineapi.Installation{
		ClusterID: r.draft.ID, ClusterName: r.draft.Name, DryRun: r.DryRun,
		Node: nodeconfig.OfMachine(r.draft, j.machine, stored.HubKey), Peers: tunnel.PeersOf(r.draft, j.machine, ""),
	}
	if j.machine.Role == spec.ControlPlane {
		if installation.ClusterKeys, err = keeperapi.Keys.Call(ctx, steward, rpc.Nothing{}); err != nil {
			return installation, err
		}
	}
	// A dry run needs only their names.
	for name := range installation.ClusterKeys {
		if r.DryRun {
			installation.ClusterKeys[name] = nil
		}
	}
	installation.Authority, err = os.ReadFile(identity.AuthorityDir(r.cluster.Folder.AuthorityDir()).ClusterCertificate())
	return installation, err
}

func (r *run) await(ctx context.Context, j *job) error {
	var last machineapi.Diagnosis
	err := r.cluster.AwaitMachine(ctx, j.machine, func() (err error) {
		if last, err = call(j.session, machineapi.Trouble, rpc.Nothing{}); last.Lasting {
			return errors.New(last.Problem)
		}
		patience.Reached(ctx, "%s has got to %s", j.Node, last.Program)
		return err
	})
	if err != nil && !last.Lasting && last.Problem != "" {
		return fmt.Errorf("%w\n  On the machine, %s", err, last.Problem)
	}
	return err
}
