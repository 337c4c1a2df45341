package cluster

import (
	"context"
	"errors"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/state/nodefs"
)

// userLabel marks the bindings that follow the list of users.
const userLabel = "raftup.dev/user"

// bindUsers gives each user the role on the list, and takes away those that it gave before.
func (c *Cluster) bindUsers(ctx context.Context) error {
	users, err := c.keys().Users()
	if err != nil || !users.Shared {
		return err
	}
	return c.awaitAPI(ctx, "the users' roles", c.controlPlaneProgram(nodefs.APIServer), func(ctx context.Context, api kubernetes.Interface) error {
		if err := unbindOthers(ctx, api, users.List); err != nil {
			return err
		}
		for _, user := range users.List {
			// Its namespace may have been deleted.
			if err := bind(ctx, api, user); apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
				c.report.Warnf("the user %q has no role: %v", user.Name, err)
			} else if client.IgnoreAlreadyExists(err) != nil {
				return err
			}
		}
		return nil
	})
}

func bind(ctx context.Context, api kubernetes.Interface, user identity.User) (err error) {
	meta := metav1.ObjectMeta{Name: identity.UserPrefix + user.Name, Labels: map[string]string{userLabel: "true"}}
	role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: user.Role}
	// It goes by the credential, so one that a restore brings back gives a later credential nothing.
	subjects := []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: user.Group}}
	if user.Namespace == "" {
		_, err = api.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects}, metav1.CreateOptions{})
	} else {
		_, err = api.RbacV1().RoleBindings(user.Namespace).Create(ctx, &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects}, metav1.CreateOptions{})
	}
	return err
}

func unbindOthers(ctx context.Context, api kubernetes.Interface, users []identity.User) error {
	stale := func(binding metav1.ObjectMeta, subjects []rbacv1.Subject) bool {
		return !slices.ContainsFunc(users, func(user identity.User) bool {
			return binding.Name == identity.UserPrefix+user.Name && len(subjects) > 0 && subjects[0].Name == user.Group
		})
	}
	own := metav1.ListOptions{LabelSelector: userLabel}
	everywhere, err := api.RbacV1().ClusterRoleBindings().List(ctx, own)
	if err != nil {
		return err
	}
	inNamespaces, err := api.RbacV1().RoleBindings("").List(ctx, own)
	if err != nil {
		return err
	}
	for _, binding := range everywhere.Items {
		if stale(binding.ObjectMeta, binding.Subjects) {
			err = errors.Join(err, api.RbacV1().ClusterRoleBindings().Delete(ctx, binding.Name, metav1.DeleteOptions{}))
		}
	}
	for _, binding := range inNamespaces.Items {
		if stale(binding.ObjectMeta, binding.Subjects) {
			err = errors.Join(err, api.RbacV1().RoleBindings(binding.Namespace).Delete(ctx, binding.Name, metav1.DeleteOptions{}))
		}
	}
	return err
}
