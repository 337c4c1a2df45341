package agent

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/base/apistate"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/changeover"
	imagenode "raftup.dev/raftup/internal/image/node"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

const (
	// steadyAfter outlasts the checks that a program makes once it listens.
	steadyAfter = 2 * time.Second
	// silentSteadyAfter is for a program that does not answer, since the user may have moved its port.
	silentSteadyAfter = 20 * time.Second
)

// settle restarts, one at a time, the programs that run with another configuration or from another release than the agent's.
func (a *agent) settle(ctx context.Context) error {
	if a.node.Role != spec.ControlPlane {
		if err := a.leaveControlPlane(ctx); err != nil {
			return err
		}
	}
	// containerd reads this at each pull, and so can follow another registry without a restart.
	if a.asked != "" && nodefs.Self.Program(nodefs.Containerd).Running() {
		if err := imagenode.WriteHosts(a.imageConfig()); err != nil {
			return err
		}
	}
	for _, p := range a.programs() {
		record := nodefs.Self.Program(p.name)
		wanted, err := a.stamp(p)
		if err != nil {
			return err
		}
		// A program gets its stamp before it starts, so that is read second.
		outdated := record.Running()
		if stamp, _ := os.ReadFile(stampFile(p.name)); outdated && string(stamp) != wanted {
			slog.Info("restarting a program whose configuration or release has changed", "program", p.name)
			if err := service.After(record.Replace, p.needs...)(ctx); err != nil {
				return err
			}
		} else if a.asked == "" {
			continue
		}
		if err := service.Await(ctx, a.steady(p)); err != nil {
			return err
		}
	}
	if a.asked == "" {
		return nil
	}
	return service.After(func(context.Context) error { return changeover.Settle(a.asked) }, a.apiReady(), a.kubeletReported())(ctx)
}

func (a *agent) steady(p program) service.Condition {
	record, works := nodefs.Self.Program(p.name), func(context.Context) bool { return true }
	if p.name == nodefs.APIServer {
		works = a.ownAPIReady()
	} else if p.name == nodefs.Etcd && a.node.Replicated {
		works = a.member.Settled
	}
	return func(ctx context.Context) bool {
		asking, cancel := context.WithTimeout(ctx, probePatience)
		defer cancel()
		running, age := record.Running(), time.Since(record.Started())
		return running && (age > silentSteadyAfter || age > steadyAfter && p.ask(asking)) && works(ctx)
	}
}

func (a *agent) kubeletReported() service.Condition {
	var last string
	return a.ask(identity.ForKubelet, func(ctx context.Context, api corev1client.CoreV1Interface) bool {
		node, err := api.Nodes().Get(ctx, a.node.Name, metav1.GetOptions{})
		if err == nil {
			err = apistate.CheckNode(node, nodefs.Self.Program(nodefs.Kubelet).Started(), !a.node.Network.CustomCNI)
		}
		// A changeover that gives up shows the end of this log.
		if problem := fmt.Sprint(err); err != nil && problem != last {
			last = problem
			slog.Info("waiting for the node", "cause", err)
		}
		return err == nil
	})
}
