package addon

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"raftup.dev/raftup/internal/base/apply/applytest"
	"raftup.dev/raftup/internal/state/spec"
)

func withMachines(count int) *spec.Cluster {
	cluster := sampleCluster()
	cluster.Replicated = true
	for i := range count {
		cluster.Machines = append(cluster.Machines, spec.Machine{Node: spec.Node{Name: fmt.Sprint("m", i+1), Role: spec.ControlPlane}})
	}
	return cluster
}

func fits(t *testing.T, pod corev1.PodSpec, name string) bool {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, spec.RoleLabel(spec.ControlPlane): ""}}}
	if machine := withMachines(1).Machine(name); machine != nil {
		node.Labels = machine.Effective().Labels
	}
	matches, err := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: pod}).Match(node)
	must(t, err)
	return matches
}

func TestUpdateCarriesAddonsThroughAMove(t *testing.T) {
	for addon, name := range map[spec.Addon]string{spec.CoreDNS: "coredns", spec.Operator: "raftup-operator"} {
		server, _ := installed(t, addon)
		for machines, want := range []struct {
			replicas  int32
			inSandbox bool
		}{{1, true}, {2, true}, {2, false}, {2, false}} {
			must(t, setsOf(t, withMachines(machines))[string(addon)].Update(t.Context(), server.Applier))
			got := applytest.Get[appsv1.Deployment](t, server, "Deployment/"+name).Spec
			pod := got.Template.Spec
			if *got.Replicas != want.replicas || fits(t, pod, "control-plane") != want.inSandbox || !fits(t, pod, "m1") || pod.Affinity.PodAntiAffinity == nil {
				t.Errorf("with %d machines, %s has %d replicas and %v", machines, name, *got.Replicas, pod.Affinity)
			}
			if slices.ContainsFunc(pod.Containers[0].Env, func(env corev1.EnvVar) bool { return env.Name == "KUBERNETES_SERVICE_HOST" }) {
				t.Errorf("%s is pinned to one API server", name)
			}
			if slices.ContainsFunc(pod.Tolerations, func(toleration corev1.Toleration) bool { return toleration.Key == "" }) {
				t.Errorf("%s would go back to a node that is away", name)
			}
		}
	}
}

func TestDetachRollsNoPodOver(t *testing.T) {
	server, _ := installed(t, spec.CoreDNS)
	cluster := withMachines(3)
	must(t, setsOf(t, cluster)[string(spec.CoreDNS)].Update(t.Context(), server.Applier))
	cluster.Nodes, cluster.Detached, server.Writes = nil, true, nil
	if must(t, setsOf(t, cluster)[string(spec.CoreDNS)].Update(t.Context(), server.Applier)); len(server.Writes) > 0 {
		t.Errorf("it has written %q", server.Writes)
	}
}

func TestSpreadingKeepsUsersEdits(t *testing.T) {
	server, _ := installed(t, spec.CoreDNS)
	server.Edit(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: coredns, namespace: kube-system}, spec: {replicas: 3, template: {spec: {priorityClassName: mine}}}}`)
	must(t, setsOf(t, withMachines(3))[string(spec.CoreDNS)].Update(t.Context(), server.Applier))
	if got := applytest.Get[appsv1.Deployment](t, server, "Deployment/coredns").Spec; *got.Replicas != 3 || got.Template.Spec.PriorityClassName != "mine" || got.Template.Spec.Affinity == nil {
		t.Errorf("it has become %v", got)
	}
}

func TestWithdrawNeverTakesTheLastReplica(t *testing.T) {
	for _, c := range []struct{ silent, want []string }{{[]string{"m1"}, []string{"m2"}}, {[]string{"m1", "m2"}, []string{"m1", "m2"}}} {
		api := fake.NewSimpleClientset()
		for _, node := range []string{"m1", "m2"} {
			must(t, api.Tracker().Add(&corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: node, Labels: map[string]string{"k8s-app": dnsService}},
				Spec:       corev1.PodSpec{NodeName: node},
				Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
			}))
		}
		must(t, Withdraw(t.Context(), api.CoreV1(), c.silent))
		pods, err := api.CoreV1().Pods(metav1.NamespaceSystem).List(t.Context(), metav1.ListOptions{})
		must(t, err)
		for _, pod := range pods.Items {
			if isReady := readiness(&pod) != nil; isReady != slices.Contains(c.want, pod.Name) {
				t.Errorf("with %q silent, the pod on %s is ready: %t", c.silent, pod.Name, isReady)
			}
		}
	}
}
