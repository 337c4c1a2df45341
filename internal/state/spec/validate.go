package spec

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Limits of a cluster.
const (
	MaxWorkers    = 250
	MaxNameLength = 40
	// maxListed bounds the published ports, and each of a node's lists.
	maxListed = 1000
)

// ValidateName checks a cluster's name, which becomes part of paths and unit names.
func ValidateName(name string) error {
	if len(name) > MaxNameLength || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%q cannot name a cluster: use up to %d lower-case letters, digits, hyphens and dots, with a letter or digit at each end",
			name, MaxNameLength)
	}
	return nil
}

// ValidateWorkers checks a cluster's number of workers.
func ValidateWorkers(count int) error {
	if count < 0 || count > MaxWorkers {
		return fmt.Errorf("a cluster has 0 to %d workers, not %d", MaxWorkers, count)
	}
	return nil
}

// Validate checks what a user asked for. Addresses, ranges, the domain and
// the API port may still be zero.
func (c *Cluster) Validate() error {
	return errors.Join(
		ValidateName(c.Name),
		c.validateNodes(),
		c.Network.validateFor(len(c.Nodes)),
		c.API.validate(),
		c.validatePorts(),
		each(c.Registries, Registry.Validate),
		each(c.Disabled, func(addon Addon) error { _, err := ParseAddon(string(addon)); return err }),
		c.Kubernetes.validate(),
		c.validateOptions(),
		c.Software().Validate(),
		each(c.LendLogins, func(host string) error { return Registry{Host: host}.Validate() }),
	)
}

// storable reports whether text comes back unchanged from JSON, and can be given to a system call.
func storable(text string) bool { return utf8.ValidString(text) && !strings.ContainsRune(text, 0) }

// each returns the first failure, since the rest tend to repeat it.
func each[T any](items []T, check func(T) error) error {
	for _, item := range items {
		if err := check(item); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) validateOptions() error {
	if c.Autostart && c.RemoveOnStop {
		return errors.New("--autostart and --rm exclude each other: the cluster would be gone after the first shutdown")
	}
	return nil
}

func (c *Cluster) validateNodes() error {
	if err := c.NodeDefaults.Validate(); err != nil {
		return err
	}
	names := map[string]bool{}
	roles := map[Role]int{}
	for _, node := range c.Nodes {
		if len(validation.IsDNS1123Subdomain(node.Name)) > 0 || len(node.Name) > validation.LabelValueMaxLength || names[node.Name] {
			return fmt.Errorf("node name %q is invalid or used twice", node.Name)
		}
		names[node.Name] = true
		roles[node.Role]++
		if err := cmp.Or(node.Validate(), node.Software.Validate(), validateBidirectional(c.Effective(node).Mounts)); err != nil {
			return fmt.Errorf("node %s: %w", node.Name, err)
		}
	}
	if roles[ControlPlane]+roles[Worker] != len(c.Nodes) || !c.Replicated && roles[ControlPlane] != 1 {
		return errors.New("a cluster has one control plane unless it is replicated, and all other nodes are workers")
	}
	return errors.Join(ValidateWorkers(roles[Worker]), c.validateReplication())
}

// validateReplication allows for a description whose machines are not known.
func (c *Cluster) validateReplication() error {
	if !c.Replicated {
		return nil
	}
	own := []string{"--data-dir", "--wal-dir", "--name", "--listen-client-urls", "--listen-peer-urls", "--force-new-cluster"}
	return errors.Join(ValidateControlPlanes(max(1, len(c.ControlPlanes()))), each(c.Kubernetes.EtcdArgs, func(arg string) error {
		if flag, _, _ := strings.Cut(arg, "="); slices.Contains(own, flag) || strings.HasPrefix(flag, "--initial-cluster") || flag == "--initial-advertise-peer-urls" {
			return fmt.Errorf("with several control planes, raftup has to choose etcd's %s itself: leave that argument out", flag)
		}
		return nil
	}))
}

func (a API) validate() error {
	return each(a.ExtraNames, func(name string) error {
		_, err := netip.ParseAddr(name)
		if err != nil && len(validation.IsDNS1123Subdomain(strings.TrimPrefix(strings.ToLower(name), "*."))) > 0 {
			return fmt.Errorf("the API server's extra name %q is neither a DNS name nor an IP address", name)
		}
		return nil
	})
}

func (c *Cluster) validatePorts() error {
	if len(c.Ports) > maxListed || len(c.HostPorts) > maxListed {
		return fmt.Errorf("a cluster has at most %d published ports, and as many host ports", maxListed)
	}
	for i, port := range c.Ports {
		if err := validatePort(port); err != nil {
			return fmt.Errorf("port %d:%d: %w", port.HostPort, port.NodePort, err)
		}
		if port.Node != "" && !slices.ContainsFunc(c.Nodes, func(node Node) bool { return node.Name == port.Node }) {
			return fmt.Errorf("port %d leads to node %q, which the cluster does not have", port.HostPort, port.Node)
		}
		clashes := func(other Port) bool {
			return other.HostPort == port.HostPort && other.Protocol == port.Protocol && other.Address.Is4() == port.Address.Is4() &&
				(other.Address == port.Address || other.Address.IsUnspecified() || port.Address.IsUnspecified())
		}
		if slices.ContainsFunc(c.Ports[:i], clashes) {
			return fmt.Errorf("host port %d/%s is published twice: choose another for one of them", port.HostPort, port.Protocol)
		}
		if port.Protocol == TCP && port.HostPort == c.API.Port {
			return fmt.Errorf("host port %d is also the API server's: choose another for one of them", port.HostPort)
		}
		if port.Protocol == TCP && port.HostPort == c.RegistryPort {
			return fmt.Errorf("host port %d is also the registry's: choose another for one of them", port.HostPort)
		}
	}
	if c.RegistryPort != 0 && c.RegistryPort == c.API.Port {
		return fmt.Errorf("the registry's port %d is also the API server's: choose another for one of them", c.RegistryPort)
	}
	if slices.Contains(c.HostPorts, 0) {
		return errors.New("host port 0 cannot be opened: use a number from 1 to 65535")
	}
	return nil
}

func validatePort(port Port) error {
	switch {
	case port.Protocol != TCP && port.Protocol != UDP:
		return fmt.Errorf("the protocol is tcp or udp, not %q", port.Protocol)
	case port.HostPort == 0 || port.NodePort == 0:
		return errors.New("port numbers go from 1 to 65535")
	case !port.Address.IsValid() || port.Address.IsMulticast() || !storable(port.Address.Zone()):
		return errors.New("it needs one of the host's addresses to listen on")
	}
	return nil
}

// Validate checks a registry's name and mirrors.
func (r Registry) Validate() error {
	if parsed, err := url.Parse("//" + r.Host); err != nil || r.Host == "" || parsed.Host != r.Host {
		return fmt.Errorf("registry %q: write the host as image names do, such as docker.io or localhost:5001", r.Host)
	}
	return each(r.Mirrors, func(mirror string) error {
		parsed, err := url.Parse(mirror)
		if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
			return fmt.Errorf("registry %s: a mirror is an http:// or https:// URL", r.Host)
		} else if parsed.User != nil {
			return fmt.Errorf("registry %s: keep the password out of the mirror's URL, and use `docker login %s`", r.Host, parsed.Host)
		}
		return nil
	})
}

func (k Kubernetes) validate() error {
	for gate := range k.FeatureGates {
		if gate == "" || strings.ContainsFunc(gate, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			return fmt.Errorf("%q cannot be the name of a feature gate", gate)
		}
	}
	for api := range k.RuntimeConfig {
		if api == "" || strings.ContainsAny(api, ",= \t\n") {
			return fmt.Errorf("runtime config %q: name an API, such as api/beta or batch/v1", api)
		}
	}
	if _, err := k.Authorization(); err != nil {
		return err
	}
	return each(slices.Concat(k.EtcdArgs, k.APIServerArgs, k.ControllerManagerArgs, k.SchedulerArgs, k.ProxyArgs), ValidateArg)
}

// ValidateArg checks the form of a component's extra argument.
func ValidateArg(arg string) error {
	flag, _, _ := strings.Cut(arg, "=")
	name, found := strings.CutPrefix(flag, "--")
	if !found || name == "" || name[0] == '-' || strings.ContainsFunc(name, unicode.IsSpace) || !storable(arg) {
		return fmt.Errorf("argument %q: write --name=value", arg)
	}
	return nil
}
