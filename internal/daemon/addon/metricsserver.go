package addon

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/state/nodefs"
)

// MetricsName is the name of metrics-server's Deployment, Service and Secret.
const MetricsName = "metrics-server"

const (
	metricsGroup = "metrics.k8s.io"
	metricsPort  = 10250
)

// NewMetricsCertificate makes the certificate that metrics-server shows to the API server.
func NewMetricsCertificate(now time.Time) (pki.Pair, error) {
	return pki.SelfSigned(MetricsName+"."+metav1.NamespaceSystem+".svc", now)
}

// MetricsCertificate returns the cluster's, if it has one, since a pod may be serving that.
func MetricsCertificate(ctx context.Context, api kubernetes.Interface) (pki.Pair, error) {
	secret, err := api.CoreV1().Secrets(metav1.NamespaceSystem).Get(ctx, MetricsName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return NewMetricsCertificate(time.Now())
	} else if err != nil {
		return pki.Pair{}, err
	}
	return pki.Pair{Certificate: secret.Data[corev1.TLSCertKey], Key: secret.Data[corev1.TLSPrivateKeyKey]}, nil
}

// metricsServer verifies TLS in both directions: it checks kubelets against
// the cluster's CA, and the API server checks it against a pinned certificate.
func metricsServer(pair pki.Pair) []runtime.Object {
	labels := map[string]string{"k8s-app": MetricsName}
	meta := metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: MetricsName, Labels: labels}
	return append(metricsAccess(meta),
		&corev1.Secret{ObjectMeta: meta, Type: corev1.SecretTypeTLS, Data: map[string][]byte{
			corev1.TLSCertKey: pair.Certificate, corev1.TLSPrivateKeyKey: pair.Key,
		}},
		&corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
			Selector: labels,
			Ports:    []corev1.ServicePort{{Name: "https", Port: 443, TargetPort: intstr.FromInt32(metricsPort)}},
		}},
		&appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: metricsPod()},
		}},
		&apiregistrationv1.APIService{
			TypeMeta:   metav1.TypeMeta{APIVersion: apiregistrationv1.SchemeGroupVersion.String(), Kind: "APIService"},
			ObjectMeta: metav1.ObjectMeta{Name: "v1beta1." + metricsGroup, Labels: labels},
			Spec: apiregistrationv1.APIServiceSpec{
				Group: metricsGroup, Version: "v1beta1", GroupPriorityMinimum: 100, VersionPriority: 100,
				Service:  &apiregistrationv1.ServiceReference{Namespace: meta.Namespace, Name: meta.Name},
				CABundle: pair.Certificate,
			},
		},
	)
}

func metricsAccess(meta metav1.ObjectMeta) []runtime.Object {
	account := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: meta.Namespace, Name: meta.Name}
	read := []string{"get", "list", "watch"}
	return slices.Concat(
		grant("system:metrics-server", account,
			rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes", "pods"}, Verbs: read},
			rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes/metrics"}, Verbs: []string{"get"}},
		),
		[]runtime.Object{
			&corev1.ServiceAccount{ObjectMeta: meta},
			bindClusterRole("metrics-server:system:auth-delegator", "system:auth-delegator", account),
			&rbacv1.RoleBinding{
				ObjectMeta: metav1.ObjectMeta{Namespace: meta.Namespace, Name: "metrics-server-auth-reader"},
				RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: "extension-apiserver-authentication-reader"},
				Subjects:   []rbacv1.Subject{account},
			},
			&rbacv1.ClusterRole{
				ObjectMeta: metav1.ObjectMeta{
					Name:   "system:aggregated-metrics-reader",
					Labels: map[string]string{"rbac.authorization.k8s.io/aggregate-to-view": "true"},
				},
				Rules: []rbacv1.PolicyRule{{APIGroups: []string{metricsGroup}, Resources: []string{"nodes", "pods"}, Verbs: read}},
			},
		},
	)
}

func metricsPod() corev1.PodSpec {
	const certificateDir = "/etc/metrics-server"
	alive := corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/livez", Port: intstr.FromInt32(metricsPort), Scheme: corev1.URISchemeHTTPS}}
	container := corev1.Container{
		Name:    MetricsName,
		Command: []string{nodefs.BinDir + "/" + MetricsName},
		Args: []string{
			fmt.Sprint("--secure-port=", metricsPort),
			"--tls-cert-file=" + certificateDir + "/" + corev1.TLSCertKey,
			"--tls-private-key-file=" + certificateDir + "/" + corev1.TLSPrivateKeyKey,
			"--kubelet-preferred-address-types=InternalIP",
			"--kubelet-use-node-status-port",
			"--metric-resolution=15s",
		},
		Ports:        []corev1.ContainerPort{{Name: "https", ContainerPort: metricsPort}},
		VolumeMounts: []corev1.VolumeMount{{Name: "certificate", MountPath: certificateDir, ReadOnly: true}},
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi"),
		}},
		// /readyz waits for two readings. Until it passed, the API group would be
		// down, which fails discovery and holds up the deletion of namespaces.
		// A kubelet that has just started puts the first probe off by up to a period.
		ReadinessProbe: &corev1.Probe{ProbeHandler: alive, PeriodSeconds: 2, TimeoutSeconds: 5, FailureThreshold: 15},
		LivenessProbe:  &corev1.Probe{ProbeHandler: alive, InitialDelaySeconds: 60, TimeoutSeconds: 5, FailureThreshold: 5},
		// Its first success brings the readiness probe forward.
		StartupProbe: &corev1.Probe{ProbeHandler: alive, PeriodSeconds: 1, TimeoutSeconds: 5, FailureThreshold: 600},
	}
	return systemPod(MetricsName, container, corev1.Volume{Name: "certificate", VolumeSource: corev1.VolumeSource{
		Secret: &corev1.SecretVolumeSource{SecretName: MetricsName},
	}})
}
