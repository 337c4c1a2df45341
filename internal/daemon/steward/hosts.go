package steward

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	raftupv1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/volume"
)

// A machine's Host says what it is. The steward follows the Hosts, and keeps its last view of them in the record.

// maxHosts is far more than a cluster has nodes.
const maxHosts = 10000

func (s *Steward) newHostsClient() (client.WithWatch, error) {
	api, err := s.reach.REST(identity.Keeper)
	if err != nil {
		return nil, err
	}
	return volume.NewClient(api)
}

// writeHosts has a time limit, since its caller holds the seat's lock.
func (s *Steward) writeHosts(ctx context.Context, put []spec.Machine, forget []string) error {
	if len(put)+len(forget) == 0 {
		return nil
	}
	api, err := s.hostsClient()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for _, machine := range put {
		if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return putHost(ctx, api, machine.Host()) }); err != nil {
			return fmt.Errorf("write the Host %s: %w", machine.Name, err)
		}
	}
	for _, name := range forget {
		if err := api.Delete(ctx, &raftupv1.Host{ObjectMeta: metav1.ObjectMeta{Name: name}}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete the Host %s: %w", name, err)
		}
	}
	return nil
}

// putHost refuses to have fields dropped, as by a definition that an upgrade is only just replacing.
func putHost(ctx context.Context, api client.Client, wanted *raftupv1.Host) error {
	live := new(raftupv1.Host)
	if err := api.Get(ctx, client.ObjectKeyFromObject(wanted), live); apierrors.IsNotFound(err) {
		return api.Create(ctx, wanted, client.FieldValidation(metav1.FieldValidationStrict))
	} else if err != nil {
		return err
	}
	live.Spec = wanted.Spec
	return api.Update(ctx, live, client.FieldValidation(metav1.FieldValidationStrict))
}

// followHosts looks at them all whenever one comes, goes or gets another spec.
func (s *Steward) followHosts(ctx context.Context) error {
	for ctx.Err() == nil {
		if err := s.reach.AwaitAddons(ctx, s.cluster); err != nil {
			return err
		}
		api, err := s.hostsClient()
		if err != nil {
			return err
		}
		if err := s.watchHosts(ctx, api); err != nil {
			return err
		}
	}
	return nil
}

// watchHosts returns when the server ends the watch.
func (s *Steward) watchHosts(ctx context.Context, api client.WithWatch) error {
	seen, err := s.readHosts(ctx, api)
	if err != nil {
		return err
	}
	events, err := api.Watch(ctx, new(raftupv1.HostList), &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: seen.ResourceVersion}})
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		host, isHost := event.Object.(*raftupv1.Host)
		switch {
		case !isHost:
			return nil
		case event.Type == watch.Deleted:
			s.seat.HostGone()
		case host.Spec.TunnelKey == "" && s.cluster().Machine(host.Name) == nil,
			slices.ContainsFunc(seen.Items, func(other raftupv1.Host) bool { return other.UID == host.UID && other.Generation >= host.Generation }):
			continue
		}
		if seen, err = s.readHosts(ctx, api); err != nil {
			return err
		}
	}
	return nil
}

// readHosts waits for a change that another control plane is making, whose Hosts are ahead of the record.
func (s *Steward) readHosts(ctx context.Context, api client.Client) (hosts *raftupv1.HostList, err error) {
	waitErr := service.Await(ctx, func(ctx context.Context) bool {
		hosts, err = s.takeHosts(ctx, api)
		return !errors.Is(err, errOvertaken)
	})
	return hosts, cmp.Or(waitErr, err)
}

// takeHosts lists them under the lock, so that what it takes up is never older than a command's change.
func (s *Steward) takeHosts(ctx context.Context, api client.Client) (*raftupv1.HostList, error) {
	unlock, err := s.seat.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	hosts, before := new(raftupv1.HostList), s.seat.Record()
	if before.Trial.UnderWay() {
		return nil, errOvertaken
	}
	// Without a limit, a server that has only just started has the caller wait for its cache, with the lock held.
	if err := api.List(ctx, hosts, client.Limit(maxHosts)); err != nil {
		return nil, err
	} else if before.Ahead {
		return hosts, s.publishView(ctx, api, hosts.Items)
	}
	wanted := withHosts(before.Cluster(), hosts.Items)
	if spec.Alike(before.Machines, wanted.Machines) {
		return hosts, nil
	}
	if err := s.markNodes(ctx, before.Cluster(), wanted); err != nil {
		return nil, err
	}
	if err := s.change(ctx, func(stored *record.Record) error {
		if stored.Serial != before.Serial {
			return errOvertaken
		}
		stored.Machines = wanted.Machines
		return nil
	}); err != nil {
		return nil, err
	}
	return hosts, errors.Join(s.seat.Prepare(wanted, wanted), s.seat.TakeUp(ctx, before.Cluster(), wanted), s.cutOffRevoked(ctx, before.Cluster()))
}

// withHosts keeps a machine whose Host is missing or invalid as it was. Only unenroll removes one.
func withHosts(before *spec.Cluster, hosts []raftupv1.Host) *spec.Cluster {
	wanted := *before
	wanted.Machines = slices.Clone(before.Machines)
	for i := range wanted.Machines {
		wanted.Machines[i].HostProblem = "is missing"
	}
	for _, host := range hosts {
		known := wanted.Machine(host.Name)
		if known == nil && host.Spec.TunnelKey == "" {
			continue
		}
		machine, err := wanted.MachineOf(&host)
		_, keyErr := pki.ParsePublicKey(machine.PublicKey)
		switch err = cmp.Or(err, keyErr, tunnel.ValidateKey(machine.TunnelKey), checkStanding(known, machine)); {
		case err != nil && known != nil:
			known.HostProblem = "is invalid: " + err.Error()
		case err != nil:
			slog.Warn("a Host is invalid, so its machine is not let in", "host", host.Name, "error", err)
		case known != nil:
			*known = machine
		case len(wanted.Machines) < spec.MaxMachines:
			wanted.Machines = append(wanted.Machines, machine)
		}
	}
	return &wanted
}

// checkStanding keeps an edit from making a control plane, and from cutting one off from the others.
func checkStanding(known *spec.Machine, edited spec.Machine) error {
	was := *cmp.Or(known, &spec.Machine{Node: spec.Node{Role: spec.Worker}})
	if was.Role != edited.Role {
		return errors.New("only `raftup enroll` and `raftup unenroll` change a role")
	} else if was.Role == spec.ControlPlane && (was.Stopped != edited.Stopped || was.LANAddress != edited.LANAddress || was.MTU != edited.MTU ||
		was.TunnelKey != edited.TunnelKey || was.PublicKey != edited.PublicKey) {
		return errors.New("only `raftup enroll` and `raftup unenroll` revoke a control plane, or change its keys or its path")
	}
	return nil
}

// publishView also deletes the Hosts and Nodes that older objects have brought back.
func (s *Steward) publishView(ctx context.Context, api client.Client, hosts []raftupv1.Host) error {
	cluster := s.cluster()
	var strangers []string
	for _, host := range hosts {
		if _, unknown := cluster.Member(host.Name); unknown != nil {
			if err := api.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: host.Name}}); client.IgnoreNotFound(err) != nil {
				return err
			}
			strangers = append(strangers, host.Name)
		}
	}
	if err := s.writeHosts(ctx, cluster.Machines, strangers); err != nil {
		return err
	}
	return s.change(ctx, func(stored *record.Record) error {
		stored.Ahead = false
		return nil
	})
}
