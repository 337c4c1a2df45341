package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"raftup.dev/raftup/internal/base/apistate"
	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/daemon/addon"
	"raftup.dev/raftup/internal/daemon/keeper"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// awaitAPI is await, for a check that asks the API server.
func (c *Cluster) awaitAPI(ctx context.Context, what string, suspect process.Record, check func(context.Context, kubernetes.Interface) error) error {
	client, err := apiClient(c.Folder)
	if err != nil {
		return err
	}
	return c.await(ctx, what, suspect, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		return check(ctx, client)
	})
}

func (c *Cluster) controlPlaneProgram(name string) process.Record {
	return c.Folder.Node(c.Spec.ControlPlane().Name).Program(name)
}

func (c *Cluster) awaitControlPlane(ctx context.Context) error {
	if err := c.awaitAPI(ctx, "the API server", c.controlPlaneProgram(nodefs.APIServer), func(ctx context.Context, api kubernetes.Interface) error {
		return apistate.Ready(ctx, api.CoreV1().RESTClient())
	}); err != nil {
		return err
	}
	return c.await(ctx, "the add-ons", c.Folder.Keeper(), func(context.Context) error {
		if !keeper.AddonsInstalled(c.Folder) {
			return errors.New("they are not installed")
		}
		return nil
	})
}

// awaitNodes waits until nodes have reported since they started and, with mustBeReady, can take pods.
func (c *Cluster) awaitNodes(ctx context.Context, nodes []spec.Node, mustBeReady bool) error {
	return c.awaitAPI(ctx, "the nodes", c.controlPlaneProgram(nodefs.APIServer), func(ctx context.Context, api kubernetes.Interface) error {
		list, err := api.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		var problems []error
		for _, node := range nodes {
			kubelet := c.Folder.Node(node.Name).Program(nodefs.Kubelet)
			if err := checkNode(findNode(list.Items, node.Name), kubelet, mustBeReady); err != nil {
				problems = append(problems, blamed{fmt.Errorf("%s %w", node.Name, err), kubelet})
			}
		}
		c.report.Detail("%d of %d", len(nodes)-len(problems), len(nodes))
		patience.Reached(ctx, "%d nodes to go", len(problems))
		if len(problems) > 0 {
			return problems[0]
		}
		return nil
	})
}

func findNode(nodes []corev1.Node, name string) *corev1.Node {
	if index := slices.IndexFunc(nodes, func(node corev1.Node) bool { return node.Name == name }); index >= 0 {
		return &nodes[index]
	}
	return nil
}

func readyCondition(node *corev1.Node) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

func checkNode(node *corev1.Node, kubelet process.Record, mustBeReady bool) error {
	if node == nil || node.Spec.PodCIDR == "" {
		return errors.New("is not registered")
	}
	ready := readyCondition(node)
	switch {
	// After a restart, the Node still says what was true before it.
	case !kubelet.Running() || ready.LastHeartbeatTime.Time.Before(kubelet.Started().Truncate(time.Second)):
		return errors.New("has not reported since it started")
	case !mustBeReady:
		return nil
	}
	return checkReady(node)
}

func checkReady(node *corev1.Node) error {
	switch ready := readyCondition(node); {
	case ready.Status != corev1.ConditionTrue:
		return fmt.Errorf("is not Ready: %s", ready.Message)
	case slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable
	}):
		return errors.New("is Ready, but the controller manager has not lifted its taint")
	}
	return nil
}

func (c *Cluster) awaitServiceAccount(ctx context.Context) error {
	return c.awaitAPI(ctx, "the default ServiceAccount", c.controlPlaneProgram(nodefs.ControllerManager), func(ctx context.Context, api kubernetes.Interface) error {
		_, err := api.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

// awaitDNS asks the kube-dns Service from each node, which also shows that the node's kube-proxy works.
func (c *Cluster) awaitDNS(ctx context.Context, nodes []spec.Node) error {
	if !c.Spec.Enabled(spec.CoreDNS) || !c.Spec.Enabled(spec.KubeProxy) {
		return nil
	}
	answered := make([]bool, len(nodes))
	return c.awaitAPI(ctx, "cluster DNS", c.controlPlaneProgram(nodefs.Kubelet), func(ctx context.Context, api kubernetes.Interface) error {
		deployment, err := api.AppsV1().Deployments(metav1.NamespaceSystem).Get(ctx, addon.DNSDeployment, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err) || err == nil && *deployment.Spec.Replicas == 0:
			return nil // The user has turned it off.
		case err != nil:
			return err
		case deployment.Status.ReadyReplicas == 0:
			return errors.New("no CoreDNS pod is ready")
		}
		var group errgroup.Group
		for i, node := range nodes {
			group.Go(func() error {
				if answered[i] {
					return nil
				}
				if _, err := keeper.CheckDNS.Call(ctx, keeper.Connect(c.Folder), node.Name); err != nil {
					return blamed{fmt.Errorf("from %s: %w", node.Name, err), c.Folder.Node(node.Name).Program(nodefs.Proxy)}
				}
				answered[i] = true
				return nil
			})
		}
		return group.Wait()
	})
}
