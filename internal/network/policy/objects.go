// Package policy enforces NetworkPolicies on a node, and explains what they decide.
package policy

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	netutils "k8s.io/utils/net"
)

// Objects is all that decides which connections are allowed.
type Objects struct {
	Policies []*networkingv1.NetworkPolicy
	Pods     []Pod
	// Namespaces holds the labels of each.
	Namespaces map[string]labels.Set
}

// Pod is what policies see of one.
type Pod struct {
	Namespace, Name string
	// UID is the one that its kubelet knows it by.
	UID    types.UID
	Labels labels.Set
	// Address is invalid unless the pod has one in the pod network.
	Address netip.Addr
	// Ports are those that have a name.
	Ports []corev1.ContainerPort
	ended bool
}

// PodOf reduces a pod.
func PodOf(from *corev1.Pod) Pod {
	pod := Pod{Namespace: from.Namespace, Name: from.Name, UID: cmp.Or(types.UID(from.Annotations[corev1.MirrorPodAnnotationKey]), from.UID), Labels: from.Labels}
	if pod.ended = from.Status.Phase == corev1.PodSucceeded || from.Status.Phase == corev1.PodFailed; !pod.ended && !from.Spec.HostNetwork {
		pod.Address, _ = netip.ParseAddr(from.Status.PodIP) // It has none yet.
	}
	sidecars := slices.DeleteFunc(slices.Clone(from.Spec.InitContainers), func(container corev1.Container) bool { return container.RestartPolicy == nil })
	for _, container := range slices.Concat(from.Spec.Containers, sidecars) {
		for _, port := range container.Ports {
			if port.Name != "" {
				pod.Ports = append(pod.Ports, corev1.ContainerPort{Name: port.Name, ContainerPort: port.ContainerPort, Protocol: port.Protocol})
			}
		}
	}
	return pod
}

// rule is an ingress or an egress rule. An empty list stands for everything.
type rule struct {
	peers []networkingv1.NetworkPolicyPeer
	ports []networkingv1.NetworkPolicyPort
}

// rulesOf also reports whether the policy isolates its pods in that direction. The API server fills in the types.
func rulesOf(policy *networkingv1.NetworkPolicy, direction networkingv1.PolicyType) (rules []rule, isolates bool) {
	if direction == networkingv1.PolicyTypeIngress {
		for _, in := range policy.Spec.Ingress {
			rules = append(rules, rule{in.From, in.Ports})
		}
	} else {
		for _, out := range policy.Spec.Egress {
			rules = append(rules, rule{out.To, out.Ports})
		}
	}
	return rules, slices.Contains(policy.Spec.PolicyTypes, direction)
}

// selectorOf takes a missing selector for one that selects everything.
func selectorOf(given *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(given, new(metav1.LabelSelector)))
	if err != nil {
		return labels.Nothing() // The API server refuses these.
	}
	return selector
}

// blockOf reads a range as leniently as the API server does. It is invalid unless it is IPv4.
func blockOf(cidr string) netip.Prefix {
	_, network, err := netutils.ParseCIDRSloppy(cidr)
	if err != nil || !netutils.IsIPv4CIDR(network) {
		return netip.Prefix{}
	}
	block, _ := netip.ParsePrefix(network.String())
	return block
}

func protocolOf(port networkingv1.NetworkPolicyPort) corev1.Protocol {
	return *cmp.Or(port.Protocol, new(corev1.ProtocolTCP))
}
