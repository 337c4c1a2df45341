package addon

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy"

	"raftup.dev/raftup/internal/state/spec"
)

// concurrentWrites share etcd's flushes to disk.
const concurrentWrites = 8

// Prefill makes upstream's cluster roles and its controllers' accounts, several
// at a time. The API server and the controller manager would make them one by
// one, and then only have to check them.
func Prefill(ctx context.Context, api kubernetes.Interface, settings spec.Kubernetes) error {
	// Which of them exist, and with what rights, depends on these.
	if len(settings.FeatureGates)+len(settings.APIServerArgs)+len(settings.ControllerManagerArgs) > 0 {
		return nil
	}
	var group errgroup.Group
	group.SetLimit(concurrentWrites)
	for _, role := range slices.Concat(bootstrappolicy.ClusterRoles(), bootstrappolicy.ControllerRoles()) {
		group.Go(func() error { return ensure(ctx, api.RbacV1().ClusterRoles().Create, &role) })
	}
	for _, binding := range slices.Concat(bootstrappolicy.ClusterRoleBindings(), bootstrappolicy.ControllerRoleBindings()) {
		group.Go(func() error { return ensure(ctx, api.RbacV1().ClusterRoleBindings().Create, &binding) })
	}
	for _, binding := range bootstrappolicy.ControllerRoleBindings() {
		for _, subject := range binding.Subjects {
			account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: subject.Name}}
			group.Go(func() error { return ensure(ctx, api.CoreV1().ServiceAccounts(subject.Namespace).Create, account) })
		}
	}
	return group.Wait()
}

// ensure creates an object, unless its usual maker was quicker.
func ensure[T any](ctx context.Context, create func(context.Context, T, metav1.CreateOptions) (T, error), object T) error {
	if _, err := create(ctx, object, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}
