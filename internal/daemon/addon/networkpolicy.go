package addon

import (
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/state/spec"
)

// networkPolicy holds only rights: each node's agent enforces the policies.
func networkPolicy(*spec.Cluster) ([]runtime.Object, error) {
	read := []string{"list", "watch"}
	return grant(identity.AgentGroup+":network-policy", rbacv1.Subject{Kind: rbacv1.GroupKind, Name: identity.AgentGroup},
		rbacv1.PolicyRule{APIGroups: []string{networkingv1.GroupName}, Resources: []string{"networkpolicies"}, Verbs: read},
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"namespaces", "pods"}, Verbs: read},
	), nil
}
