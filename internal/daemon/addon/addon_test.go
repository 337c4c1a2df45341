package addon

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/kubernetes/pkg/controller"

	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/apply/applytest"
	"raftup.dev/raftup/internal/state/spec"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sampleCluster() *spec.Cluster {
	return &spec.Cluster{
		Network: spec.Network{Services: netip.MustParsePrefix("10.200.0.0/16"), Domain: "corp.test"},
		Nodes:   []spec.Node{{Name: "control-plane", Role: spec.ControlPlane, Address: netip.MustParseAddr("10.1.0.2")}},
	}
}

func setsOf(t *testing.T, cluster *spec.Cluster) map[string]Set {
	sets, err := All(cluster, pki.Pair{})
	must(t, err)
	byName := map[string]Set{}
	for _, set := range sets {
		byName[set.Name] = set
	}
	return byName
}

func TestEachSwitchDecidesOnItsOwnAddon(t *testing.T) {
	cluster := sampleCluster()
	cluster.Monitor = true
	all := slices.Sorted(maps.Keys(setsOf(t, cluster)))
	for _, off := range []spec.Addon{spec.CoreDNS, spec.LoadBalancer, spec.Operator, spec.MetricsServer, "monitor"} {
		cluster.Disabled, cluster.Monitor = []spec.Addon{off}, off != "monitor"
		left := setsOf(t, cluster)
		if _, kept := left[string(off)]; kept || len(left) != len(all)-1 {
			t.Errorf("without %s, of %q there are %q", off, all, slices.Sorted(maps.Keys(left)))
		}
	}
}

func TestCoreDNSFollowsTheClustersNetwork(t *testing.T) {
	server, _ := installed(t, spec.CoreDNS)
	if got := applytest.Get[corev1.Service](t, server, "Service/kube-dns").Spec.ClusterIP; got != "10.200.0.10" {
		t.Errorf("its address is %s", got)
	}
	if got := applytest.Get[corev1.ConfigMap](t, server, "ConfigMap/coredns").Data["Corefile"]; !strings.Contains(got, "kubernetes corp.test ") {
		t.Errorf("its Corefile is %s", got)
	}
}

func TestMetricsCertificateIsMadeOnlyOnce(t *testing.T) {
	api := fake.NewSimpleClientset()
	first, err := MetricsCertificate(t.Context(), api)
	must(t, err)
	parsed, err := first.TLS()
	must(t, err)
	must(t, parsed.Leaf.VerifyHostname("metrics-server.kube-system.svc"))
	for _, object := range metricsServer(first) {
		if secret, isSecret := object.(*corev1.Secret); isSecret {
			must(t, api.Tracker().Add(secret))
		}
	}
	if second, err := MetricsCertificate(t.Context(), api); err != nil || !bytes.Equal(second.Key, first.Key) || !bytes.Equal(second.Certificate, first.Certificate) {
		t.Errorf("the pair that a pod serves was replaced, with error %v", err)
	}
}

func TestTemplateHashIsTheDeploymentControllers(t *testing.T) {
	template := corev1.PodTemplateSpec{Spec: metricsPod()}
	if got, want := templateHash(template), controller.ComputeHash(&template, nil); got != want {
		t.Errorf("the hash is %s, and the ReplicaSet would look for %s", got, want)
	}
}

// A kubelet that has just started puts each first probe off by up to its period, which a start and a clone would wait for.
func TestEveryAddonIsProbedSoonAfterAStart(t *testing.T) {
	var probed int
	for _, set := range setsOf(t, sampleCluster()) {
		if i := slices.IndexFunc(set.Objects, isDeployment); i >= 0 {
			var deployment appsv1.Deployment
			encoded, err := json.Marshal(set.Objects[i])
			must(t, errors.Join(err, json.Unmarshal(encoded, &deployment)))
			probed++
			if period := deployment.Spec.Template.Spec.Containers[0].ReadinessProbe.PeriodSeconds; period < 1 || period > 2 {
				t.Errorf("the readiness probe of %s has a period of %d s", deployment.Name, period)
			}
		}
	}
	if probed != 3 {
		t.Errorf("there are %d Deployments", probed)
	}
}

func TestStartDNSMakesAPodOnlyAheadOfTheControllers(t *testing.T) {
	server, _ := installed(t, spec.CoreDNS)
	for observed, want := range map[int64]int{0: 1, 1: 0} {
		deployment := applytest.Get[appsv1.Deployment](t, server, "Deployment/coredns")
		deployment.Status.ObservedGeneration = observed
		api := fake.NewSimpleClientset(deployment, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "system-cluster-critical"}})
		// The keeper may be restarted in between.
		for range 2 {
			must(t, StartDNS(t.Context(), api, "control-plane", []byte("authority")))
		}
		pods, err := api.CoreV1().Pods("kube-system").List(t.Context(), metav1.ListOptions{LabelSelector: labels.FormatLabels(deployment.Spec.Selector.MatchLabels) + ",pod-template-hash"})
		must(t, err)
		if len(pods.Items) != want || want > 0 && pods.Items[0].Spec.NodeName != "control-plane" {
			t.Errorf("at the observed generation %d, want %d pods on the control plane for the ReplicaSet to adopt, but got %v", observed, want, pods.Items)
		}
	}
}
