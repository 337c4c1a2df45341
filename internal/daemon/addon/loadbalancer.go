package addon

import (
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"raftup.dev/raftup/internal/network/loadbalancer"
	"raftup.dev/raftup/internal/state/spec"
)

// loadBalancer holds only rights: the controller runs in the keeper, since it listens on the host.
func loadBalancer(*spec.Cluster) ([]runtime.Object, error) {
	return grant(loadbalancer.User, userSubject(loadbalancer.User),
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"services"}, Verbs: []string{"list", "watch"}},
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"services/status"}, Verbs: []string{"update"}},
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: []string{"create", "patch"}},
	), nil
}
