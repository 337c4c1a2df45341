package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"raftup.dev/raftup/internal/base/apistate"
	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// releaseAnnotation, on an add-on's pods, has them made again when the release changes.
const releaseAnnotation = "raftup.dev/release"

// moveNode leaves the node uncordoned, whether it fails or not.
func (u *Upgrade) moveNode(ctx context.Context, next move) error {
	c, name := u.cluster, next.node.Name
	// Once the control planes have the release, its kinds must come before the next machine's Host.
	steps := []progress.Step{{Run: c.awaitAddons}}
	if next.drain {
		steps = append(steps, progress.Step{Title: "Draining " + name, Run: func(ctx context.Context) error {
			if err := c.cordon(ctx, name, forUpgrade, true); err != nil {
				return err
			}
			return c.evict(ctx, next.node, false)
		}})
	}
	change := progress.Step{Title: "Upgrading " + name, Run: func(ctx context.Context) error { return u.changeSoftware(ctx, name) }}
	if next.overSSH {
		// No title, whose spinner would overwrite ssh's questions.
		change = progress.Step{Run: func(ctx context.Context) error { return u.request.SSH.Reinstall(ctx, *c.Spec.Machine(name)) }}
	}
	err := c.report.Run(ctx, append(steps, change, progress.Step{Run: func(ctx context.Context) error { return u.awaitNode(ctx, name) }})...)
	ctx, cancel := patience.Afterwards(ctx)
	defer cancel()
	if next.drain {
		err = errors.Join(err, c.awaitAPI(ctx, "the API server", c.controlPlaneProgram(nodefs.APIServer), func(ctx context.Context, _ kubernetes.Interface) error {
			return c.cordon(ctx, name, forUpgrade, false)
		}))
	}
	if err != nil {
		return errors.Join(fmt.Errorf("%s was not upgraded: %w", name, err), u.callOff(ctx))
	}
	return nil
}

// changeSoftware has the node's agent do the work. A node that does not come up goes back by itself.
func (u *Upgrade) changeSoftware(ctx context.Context, name string) error {
	c := u.cluster
	if machine := c.Spec.Machine(name); machine != nil {
		before := machine.Software
		set := func(software spec.Software) error {
			return c.update(ctx, func(cluster *spec.Cluster) error {
				cluster.Machine(name).Software = software
				if machine.Role == spec.ControlPlane && software == u.target {
					cluster.KubernetesVersion = u.build.Version
				}
				return nil
			})
		}
		if err := c.await(ctx, "the tunnel", c.Folder.Keeper(), func(ctx context.Context) error { return c.CheckMachine(ctx, name) }); err != nil {
			return err
		}
		if err := set(u.target); err != nil {
			return err
		}
		// The keeper passes over a machine that is away, which would then change later, and undrained.
		if report, err := keeperapi.InspectMachine.Call(ctx, keeperapi.Connect(c.Folder), name); err != nil || report.Software != u.target {
			return errors.Join(errors.New("its agent did not take the release"), err, set(before))
		}
		return nil
	}
	return c.update(ctx, func(cluster *spec.Cluster) error {
		node, err := cluster.Node(name)
		if err != nil {
			return err
		}
		if node.Software = (spec.Software{}); node.Role == spec.ControlPlane {
			cluster.KubernetesVersion = u.build.Version
		}
		return nil
	})
}

func (u *Upgrade) awaitNode(ctx context.Context, name string) error {
	c := u.cluster
	return c.awaitAPI(ctx, "the node "+name, c.Folder.Node(name).Program(nodefs.Kubelet), func(ctx context.Context, api kubernetes.Interface) error {
		node, err := api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		} else if reported := node.Status.NodeInfo.KubeletVersion; kubebuild.Minor(reported) != kubebuild.Minor(u.build.Version) {
			return fmt.Errorf("it still reports Kubernetes %s", reported)
		}
		return apistate.CheckNode(node, time.Time{}, !c.Spec.Network.CustomCNI)
	})
}

// callOff takes back the choice of a build that the control plane has not taken, or else new nodes would be ahead of it.
func (u *Upgrade) callOff(ctx context.Context) error {
	c := u.cluster
	running := c.Spec.Members()[0].Software
	if running.Build == u.target.Build {
		return nil
	}
	return c.update(ctx, func(cluster *spec.Cluster) error {
		cluster.KubernetesBuild = running.Build
		cluster.Upgrading = slices.ContainsFunc(cluster.Members(), func(node spec.Node) bool { return node.Software != cluster.Software() })
		for i, node := range cluster.Nodes {
			if node.Software == cluster.Software() {
				cluster.Nodes[i].Software = spec.Software{}
			}
		}
		return nil
	})
}

// rollAddons replaces the pods that run the node's own executable.
func (u *Upgrade) rollAddons(ctx context.Context) error {
	c := u.cluster
	if err := c.awaitAddons(ctx); err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`, releaseAnnotation, u.target.Release)
	return c.awaitAPI(ctx, "the add-ons", c.controlPlaneProgram(nodefs.Kubelet), func(ctx context.Context, api kubernetes.Interface) error {
		deployments, err := api.AppsV1().Deployments("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, deployment := range slices.DeleteFunc(deployments.Items, func(other appsv1.Deployment) bool { return !isAddon(other) }) {
			if deployment.Spec.Template.Annotations[releaseAnnotation] != u.target.Release {
				_, failure := api.AppsV1().Deployments(deployment.Namespace).Patch(ctx, deployment.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: string(forUpgrade)})
				err = errors.Join(err, failure, fmt.Errorf("%s has yet to roll", deployment.Name))
			} else if !hasRolled(deployment) {
				err = errors.Join(err, fmt.Errorf("%s has not rolled", deployment.Name))
			}
		}
		return err
	})
}

func isAddon(deployment appsv1.Deployment) bool {
	return !deployment.Spec.Paused && slices.ContainsFunc(deployment.Spec.Template.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.HostPath != nil && volume.HostPath.Path == nodefs.BinDir
	})
}

func hasRolled(deployment appsv1.Deployment) bool {
	status, wanted := deployment.Status, *deployment.Spec.Replicas
	return status.ObservedGeneration >= deployment.Generation && status.UpdatedReplicas >= wanted && status.Replicas <= wanted && status.AvailableReplicas >= wanted
}
