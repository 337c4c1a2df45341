package keeper

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/auth/revocation"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// reloadPatience covers an API server that is out of inotify watches, and so reads its file once a minute.
const reloadPatience = 75 * time.Second

// revocations follow from the description: whatever takes a node or its key out of it revokes that node.
type revocations struct {
	writing sync.Mutex
	list    atomic.Pointer[revocation.List]
	// refusal is what the API server was last told.
	refusal atomic.Pointer[revocation.Refusal]
}

func (k *keeper) revoked() revocation.List { return *k.revocations.list.Load() }

func (k *keeper) refusal() revocation.Refusal {
	return *cmp.Or(k.revocations.refusal.Load(), new(revocation.Refusal))
}

// openRevocations comes before any node starts, since the API server needs its file.
func (k *keeper) openRevocations() error {
	list, err := revocation.Load(k.keys())
	if _, isNewer := errors.AsType[*disk.NewerFormatError](err); isNewer {
		return err
	} else if err != nil && (!errors.Is(err, fs.ErrNotExist) || k.hasIssued()) {
		slog.Warn("there is no list of revoked nodes, so for a month only the present nodes' certificates count", "cause", err)
		list = revocation.Rebuilt(machineHolders(k.cluster()), time.Now())
	}
	k.revocations.list.Store(&list)
	if err := k.updateRevocations(); err != nil {
		if _, missing := os.Stat(component.AuthorizationFile(k.keys())); missing != nil {
			return err
		}
		slog.Error("cannot store the list of revoked nodes", "error", err) // Its service tries again.
	}
	return nil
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

func (k *keeper) updateRevocations() error {
	return k.changeRevocations(func(list revocation.List) revocation.List {
		return list.With(append(k.sandboxHolders(list), machineHolders(k.cluster())...), time.Now())
	})
}

// changeRevocations writes only what differs from the disk, and so also mends a file that was lost.
func (k *keeper) changeRevocations(change func(revocation.List) revocation.List) error {
	k.revocations.writing.Lock()
	defer k.revocations.writing.Unlock()
	list := change(k.revoked())
	k.revocations.list.Store(&list)
	if stored, err := revocation.Load(k.keys()); err != nil || !reflect.DeepEqual(stored, list) {
		if err := disk.WriteJSON(revocation.File(k.keys()), list); err != nil {
			return err
		}
	}
	users, err := k.keys().Users()
	if err != nil {
		return err
	}
	k.revocations.refusal.Store(new(revocation.RefusalOf(list, users)))
	config, err := component.AuthorizationConfig(k.cluster().Kubernetes, k.refusal(), k.readOnControlPlane)
	if stored, _ := os.ReadFile(component.AuthorizationFile(k.keys())); err != nil || bytes.Equal(stored, config) {
		return err
	}
	return disk.WriteFile(component.AuthorizationFile(k.keys()), config, 0o600)
}

func (k *keeper) sandboxHolders(list revocation.List) (holders []identity.Holder) {
	for _, node := range k.cluster().Nodes {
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
func (k *keeper) admitSandbox(node spec.Node) error {
	holder, err := k.sandboxHolder(node)
	if member, _ := k.revoked().Member(node.Name); err != nil || member == holder {
		return err
	}
	return k.updateRevocations()
}

// revokeSandbox takes a stopped sandbox's key, without which it is no member.
func (k *keeper) revokeSandbox(ctx context.Context, name string) error {
	unlock, err := k.lock(ctx)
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
	return k.enforceRevocations(ctx, "")
}

// enforceUsers can also cut the API's connections, since a watch or a shell is authorized only when it begins.
func (k *keeper) enforceUsers(ctx context.Context, cut bool) error {
	unlock, err := k.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := k.enforceRevocations(ctx, ""); err != nil || !cut {
		return err
	}
	rules := forward.RulesOf(k.cluster())
	_, err = k.ports.ApplyExcusing(rules[1:], rules)
	return errors.Join(err, k.listenFor(k.cluster(), k.cluster()))
}

// machineHolders leaves out a machine whose key cannot be read, which could not join either.
func machineHolders(cluster *spec.Cluster) (holders []identity.Holder) {
	for _, machine := range cluster.Enrolled() {
		if key, err := pki.ParsePublicKey(machine.PublicKey); err == nil {
			if holder, err := identity.HolderOf(machine.Name, key); err == nil {
				holders = append(holders, holder)
			}
		}
	}
	return holders
}

// enforceRevocations returns once the API server goes by the description, and no longer
// by the earlier list. One that is down reads the file as it starts.
func (k *keeper) enforceRevocations(ctx context.Context, earlier revocation.Refusal) error {
	if err := k.updateRevocations(); err != nil {
		return fmt.Errorf("store the list of revoked nodes: %w", err)
	}
	if after := k.refusal(); after == earlier || after == "" {
		return nil
	}
	// The keeper's own role is installed once, and so may be older than this question.
	api, err := k.restConfig(identity.Keeper, user.SystemPrivilegedGroup)
	if err != nil {
		return err
	}
	client, err := authorizationclient.NewForConfig(api)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, reloadPatience,
		errors.New("the API server has not taken up the list of revoked nodes: see `raftup node logs control-plane kube-apiserver`"))
	defer cancel()
	return service.Await(ctx, func(ctx context.Context) bool {
		refusal := k.refusal()
		if refusal == "" || !k.folder.Node(k.cluster().ControlPlane().Name).Program(nodefs.APIServer).Running() {
			return true
		}
		review, err := client.SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: refusal.Witness(), NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: "get", Path: "/"},
		}}, metav1.CreateOptions{})
		return err == nil && review.Status.Denied
	})
}
