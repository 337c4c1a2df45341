package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"raftup.dev/raftup/internal/linux/userns"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// This file mends the objects that were true of the origin only.

// releaseLeases spares each program that elects a leader the wait for its own
// copy in the origin. It only saves time, so it does not mind a failure.
func (c *cloning) releaseLeases(ctx context.Context) error {
	api, err := APIClient(c.Folder)
	if err != nil {
		return err
	}
	leases, err := api.CoordinationV1().Leases("").List(ctx, metav1.ListOptions{
		FieldSelector: "metadata.namespace!=" + corev1.NamespaceNodeLease,
		LabelSelector: "!apiserver.kubernetes.io/identity",
	})
	if err != nil {
		return nil
	}
	for _, lease := range leases.Items {
		if held := lease.Spec; held.HolderIdentity != nil && *held.HolderIdentity != "" && held.RenewTime != nil && held.RenewTime.Time.Before(c.booted) {
			// This is how a leader steps down. If one has taken over since, the update conflicts.
			lease.Spec.HolderIdentity = new("")
			_, _ = api.CoordinationV1().Leases(lease.Namespace).Update(ctx, &lease, metav1.UpdateOptions{})
		}
	}
	return nil
}

// dropMachines deletes the Hosts and Nodes of the origin's machines, and their
// pods, which would otherwise be replaced only a minute later. It keeps trying,
// since an admission webhook may have to start first.
func (c *cloning) dropMachines(ctx context.Context) error {
	for _, name := range c.origin.Machines {
		if err := c.awaitAPI(ctx, "the removal of "+name, c.controlPlaneProgram(nodefs.APIServer), func(ctx context.Context, _ kubernetes.Interface) error {
			return c.unregister(ctx, name)
		}); err != nil {
			return err
		}
	}
	return nil
}

// allowWhatNeedsRoot lifts the refusals that root's clone has inherited from an ordinary user's cluster.
func (c *cloning) allowWhatNeedsRoot(ctx context.Context) error {
	if userns.Unprivileged() {
		return nil
	}
	return c.awaitAPI(ctx, "the removal of a policy", c.controlPlaneProgram(nodefs.APIServer), func(ctx context.Context, api kubernetes.Interface) error {
		err := api.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().Delete(ctx, spec.RootOnlyPolicy, metav1.DeleteOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
}
