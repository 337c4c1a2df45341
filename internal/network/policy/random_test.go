package policy

import (
	"fmt"
	"math/rand/v2"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/internal/state/spec"
)

// dice draws from small pools, so that selectors, ranges and ports often meet.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 1))} }

var (
	namespaces = []string{"a", "b", "c"}
	keys       = []string{"app", "tier"}
	values     = []string{"x", "y", ""}
	portNames  = []string{"http", "dns"}
	protocols  = []corev1.Protocol{corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP}
	outsiders  = []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.200")}
	cidrs      = []string{"0.0.0.0/0", "10.244.0.0/16", "10.244.0.0/25", "10.244.0.3/32", "10.244.0.131/31", "010.244.0.128/25", "192.0.2.0/25", "192.0.2.9/24", "::/0"}
)

const (
	nodes, podsEach     = 2, 4
	firstPort, portSpan = 80, 4
)

func pick[T any](d dice, from []T) T { return from[d.IntN(len(from))] }

func some[T any](d dice, most int, draw func() T) (drawn []T) {
	for range d.IntN(most + 1) {
		drawn = append(drawn, draw())
	}
	return drawn
}

func (d dice) labels() labels.Set {
	drawn := labels.Set{}
	for range d.IntN(4) {
		drawn[pick(d, keys)] = pick(d, values)
	}
	return drawn
}

func (d dice) selector() *metav1.LabelSelector {
	selector := new(metav1.LabelSelector)
	if d.IntN(3) == 0 {
		selector.MatchLabels = map[string]string{pick(d, keys): pick(d, values)}
	}
	selector.MatchExpressions = some(d, 1, func() metav1.LabelSelectorRequirement {
		if d.IntN(2) == 0 {
			return metav1.LabelSelectorRequirement{Key: pick(d, keys), Operator: pick(d, []metav1.LabelSelectorOperator{"Exists", "DoesNotExist"})}
		}
		return metav1.LabelSelectorRequirement{
			Key: pick(d, keys), Operator: pick(d, []metav1.LabelSelectorOperator{"In", "NotIn"}), Values: append(some(d, 1, func() string { return pick(d, values) }), pick(d, values)),
		}
	})
	return selector
}

func (d dice) peer() networkingv1.NetworkPolicyPeer {
	return pick(d, []networkingv1.NetworkPolicyPeer{
		{PodSelector: d.selector()}, {NamespaceSelector: d.selector()}, {PodSelector: d.selector(), NamespaceSelector: d.selector()},
		{IPBlock: &networkingv1.IPBlock{CIDR: pick(d, cidrs), Except: some(d, 3, func() string { return pick(d, cidrs[1:]) })}},
	})
}

func (d dice) portNumber() int32 { return firstPort + d.Int32N(portSpan) }

func (d dice) port() networkingv1.NetworkPolicyPort {
	first := d.portNumber()
	port := pick(d, []networkingv1.NetworkPolicyPort{
		{}, {Port: new(intstr.FromInt32(first))}, {Port: new(intstr.FromInt32(first)), EndPort: new(first + d.Int32N(3))}, {Port: new(intstr.FromString(pick(d, portNames)))},
	})
	if d.IntN(4) > 0 {
		port.Protocol = new(pick(d, protocols))
	}
	return port
}

func (d dice) policy(number int) *networkingv1.NetworkPolicy {
	return &networkingv1.NetworkPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: pick(d, namespaces), Name: fmt.Sprint("policy-", number)},
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: *d.selector(),
			PolicyTypes: pick(d, [][]networkingv1.PolicyType{{"Ingress"}, {"Egress"}, {"Ingress", "Egress"}}),
			Ingress: some(d, 2, func() networkingv1.NetworkPolicyIngressRule {
				return networkingv1.NetworkPolicyIngressRule{From: some(d, 2, d.peer), Ports: some(d, 3, d.port)}
			}),
			Egress: some(d, 2, func() networkingv1.NetworkPolicyEgressRule {
				return networkingv1.NetworkPolicyEgressRule{To: some(d, 2, d.peer), Ports: some(d, 3, d.port)}
			}),
		},
	}
}

func podAddress(node, number int) netip.Addr { return spec.Nth(testnet.Node(node).PodRange, 2+number) }

func (d dice) objects() Objects {
	objects := Objects{Namespaces: map[string]labels.Set{}}
	for _, name := range namespaces {
		objects.Namespaces[name] = d.labels()
	}
	for i := range nodes * podsEach {
		objects.Pods = append(objects.Pods, Pod{
			Namespace: pick(d, namespaces), Name: fmt.Sprint("pod-", i), Labels: d.labels(), Address: podAddress(i/podsEach, i%podsEach),
			Ports: some(d, 3, func() corev1.ContainerPort {
				return corev1.ContainerPort{Name: pick(d, portNames), ContainerPort: d.portNumber(), Protocol: pick(d, protocols)}
			}),
		})
	}
	for i := range 1 + d.IntN(6) {
		objects.Policies = append(objects.Policies, d.policy(i))
	}
	return objects
}

// connections lists all that the pools allow for.
func (o Objects) connections() (all []Connection) {
	var ends []End
	for i, pod := range o.Pods {
		ends = append(ends, End{&o.Pods[i], pod.Address})
	}
	for _, address := range outsiders {
		ends = append(ends, End{Address: address})
	}
	for _, from := range ends {
		for _, to := range ends {
			for i := range len(protocols) * portSpan {
				if from != to {
					all = append(all, Connection{from, to, protocols[i/portSpan], int32(firstPort + i%portSpan)})
				}
			}
		}
	}
	return all
}

func (c Connection) String() string {
	return fmt.Sprintf("%s to %s:%d/%s", c.From.Address, c.To.Address, c.Port, c.Protocol)
}
