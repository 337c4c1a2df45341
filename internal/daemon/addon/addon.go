// Package addon describes the API objects that raftup puts into a cluster.
package addon

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/state/spec"
)

// Set is one add-on's objects, in the order in which they can be applied.
type Set struct {
	Name    string
	Objects []runtime.Object
}

type source func(*spec.Cluster) ([]runtime.Object, error)

// All returns the add-ons that the cluster has. None depends on another.
func All(cluster *spec.Cluster, metricsCertificate pki.Pair) ([]Set, error) {
	metrics := func(*spec.Cluster) ([]runtime.Object, error) { return metricsServer(metricsCertificate), nil }
	var sets []Set
	for _, addon := range []struct {
		name    string
		enabled bool
		objects source
	}{
		{"access", true, access},
		{"hosts", true, hosts},
		{"volumes", true, volumes},
		{string(spec.CoreDNS), cluster.Enabled(spec.CoreDNS), coreDNS},
		{string(spec.LoadBalancer), cluster.Enabled(spec.LoadBalancer), loadBalancer},
		{string(spec.NetworkPolicy), cluster.EnforcesPolicies(), networkPolicy},
		{string(spec.Operator), cluster.Enabled(spec.Operator), inSystemNamespace(operator)},
		{string(spec.MetricsServer), cluster.Enabled(spec.MetricsServer), metrics},
		{"monitor", cluster.Monitor, monitor},
	} {
		if !addon.enabled {
			continue
		}
		objects, err := addon.objects(cluster)
		if err == nil && cluster.Replicated {
			err = spreadAll(cluster, objects)
		}
		if err != nil {
			return nil, fmt.Errorf("describe the add-on %s: %w", addon.name, err)
		}
		sets = append(sets, Set{addon.name, objects})
	}
	return sets, nil
}

const systemNamespace = "raftup-system"

// inSystemNamespace makes raftup's namespace first. Its pods mount the node's
// executable, which PodSecurity would not allow.
func inSystemNamespace(objects source) source {
	return func(cluster *spec.Cluster) ([]runtime.Object, error) {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name:   systemNamespace,
			Labels: map[string]string{"pod-security.kubernetes.io/enforce": "privileged"},
		}}
		rest, err := objects(cluster)
		return append([]runtime.Object{namespace}, rest...), err
	}
}
