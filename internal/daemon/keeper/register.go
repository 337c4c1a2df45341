package keeper

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	raftupv1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/apply"
	"raftup.dev/raftup/internal/state/spec"
)

// registerHosts gives each sandbox the Host through which it renews its certificates.
func (k *keeper) registerHosts(ctx context.Context) error {
	api, err := k.awaitAPI(ctx, identity.Keeper)
	if err != nil {
		return err
	}
	applier, err := apply.New(api)
	if err != nil {
		return err
	}
	for {
		if err := k.applyHosts(ctx, applier); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-k.changed:
		}
	}
}

func (k *keeper) applyHosts(ctx context.Context, applier *apply.Applier) error {
	for _, node := range k.cluster().Started() {
		host, err := k.host(node)
		if err != nil {
			return err
		}
		if err := applier.Apply(ctx, host); err != nil {
			return err
		}
	}
	return nil
}

func (k *keeper) host(node spec.Node) (*raftupv1.Host, error) {
	credentials, err := k.credentials(node.Name)
	if err != nil {
		return nil, err
	}
	key, err := credentials.NodeKey()
	if err != nil {
		return nil, err
	}
	public, err := pki.EncodePublicKey(&key.PublicKey)
	return &raftupv1.Host{
		TypeMeta:   metav1.TypeMeta{APIVersion: raftupv1.GroupVersion.String(), Kind: "Host"},
		ObjectMeta: metav1.ObjectMeta{Name: node.Name},
		Spec:       raftupv1.HostSpec{PublicKey: public, Address: node.Address.String(), PodRange: node.PodRange.String()},
	}, err
}

// completeNodes adds to each new Node what a kubelet may not set: its pod range
// and its labels. The range marks the Node as done, so later edits of labels stay.
func (k *keeper) completeNodes(ctx context.Context) error {
	for ctx.Err() == nil {
		api, err := k.awaitAPI(ctx, identity.Keeper)
		if err != nil {
			return err
		}
		client, err := corev1client.NewForConfig(api)
		if err != nil {
			return err
		}
		if err := k.watchNodes(ctx, client.Nodes()); err != nil {
			return err
		}
	}
	return nil
}

// watchNodes returns when the server ends the watch. A watch with no version begins with every Node.
func (k *keeper) watchNodes(ctx context.Context, nodes corev1client.NodeInterface) error {
	events, err := nodes.Watch(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		registered, isNode := event.Object.(*corev1.Node)
		if !isNode {
			return fmt.Errorf("watch nodes: %v", event.Object)
		}
		node, err := k.cluster().Member(registered.Name)
		if err != nil || event.Type != watch.Added || registered.Spec.PodCIDR != "" {
			continue
		}
		missing := corev1apply.Node(node.Name).WithUID(registered.UID).WithLabels(node.Labels).
			WithSpec(corev1apply.NodeSpec().WithPodCIDR(node.PodRange.String()).WithPodCIDRs(node.PodRange.String()))
		if _, err := nodes.Apply(ctx, missing, metav1.ApplyOptions{FieldManager: "raftup", Force: true}); err != nil {
			return err
		}
	}
	return nil
}
