package policy

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// End is where a connection begins or ends.
type End struct {
	// Pod is nil for an address that is no pod's.
	Pod     *Pod
	Address netip.Addr
}

// Connection is one that is about to be made.
type Connection struct {
	From, To End
	Protocol corev1.Protocol
	Port     int32
}

// Decision is what the policies say of a connection. Both of its ends must allow it.
type Decision struct {
	Allowed bool `json:"allowed"`
	Egress  Side `json:"egress"`
	Ingress Side `json:"ingress"`
}

// Side is what the policies of one end say. Each is named as NAMESPACE/NAME.
type Side struct {
	Allowed bool `json:"allowed"`
	// IsolatedBy lists those that select the end. With none, everything is allowed.
	IsolatedBy []string `json:"isolatedBy,omitempty"`
	AllowedBy  []Match  `json:"allowedBy,omitempty"`
}

// Match is a rule that allows the connection.
type Match struct {
	Policy string `json:"policy"`
	// Rule counts from 1.
	Rule int `json:"rule"`
}

// Decide follows the specification to the letter, for one connection.
func (o Objects) Decide(c Connection) Decision {
	if c.From.Pod != nil && c.From.Pod == c.To.Pod {
		return Decision{Allowed: true, Egress: Side{Allowed: true}, Ingress: Side{Allowed: true}}
	}
	egress, ingress := o.side(networkingv1.PolicyTypeEgress, c.From.Pod, c.To, c), o.side(networkingv1.PolicyTypeIngress, c.To.Pod, c.From, c)
	return Decision{Allowed: egress.Allowed && ingress.Allowed, Egress: egress, Ingress: ingress}
}

func (o Objects) side(direction networkingv1.PolicyType, own *Pod, other End, c Connection) (side Side) {
	for _, policy := range o.Policies {
		rules, isolates := rulesOf(policy, direction)
		if !isolates || own == nil || own.Namespace != policy.Namespace || !selectorOf(&policy.Spec.PodSelector).Matches(own.Labels) {
			continue
		}
		name := policy.Namespace + "/" + policy.Name
		side.IsolatedBy = append(side.IsolatedBy, name)
		for i, rule := range rules {
			isPeer := func(peer networkingv1.NetworkPolicyPeer) bool { return o.isPeer(other, peer, policy.Namespace) }
			if (len(rule.peers) == 0 || slices.ContainsFunc(rule.peers, isPeer)) && (len(rule.ports) == 0 || slices.ContainsFunc(rule.ports, c.goesTo)) {
				side.AllowedBy = append(side.AllowedBy, Match{name, i + 1})
			}
		}
	}
	side.Allowed = len(side.IsolatedBy) == 0 || len(side.AllowedBy) > 0
	return side
}

func (o Objects) isPeer(end End, peer networkingv1.NetworkPolicyPeer, policyNamespace string) bool {
	switch holds := func(cidr string) bool { return blockOf(cidr).Contains(end.Address) }; {
	case peer.IPBlock != nil:
		return holds(peer.IPBlock.CIDR) && !slices.ContainsFunc(peer.IPBlock.Except, holds)
	case end.Pod == nil || !selectorOf(peer.PodSelector).Matches(end.Pod.Labels):
		return false
	case peer.NamespaceSelector == nil:
		return end.Pod.Namespace == policyNamespace
	}
	namespace, known := o.Namespaces[end.Pod.Namespace]
	return known && selectorOf(peer.NamespaceSelector).Matches(namespace)
}

func (c Connection) goesTo(port networkingv1.NetworkPolicyPort) bool {
	switch {
	case protocolOf(port) != c.Protocol:
		return false
	case port.Port == nil:
		return true
	case port.Port.Type == intstr.String:
		return c.To.Pod != nil && slices.Contains(c.To.Pod.Ports, corev1.ContainerPort{Name: port.Port.StrVal, ContainerPort: c.Port, Protocol: c.Protocol})
	}
	return port.Port.IntVal <= c.Port && c.Port <= *cmp.Or(port.EndPort, &port.Port.IntVal)
}
