package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	podsecurity "k8s.io/pod-security-admission/api"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/base/printable"
)

// confine checks a user's role and namespace, and keeps the one within the other: a privileged pod could read the cluster's keys.
func (c *Cluster) confine(ctx context.Context, user identity.User) error {
	config, err := restConfig(c.Folder)
	if err != nil {
		return err
	}
	var violations warnings
	config.WarningHandler = &violations
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	role, err := api.RbacV1().ClusterRoles().Get(ctx, user.Role, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("%w: give a ClusterRole such as view, edit, admin or cluster-admin", err)
	} else if user.Namespace == "" {
		return nil
	}
	namespaces := api.CoreV1().Namespaces()
	namespace, err := namespaces.Get(ctx, user.Namespace, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("%w: make it first, with `kubectl create namespace`", err)
	} else if namespace.Labels[podsecurity.EnforceLevelLabel] != "" || len(role.Rules) > 0 && !slices.ContainsFunc(role.Rules, writes) {
		return nil
	}
	// Such a role could take the level off again.
	if slices.ContainsFunc(role.Rules, relabelsNamespace) {
		return unconfinable(user, "it may change the namespace's labels")
	}
	baseline := corev1apply.Namespace(user.Namespace).WithLabels(map[string]string{podsecurity.EnforceLevelLabel: string(podsecurity.LevelBaseline)})
	if _, err := namespaces.Apply(ctx, baseline, metav1.ApplyOptions{FieldManager: userLabel, DryRun: []string{metav1.DryRunAll}}); err != nil {
		return err
	} else if len(violations) > 0 {
		return unconfinable(user, printable.Brief(strings.Join(violations, "; "), 500))
	}
	c.report.Printf("From now on, pods in %s must meet the Pod Security level %s, so that none can take over a node.", user.Namespace, podsecurity.LevelBaseline)
	_, err = namespaces.Apply(ctx, baseline, metav1.ApplyOptions{FieldManager: userLabel})
	return err
}

func unconfinable(user identity.User, cause string) error {
	return fmt.Errorf("with the role %s in %s, a privileged pod could take over the cluster, and raftup cannot forbid those: %s\n"+
		"Give another role or namespace, or allow it with `kubectl label namespace %[2]s %[4]s=%[5]s`",
		user.Role, user.Namespace, cause, podsecurity.EnforceLevelLabel, podsecurity.LevelPrivileged)
}

func writes(rule rbacv1.PolicyRule) bool {
	return slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb != "get" && verb != "list" && verb != "watch" })
}

func relabelsNamespace(rule rbacv1.PolicyRule) bool {
	return writes(rule) && (slices.Contains(rule.APIGroups, "") || slices.Contains(rule.APIGroups, rbacv1.APIGroupAll)) &&
		(slices.Contains(rule.Resources, "namespaces") || slices.Contains(rule.Resources, rbacv1.ResourceAll))
}

// warnings collects those of the API server.
type warnings []string

func (w *warnings) HandleWarningHeader(_ int, _, text string) { *w = append(*w, text) }
