package policy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/network/policy/gate"
)

// admitPatience is how long a pod waits for its rules. Its kubelet then tries again, with another address.
const admitPatience = 10 * time.Second

// Enforcer keeps a node's rules in step with the cluster. The rules stay in force when it ends.
type Enforcer struct {
	api     kubernetes.Interface
	own     netip.Prefix
	kernel  kernel
	changed chan struct{}

	mu sync.Mutex
	// arrivals are the addresses that the gate was told of, which the API learns later.
	arrivals map[netip.Addr]types.UID
	// inForce is nil until rules were first loaded. next is closed when it is replaced.
	inForce *inForce
	next    chan struct{}
}

// inForce is what the loaded rules were made from.
type inForce struct {
	generations map[types.UID]int64
	owners      map[netip.Addr]types.UID
	// reported is who has each of the node's addresses as far as other nodes know.
	reported map[netip.Addr]types.UID
}

// NewEnforcer returns the enforcer of the node with that pod range.
func NewEnforcer(api kubernetes.Interface, own netip.Prefix) *Enforcer {
	return &Enforcer{api: api, own: own, changed: make(chan struct{}, 1), arrivals: map[netip.Addr]types.UID{}, next: make(chan struct{})}
}

func (e *Enforcer) wake() {
	select {
	case e.changed <- struct{}{}:
	default:
	}
}

// Run works until ctx ends or the rules cannot be loaded.
func (e *Enforcer) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// An informer would back off for seconds while a new cluster's roles are missing.
	if err := service.Await(ctx, func(ctx context.Context) bool {
		_, err := e.api.NetworkingV1().NetworkPolicies(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{ResourceVersion: "0"})
		return err == nil
	}); err != nil {
		return err
	}
	policies := followPolicies(ctx, e.api, e.wake)
	var rest *subjects
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-e.changed:
		}
		if !policies.complete() {
			continue
		}
		objects := Objects{Policies: policies.list()}
		switch needed := len(objects.Policies) > 0; {
		case needed && rest == nil:
			rest = followSubjects(ctx, e.api, e.wake)
			continue
		case needed && !rest.complete():
			continue
		case needed:
			objects = rest.with(objects.Policies)
		case rest != nil:
			rest.stop()
			rest = nil
		}
		if err := e.enforce(ctx, objects); err != nil {
			return err
		}
	}
}

func (e *Enforcer) enforce(ctx context.Context, objects Objects) error {
	now := &inForce{generations: map[types.UID]int64{}, owners: map[netip.Addr]types.UID{}, reported: e.placeArrivals(objects.Pods)}
	var rules *Rules
	if len(objects.Policies) > 0 {
		rules = Compile(objects, e.own)
	}
	if err := e.kernel.load(ctx, rules); err != nil {
		return err
	}
	for _, policy := range objects.Policies {
		now.generations[policy.UID] = policy.Generation
	}
	for address, pod := range objects.owners() {
		now.owners[address] = pod.UID
	}
	left := connectionsOf{}
	if e.inForce != nil && rules != nil {
		for address, owner := range e.inForce.owners {
			if now.owners[address] != owner {
				left[address] = true
			}
		}
	}
	e.mu.Lock()
	close(e.next)
	e.inForce, e.next = now, make(chan struct{})
	e.mu.Unlock()
	return left.forget()
}

// placeArrivals gives pods the addresses that they have on the node, and returns those that the API has for them.
func (e *Enforcer) placeArrivals(pods []Pod) (reported map[netip.Addr]types.UID) {
	addresses := map[types.UID]netip.Addr{}
	e.mu.Lock()
	for address, pod := range e.arrivals {
		addresses[pod] = address
	}
	e.mu.Unlock()
	reported = map[netip.Addr]types.UID{}
	for i, pod := range pods {
		if e.own.Contains(pod.Address) {
			reported[pod.Address] = pod.UID
		}
		if address, arrived := addresses[pod.UID]; arrived && !pod.ended {
			pods[i].Address = address
		}
	}
	return reported
}

// Admit returns once the rules cover a pod whose containers are about to start.
func (e *Enforcer) Admit(ctx context.Context, pod gate.Arrival) error {
	ctx, cancel := context.WithTimeout(ctx, admitPatience)
	defer cancel()
	uid := types.UID(pod.UID)
	e.mu.Lock()
	maps.DeleteFunc(e.arrivals, func(_ netip.Addr, owner types.UID) bool { return owner == uid })
	e.arrivals[pod.Address] = uid
	e.mu.Unlock()
	for woken := false; ; woken = true {
		e.mu.Lock()
		now, next := e.inForce, e.next
		e.mu.Unlock()
		obstacle := e.covers(ctx, now, pod)
		if obstacle == nil && len(now.generations) == 0 {
			return nil
		} else if obstacle == nil {
			return connectionsOf{pod.Address: true}.forget()
		} else if !woken {
			e.wake()
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the pod cannot start before its NetworkPolicies are in force: %w", obstacle)
		case <-next:
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// covers asks the API server itself, since a watch may not yet have brought a policy that is older than the pod.
func (e *Enforcer) covers(ctx context.Context, now *inForce, pod gate.Arrival) error {
	live, err := e.api.NetworkingV1().NetworkPolicies(pod.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	} else if now == nil {
		return errors.New("the node has loaded no rules yet: see the log of its agent")
	}
	for _, policy := range live.Items {
		if generation, loaded := now.generations[policy.UID]; !loaded || generation < policy.Generation {
			return fmt.Errorf("the node has not loaded %s: see the log of its agent", policy.Name)
		}
	}
	if len(now.generations) == 0 {
		return nil
	}
	if other, taken := now.reported[pod.Address]; taken && other != types.UID(pod.UID) {
		return fmt.Errorf("other nodes still take %s for an earlier pod's", pod.Address)
	} else if now.owners[pod.Address] != types.UID(pod.UID) {
		return errors.New("the node has not seen the pod in the API")
	}
	return nil
}
