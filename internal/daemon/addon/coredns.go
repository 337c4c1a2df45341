package addon

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// The names that other tools look for.
const (
	dnsService = "kube-dns"
)

const corefile = `.:53 {
    errors
    health
    ready
    kubernetes %[1]s in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 30
    }
    prometheus :9153
    forward . /etc/resolv.conf
    cache 30 {
        disable success %[1]s
        disable denial %[1]s
    }
    loop
    reload
    loadbalance
}
`

func coreDNS(cluster *spec.Cluster) ([]runtime.Object, error) {
	labels := map[string]string{"k8s-app": dnsService}
	meta := metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: spec.DNSDeployment, Labels: labels}
	ports := []corev1.ServicePort{
		{Name: "dns", Port: 53, Protocol: corev1.ProtocolUDP},
		{Name: "dns-tcp", Port: 53, Protocol: corev1.ProtocolTCP},
		{Name: "metrics", Port: 9153, Protocol: corev1.ProtocolTCP},
	}
	read := []string{"list", "watch"}
	return append(
		grant("system:coredns", rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: meta.Namespace, Name: meta.Name},
			rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"namespaces", "pods", "services"}, Verbs: read},
			rbacv1.PolicyRule{APIGroups: []string{"discovery.k8s.io"}, Resources: []string{"endpointslices"}, Verbs: read},
		),
		&corev1.ServiceAccount{ObjectMeta: meta},
		&corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"Corefile": fmt.Sprintf(corefile, cluster.Network.Domain)}},
		&corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: meta.Namespace, Name: dnsService, Labels: map[string]string{
				"k8s-app": dnsService, "kubernetes.io/cluster-service": "true", "kubernetes.io/name": "CoreDNS",
			}},
			Spec: corev1.ServiceSpec{Selector: labels, ClusterIP: cluster.Network.DNSService().String(), Ports: ports},
		},
		&appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: coreDNSPod(cluster, ports)},
		}},
	), nil
}

func coreDNSPod(cluster *spec.Cluster, ports []corev1.ServicePort) corev1.PodSpec {
	probe := func(path string, port int32) corev1.ProbeHandler {
		return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(port)}}
	}
	container := corev1.Container{
		Name:           spec.DNSDeployment,
		Command:        []string{nodefs.BinDir + "/coredns"},
		Args:           []string{"-conf", "/etc/coredns/Corefile"},
		VolumeMounts:   []corev1.VolumeMount{{Name: "config-volume", MountPath: "/etc/coredns", ReadOnly: true}},
		Resources:      corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")}},
		ReadinessProbe: &corev1.Probe{ProbeHandler: probe("/ready", 8181), PeriodSeconds: 1, TimeoutSeconds: 5, FailureThreshold: 10},
		LivenessProbe:  &corev1.Probe{ProbeHandler: probe("/health", 8080), InitialDelaySeconds: 60, TimeoutSeconds: 5, FailureThreshold: 5},
	}
	if !cluster.Replicated {
		// Straight to the only API server, since kube-proxy may not have started yet.
		container.Env = []corev1.EnvVar{
			{Name: "KUBERNETES_SERVICE_HOST", Value: cluster.ControlPlane().Address.String()},
			{Name: "KUBERNETES_SERVICE_PORT", Value: fmt.Sprint(nodefs.APIPort)},
		}
	}
	for _, port := range ports {
		container.Ports = append(container.Ports, corev1.ContainerPort{Name: port.Name, ContainerPort: port.Port, Protocol: port.Protocol})
	}
	pod := systemPod(spec.DNSDeployment, container, corev1.Volume{Name: "config-volume", VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: spec.DNSDeployment}},
	}})
	pod.DNSPolicy = corev1.DNSDefault
	return pod
}
