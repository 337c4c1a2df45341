// Package leader does the work that a cluster needs done once, on one of its control planes.
package leader

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"raftup.dev/raftup/internal/base/apistate"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/reach"
	"raftup.dev/raftup/internal/protocol/record"
)

// name is that of the leader's user and of its Lease.
const name = "raftup-leader"

// Config says where it runs.
type Config struct {
	Node, Release string
	Record        *record.Copy
	// Reach leads to the node's own API server, so a control plane that has lost that loses the lead too.
	Reach reach.Cluster
}

type leader struct {
	Config
	// api may do anything, since the leader is who makes the roles.
	api         *rest.Config
	client      kubernetes.Interface
	deviceKinds deviceKinds
	// visit wakes the visits to the machines.
	visit      chan struct{}
	lastChange atomic.Pointer[change]
}

// Run leads whenever this control plane is elected. The only one that a cluster has ever had needs no election.
func Run(ctx context.Context, config Config) error {
	stored, err := config.Record.Read()
	if err != nil {
		return err
	}
	l := &leader{Config: config, visit: make(chan struct{}, 1), deviceKinds: deviceKinds{found: make(chan struct{}, 1)}}
	if l.api, err = config.Reach.REST(name, user.SystemPrivilegedGroup); err != nil {
		return err
	}
	if l.client, err = kubernetes.NewForConfig(l.api); err != nil {
		return err
	}
	if !stored.Description.Replicated {
		alone, cancel := context.WithCancel(ctx)
		defer cancel()
		go func() {
			for config.Record.Await(alone, stored.Serial) {
				if stored = config.Record.Last(); stored.Description.Replicated {
					cancel()
				}
			}
		}()
		l.lead(alone)
	}
	return l.stand(ctx)
}

func (l *leader) stand(ctx context.Context) error {
	for l.awaitAPI(ctx) == nil {
		elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{
				LeaseMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name},
				Client:    l.client.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: l.Node},
			},
			LeaseDuration: 10 * time.Second, RenewDeadline: 7 * time.Second, RetryPeriod: 2 * time.Second,
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: l.lead, OnStoppedLeading: func() {}},
		})
		if err != nil {
			return err
		}
		elector.Run(ctx)
	}
	return nil
}

func (l *leader) lead(ctx context.Context) {
	// Until the add-ons have had their turn, asking whether the server is ready would only delay it.
	var tried atomic.Bool
	service.Run(ctx,
		service.Service{Name: "add-ons", Run: func(ctx context.Context) error { return l.keepAddons(ctx, func() { tried.Store(true) }) }},
		service.Service{Name: "nodes", Run: service.After(l.completeNodes, func(context.Context) bool { return tried.Load() })},
		service.Service{Name: "device classes", Run: l.classifyDevices},
		service.Service{Name: "machines", Run: l.visitMachines},
	)
}

func (l *leader) awaitAPI(ctx context.Context) error {
	return cmp.Or(reach.AwaitAnswer(ctx, func(ctx context.Context) error { return apistate.Ready(ctx, l.client.CoreV1().RESTClient()) }), context.Cause(ctx))
}
