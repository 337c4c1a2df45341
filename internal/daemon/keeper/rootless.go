package keeper

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"

	"raftup.dev/raftup/internal/base/apply"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/addon"
	"raftup.dev/raftup/internal/linux/sandbox"
	"raftup.dev/raftup/internal/linux/userns"
	"raftup.dev/raftup/internal/state/spec"
)

// refuseRootOnly keeps that policy for as long as no node has root.
func (k *keeper) refuseRootOnly(ctx context.Context) error {
	if !userns.Unprivileged() {
		return nil
	}
	api, err := k.reach.AwaitAPI(ctx, installer, user.SystemPrivilegedGroup)
	if err != nil {
		return err
	}
	applier, err := apply.New(api)
	if err != nil {
		return err
	}
	client, err := admissionclient.NewForConfig(api)
	if err != nil {
		return err
	}
	return service.AtEachWake(ctx, k.machinesChanged, func() error {
		if len(k.cluster().Machines) == 0 {
			return applier.Apply(ctx, addon.RefuseRootOnly(hasIDsForPodNamespaces())...)
		}
		if err := client.ValidatingAdmissionPolicyBindings().Delete(ctx, spec.RootOnlyPolicy, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
}

// hasIDsForPodNamespaces also needs the program with which a kubelet asks for its ids.
func hasIDsForPodNamespaces() bool {
	hasUser, usersErr := userns.Users.Mapped()
	hasGroup, groupsErr := userns.Groups.Mapped()
	_, err := sandbox.FindTool("getsubids")
	return errors.Join(usersErr, groupsErr, err) == nil && hasUser(userns.ForPodNamespaces-1) && hasGroup(userns.ForPodNamespaces-1)
}

// podNamespaceIDs is the line of /etc/subuid that keeps an ordinary user's kubelet to ids that exist.
// It is empty for a kubelet with its own number of pods, which might not start with these.
func podNamespaceIDs(node spec.Node) string {
	ownLimit := slices.ContainsFunc(node.KubeletArgs, func(arg string) bool { return strings.HasPrefix(arg, "--max-pods") })
	if !userns.Unprivileged() || ownLimit || !hasIDsForPodNamespaces() {
		return ""
	}
	return fmt.Sprintf("kubelet:%d:%d\n", userns.Needed, userns.ForPodNamespaces-userns.Needed)
}
