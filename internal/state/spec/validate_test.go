package spec

import (
	"net/netip"
	"strings"
	"testing"
)

func TestValidateName(t *testing.T) {
	for _, name := range []string{"a", "dev", "k8s-1.37", strings.Repeat("a", 40)} {
		if err := ValidateName(name); err != nil {
			t.Error(err)
		}
	}
	for _, name := range []string{"", ".", "..", "a/b", "Dev", "-a", "a-", "a_b", "a b", "a\n", "é", strings.Repeat("a", 41)} {
		if ValidateName(name) == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}

func requestWithWorkers(count int) *Cluster {
	c := &Cluster{Name: "dev", Nodes: []Node{{Name: "control-plane", Role: ControlPlane}}}
	for n := range count {
		c.Nodes = append(c.Nodes, Node{Name: WorkerName(n + 1), Role: Worker})
	}
	return c
}

func TestValidate(t *testing.T) {
	prefix := netip.MustParsePrefix
	port := func(text string) Port { port, _ := ParsePort(text); return port }
	valid := requestWithWorkers(3)
	valid.Network = Network{Nodes: prefix("10.0.0.0/23"), Pods: prefix("10.0.2.0/23"), Services: prefix("10.0.4.0/28")}
	valid.Ports = []Port{port("53:53"), port("53:53/udp"), port("127.0.0.2:53:54"), port("[::]:53:53")}
	for _, c := range []*Cluster{requestWithWorkers(0), requestWithWorkers(MaxWorkers), valid} {
		if err := c.Validate(); err != nil {
			t.Error(err)
		}
	}
	for want, change := range map[string]func(*Cluster){
		"0 to 250 workers":  func(c *Cluster) { *c = *requestWithWorkers(251) },
		"one control plane": func(c *Cluster) { c.Nodes[1].Role = ControlPlane },
		"used twice":        func(c *Cluster) { c.Nodes[1].Name = "worker-2" },
		"use a /22 or":      func(c *Cluster) { c.Network.Pods = prefix("10.0.0.0/23") },
		"use a /23 or":      func(c *Cluster) { c.Network.Nodes = prefix("10.0.0.0/24") },
		"overlaps the pod":  func(c *Cluster) { c.Network.Pods, c.Network.Services = prefix("10.0.0.0/8"), prefix("10.96.0.0/16") },
		"cannot be routed":  func(c *Cluster) { c.Network.Services = prefix("127.1.0.0/16") },
		"IPv6":              func(c *Cluster) { c.Network.Pods = prefix("fd00::/16") },
		"domain":            func(c *Cluster) { c.Network.Domain = "a {" },
		"search domain":     func(c *Cluster) { c.Network.DNSSearch = []string{"a\nnameserver b"} },
		"published twice":   func(c *Cluster) { c.Ports = []Port{port("80:80"), port("0.0.0.0:80:81")} },
		"also the API":      func(c *Cluster) { c.Ports, c.API.Port = []Port{port("6443:80")}, 6443 },
		"does not have":     func(c *Cluster) { c.Ports = []Port{port("80:80")}; c.Ports[0].Node = "worker-9" },
		"no add-on":         func(c *Cluster) { c.Disabled = []Addon{"traefik"} },
		"--name=value":      func(c *Cluster) { c.Kubernetes.APIServerArgs = []string{"--v 2"} },
		"needs a value":     func(c *Cluster) { c.Kubernetes.APIServerArgs = []string{"--authorization-mode"} },
		"both or neither":   func(c *Cluster) { c.Kubernetes.APIServerArgs = []string{"--authorization-mode=RBAC,Webhook"} },
		"feature gate":      func(c *Cluster) { c.Kubernetes.FeatureGates = map[string]bool{"A=true,B": true} },
		"worker-1: label":   func(c *Cluster) { c.Nodes[1].Labels = map[string]string{"a": "b c"} },
		"two mounts": func(c *Cluster) {
			c.NodeDefaults.Mounts = []Mount{{HostPath: "/a", NodePath: "/x"}, {HostPath: "/b", NodePath: "/x"}}
		},
		"as image names do":  func(c *Cluster) { c.Registries = []Registry{{Host: "https://docker.io"}} },
		"keep the password":  func(c *Cluster) { c.Registries = []Registry{{Host: "a.io", Mirrors: []string{"https://u:p@b.io"}}} },
		"exclude each other": func(c *Cluster) { c.Autostart, c.RemoveOnStop = true, true },
	} {
		c := requestWithWorkers(4)
		change(c)
		if err := c.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestBidirectionalMountsStayClearOfTheNodesOwn(t *testing.T) {
	for path, refused := range map[string]bool{"/sys/fs": true, "/sys/fs/cgroup": true, "/sys/fs/cgroup/memory": true, "/mnt": true, "/sys/fs/bpf": false, "/mnt/a/b": false} {
		if err := validateBidirectional([]Mount{{NodePath: path, Bidirectional: true}, {NodePath: "/mnt/a"}}); (err != nil) != refused {
			t.Errorf("%s gives %v", path, err)
		}
	}
}
