package cluster

import (
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	raftupv1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/auth/revocation"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/nodefs"
)

// revokeSandbox deletes a stopped sandbox's Host and Node last, so that no copy of its certificates brings them back.
func (c *Cluster) revokeSandbox(ctx context.Context, name string) error {
	if err := order(ctx, c, keeperapi.RevokeSandbox, name); err != nil {
		return err
	}
	c.warnOfLivingCertificates(name)
	return c.unregister(ctx, name)
}

// warnOfLivingCertificates speaks only where machines with certificates of release 0.1.0 keep a revocation from being whole.
func (c *Cluster) warnOfLivingCertificates(name string) {
	list, _ := revocation.Load(c.keys()) // The keeper has just written it.
	if unnamed := list.Unnamed(); len(unnamed) > 0 {
		c.report.Warnf("kube-proxy's certificates from an earlier raftup name no node, so any that %s had count until you run `raftup upgrade`, or enroll these again: %s",
			name, strings.Join(unnamed, ", "))
	}
}

// unregister deletes a node's Host, its Node and its pods.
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
	typed, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	// If the Node were still there, new pods would be put on it.
	return deletePodsOn(ctx, typed, name)
}

// deletePodsOn ends the tokens that the node got for its pods. Kubernetes would
// do so a minute later, and not at all if another node has the name by then.
func deletePodsOn(ctx context.Context, api kubernetes.Interface, node string) error {
	pods, err := api.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		failure := api.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
		if !apierrors.IsNotFound(failure) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// unregisterPatiently waits for the API, whose address the node may have held.
func (c *Cluster) unregisterPatiently(ctx context.Context, name string) error {
	return c.await(ctx, "the API server", c.controlPlaneProgram(nodefs.APIServer), func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
		defer cancel()
		return c.unregister(ctx, name)
	})
}
