package config

import (
	"errors"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"raftup.dev/raftup/internal/base/yamltree"
	"raftup.dev/raftup/internal/state/spec"
)

// handlers says how each key of a patch is honoured. A key is a path of
// mappings, joined by dots.
type handlers map[string]func(value) error

func ignore(value) error { return nil }

// apply runs the handlers on a patch, and warns of every part that has none.
func (r *Request) apply(v value, prefix string, known handlers) error {
	for _, child := range v.children {
		key := prefix + child.key
		var below []string
		for candidate := range known {
			if rest, found := strings.CutPrefix(candidate, prefix); found {
				next, _, _ := strings.Cut(rest, ".")
				below = append(below, next)
			}
		}
		slices.Sort(below)
		var err error
		if handle, found := known[key]; found {
			err = handle(child)
		} else if best, near := nearest(child.key, below); best == child.key && child.kind == yaml.MappingNode {
			err = r.apply(child, key+".", known)
		} else if near && best != child.key {
			r.warn(child.errorf("ignored: raftup has no such setting; did you mean %q?", best))
		} else if !child.isEmpty() {
			r.warn(child.errorf("ignored: raftup has no such setting"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readKubeadmPatches reads the patches of one node, or of the cluster if node is nil.
func (r *Request) readKubeadmPatches(place value, node *spec.Node) error {
	var patches []value
	for _, text := range place.get("kubeadmConfigPatches").children {
		documents, err := r.parseDocuments(text, []byte(text.text))
		if err != nil {
			return err
		}
		patches = append(patches, documents...)
	}
	for _, entry := range place.get("kubeadmConfigPatchesJSON6902").children {
		documents, err := r.fromJSONPatch(entry)
		if err != nil {
			return err
		}
		patches = append(patches, documents...)
	}
	for _, patch := range patches {
		if err := r.readKubeadmPatch(patch, node); err != nil {
			return err
		}
	}
	return nil
}

// fromJSONPatch rewrites each operation that sets a value as a merge patch.
func (r *Request) fromJSONPatch(entry value) ([]value, error) {
	text := entry.get("patch")
	documents, err := r.parseDocuments(text, []byte(text.text))
	if err != nil {
		return nil, err
	} else if len(documents) != 1 || documents[0].kind != yaml.SequenceNode {
		return nil, text.errorf("expected a list of operations")
	}
	var patches []value
	for _, operation := range documents[0].children {
		op, pointer := operation.get("op").text, operation.get("path").text
		steps := strings.Split(pointer, "/")[1:]
		if op != "add" && op != "replace" || len(steps) == 0 || len(steps) > yamltree.MaxDepth {
			r.warn(operation.errorf("ignored: raftup cannot %q %q", op, pointer))
			continue
		}
		patch := operation.get("value")
		for _, step := range slices.Backward(steps) {
			parent := operation
			if strings.Trim(step, "-0123456789") == "" {
				parent.kind = yaml.SequenceNode
			} else {
				patch.key = strings.NewReplacer("~1", "/", "~0", "~").Replace(step)
			}
			parent.children = []value{patch}
			patch = parent
		}
		patch.children = append(patch.children, entry.get("kind"))
		patches = append(patches, patch)
	}
	return patches, nil
}

func (r *Request) readKubeadmPatch(patch value, node *spec.Node) error {
	run := func(known handlers) error {
		known["kind"], known["apiVersion"], known["metadata"] = ignore, ignore, ignore
		return r.apply(patch, "", known)
	}
	// kind runs kubeadm init on the first control plane, and kubeadm join on all other nodes.
	joins := node != nil && node != &r.Cluster.Nodes[0]
	switch kind := patch.get("kind").text; {
	case kind == "ClusterConfiguration" && !joins:
		return errors.Join(run(r.clusterHandlers()), r.followVolumes(patch))
	case kind == "InitConfiguration" && !joins:
		return run(r.registrationHandlers(&r.Cluster.Nodes[0]))
	case kind == "JoinConfiguration" && node == nil:
		return run(r.registrationHandlers(append(r.Cluster.WithRole(spec.ControlPlane)[1:], r.Cluster.WithRole(spec.Worker)...)...))
	case kind == "JoinConfiguration" && joins:
		return run(r.registrationHandlers(node))
	case kind == "KubeletConfiguration" && joins:
		return run(kubeletHandlers(&node.KubeletArgs))
	case kind == "KubeletConfiguration":
		// kubeadm hands the control plane's kubelet settings to every node.
		return run(kubeletHandlers(&r.Cluster.NodeDefaults.KubeletArgs))
	case kind == "KubeProxyConfiguration" && !joins:
		return run(proxyHandlers(&r.Cluster.Kubernetes.ProxyArgs))
	case node != nil && kind != "":
		r.warn(patch.errorf("ignored: a patch of kind %q does nothing on %s", kind, node.Name))
	default:
		r.warn(patch.errorf("ignored: raftup knows no patch of kind %q", kind))
	}
	return nil
}

func (r *Request) clusterHandlers() handlers {
	c, k := &r.Cluster, &r.Cluster.Kubernetes
	return handlers{
		"apiServer.extraArgs":         argsInto(&k.APIServerArgs),
		"controllerManager.extraArgs": argsInto(&k.ControllerManagerArgs),
		"scheduler.extraArgs":         argsInto(&k.SchedulerArgs),
		"etcd.local.extraArgs":        argsInto(&k.EtcdArgs),
		// followVolumes handles these, once the arguments are known.
		"apiServer.extraVolumes":         ignore,
		"controllerManager.extraVolumes": ignore,
		"scheduler.extraVolumes":         ignore,
		"apiServer.certSANs": func(v value) error {
			names, err := decode[[]string](v)
			c.API.ExtraNames = append(c.API.ExtraNames, names...)
			return err
		},
		"networking.dnsDomain": func(v value) (err error) {
			c.Network.Domain, err = decode[string](v)
			return err
		},
		"networking.podSubnet":     func(v value) error { return parseInto(&c.Network.Pods, v, spec.ParseRange) },
		"networking.serviceSubnet": func(v value) error { return parseInto(&c.Network.Services, v, spec.ParseRange) },
		"proxy.disabled":           r.disableIf(spec.KubeProxy),
		"dns.disabled":             r.disableIf(spec.CoreDNS),
	}
}

func (r *Request) disableIf(addon spec.Addon) func(value) error {
	return func(v value) error {
		disabled, err := decode[bool](v)
		if disabled {
			r.Cluster.Disabled = append(r.Cluster.Disabled, addon)
		}
		return err
	}
}

// followVolumes points arguments at the node's side of each extra volume.
// raftup's components are no pods, and see the node's files directly.
func (r *Request) followVolumes(patch value) error {
	k := &r.Cluster.Kubernetes
	components := map[string][]string{"apiServer": k.APIServerArgs, "controllerManager": k.ControllerManagerArgs, "scheduler": k.SchedulerArgs}
	for component, args := range components {
		for _, volume := range patch.get(component, "extraVolumes").children {
			inPod, onNode := volume.get("mountPath").text, volume.get("hostPath").text
			if !path.IsAbs(inPod) || !path.IsAbs(onNode) {
				return volume.errorf("a volume needs an absolute hostPath and mountPath")
			}
			for i, arg := range args {
				name, setting, _ := strings.Cut(arg, "=")
				if rest, found := strings.CutPrefix(setting+"/", path.Clean(inPod)+"/"); found {
					args[i] = name + "=" + path.Join(onNode, rest)
				}
			}
		}
	}
	return nil
}
