package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path"
	"slices"
	"strings"

	kind "sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"raftup.dev/raftup/internal/state/spec"
)

const kindAPIVersion = "kind.x-k8s.io/v1alpha4"

// readKind reads a file of kind's. Whatever it cannot honour ends in an error
// if the cluster would be useless without it, and else in a warning.
func (r *Request) readKind(root value) error {
	f, err := decode[kind.Cluster](root)
	if err != nil {
		return err
	}
	r.makeMountSources = true
	r.Cluster.Name = f.Name
	r.Cluster.Kubernetes.FeatureGates = f.FeatureGates
	if r.Cluster.Kubernetes.RuntimeConfig, err = decode[map[string]bool](root.get("runtimeConfig")); err != nil {
		return err
	}
	if err := r.readKindNetworking(f.Networking, root.get("networking")); err != nil {
		return err
	}
	places := root.get("nodes").children
	indexes, err := r.placeKindNodes(f.Nodes, root.get("nodes"))
	if err != nil {
		return err
	}
	// As in kind, a node's own patches come after the cluster's.
	if err := r.readKubeadmPatches(root, nil); err != nil {
		return err
	}
	for i, index := range indexes {
		if err := r.readKindNode(f.Nodes[i], places[i], &r.Cluster.Nodes[index]); err != nil {
			return err
		}
	}
	r.images = convert(places, func(node value) value { return node.get("image") })
	r.warnOfListenAddress(places)
	return r.readContainerdPatches(root)
}

// placeKindNodes makes the nodes, and returns where each of kind's is in Cluster.Nodes.
func (r *Request) placeKindNodes(nodes []kind.Node, list value) ([]int, error) {
	var controlPlanes, workers []int
	for i, node := range nodes {
		switch node.Role {
		case kind.WorkerRole:
			workers = append(workers, i)
		case kind.ControlPlaneRole, "":
			controlPlanes = append(controlPlanes, i)
		default:
			return nil, list.children[i].get("role").errorf("a role is control-plane or worker, not %q", node.Role)
		}
	}
	count := max(len(controlPlanes), 1)
	if len(nodes) > 0 && len(controlPlanes) == 0 {
		return nil, list.errorf("add a node with `role: control-plane`")
	} else if err := errors.Join(spec.ValidateWorkers(len(workers)), spec.ValidateControlPlanes(count)); err != nil {
		return nil, list.errorf("%w", err)
	}
	r.setControlPlanes(count)
	r.setWorkers(len(workers))
	indexes := make([]int, len(nodes))
	for index, i := range slices.Concat(controlPlanes, workers) {
		indexes[i] = index
	}
	return indexes, nil
}

func (r *Request) readKindNetworking(n kind.Networking, place value) error {
	if n.IPFamily != "" && n.IPFamily != kind.IPv4Family {
		return place.get("ipFamily").errorf("%q is not supported, as raftup has no IPv6: use ipv4", n.IPFamily)
	}
	if n.DisableDefaultCNI {
		r.cni = noCNI
	}
	if n.DNSSearch != nil && len(*n.DNSSearch) > 0 {
		r.Cluster.Network.DNSSearch = *n.DNSSearch
	} else if n.DNSSearch != nil {
		r.Cluster.Network.NoHostSearch = true
	}
	switch mode := place.get("kubeProxyMode"); n.KubeProxyMode {
	case "", kind.NFTablesProxyMode:
	case "none":
		r.Cluster.Disabled = append(r.Cluster.Disabled, spec.KubeProxy)
	case kind.IPTablesProxyMode, kind.IPVSProxyMode:
		r.warn(mode.errorf("kube-proxy runs in nftables mode, not %s", mode.text))
	default:
		return mode.errorf("expected nftables, iptables, ipvs or none, not %q", mode.text)
	}
	// kind takes 0 and -1 for any free port.
	if n.APIServerPort != 0 && n.APIServerPort != -1 {
		port, err := decode[portNumber](place.get("apiServerPort"))
		if err != nil {
			return err
		}
		r.Cluster.API.Port = uint16(port)
	}
	return errors.Join(
		parseInto(&r.Cluster.API.Address, place.get("apiServerAddress"), parseAddress),
		parseInto(&r.Cluster.Network.Pods, place.get("podSubnet"), spec.ParseRange),
		parseInto(&r.Cluster.Network.Services, place.get("serviceSubnet"), spec.ParseRange),
	)
}

// parseInto leaves the target alone if the file gives no value.
func parseInto[T any](target *T, v value, parse func(string) (T, error)) error {
	text, err := decode[string](v)
	if err != nil || text == "" {
		return err
	}
	if *target, err = parse(text); err != nil {
		return v.errorf("%w", err)
	}
	return nil
}

func (r *Request) readKindNode(from kind.Node, place value, node *spec.Node) error {
	for _, label := range place.get("labels").children {
		if err := addLabel(&node.NodeSettings, label.key+"="+label.text); err != nil {
			return label.errorf("%w", err)
		}
	}
	for i, mount := range from.ExtraMounts {
		if err := r.readKindMount(mount, place.get("extraMounts").children[i], node); err != nil {
			return err
		}
	}
	for i, mapping := range from.ExtraPortMappings {
		if err := r.readKindPort(mapping, place.get("extraPortMappings").children[i], *node); err != nil {
			return err
		}
	}
	if err := r.readKubeadmPatches(place, node); err != nil {
		return err
	}
	if err := node.Validate(); err != nil {
		return place.errorf("%w", err)
	}
	return nil
}

func (r *Request) readKindMount(mount kind.Mount, place value, node *spec.Node) error {
	if mount.HostPath == "" || mount.ContainerPath == "" {
		return place.errorf("a mount needs both hostPath and containerPath")
	}
	switch propagation := place.get("propagation"); mount.Propagation {
	case "", kind.MountPropagationHostToContainer, kind.MountPropagationBidirectional:
	case kind.MountPropagationNone:
		r.warn(propagation.errorf("ignored: the host's mounts always spread to the node"))
	default:
		return propagation.errorf("expected None, HostToContainer or Bidirectional, not %q", mount.Propagation)
	}
	if mount.SelinuxRelabel {
		r.warn(place.get("selinuxRelabel").errorf("ignored: raftup does not relabel your files"))
	}
	// kind's relative paths start at the working folder, not at the file's.
	node.Mounts = append(node.Mounts, spec.Mount{
		HostPath: hostPath(".", mount.HostPath), NodePath: path.Clean(mount.ContainerPath), ReadOnly: mount.Readonly,
		Bidirectional: mount.Propagation == kind.MountPropagationBidirectional,
	})
	return nil
}

func (r *Request) readKindPort(mapping kind.PortMapping, place value, node spec.Node) error {
	port := spec.Port{Address: netip.AddrFrom4([4]byte{127, 0, 0, 1}), Protocol: spec.TCP, Node: r.portTarget(node)}
	switch kind.PortMappingProtocol(strings.ToUpper(string(mapping.Protocol))) {
	case "", kind.PortMappingProtocolTCP:
	case kind.PortMappingProtocolUDP:
		port.Protocol = spec.UDP
	default:
		return place.get("protocol").errorf("%q is not supported: use TCP or UDP", mapping.Protocol)
	}
	if mapping.ContainerPort == 0 {
		return place.errorf("containerPort is missing")
	}
	err := errors.Join(
		parseInto(&port.Address, place.get("listenAddress"), parseAddress),
		parseInto(&port.NodePort, place.get("containerPort"), spec.ParsePortNumber),
	)
	if err != nil {
		return err
	}
	if mapping.HostPort != 0 && mapping.HostPort != -1 {
		err = parseInto(&port.HostPort, place.get("hostPort"), spec.ParsePortNumber)
	} else if port.HostPort, err = freePort(port); err != nil {
		err = place.errorf("%w", err)
	} else {
		r.FreePorts = append(r.FreePorts, port.HostPort)
	}
	r.Cluster.Ports = append(r.Cluster.Ports, port)
	return err
}

func freePort(port spec.Port) (uint16, error) {
	address := netip.AddrPortFrom(port.Address, 0)
	if port.Protocol == spec.UDP {
		socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(address))
		if err != nil {
			return 0, fmt.Errorf("find a free port: %w", err)
		}
		return socket.LocalAddr().(*net.UDPAddr).AddrPort().Port(), socket.Close()
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err != nil {
		return 0, fmt.Errorf("find a free port: %w", err)
	}
	return listener.Addr().(*net.TCPAddr).AddrPort().Port(), listener.Close()
}

func (r *Request) warnOfListenAddress(nodes []value) {
	for _, node := range nodes {
		for _, mapping := range node.get("extraPortMappings").children {
			if mapping.get("listenAddress").text == "" {
				r.warn(mapping.errorf("ports without a listenAddress open on 127.0.0.1 only; set it to 0.0.0.0 to let other machines in, as kind does"))
				return
			}
		}
	}
}
