package addon

import (
	"errors"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"raftup.dev/raftup/internal/base/apply/applytest"
	"raftup.dev/raftup/internal/state/spec"
)

// installed returns a server that has an add-on.
func installed(t *testing.T, name spec.Addon) (*applytest.Server, Set) {
	server, set := applytest.New(), setsOf(t, sampleCluster())[string(name)]
	must(t, server.Applier.Apply(t.Context(), set.Objects...))
	server.Writes = nil
	return server, set
}

func TestUpdateKeepsUsersEditsOfCoreDNS(t *testing.T) {
	server, set := installed(t, spec.CoreDNS)
	server.Edit(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns, namespace: kube-system}, data: {Corefile: mine}}`)
	server.Delete("Service/kube-dns")
	must(t, set.Update(t.Context(), server.Applier))
	if got := applytest.Get[corev1.ConfigMap](t, server, "ConfigMap/coredns").Data["Corefile"]; got != "mine" {
		t.Errorf("the Corefile is %q", got)
	}
	if !slices.Equal(server.Writes, []string{"Service/kube-dns"}) {
		t.Errorf("want only the missing Service written, but got %q", server.Writes)
	}
}

func TestUpdatePutsTheOperatorsRightsBackButNotItsSize(t *testing.T) {
	server, set := installed(t, spec.Operator)
	server.Edit(t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: raftup-operator}, rules: [{verbs: [get], nonResourceURLs: [/]}]}`)
	server.Edit(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: raftup-operator, namespace: raftup-system}, spec: {replicas: 3, template: {spec: {priorityClassName: mine}}}}`)
	must(t, set.Update(t.Context(), server.Applier))
	if rules := applytest.Get[rbacv1.ClusterRole](t, server, "ClusterRole/raftup-operator").Rules; len(rules) < 2 {
		t.Errorf("its rights are %v", rules)
	}
	if got := applytest.Get[appsv1.Deployment](t, server, "Deployment/raftup-operator").Spec; *got.Replicas != 3 || got.Template.Spec.PriorityClassName != "mine" {
		t.Errorf("it has %d replicas and the priority %s", *got.Replicas, got.Template.Spec.PriorityClassName)
	}
}

func TestUpdateLeavesOffWhatWasTurnedOff(t *testing.T) {
	for name, deployment := range map[spec.Addon]string{spec.CoreDNS: "coredns", spec.Operator: "raftup-operator"} {
		server, set := installed(t, name)
		server.Delete("Deployment/" + deployment)
		server.Delete("ServiceAccount/" + deployment)
		if must(t, set.Update(t.Context(), server.Applier)); len(server.Writes) > 0 {
			t.Errorf("%s has got %q back", name, server.Writes)
		}
	}
}

func TestUpdateBringsBackNoStorageClass(t *testing.T) {
	server, meta := applytest.New(), metav1.ObjectMeta{Name: "standard"}
	set := Set{"volumes", []runtime.Object{&storagev1.StorageClass{ObjectMeta: meta}, &rbacv1.ClusterRole{ObjectMeta: meta}}}
	if must(t, set.Update(t.Context(), server.Applier)); !slices.Equal(server.Writes, []string{"ClusterRole/standard"}) {
		t.Errorf("it has written %q", server.Writes)
	}
}

func TestUpdatePassesOverOnlyRefusalsOfWhatIsTheUsers(t *testing.T) {
	policy := apierrors.NewForbidden(corev1.Resource("services"), "", errors.New("a policy"))
	for _, c := range []struct {
		addon   spec.Addon
		missing string
		refusal error
		fails   bool
	}{
		{spec.CoreDNS, "Service/kube-dns", policy, false},
		{spec.CoreDNS, "Service/kube-dns", apierrors.NewServiceUnavailable("starting"), true},
		{spec.Operator, "ClusterRole/raftup-operator", policy, true},
	} {
		server, set := installed(t, c.addon)
		server.Delete(c.missing)
		server.Refusal = c.refusal
		if err := set.Update(t.Context(), server.Applier); (err != nil) != c.fails || len(server.Writes) == 0 {
			t.Errorf("%s with the answer %q: error %v after %d writes", c.missing, c.refusal, err, len(server.Writes))
		}
	}
}
