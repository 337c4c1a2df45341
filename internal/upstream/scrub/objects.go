package scrub

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"raftup.dev/raftup/internal/state/snapshot"
	"raftup.dev/raftup/internal/upstream/etcdfile"
)

const (
	rootCAConfigMap = "kube-root-ca.crt"
	// upstreamSigners are those for which the controller manager uses the cluster's authority.
	upstreamSigners = "kubernetes.io/"
	servingSigner   = upstreamSigners + "kube-apiserver-serving"
)

// scrubObjects leaves blanks in a snapshot, and fills them in a clone. Controllers
// would fill most of them too, but only once pods have started with what they found.
func scrubObjects(ctx context.Context, database *etcdfile.Database, job snapshot.ScrubJob) error {
	own, err := loadCredentials(job.Clone)
	if err != nil {
		return err
	}
	o := objects{database, job.EtcdPrefix}
	// The API server only ever adds authorities to this, and so aggregated APIs would go on trusting the origin's.
	o.Delete(o.prefix + "configmaps/kube-system/extension-apiserver-authentication")
	return errors.Join(
		o.publishAuthority(ctx, own.authority),
		o.scrubSecrets(ctx, own),
		o.scrubMetricsServer(ctx, own),
		o.setHostKeys(ctx, own.nodeKeys),
		editEach(ctx, o, "certificatesigningrequests/", withdrawCertificate),
		editEach(ctx, o, "pods/", voidTokensInStatus),
		editEach(ctx, o, "events/", func(event *corev1.Event) (bool, error) { return voidTokensIn(&event.Message), nil }),
	)
}

func (o objects) publishAuthority(ctx context.Context, authority []byte) error {
	return errors.Join(
		o.editValues(ctx, "configmaps/", func(key string, value []byte) ([]byte, error) {
			if !strings.HasSuffix(key, "/"+rootCAConfigMap) {
				return nil, nil
			} else if isEncrypted(value) {
				o.Delete(key) // Pods then wait for its publisher.
			}
			return editStored(value, func(published *corev1.ConfigMap) (bool, error) {
				published.Data = map[string]string{"ca.crt": string(authority)}
				return true, nil
			})
		}),
		editEach(ctx, o, "clustertrustbundles/", func(bundle *certificatesv1.ClusterTrustBundle) (bool, error) {
			bundle.Spec.TrustBundle = string(authority)
			return bundle.Spec.SignerName == servingSigner, nil
		}),
	)
}

// withdrawCertificate leaves the request approved, so that a clone's authority signs it again.
func withdrawCertificate(request *certificatesv1.CertificateSigningRequest) (bool, error) {
	issued := len(request.Status.Certificate) > 0
	request.Status.Certificate = nil
	return issued && strings.HasPrefix(request.Spec.SignerName, upstreamSigners), nil
}

// voidTokensInStatus deals with a container's last words, which may be the end of its log.
func voidTokensInStatus(pod *corev1.Pod) (found bool, _ error) {
	for _, containers := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses} {
		for _, container := range containers {
			for _, ended := range []*corev1.ContainerStateTerminated{container.State.Terminated, container.LastTerminationState.Terminated} {
				found = ended != nil && voidTokensIn(&ended.Message) || found
			}
		}
	}
	return found, nil
}

// setHostKeys is ahead of the keeper, so that the join endpoint never signs for the key of an origin's node.
func (o objects) setHostKeys(ctx context.Context, keys map[string]string) error {
	const path = "raftup.dev/hosts/"
	return o.editValues(ctx, path, func(key string, value []byte) ([]byte, error) {
		publicKey, isSandbox := keys[strings.TrimPrefix(key, o.prefix+path)]
		if !isSandbox || !isJSON(value) {
			return nil, nil
		}
		var host unstructured.Unstructured
		if err := host.UnmarshalJSON(value); err != nil {
			return nil, err
		}
		if err := unstructured.SetNestedField(host.Object, publicKey, "spec", "publicKey"); err != nil {
			return nil, err
		}
		return json.Marshal(host.Object)
	})
}
