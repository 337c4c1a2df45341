package policy

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
)

// Question asks whether a connection may be made. Each end is a pod's [NAMESPACE/]NAME or an IPv4 address.
type Question struct {
	From, To string
	// Port is a number or the name of one of the pod's ports, with /udp or /sctp where it is not TCP.
	Port string
}

// Answer is a Decision, with its reasons in sentences.
type Answer struct {
	Summary string `json:"summary"`
	Decision
	Notes []string `json:"notes,omitempty"`
}

// party is one end of a Question.
type party struct {
	End
	name string
	// node is the address of the node that a pod runs on.
	node netip.Addr
}

// Explain answers from the objects as they are now.
func Explain(ctx context.Context, api kubernetes.Interface, question Question) (*Answer, error) {
	objects := Objects{Namespaces: map[string]labels.Set{}}
	answer := new(Answer)
	from, err := findParty(ctx, api, question.From, &objects, answer)
	if err != nil {
		return nil, err
	}
	to, err := findParty(ctx, api, question.To, &objects, answer)
	if err != nil {
		return nil, err
	}
	if from.Pod != nil && to.Pod != nil && from.Pod.UID == to.Pod.UID {
		to.Pod = from.Pod
	}
	connection := Connection{From: from.End, To: to.End}
	if connection.Protocol, connection.Port, err = parsePort(question.Port, to); err != nil {
		return nil, err
	}
	answer.Decision = objects.Decide(connection)
	if from.Pod == nil && from.Address.IsValid() && from.Address == to.node {
		answer.Allowed, answer.Ingress = true, Side{Allowed: true}
		answer.Notes = append(answer.Notes, "A pod's own node can always reach it.")
	} else if from.Pod != nil && from.Pod == to.Pod {
		answer.Notes = append(answer.Notes, "A pod can always reach itself.")
	} else {
		answer.Notes = slices.Concat(answer.Egress.sentences("Egress", from), answer.Ingress.sentences("Ingress", to), answer.Notes)
	}
	verb := "may"
	if !answer.Allowed {
		verb = "may not"
	}
	answer.Summary = fmt.Sprintf("%s %s reach %s on %s port %d", from.name, verb, to.name, connection.Protocol, connection.Port)
	return answer, nil
}

// findParty adds the pod's namespace and its policies to objects.
func findParty(ctx context.Context, api kubernetes.Interface, text string, objects *Objects, answer *Answer) (party, error) {
	pod, err := findPod(ctx, api, text)
	if err != nil {
		return party{}, err
	} else if pod == nil {
		return party{End: End{Address: netip.MustParseAddr(text)}, name: text}, nil
	}
	found := party{name: pod.Namespace + "/" + pod.Name}
	found.node, _ = netip.ParseAddr(pod.Status.HostIP) // It has no node yet.
	if pod.Spec.HostNetwork {
		answer.Notes = append(answer.Notes, found.name+" is on its node's network, so no selector matches it, and only an ipBlock can.")
		found.Address = found.node
		return found, nil
	}
	found.Pod = new(PodOf(pod))
	if found.Address = found.Pod.Address; !found.Address.IsValid() {
		answer.Notes = append(answer.Notes, found.name+" has no address now, so no ipBlock was taken to match it.")
	}
	if _, known := objects.Namespaces[pod.Namespace]; known {
		return found, nil
	}
	namespace, err := api.CoreV1().Namespaces().Get(ctx, pod.Namespace, metav1.GetOptions{})
	if err != nil {
		return found, err
	}
	objects.Namespaces[pod.Namespace] = namespace.Labels
	policies, err := api.NetworkingV1().NetworkPolicies(pod.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return found, err
	}
	for i := range policies.Items {
		objects.Policies = append(objects.Policies, &policies.Items[i])
	}
	return found, nil
}

// findPod returns nil for an address that is no pod's.
func findPod(ctx context.Context, api kubernetes.Interface, text string) (*corev1.Pod, error) {
	address, err := netip.ParseAddr(text)
	if err != nil {
		namespace, name, qualified := strings.Cut(text, "/")
		if !qualified {
			namespace, name = metav1.NamespaceDefault, text
		}
		pod, err := api.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("in the namespace %q: %w; write NAMESPACE/NAME or an address", namespace, err)
		}
		return pod, nil
	}
	services, err := api.CoreV1().Services("").List(ctx, metav1.ListOptions{FieldSelector: "spec.clusterIP=" + address.String()})
	if err == nil && len(services.Items) > 0 {
		return nil, fmt.Errorf("%s is the Service %s/%s, and policies see only the pods behind it: name one of those, with its own port", text, services.Items[0].Namespace, services.Items[0].Name)
	}
	pods, err := api.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "status.podIP=" + address.String()})
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return PodOf(&pod).Address == address }); i >= 0 {
		return &pods.Items[i], nil
	}
	return nil, nil
}

func parsePort(text string, to party) (corev1.Protocol, int32, error) {
	port, suffix, _ := strings.Cut(text, "/")
	protocol := corev1.Protocol(strings.ToUpper(suffix))
	if number, err := strconv.ParseUint(port, 10, 16); err == nil && number > 0 {
		if protocol = cmp.Or(protocol, corev1.ProtocolTCP); slices.Contains([]corev1.Protocol{corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP}, protocol) {
			return protocol, int32(number), nil
		}
	} else if to.Pod != nil {
		for _, named := range to.Pod.Ports {
			if named.Name == port && cmp.Or(protocol, named.Protocol) == named.Protocol {
				return named.Protocol, named.ContainerPort, nil
			}
		}
	}
	return "", 0, fmt.Errorf("%q is not a port of %s: write a number or a port's name, such as 8080, 53/udp or http", text, to.name)
}

func (s Side) sentences(direction string, own party) []string {
	switch {
	case own.Pod == nil:
		return nil
	case len(s.IsolatedBy) == 0:
		return []string{fmt.Sprintf("%s: allowed, since no policy isolates %s.", direction, own.name)}
	case !s.Allowed:
		return []string{fmt.Sprintf("%s: denied, since %s is isolated by %s, and no rule there allows it.", direction, own.name, strings.Join(s.IsolatedBy, " and "))}
	}
	rules := each(s.AllowedBy, func(match Match) string { return fmt.Sprintf("rule %d of %s", match.Rule, match.Policy) })
	return []string{fmt.Sprintf("%s: allowed by %s.", direction, strings.Join(rules, ", and by "))}
}
