package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"raftup.dev/raftup/internal/base/apistate"
	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/protocol/keeperapi"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// This file is the cluster's side of enrolment. Package enroll has the machine's, and the order of steps.

// RequireControlPlane fails unless the cluster and its control plane run.
func (c *Cluster) RequireControlPlane() error { return c.requireControlPlane() }

// Draft returns a copy of the description, for SaveDraft.
func (c *Cluster) Draft() (*spec.Cluster, error) { return c.Spec.Copy() }

// SaveDraft makes a changed description true, or else leaves the earlier one.
func (c *Cluster) SaveDraft(ctx context.Context, draft *spec.Cluster) error {
	return c.update(ctx, func(cluster *spec.Cluster) error {
		*cluster = *draft
		return nil
	})
}

// CheckMachine fails unless large packets reach a machine's agent and come back.
func (c *Cluster) CheckMachine(ctx context.Context, name string) error {
	_, err := keeperapi.CheckMachine.Call(ctx, keeperapi.Connect(c.Folder), name)
	return err
}

// AwaitMachine waits until a machine is Ready, traffic flows both ways, and it
// reaches a Service. It gives up as soon as giveUp returns an error.
func (c *Cluster) AwaitMachine(ctx context.Context, machine spec.Machine, giveUp func() error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	watched := make(chan struct{})
	defer func() {
		cancel(nil)
		<-watched
	}()
	go func() {
		defer close(watched)
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-time.After(500 * time.Millisecond):
				if err := giveUp(); err != nil {
					cancel(err)
				}
			}
		}
	}()
	if machine.Role == spec.ControlPlane {
		if err := c.awaitVote(ctx, machine); err != nil {
			return err
		}
	}
	noLog := c.Folder.Node(machine.Name).Program(nodefs.Agent)
	hasNetwork := !c.Spec.Network.CustomCNI
	if err := c.awaitAPI(ctx, "the node "+machine.Name, noLog, func(ctx context.Context, api kubernetes.Interface) error {
		node, err := api.CoreV1().Nodes().Get(ctx, machine.Name, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		patience.Reached(ctx, "%s is registered: %t", machine.Name, err == nil)
		if err := apistate.CheckNode(node, time.Time{}, hasNetwork); err != nil {
			return fmt.Errorf("it %w", err)
		}
		return nil
	}); err != nil {
		return err
	}
	if err := c.await(ctx, "traffic through the tunnel", noLog, func(ctx context.Context) error { return c.CheckMachine(ctx, machine.Name) }); err != nil || !hasNetwork {
		return err
	}
	return c.awaitDNS(ctx, []spec.Node{machine.Node})
}

// WithTimeout bounds a workflow on a number of nodes. With a timeout of 0, it goes on while there is progress.
func WithTimeout(ctx context.Context, timeout time.Duration, nodes int) (context.Context, context.CancelFunc) {
	return withTimeout(ctx, timeout, nodes)
}

// RevokeMachine closes a machine's tunnel and revokes its certificates, and then deletes its Host and Node, which it can no longer bring back.
func (c *Cluster) RevokeMachine(ctx context.Context, name string) error {
	if err := c.update(ctx, func(cluster *spec.Cluster) error {
		cluster.Machine(name).Stopped = true
		return nil
	}); err != nil {
		return err
	}
	c.warnOfLivingCertificates(name)
	return c.unregisterPatiently(ctx, name)
}

// ForgetMachine frees a revoked machine's name and addresses.
func (c *Cluster) ForgetMachine(ctx context.Context, name string) error {
	return c.update(ctx, func(cluster *spec.Cluster) error {
		cluster.Machines = slices.DeleteFunc(cluster.Machines, func(machine spec.Machine) bool { return machine.Name == name })
		return nil
	})
}

// warnOfMachines says what deleting the cluster leaves behind.
func (c *Cluster) warnOfMachines() {
	if c.Spec.Detached {
		c.report.Printf("The cluster runs on, and only this computer forgets it. To end it, run `sudo %s machine remove` on each machine.", nodefs.Executable)
		return
	}
	for _, machine := range c.Spec.Machines {
		c.report.Warnf("%s is still enrolled: on it, run `sudo %s machine remove`, unless you are going to restore a backup", machine.Name, nodefs.Executable)
	}
}
