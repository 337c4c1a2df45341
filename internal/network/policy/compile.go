package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Rules are what one node enforces. Pods appear only in sets, which are named after
// what they select, so a pod that comes or goes changes few elements and no rule.
type Rules struct {
	// own is the node's pod range. An address in it that is not known is closed.
	own             netip.Prefix
	known           []netip.Addr
	ingress, egress direction

	pods   map[string][]netip.Addr
	blocks map[string][]span
	// namedPorts holds, for a port's name and protocol, each pod's number for it.
	namedPorts map[string][]netip.AddrPort
}

type direction struct {
	isolated   []netip.Addr
	allowances []allowance
}

// allowance lets through what matches all of its fields. An empty one matches everything.
type allowance struct {
	// pods names the set of the node's own pods, and peers a set of pods or of blocks.
	pods, peers string
	protocol    corev1.Protocol
	ports       []span
	namedPort   string
}

type compiler struct {
	Objects
	rules       *Rules
	everywhere  index[*Pod]
	inNamespace map[string]*index[*Pod]
	namespaces  index[string]
	// selected caches the namespaces of each selector.
	selected map[string][]string
	withPort map[corev1.ContainerPort][]netip.AddrPort
}

// Compile returns the rules of the node with that pod range. Its time grows with the size of its input and output, and no faster.
func Compile(objects Objects, own netip.Prefix) *Rules {
	c := &compiler{
		Objects: objects, inNamespace: map[string]*index[*Pod]{}, selected: map[string][]string{}, withPort: map[corev1.ContainerPort][]netip.AddrPort{},
		rules: &Rules{own: own, pods: map[string][]netip.Addr{}, blocks: map[string][]span{}, namedPorts: map[string][]netip.AddrPort{}},
	}
	for name, own := range objects.Namespaces {
		c.namespaces.add(name, own)
	}
	for _, pod := range objects.owners() {
		c.addPod(pod)
	}
	for _, policy := range slices.SortedFunc(slices.Values(objects.Policies), byName) {
		c.addPolicy(policy)
	}
	c.rules.known = sorted(c.rules.known)
	c.rules.ingress.isolated, c.rules.egress.isolated = sorted(c.rules.ingress.isolated), sorted(c.rules.egress.isolated)
	return c.rules
}

// owners gives an address that two pods claim to neither, since one of them no longer has it.
func (o Objects) owners() map[netip.Addr]*Pod {
	owners := make(map[netip.Addr]*Pod, len(o.Pods))
	var disputed []netip.Addr
	for i, pod := range o.Pods {
		if owners[pod.Address] != nil {
			disputed = append(disputed, pod.Address)
		} else if pod.Address.Is4() {
			owners[pod.Address] = &o.Pods[i]
		}
	}
	for _, address := range disputed {
		delete(owners, address)
	}
	return owners
}

func byName(a, b *networkingv1.NetworkPolicy) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func sorted(addresses []netip.Addr) []netip.Addr {
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses)
}

// setName keeps users' text out of nftables.
func setName(kind, content string) string {
	sum := sha256.Sum256([]byte(content))
	return kind + "-" + hex.EncodeToString(sum[:12])
}

func (c *compiler) addPod(pod *Pod) {
	if c.inNamespace[pod.Namespace] == nil {
		c.inNamespace[pod.Namespace] = new(index[*Pod])
	}
	c.inNamespace[pod.Namespace].add(pod, pod.Labels)
	c.everywhere.add(pod, pod.Labels)
	for _, port := range pod.Ports {
		key := corev1.ContainerPort{Name: port.Name, Protocol: port.Protocol}
		c.withPort[key] = append(c.withPort[key], netip.AddrPortFrom(pod.Address, uint16(port.ContainerPort)))
	}
	if c.rules.own.Contains(pod.Address) {
		c.rules.known = append(c.rules.known, pod.Address)
	}
}

func (c *compiler) addPolicy(policy *networkingv1.NetworkPolicy) {
	selector := selectorOf(&policy.Spec.PodSelector)
	own := slices.DeleteFunc(c.podsIn(policy.Namespace, selector), func(address netip.Addr) bool { return !c.rules.own.Contains(address) })
	if len(own) == 0 {
		return
	}
	pods := setName("own", policy.Namespace+"/"+selector.String())
	c.rules.pods[pods] = sorted(own)
	for kind, into := range map[networkingv1.PolicyType]*direction{networkingv1.PolicyTypeIngress: &c.rules.ingress, networkingv1.PolicyTypeEgress: &c.rules.egress} {
		rules, isolates := rulesOf(policy, kind)
		if !isolates {
			continue
		}
		into.isolated = append(into.isolated, c.rules.pods[pods]...)
		for _, rule := range rules {
			ports := c.allowancesTo(rule.ports)
			for _, peers := range c.peerSets(policy.Namespace, rule.peers) {
				for _, allowed := range ports {
					allowed.pods, allowed.peers = pods, peers
					into.allowances = append(into.allowances, allowed)
				}
			}
		}
	}
}

func (c *compiler) podsIn(namespace string, selector labels.Selector) (addresses []netip.Addr) {
	for _, pod := range c.inNamespace[namespace].candidates(selector) {
		if selector.Matches(pod.Labels) {
			addresses = append(addresses, pod.Address)
		}
	}
	return addresses
}

// podsAcross goes by the namespaces or by the pods, whichever are fewer.
func (c *compiler) podsAcross(namespaces, selector labels.Selector) (addresses []netip.Addr) {
	candidates, selected := c.everywhere.candidates(selector), c.namespacesOf(namespaces)
	if len(selected) < len(candidates) {
		for _, namespace := range selected {
			addresses = append(addresses, c.podsIn(namespace, selector)...)
		}
		return addresses
	}
	for _, pod := range candidates {
		if own, known := c.Namespaces[pod.Namespace]; known && namespaces.Matches(own) && selector.Matches(pod.Labels) {
			addresses = append(addresses, pod.Address)
		}
	}
	return addresses
}

func (c *compiler) namespacesOf(selector labels.Selector) []string {
	key := selector.String()
	if _, done := c.selected[key]; !done {
		c.selected[key] = slices.DeleteFunc(slices.Clone(c.namespaces.candidates(selector)), func(name string) bool { return !selector.Matches(c.Namespaces[name]) })
	}
	return c.selected[key]
}

// peerSets makes one set of all the blocks, and one of each selection of pods.
func (c *compiler) peerSets(namespace string, peers []networkingv1.NetworkPolicyPeer) (names []string) {
	if len(peers) == 0 {
		return []string{""}
	}
	var blocks []span
	for _, peer := range peers {
		if peer.IPBlock == nil {
			names = append(names, c.podSet(namespace, peer))
			continue
		}
		for _, block := range spansOf(peer.IPBlock.CIDR) {
			blocks = append(blocks, block.without(spansOf(peer.IPBlock.Except...))...)
		}
	}
	if blocks = merged(blocks); len(blocks) > 0 {
		name := setName("blocks", fmt.Sprint(blocks))
		c.rules.blocks[name], names = blocks, append(names, name)
	}
	return names
}

func (c *compiler) podSet(namespace string, peer networkingv1.NetworkPolicyPeer) string {
	selector := selectorOf(peer.PodSelector)
	scope, find := "in "+namespace, func() []netip.Addr { return c.podsIn(namespace, selector) }
	if peer.NamespaceSelector != nil {
		namespaces := selectorOf(peer.NamespaceSelector)
		scope, find = "across "+namespaces.String(), func() []netip.Addr { return c.podsAcross(namespaces, selector) }
	}
	name := setName("pods", scope+"\n"+selector.String())
	if _, done := c.rules.pods[name]; !done {
		c.rules.pods[name] = sorted(find())
	}
	return name
}

// allowancesTo has one for the numbers of each protocol, and one for each name.
func (c *compiler) allowancesTo(ports []networkingv1.NetworkPolicyPort) (allowances []allowance) {
	if len(ports) == 0 {
		return []allowance{{}}
	}
	for _, protocol := range []corev1.Protocol{corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP} {
		var numbers []span
		for _, port := range ports {
			switch {
			case protocolOf(port) != protocol:
			case port.Port == nil:
				numbers = append(numbers, span{0, 65535})
			case port.Port.Type == intstr.String:
				allowances = append(allowances, allowance{protocol: protocol, namedPort: c.namedPortSet(port.Port.StrVal, protocol)})
			default:
				numbers = append(numbers, span{int64(port.Port.IntVal), int64(*cmp.Or(port.EndPort, &port.Port.IntVal))})
			}
		}
		if len(numbers) > 0 {
			allowances = append(allowances, allowance{protocol: protocol, ports: merged(numbers)})
		}
	}
	return allowances
}

func (c *compiler) namedPortSet(port string, protocol corev1.Protocol) string {
	name := setName("port", port+"/"+string(protocol))
	if _, done := c.rules.namedPorts[name]; !done {
		c.rules.namedPorts[name] = slices.Compact(slices.SortedFunc(slices.Values(c.withPort[corev1.ContainerPort{Name: port, Protocol: protocol}]), netip.AddrPort.Compare))
	}
	return name
}
