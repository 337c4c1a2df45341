package config

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/state/spec"
)

const controlPlaneTaint = "node-role.kubernetes.io/control-plane"

// registrationHandlers honours an InitConfiguration or JoinConfiguration on those nodes.
func (r *Request) registrationHandlers(nodes ...*spec.Node) handlers {
	onEach := func(handle func(value, *spec.Node) error) func(value) error {
		return func(v value) error {
			for _, node := range nodes {
				if err := handle(v, node); err != nil {
					return err
				}
			}
			return nil
		}
	}
	return handlers{
		"nodeRegistration.kubeletExtraArgs": onEach(readKubeletArgs),
		"nodeRegistration.taints":           onEach(r.readTaints),
		"skipPhases":                        r.readSkipPhases,
	}
}

func (r *Request) readSkipPhases(v value) error {
	for _, phase := range v.children {
		switch phase.text {
		case "addon/kube-proxy":
			r.Cluster.Disabled = append(r.Cluster.Disabled, spec.KubeProxy)
		case "addon/coredns":
			r.Cluster.Disabled = append(r.Cluster.Disabled, spec.CoreDNS)
		default:
			r.warn(phase.errorf("ignored: raftup has no phase %q", phase.text))
		}
	}
	return nil
}

func readKubeletArgs(v value, node *spec.Node) error {
	var args []string
	if err := argsInto(&args)(v); err != nil {
		return err
	}
	for _, arg := range args {
		name, setting, _ := strings.Cut(arg, "=")
		items := strings.FieldsFunc(setting, func(r rune) bool { return r == ',' || r == ' ' })
		switch name {
		case "--node-labels":
			for _, label := range items {
				if err := addLabel(&node.NodeSettings, label); err != nil {
					return v.errorf("%w", err)
				}
			}
		case "--register-with-taints":
			taints, err := parseAll(name, items, spec.ParseTaint)
			if err != nil {
				return v.errorf("%w", err)
			}
			node.Taints = append(node.Taints, taints...)
		default:
			node.KubeletArgs = append(node.KubeletArgs, arg)
		}
	}
	return nil
}

// readTaints follows kubeadm, where a list replaces the control plane's usual taint.
func (r *Request) readTaints(v value, node *spec.Node) error {
	taints, err := decode[[]struct {
		Key    string             `json:"key"`
		Value  string             `json:"value"`
		Effect corev1.TaintEffect `json:"effect"`
	}](v)
	if err != nil || v.isEmpty() {
		return err
	}
	keepsUsual := false
	for _, t := range taints {
		if node.Role == spec.ControlPlane && t.Key == controlPlaneTaint && t.Effect == corev1.TaintEffectNoSchedule {
			keepsUsual = true
			continue
		}
		taint := corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect}
		node.Taints = append(slices.DeleteFunc(node.Taints, func(old corev1.Taint) bool { return old.MatchTaint(&taint) }), taint)
	}
	if node.Role == spec.ControlPlane {
		r.ScheduleOnControlPlane = !keepsUsual
	}
	return nil
}

// argsInto reads extra arguments: a mapping up to kubeadm's v1beta3, and a list since.
func argsInto(args *[]string) func(value) error {
	return func(v value) error {
		type argument struct {
			Name  string `json:"name"`
			Value string `json:"value"`
		}
		var list []argument
		var err error
		if v.kind == yaml.MappingNode {
			_, err = decode[map[string]string](v)
			list = convert(v.children, func(child value) argument { return argument{child.key, child.text} })
		} else {
			list, err = decode[[]argument](v)
		}
		if err != nil {
			return err
		}
		for _, item := range list {
			arg := "--" + item.Name + "=" + item.Value
			if err := spec.ValidateArg(arg); err != nil {
				return v.errorf("%q is not the name of an argument: leave out dashes in front", item.Name)
			}
			*args = append(*args, arg)
		}
		return nil
	}
}

// kubeletHandlers covers the KubeletConfiguration fields that also exist as flags.
func kubeletHandlers(args *[]string) handlers {
	known := flagHandlers(args, map[string]string{
		"allowedUnsafeSysctls":        "allowed-unsafe-sysctls",
		"containerLogMaxFiles":        "container-log-max-files",
		"containerLogMaxSize":         "container-log-max-size",
		"cpuManagerPolicy":            "cpu-manager-policy",
		"evictionHard":                "eviction-hard",
		"featureGates":                "feature-gates",
		"imageGCHighThresholdPercent": "image-gc-high-threshold",
		"imageGCLowThresholdPercent":  "image-gc-low-threshold",
		"kubeReserved":                "kube-reserved",
		"logging.verbosity":           "v",
		"maxPods":                     "max-pods",
		"nodeStatusUpdateFrequency":   "node-status-update-frequency",
		"podPidsLimit":                "pod-max-pids",
		"registryBurst":               "registry-burst",
		"registryPullQPS":             "registry-qps",
		"reservedSystemCPUs":          "reserved-cpus",
		"seccompDefault":              "seccomp-default",
		"serializeImagePulls":         "serialize-image-pulls",
		"syncFrequency":               "sync-frequency",
		"systemReserved":              "system-reserved",
		"topologyManagerPolicy":       "topology-manager-policy",
	})
	// People set this to get serving certificates from the cluster's CA, which kubelets here always have.
	known["serverTLSBootstrap"] = ignore
	return known
}

func proxyHandlers(args *[]string) handlers {
	return flagHandlers(args, map[string]string{
		"metricsBindAddress": "metrics-bind-address",
		"nodePortAddresses":  "nodeport-addresses",
	})
}

// flagHandlers turns fields of a component's configuration into the flags that they map to.
func flagHandlers(args *[]string, flags map[string]string) handlers {
	known := handlers{}
	for field, flag := range flags {
		known[field] = func(v value) error {
			if v.isEmpty() {
				return nil
			}
			separator := "="
			if flag == "eviction-hard" {
				separator = "<"
			}
			items := convert(v.children, func(child value) string {
				return strings.TrimPrefix(child.key+separator+child.text, separator)
			})
			*args = append(*args, "--"+flag+"="+v.text+strings.Join(items, ","))
			return nil
		}
	}
	return known
}
