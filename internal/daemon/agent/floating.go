package agent

import (
	"context"
	"net/netip"
	"slices"
	"sync/atomic"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/kubernetes"

	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/network/floating"
	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/network/loadbalancer"
	"raftup.dev/raftup/internal/protocol/record"
	"raftup.dev/raftup/internal/state/spec"
)

// floatingPlan is what the record says of floating addresses.
type floatingPlan struct {
	api netip.Addr
	// balances is set if the control planes answer for LoadBalancer Services, even with an empty pool.
	balances bool
	pool     spec.AddressRange
}

func floatingPlanOf(cluster *spec.Cluster) floatingPlan {
	return floatingPlan{cluster.FloatingAPIAddress(), cluster.Enabled(spec.LoadBalancer) && cluster.BalancesOnLAN(), cluster.LAN.LoadBalancers}
}

// whileUnchanged runs work for what pick takes from the record, and begins again when that changes.
func whileUnchanged[T comparable](ctx context.Context, copied *record.Copy, pick func(*spec.Cluster) T, work func(context.Context, T) error) error {
	for ctx.Err() == nil {
		stored, err := copied.Read()
		if err != nil {
			return err
		}
		picked := pick(stored.Cluster())
		unchanged, cancel := context.WithCancel(ctx)
		go func() {
			defer cancel()
			for pick(stored.Cluster()) == picked && copied.Await(unchanged, stored.Serial) {
				stored = copied.Last()
			}
		}()
		if err := work(unchanged, picked); err != nil && unchanged.Err() == nil {
			cancel()
			return err
		}
		<-unchanged.Done()
		cancel()
	}
	return nil
}

// float stands for the addresses only while there can be any, since that costs etcd a write each second.
func (a *agent) float(ctx context.Context) error {
	needed := func(cluster *spec.Cluster) bool {
		plan := floatingPlanOf(cluster)
		return plan.api.IsValid() || plan.balances
	}
	return whileUnchanged(ctx, &a.record, needed, func(ctx context.Context, needed bool) error {
		if !needed {
			return floating.RemoveAll()
		}
		return a.holdAddresses(ctx)
	})
}

func (a *agent) holdAddresses(ctx context.Context) error {
	way, err := a.reach()
	if err != nil {
		return err
	}
	// Only this group's requests never wait in a queue of the API server's, and it needs no role.
	api, err := way.REST(floating.LeaseName, user.SystemPrivilegedGroup)
	if err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(api)
	if err != nil {
		return err
	}
	var balanced atomic.Pointer[[]netip.Addr]
	balanced.Store(new([]netip.Addr))
	moved := make(chan struct{}, 1)
	holder := &floating.Holder{
		Leases: client.CoordinationV1(), Node: a.node.Name, LANAddress: a.node.Tunnel.LANAddress, Moved: func() { service.Wake(moved) },
		Alone: func() bool {
			machines := a.record.Last().Cluster().ControlPlaneMachines()
			return len(machines) == 1 && machines[0].Name == a.node.Name
		},
		Wanted: func() []netip.Addr {
			plan := floatingPlanOf(a.record.Last().Cluster())
			wanted := slices.DeleteFunc(slices.Clone(*balanced.Load()), func(address netip.Addr) bool { return !plan.balances || !plan.pool.Contains(address) })
			if plan.api.IsValid() {
				wanted = append(wanted, plan.api)
			}
			return wanted
		},
	}
	serve := func(addresses []netip.Addr, relayed []forward.Rule) {
		if before := balanced.Swap(&addresses); !slices.Equal(*before, addresses) {
			holder.Wake()
		}
		a.uplink.letIn(relayed)
	}
	service.Run(ctx, service.Service{Name: "floating addresses", Run: holder.Run}, service.Service{Name: "load balancers", Run: func(ctx context.Context) error {
		return whileUnchanged(ctx, &a.record, floatingPlanOf, func(ctx context.Context, plan floatingPlan) error {
			if !plan.balances {
				serve(nil, nil)
				return nil
			}
			loadbalancer.LAN{Client: client.CoreV1(), Range: plan.pool, Holds: holder.Holds, Serve: serve, Moved: moved}.Run(ctx)
			return nil
		})
	}})
	return nil
}
