package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"raftup.dev/raftup/internal/base/apistate"
	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// awaitAPI is await, for a check that asks the API server.
func (c *Cluster) awaitAPI(ctx context.Context, what string, suspect process.Record, check func(context.Context, kubernetes.Interface) error) error {
	client, err := APIClient(c.Folder)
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
	return c.Folder.Node(append(c.Spec.StartedControlPlanes(), c.Spec.ControlPlane())[0].Name).Program(name)
}

func (c *Cluster) awaitControlPlane(ctx context.Context) error {
	if err := c.awaitAPI(ctx, "the API server", c.controlPlaneProgram(nodefs.APIServer), func(ctx context.Context, api kubernetes.Interface) error {
		return apistate.Ready(ctx, api.CoreV1().RESTClient())
	}); err != nil {
		return err
	}
	return c.awaitAddons(ctx)
}

func (c *Cluster) awaitAddons(ctx context.Context) error {
	return c.awaitAPI(ctx, "the add-ons", c.controlPlaneProgram(nodefs.Agent), func(ctx context.Context, api kubernetes.Interface) error {
		mark, err := api.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, spec.AddonsMark, metav1.GetOptions{})
		if err == nil && !c.Spec.HasAddons(mark.Data[spec.AddonsMark]) {
			return errors.New("they are not installed")
		}
		return err
	})
}

// awaitNodes waits until sandboxes have reported since they started and, with mustBeReady, can take pods.
func (c *Cluster) awaitNodes(ctx context.Context, nodes []spec.Node, mustBeReady bool) error {
	goal := keeperapi.NodeGoal{Names: spec.Names(nodes), Ready: mustBeReady}
	return c.await(ctx, "the nodes", c.controlPlaneProgram(nodefs.APIServer), func(ctx context.Context) error {
		progress, err := keeperapi.AwaitNodes.Call(ctx, keeperapi.Connect(c.Folder), goal)
		if err == nil {
			c.report.Detail("%d of %d", len(nodes)-len(progress.Obstacles), len(nodes))
			patience.Reached(ctx, "%d nodes to go", len(progress.Obstacles))
		}
		return obstacleOf(progress, err)
	})
}

func obstacleOf(progress keeperapi.Progress, err error) error {
	if err != nil || len(progress.Obstacles) == 0 {
		return err
	}
	first := progress.Obstacles[0]
	return blamed{errors.New(first.Problem), first.Suspect}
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
		deployment, err := api.AppsV1().Deployments(metav1.NamespaceSystem).Get(ctx, spec.DNSDeployment, metav1.GetOptions{})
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
				check := keeperapi.CheckDNS
				if c.Spec.Machine(node.Name) != nil {
					check = keeperapi.CheckMachineDNS
				}
				if _, err := check.Call(ctx, keeperapi.Connect(c.Folder), node.Name); err != nil {
					return blamed{fmt.Errorf("from %s: %w", node.Name, err), c.Folder.Node(node.Name).Program(nodefs.Proxy)}
				}
				answered[i] = true
				return nil
			})
		}
		return group.Wait()
	})
}
