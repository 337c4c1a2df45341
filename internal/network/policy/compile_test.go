package policy

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/knftables"

	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/internal/state/spec"
)

func within(spans []span, number int64) bool {
	return slices.ContainsFunc(spans, func(s span) bool { return s.first <= number && number <= s.last })
}

// passes does what the kernel does with a first packet.
func (r *Rules) passes(c Connection) bool {
	side := func(d direction, own, other netip.Addr) bool {
		allows := func(a allowance) bool {
			return slices.Contains(r.pods[a.pods], own) &&
				(a.peers == "" || slices.Contains(r.pods[a.peers], other) || within(r.blocks[a.peers], numberOf(other))) &&
				(a.protocol == "" || a.protocol == c.Protocol) && (a.ports == nil || within(a.ports, int64(c.Port))) &&
				(a.namedPort == "" || slices.Contains(r.namedPorts[a.namedPort], netip.AddrPortFrom(c.To.Address, uint16(c.Port))))
		}
		return !r.own.Contains(own) || slices.Contains(r.known, own) && (!slices.Contains(d.isolated, own) || slices.ContainsFunc(d.allowances, allows))
	}
	return side(r.egress, c.From.Address, c.To.Address) && side(r.ingress, c.To.Address, c.From.Address)
}

func TestRulesAgreeWithTheSpecification(t *testing.T) {
	outcomes := map[bool]int{}
	for seed := range uint64(200) {
		objects := newDice(seed).objects()
		first, second := Compile(objects, testnet.Node(0).PodRange), Compile(objects, testnet.Node(1).PodRange)
		for _, c := range objects.connections() {
			want := objects.Decide(c)
			if got := first.passes(c) && second.passes(c); got != want.Allowed {
				t.Fatalf("seed %d: the rules say %t of %s, and the specification %+v", seed, got, c, want)
			}
			outcomes[want.Allowed]++
		}
	}
	if outcomes[true] > 10*outcomes[false] || outcomes[false] > 10*outcomes[true] {
		t.Errorf("the cases are one-sided: %v", outcomes)
	}
}

func TestRulesDoNotDependOnTheObjectsOrder(t *testing.T) {
	for seed := range uint64(50) {
		objects := newDice(seed).objects()
		before := tableOf(Compile(objects, testnet.Node(0).PodRange))
		slices.Reverse(objects.Pods)
		slices.Reverse(objects.Policies)
		if after := tableOf(Compile(objects, testnet.Node(0).PodRange)); !reflect.DeepEqual(before, after) {
			t.Fatalf("seed %d: got\n%v\nand\n%v", seed, before, after)
		}
	}
}

func TestUnknownAndDisputedAddressesAreClosed(t *testing.T) {
	free, disputed, unknown := podAddress(0, 0), podAddress(0, 1), podAddress(0, 2)
	rules := Compile(Objects{Pods: []Pod{{Address: free}, {Address: disputed}, {Address: disputed}}}, testnet.Node(0).PodRange)
	for address, want := range map[netip.Addr]bool{free: true, disputed: false, unknown: false} {
		own, other := End{Address: address}, End{Address: outsiders[0]}
		if rules.passes(Connection{From: own, To: other}) != want || rules.passes(Connection{From: other, To: own}) != want {
			t.Errorf("%s: want %t", address, want)
		}
	}
}

func TestPodOf(t *testing.T) {
	port := func(name string) []corev1.ContainerPort {
		return []corev1.ContainerPort{{Name: name, ContainerPort: 1}, {ContainerPort: 2}}
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{UID: "mirror", Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "static"}},
		Spec: corev1.PodSpec{
			Containers:     []corev1.Container{{Ports: port("main")}},
			InitContainers: []corev1.Container{{Ports: port("init")}, {Ports: port("sidecar"), RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}},
		},
		Status: corev1.PodStatus{PodIP: "10.244.0.2"},
	}
	if got := PodOf(pod); got.UID != "static" || !got.Address.IsValid() || len(got.Ports) != 2 || got.Ports[1].Name != "sidecar" {
		t.Errorf("got %+v", got)
	}
	ended, onNode := pod.DeepCopy(), pod.DeepCopy()
	ended.Status.Phase, onNode.Spec.HostNetwork = corev1.PodSucceeded, true
	if PodOf(ended).Address.IsValid() || PodOf(onNode).Address.IsValid() {
		t.Error("a pod that has ended or is on its node's network has an address")
	}
}

// apps makes five pods and one policy for each app, and puts ten apps in a namespace.
// Each app takes calls from the next and from a namespace of monitors, and may call the one before and an outside range.
func apps(count int) Objects {
	objects := Objects{Namespaces: map[string]labels.Set{}}
	selector := func(key string, number int) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{key: fmt.Sprint(number)}}
	}
	for app := range count {
		namespace := fmt.Sprint("team-", app/10)
		objects.Namespaces[namespace] = labels.Set{"team": fmt.Sprint(app / 10)}
		for range 5 {
			objects.Pods = append(objects.Pods, Pod{
				Namespace: namespace, Labels: labels.Set{"app": fmt.Sprint(app % 10), "release": fmt.Sprint(app)}, Address: spec.Nth(testnet.Network().Pods, len(objects.Pods)),
				Ports: []corev1.ContainerPort{{Name: "metrics", ContainerPort: 9090, Protocol: corev1.ProtocolTCP}},
			})
		}
		objects.Policies = append(objects.Policies, &networkingv1.NetworkPolicy{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("app-", app)},
			Spec: networkingv1.NetworkPolicySpec{
				PodSelector: *selector("app", app%10), PolicyTypes: []networkingv1.PolicyType{"Ingress", "Egress"},
				Ingress: []networkingv1.NetworkPolicyIngressRule{
					{From: []networkingv1.NetworkPolicyPeer{{PodSelector: selector("app", (app+1)%10)}}, Ports: []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromInt32(8080))}}},
					{From: []networkingv1.NetworkPolicyPeer{{NamespaceSelector: selector("team", 0)}}, Ports: []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromString("metrics"))}}},
				},
				Egress: []networkingv1.NetworkPolicyEgressRule{{To: []networkingv1.NetworkPolicyPeer{
					{NamespaceSelector: new(metav1.LabelSelector), PodSelector: selector("release", app-1)}, {IPBlock: &networkingv1.IPBlock{CIDR: "192.0.2.0/24"}},
				}}},
			},
		})
	}
	return objects
}

// BenchmarkOnePodChanges measures all the work up to the text for nft: on a node with 128 addresses, and on one that has every pod.
func BenchmarkOnePodChanges(b *testing.B) {
	for _, policies := range []int{100, 1000, 10000} {
		for _, own := range []netip.Prefix{testnet.Node(0).PodRange, testnet.Network().Pods} {
			b.Run(fmt.Sprintf("policies=%d/pods=%d/range=%d", policies, 5*policies, own.Bits()), func(b *testing.B) {
				objects, nft := apps(policies), knftables.NewFake(knftables.IPv4Family, "test")
				before, other := tableOf(Compile(objects, own)), labels.Set{"app": "1"}
				for b.Loop() {
					objects.Pods[2].Labels, other = other, objects.Pods[2].Labels
					after, tx := tableOf(Compile(objects, own)), nft.NewTransaction()
					if after.change(before, tx); tx.String() == "" {
						b.Fatal("nothing has changed")
					}
					before = after
				}
			})
		}
	}
}
