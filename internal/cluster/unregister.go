package cluster

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	raftupv1 "raftup.dev/raftup/api/v1"
)

func (c *Cluster) unregister(ctx context.Context, name string) error {
	config, err := restConfig(c.Folder)
	if err != nil {
		return err
	}
	config.Timeout = time.Minute
	api, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	for _, kind := range []dynamic.ResourceInterface{
		api.Resource(raftupv1.GroupVersion.WithResource("hosts")),
		api.Resource(corev1.SchemeGroupVersion.WithResource("nodes")),
	} {
		if err := kind.Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
