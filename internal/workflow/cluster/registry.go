package cluster

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"

	"raftup.dev/raftup/internal/base/apply"
	"raftup.dev/raftup/internal/state/nodefs"
)

// registryHosting is the ConfigMap in which Tilt and other tools look for a registry to push to (KEP 1755).
const registryHosting = "local-registry-hosting"

func (c *Cluster) announceRegistry(ctx context.Context) error {
	if c.Spec.RegistryPort == 0 {
		return nil
	}
	notice := corev1apply.ConfigMap(registryHosting, metav1.NamespacePublic).
		WithData(map[string]string{"localRegistryHosting.v1": fmt.Sprintf("host: %q\n", c.Spec.RegistryHost())})
	return c.awaitAPI(ctx, "the notice of the registry", c.controlPlaneProgram(nodefs.APIServer), func(ctx context.Context, api kubernetes.Interface) error {
		_, err := api.CoreV1().ConfigMaps(metav1.NamespacePublic).Apply(ctx, notice, metav1.ApplyOptions{FieldManager: apply.FieldManager, Force: true})
		return err
	})
}

// replaceRegistryNotice keeps a clone's tools from pushing to its origin's registry.
func (c *cloning) replaceRegistryNotice(ctx context.Context) error {
	if c.Spec.RegistryPort != 0 || c.origin.Cluster.RegistryPort == 0 {
		return c.announceRegistry(ctx)
	}
	return c.awaitAPI(ctx, "the removal of a notice", c.controlPlaneProgram(nodefs.APIServer), func(ctx context.Context, api kubernetes.Interface) error {
		if err := api.CoreV1().ConfigMaps(metav1.NamespacePublic).Delete(ctx, registryHosting, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
}
