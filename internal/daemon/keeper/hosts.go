package keeper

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
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/volume"
)

// A machine's Host says what it is. The keeper follows the Hosts, and keeps its last view of them on disk.

// maxHosts is far more than a cluster has nodes.
const maxHosts = 10000

func (k *keeper) newHostsClient() (client.WithWatch, error) {
	api, err := k.restConfig(identity.Keeper)
	if err != nil {
		return nil, err
	}
	return volume.NewClient(api)
}

// writeHosts has a time limit, since its caller holds the keeper's lock.
func (k *keeper) writeHosts(ctx context.Context, put []spec.Machine, forget []string) error {
	if len(put)+len(forget) == 0 {
		return nil
	}
	api, err := k.hostsClient()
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

func (k *keeper) saveView(before, wanted *spec.Cluster) error {
	if spec.Alike(before.Machines, wanted.Machines) {
		return nil
	}
	return k.folder.SaveHosts(home.Hosts{Ahead: k.viewAhead, Machines: wanted.Machines})
}

// followHosts looks at them all whenever one comes, goes or gets another spec.
func (k *keeper) followHosts(ctx context.Context) error {
	for ctx.Err() == nil {
		if _, err := k.awaitAPI(ctx, identity.Keeper); err != nil {
			return err
		}
		api, err := k.hostsClient()
		if err != nil {
			return err
		}
		if err := k.watchHosts(ctx, api); err != nil {
			return err
		}
	}
	return nil
}

// watchHosts returns when the server ends the watch.
func (k *keeper) watchHosts(ctx context.Context, api client.WithWatch) error {
	seen, err := k.readHosts(ctx, api)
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
			wake(k.changed) // A sandbox's is made again.
		case host.Spec.TunnelKey == "" && k.cluster().Machine(host.Name) == nil,
			slices.ContainsFunc(seen.Items, func(other raftupv1.Host) bool { return other.UID == host.UID && other.Generation >= host.Generation }):
			continue
		}
		if seen, err = k.readHosts(ctx, api); err != nil {
			return err
		}
	}
	return nil
}

// readHosts lists them under the lock, so that what it takes up is never older than a command's change.
func (k *keeper) readHosts(ctx context.Context, api client.Client) (*raftupv1.HostList, error) {
	unlock, err := k.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	hosts, before := new(raftupv1.HostList), k.cluster()
	// Without a limit, a server that has only just started has the caller wait for its cache, with the lock held.
	if err := api.List(ctx, hosts, client.Limit(maxHosts)); err != nil {
		return nil, err
	} else if k.viewAhead {
		return hosts, k.publishView(ctx, api, hosts.Items)
	}
	wanted := withHosts(before, hosts.Items)
	if spec.Alike(before.Machines, wanted.Machines) {
		return hosts, nil
	}
	if err := k.markNodes(ctx, before, wanted); err != nil {
		return nil, err
	}
	if err := k.saveView(before, wanted); err != nil {
		return nil, err
	}
	return hosts, errors.Join(k.takeUp(ctx, before, wanted), k.applyTunnel(wanted))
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
		switch err = cmp.Or(err, keyErr, tunnel.ValidateKey(machine.TunnelKey)); {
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

// publishView also deletes the Hosts and Nodes that older objects have brought back.
func (k *keeper) publishView(ctx context.Context, api client.Client, hosts []raftupv1.Host) error {
	cluster := k.cluster()
	var strangers []string
	for _, host := range hosts {
		if _, unknown := cluster.Member(host.Name); unknown != nil {
			if err := api.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: host.Name}}); client.IgnoreNotFound(err) != nil {
				return err
			}
			strangers = append(strangers, host.Name)
		}
	}
	if err := k.writeHosts(ctx, cluster.Machines, strangers); err != nil {
		return err
	}
	if err := k.folder.SaveHosts(home.Hosts{Machines: cluster.Machines}); err != nil {
		return err
	}
	k.viewAhead = false
	return nil
}

// markNodes brings a change of labels and taints to the Nodes that exist. Those that others have set stay.
func (k *keeper) markNodes(ctx context.Context, before, wanted *spec.Cluster) error {
	for _, node := range wanted.Members() {
		was, unknown := before.Member(node.Name)
		if unknown != nil || spec.Alike(was.Labels, node.Labels) && spec.Alike(was.Taints, node.Taints) {
			continue
		}
		if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return k.markNode(ctx, was, node) }); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("label and taint %s: %w", node.Name, err)
		}
	}
	return nil
}

func (k *keeper) markNode(ctx context.Context, was, wanted spec.Node) error {
	api, err := k.hostsClient()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	node := new(corev1.Node)
	if err := api.Get(ctx, client.ObjectKey{Name: wanted.Name}, node); err != nil {
		return err
	}
	patch := client.MergeFromWithOptions(node.DeepCopy(), client.MergeFromWithOptimisticLock{})
	for key := range was.Labels {
		delete(node.Labels, key)
	}
	for key, value := range wanted.Labels {
		metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
	}
	own := slices.Concat(was.Taints, wanted.Taints)
	node.Spec.Taints = append(slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return slices.ContainsFunc(own, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
	}), wanted.Taints...)
	return api.Patch(ctx, node, patch)
}
