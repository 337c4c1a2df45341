package keeper

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/auth/revocation"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// loadRevocations comes before any node starts.
func (k *keeper) loadRevocations() (revocation.List, error) {
	list, err := revocation.Load(k.keys())
	if _, isNewer := errors.AsType[*disk.NewerFormatError](err); isNewer {
		return list, err
	} else if err != nil && (!errors.Is(err, fs.ErrNotExist) || k.hasIssued()) {
		slog.Warn("there is no list of revoked nodes, so for a month only the present nodes' certificates count", "cause", err)
		list = revocation.Rebuilt(identity.MachineHolders(k.cluster()), time.Now())
	}
	return list, nil
}

// hasIssued is false for a new cluster, and for a clone with a new authority.
func (k *keeper) hasIssued() bool {
	credentials, err := k.credentials(k.cluster().ControlPlane().Name)
	if err != nil {
		return false
	}
	pair, err := pki.LoadPair(credentials.Pair(identity.ForKubelet))
	return err == nil && pair.Leaf.CheckSignatureFrom(k.authority.Certificate) == nil
}

// Holders implements steward.Sandboxes.
func (k *keeper) Holders(cluster *spec.Cluster, list revocation.List) (holders []identity.Holder) {
	for _, node := range cluster.Nodes {
		// A sandbox that runs has the certificates of the key that it booted with.
		holder, known := list.Member(node.Name)
		if !known || !k.folder.Sandbox(node.Name).Running() {
			if current, err := k.sandboxHolder(node); err == nil || errors.Is(err, fs.ErrNotExist) {
				holder, known = current, err == nil
			}
		}
		if known {
			holders = append(holders, holder)
		}
	}
	return holders
}

// sandboxHolder makes no key for a stopped sandbox, which loses its own when it is being removed.
func (k *keeper) sandboxHolder(node spec.Node) (identity.Holder, error) {
	credentials, err := k.credentials(node.Name)
	if err == nil && node.Stopped {
		_, err = os.Stat(credentials.NodeKeyFile())
	} else if err == nil {
		err = errors.Join(disk.MakeFolder(k.folder.Node(node.Name).Path(nodefs.StateDir), 0o755), disk.MakeFolder(string(credentials), 0o700))
	}
	if err != nil {
		return identity.Holder{}, err
	}
	return credentials.Holder(node.Name)
}

// admitSandbox notes a key that has changed since the sandbox last booted.
func (k *keeper) admitSandbox(ctx context.Context, node spec.Node) error {
	holder, err := k.sandboxHolder(node)
	if member, _ := k.Record().Revoked.Member(node.Name); err != nil || member == holder {
		return err
	}
	return k.steward.UpdateRevocations(ctx)
}

// revokeSandbox takes a stopped sandbox's key, without which it is no member.
func (k *keeper) revokeSandbox(ctx context.Context, name string) error {
	unlock, err := k.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	// Behind a link it has no key of its own, and it is revoked when it leaves the description.
	if credentials, err := k.credentials(name); err == nil {
		if err := disk.RemoveFile(credentials.NodeKeyFile()); err != nil {
			return err
		}
	}
	// A call that was cut short may have changed the list already, so the API server is asked in any case.
	return k.steward.EnforceRevocations(ctx)
}
