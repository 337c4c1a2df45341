package agent

import (
	"context"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/network/firewall"
	"raftup.dev/raftup/internal/network/forward"
	"raftup.dev/raftup/internal/state/nodefs"
)

const (
	firewallInterval = 10 * time.Second
	// declaredFile keeps the pods' ports open through a restart of the agent while the API is away. A reboot ends both.
	declaredFile   = nodefs.RunDir + "/declared-ports.json"
	declaredFormat = 1
	// hostPortsFile holds the rules that the portmap plugin last had. Nothing else could make them again.
	hostPortsFile = nodefs.RunDir + "/host-ports.nft"
	// servedFile is there once the running kube-proxy has written its table.
	servedFile = nodefs.RunDir + "/services-served"
)

type declaredPorts struct {
	FormatVersion int            `json:"formatVersion"`
	Ports         firewall.Ports `json:"ports"`
}

// firewallOf has no declared ports until the API has named some.
func firewallOf(node component.Node) firewall.Node {
	wanted := firewall.Node{Network: node.Network, OwnPods: node.PodRange, Keep: node.Tunnel.KeepFirewall, ControlPlane: node.Tunnel.LANAddress.IsValid(), NoProxy: node.NoProxy}
	if stored, err := disk.ReadJSON[declaredPorts](declaredFile, declaredFormat); err == nil {
		wanted.Declared = stored.Ports
	}
	return wanted
}

// keepFirewall follows the pods' ports, and puts back what a reload of the machine's firewall has removed.
func (u *uplink) keepFirewall(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go firewall.OnChange(ctx, func() { service.Wake(u.rulesChanged) })
	for {
		wanted := firewallOf(u.node)
		if relayed := u.relayed.Load(); relayed != nil {
			wanted.Relayed = *relayed
		}
		if err := errors.Join(routePods(ctx, u.node), wanted.Open(ctx), firewall.KeepHostPorts(ctx, hostPortsFile), keepServices(ctx)); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-u.rulesChanged:
		case <-time.After(firewallInterval):
		}
	}
}

// letIn opens the ports of the load balancers that this machine relays.
func (u *uplink) letIn(relayed []forward.Rule) {
	if before := u.relayed.Swap(&relayed); before == nil || !slices.Equal(*before, relayed) {
		service.Wake(u.rulesChanged)
	}
}

// keepServices restarts a kube-proxy that has lost its table, which it would write again only when a Service changes.
func keepServices(ctx context.Context) error {
	if firewall.HasTable(firewall.ProxyTable) {
		return os.WriteFile(servedFile, nil, 0o600)
	} else if os.Remove(servedFile) != nil {
		return nil
	}
	return nodefs.Self.Program(nodefs.Proxy).Replace(ctx)
}

// followPorts asks as the kubelet, which may read the node's own pods.
func (u *uplink) followPorts(ctx context.Context) error {
	api, err := corev1client.NewForConfig(u.node.REST(identity.ForKubelet))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	podsChanged := make(chan struct{}, 1)
	pods, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(api.RESTClient(), "pods", metav1.NamespaceAll,
			fields.SelectorFromSet(fields.Set{"spec.nodeName": u.node.Name, "spec.hostNetwork": "true"})),
		ObjectType: new(corev1.Pod),
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { service.Wake(podsChanged) },
			UpdateFunc: func(_, _ any) { service.Wake(podsChanged) },
			DeleteFunc: func(any) { service.Wake(podsChanged) },
		},
	})
	go informer.RunWithContext(ctx)
	for cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		if ports := declaredBy(pods.List()); !reflect.DeepEqual(ports, firewallOf(u.node).Declared) {
			if err := disk.WriteJSON(declaredFile, declaredPorts{declaredFormat, ports}); err != nil {
				return err
			}
			service.Wake(u.rulesChanged)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-podsChanged:
		}
	}
	return nil
}

func declaredBy(pods []any) firewall.Ports {
	ports := firewall.Ports{}
	for _, object := range pods {
		pod, isPod := object.(*corev1.Pod)
		if !isPod || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			for _, port := range container.Ports {
				protocol := strings.ToLower(string(port.Protocol))
				ports[protocol] = append(ports[protocol], uint16(port.ContainerPort))
			}
		}
	}
	for _, numbers := range ports {
		slices.Sort(numbers)
	}
	return ports
}
