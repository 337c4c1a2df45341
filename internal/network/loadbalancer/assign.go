package loadbalancer

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"raftup.dev/raftup/internal/state/spec"
)

const (
	reasonRangeFull = "AddressRangeFull"
	reasonNoRange   = "NoAddressRange"
)

// assignment is a Service's address on the LAN. It is invalid for one that stays pending.
type assignment struct {
	service  *corev1.Service
	address  netip.Addr
	problems []problem
}

func publishedAddress(service *corev1.Service) (address netip.Addr) {
	if ingress := service.Status.LoadBalancer.Ingress; len(ingress) > 0 {
		address, _ = netip.ParseAddr(ingress[0].IP)
	}
	return address
}

// assign depends on nothing but the Services, so each holder of the Lease comes to the same result.
// No Service loses its address to another, and the older one has the first choice.
func assign(services []*corev1.Service, pool spec.AddressRange) []assignment {
	all := make([]assignment, len(services))
	for i, service := range services {
		all[i].service = service
	}
	slices.SortFunc(all, func(a, b assignment) int {
		return cmp.Or(a.service.CreationTimestamp.Compare(b.service.CreationTimestamp.Time), cmp.Compare(keyOf(a.service), keyOf(b.service)))
	})
	taken := map[netip.Addr]bool{}
	take := func(a *assignment, address netip.Addr) {
		if pool.Contains(address) && !taken[address] {
			delete(taken, a.address)
			a.address, taken[address] = address, true
		}
	}
	for i := range all {
		take(&all[i], publishedAddress(all[i].service))
	}
	for i := range all {
		requested, _ := netip.ParseAddr(all[i].service.Spec.LoadBalancerIP) // No pool has the zero address.
		take(&all[i], requested)
	}
	for i := range all {
		// From a hash, so that a Service that is made again gets the same address.
		hash := fnv.New32a()
		hash.Write([]byte(keyOf(all[i].service)))
		for step, size := 0, pool.Size(); step < size && !all[i].address.IsValid(); step++ {
			take(&all[i], pool.Nth((int(hash.Sum32()%uint32(size))+step)%size))
		}
		all[i].problems = all[i].explain(pool)
	}
	return all
}

func keyOf(service *corev1.Service) string { return cache.MetaObjectToName(service).String() }

func (a assignment) explain(pool spec.AddressRange) []problem {
	switch requested := a.service.Spec.LoadBalancerIP; {
	case !pool.IsValid():
		return []problem{{reasonNoRange, "The cluster has no addresses for load balancers: give it unused ones of the control planes' subnet with `raftup configure --load-balancer-range FIRST-LAST`"}}
	case !a.address.IsValid():
		return []problem{{reasonRangeFull, fmt.Sprintf("Every address in %s is taken: delete another LoadBalancer Service, or widen the range with `raftup configure --load-balancer-range`", pool)}}
	case requested != "" && requested != a.address.String():
		return []problem{{reasonAddressUnavailable, fmt.Sprintf("Using another address than loadBalancerIP %.50q, which is not a free one in %s", requested, pool)}}
	}
	return nil
}
