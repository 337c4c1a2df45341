package agent

import (
	"context"
	"net"
	"net/netip"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/base/apistate"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/state/nodefs"
)

func programRuns(name string) service.Condition {
	return func(context.Context) bool { return nodefs.Self.Program(name).Running() }
}

func socketAnswers(path string) service.Condition {
	return func(ctx context.Context) bool {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
		if err == nil {
			conn.Close()
		}
		return err == nil
	}
}

// briskStart is how soon an API server listens on a machine that has CPU time to spare for the kubelets.
const briskStart = 2 * time.Second

// apiHoldsRequests lets a new kubelet get its own second of sleep behind it while the API server starts.
// One whose Node is stored as Ready would then report that it is not, and take 10 s to correct that.
func (a *agent) apiHoldsRequests() service.Condition {
	began, serves := time.Now(), a.apiServesKubelets()
	if _, err := os.Stat(nodefs.KubeletDir + "/pods"); err == nil || !a.node.StartsQuickly() {
		return serves
	}
	return func(ctx context.Context) bool {
		if time.Since(began) > briskStart {
			return serves(ctx)
		}
		address := netip.AddrPortFrom(a.node.ControlPlanes[0], nodefs.APIPort)
		conn, err := (&net.Dialer{Timeout: briskStart}).DialContext(ctx, "tcp", address.String())
		if err == nil {
			conn.Close()
		}
		return err == nil
	}
}

// apiServesKubelets holds over a second before upstream's API server is ready, since
// a kubelet needs none of the roles that the server then still has to make.
// A slow server is left to get ready first.
func (a *agent) apiServesKubelets() service.Condition {
	began, wasReady, ready := time.Now(), a.apiWasReady(), a.apiReady()
	serves := a.ask(identity.ForKubelet, func(ctx context.Context, api corev1client.CoreV1Interface) bool {
		// Version 0 is answered from the server's cache, as the kubelet's lists are.
		_, err := api.Services(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{ResourceVersion: "0"})
		return err == nil
	})
	return func(ctx context.Context) bool {
		if time.Since(began) < apistate.SlowStart {
			return serves(ctx)
		}
		return wasReady(ctx) && ready(ctx)
	}
}

// apiWasReady waits for the Service that the API server makes when it is first
// ready. Many nodes that polled for readiness would only delay it.
func (a *agent) apiWasReady() service.Condition {
	return a.ask(identity.ForKubelet, func(ctx context.Context, api corev1client.CoreV1Interface) bool {
		changes, err := api.Services(metav1.NamespaceDefault).Watch(ctx, metav1.ListOptions{
			FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, "kubernetes").String(),
		})
		if err != nil {
			return false
		}
		defer changes.Stop()
		return (<-changes.ResultChan()).Type == watch.Added
	})
}

func (a *agent) apiReady() service.Condition {
	return a.ask(identity.ForProxy, func(ctx context.Context, api corev1client.CoreV1Interface) bool {
		return apistate.Ready(ctx, api.RESTClient()) == nil
	})
}

// ownAPIReady passes the balancer by.
func (a *agent) ownAPIReady() service.Condition {
	return a.ask(identity.ForControllerManager, func(ctx context.Context, api corev1client.CoreV1Interface) bool {
		return apistate.Ready(ctx, api.RESTClient()) == nil
	})
}

func (a *agent) registered() service.Condition {
	return a.ask(identity.ForProxy, func(ctx context.Context, api corev1client.CoreV1Interface) bool {
		node, err := api.Nodes().Get(ctx, a.node.Name, metav1.GetOptions{})
		return err == nil && len(node.Status.Addresses) > 0
	})
}

// ask makes a condition of a question to the API server. On a new machine, it
// is false until the node has joined and so has credentials.
func (a *agent) ask(as identity.Purpose, question func(context.Context, corev1client.CoreV1Interface) bool) service.Condition {
	var api corev1client.CoreV1Interface
	return func(ctx context.Context) bool {
		if api == nil {
			made, err := corev1client.NewForConfig(a.node.REST(as))
			if err != nil {
				return false
			}
			api = made
		}
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		return question(ctx, api)
	}
}
