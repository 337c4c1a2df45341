package addon

import (
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"raftup.dev/raftup/api/crd"
	raftupv1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/state/spec"
)

// access gives raftup's own users their rights. Upstream's components have built-in roles.
func access(*spec.Cluster) ([]runtime.Object, error) {
	return append([]runtime.Object{
		bindClusterRole(identity.AdminGroup, "cluster-admin", rbacv1.Subject{Kind: rbacv1.GroupKind, Name: identity.AdminGroup}),
		bindClusterRole(identity.KubeletClient, "system:kubelet-api-admin", userSubject(identity.KubeletClient)),
	}, grant(identity.Keeper, userSubject(identity.Keeper),
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"get", "list", "watch", "patch", "delete"}},
		rbacv1.PolicyRule{APIGroups: []string{raftupv1.GroupVersion.Group}, Resources: []string{"hosts"}, Verbs: []string{"get", "list", "watch", "create", "update", "patch", "delete"}},
	)...), nil
}

// hosts is here and not with the operator, so that nodes can join without any pod.
func hosts(*spec.Cluster) ([]runtime.Object, error) {
	definition := new(unstructured.Unstructured)
	if err := yaml.Unmarshal(crd.Host(), definition); err != nil {
		return nil, err
	}
	return append(grant(identity.Signer, userSubject(identity.Signer),
		rbacv1.PolicyRule{APIGroups: []string{raftupv1.GroupVersion.Group}, Resources: []string{"hosts"}, Verbs: []string{"get"}},
	), definition), nil
}

func userSubject(name string) rbacv1.Subject {
	return rbacv1.Subject{Kind: rbacv1.UserKind, Name: name}
}

// grant returns a ClusterRole and its binding, both of the given name.
func grant(name string, subject rbacv1.Subject, rules ...rbacv1.PolicyRule) []runtime.Object {
	return []runtime.Object{
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules},
		bindClusterRole(name, name, subject),
	}
}

func bindClusterRole(name, role string, subject rbacv1.Subject) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{subject},
	}
}
