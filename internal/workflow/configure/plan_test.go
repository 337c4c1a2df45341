package configure

import (
	"net/netip"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/config"
)

const (
	header   = "apiVersion: raftup.dev/v1\nkind: Cluster\n"
	creating = header + `
nodeDefaults: {labels: {zone: a}, kubeletArgs: [--v=1, --max-pods=50]}
nodes: {worker-1: {labels: {zone: b}, taints: ["db:NoSchedule"]}}
kubernetes: {apiServerArgs: [--v=1, --b=2], featureGates: {A: true}}
registries: {docker.io: {mirrors: ["http://a.test"]}}
`
	kindFile = "apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\nnodes:\n- {}\n" +
		"- {role: worker, image: 'kindest/node:v1.34.3', labels: {a: b}, extraPortMappings: [{containerPort: 80, listenAddress: 127.0.0.1}]}"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, text string, kindNames bool) *config.Request {
	t.Helper()
	if text == "" {
		return nil
	}
	request, err := config.Load(config.Flags{Config: "-", Stdin: strings.NewReader(text), DefaultName: "dev", KindNames: kindNames})
	must(t, err)
	return request
}

// created does what create does, and then adds a port, a mount, a worker and a machine.
func created(t *testing.T, text string) *spec.Cluster {
	t.Helper()
	c := &load(t, text, text == kindFile).Cluster
	c.KubernetesVersion, c.API.Port = "v1.34.3", 26443
	c.Network = spec.Network{
		Nodes: netip.MustParsePrefix("10.1.0.0/23"), Pods: netip.MustParsePrefix("10.2.0.0/16"), Services: netip.MustParsePrefix("10.3.0.0/20"), Domain: spec.DefaultDomain,
	}
	c.TaintControlPlane()
	c.Ports = append(c.Ports, spec.Port{Address: netip.MustParseAddr("127.0.0.1"), HostPort: 81, NodePort: 81, Protocol: spec.TCP})
	c.NodeDefaults.Mounts = []spec.Mount{{HostPath: "/a", NodePath: "/a"}}
	c.Nodes = append(c.Nodes, spec.Node{Name: c.WorkerName(2), Role: spec.Worker, NodeSettings: spec.NodeSettings{Labels: map[string]string{"late": "yes"}}})
	must(t, c.AssignAddresses())
	c.Machines = []spec.Machine{{Node: spec.Node{Name: "gpu", Role: spec.Worker}, SSH: spec.SSH{Destination: "me@gpu"}, VolumeDirs: []string{"/data"}}}
	return c
}

func TestTheCreatingFileChangesNothing(t *testing.T) {
	for text, again := range map[string]string{
		creating: strings.Replace(creating, "--v=1, --b=2", "--b=2, --v=1", 1) + "machines: {gpu: {volumeDirs: [/data]}}",
		kindFile: kindFile,
	} {
		c := created(t, text)
		p, err := NewPlan(c, load(t, again, false), Flags{})
		must(t, err)
		if len(p.Difference)+len(p.Warnings)+len(p.AtNextStart) > 0 || !spec.Alike(c, p.wanted) || !spec.Alike(c.Machines, p.wanted.Machines) {
			t.Errorf("%s\ngot %+v", again, p)
		}
	}
}

func args(flag string, edits ...string) Flags { return Flags{Args: map[string][]string{flag: edits}} }

func on(node string, f NodeFlags) Flags { return Flags{Nodes: []string{node}, Node: f} }

func TestDifference(t *testing.T) {
	for _, test := range []struct {
		file  string
		flags Flags
		want  string
	}{
		{flags: args("apiserver-arg", "--v=1", "absent-")},
		{flags: args("apiserver-arg", "v-", "b=3", "b=4", "audit-log-path=-"), want: "kube-apiserver: - --b=2 - --v=1 + --audit-log-path=- + --b=3 --b=4"},
		{flags: Flags{FeatureGates: []string{"A-", "B=false"}, LendLogins: []string{"a.test"}}, want: "cluster: - feature gate A=true + feature gate B=false + lend login for a.test"},
		{flags: Flags{Mirrors: []string{"docker.io-"}, PlainHTTP: []string{"b:5000"}}, want: "cluster: - registry docker.io: mirrors http://a.test + registry b:5000: plain HTTP"},
		{
			flags: Flags{Node: NodeFlags{Labels: []string{"zone=c"}}},
			want:  "every sandbox: - label zone=a + label zone=c sandbox worker-1: - label zone=b machine gpu: + label zone=c",
		},
		{flags: Flags{Node: NodeFlags{Taints: []string{"db-"}}}, want: "sandbox worker-1: - taint db:NoSchedule"},
		{flags: on("worker-1", NodeFlags{Taints: []string{"db=x:NoSchedule"}}), want: "sandbox worker-1: - taint db:NoSchedule + taint db=x:NoSchedule"},
		{flags: on("gpu", NodeFlags{CPUs: "2", VolumeDirs: []string{"/more/"}}), want: "machine gpu: + cpus 2 + volume folder /more"},
		{file: creating + "scheduleOnControlPlane: true", want: "sandbox control-plane: - taint node-role.kubernetes.io/control-plane:NoSchedule"},
		{
			file: creating + "machines: {new: {pool: a}}", flags: on("new", NodeFlags{Memory: "1g"}),
			want: "machine new, to be enrolled: + ssh new + pool a + memory 1Gi machine gpu, to be unenrolled: - ssh me@gpu - volume folder /data",
		},
	} {
		c := created(t, creating)
		p, err := NewPlan(c, load(t, test.file, false), test.flags)
		must(t, err)
		if got := strings.Join(strings.Fields(p.Difference.String()), " "); got != test.want {
			t.Errorf("got  %s\nwant %s", got, test.want)
		}
		if fresh := created(t, creating); !spec.Alike(c, fresh) || !spec.Alike(c.Machines, fresh.Machines) {
			t.Errorf("%s: the plan changed the cluster's own description", test.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, test := range map[string]struct {
		file  string
		flags Flags
	}{
		"pod range cannot change":                    {file: creating + "network: {pods: 10.9.0.0/16}"},
		"DNS domain cannot change":                   {file: creating + "network: {domain: a.test}"},
		"network plugin cannot change":               {file: creating + "network: {cni: none}"},
		"`raftup upgrade --kubernetes-version 1.35`": {file: header + "kubernetes: {version: 1.35}"},
		"`raftup upgrade --kubernetes-from /k`":      {file: header + "kubernetes: {from: /k}"},
		"cannot drop the volume folder /data":        {file: creating + "machines: {gpu: {}}"},
		"cannot become other in one step":            {file: creating + "machines: {other: {ssh: {destination: gpu}}}"},
		"--data-dir of etcd":                         {flags: args("etcd-arg", "data-dir=/a")},
		"--etcd-prefix of the API server":            {flags: args("apiserver-arg", "etcd_prefix=/a")},
		"--proxy-arg: \"-\": write NAME=VALUE":       {flags: args("proxy-arg", "-")},
		"no room for --max-pods=200":                 {flags: on("gpu", NodeFlags{KubeletArgs: []string{"max-pods=200"}})},
		"as every sandbox does":                      {flags: on("worker-2", NodeFlags{Labels: []string{"zone-"}})},
		"is a sandbox":                               {flags: on("worker-1", NodeFlags{Pool: "a"})},
		"has no node":                                {flags: on("absent", NodeFlags{CPUs: "1"})},
		"--node is for flags":                        {flags: on("gpu", NodeFlags{})},
	} {
		if _, err := NewPlan(created(t, creating), load(t, test.file, false), test.flags); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestWhatIsNotDoneNowIsSaid(t *testing.T) {
	file := load(t, header+"workers: 3\nports: ['8080:80']\nhostPorts: [5432]\nmonitor: true\nnodes: {worker-1: {cpus: 1, mounts: ['/:/host:ro']}}", false)
	p, err := NewPlan(created(t, creating), file, Flags{})
	must(t, err)
	said := strings.Join(append(p.Warnings, p.AtNextStart...), "\n")
	for _, want := range []string{
		"worker-3: `raftup node add`", "`raftup port add --node control-plane 127.0.0.1:8080:80/tcp`", "--host-port 5432",
		"`raftup mount add --node worker-1 /:/host:ro`", "setting for monitor", "`raftup node stop worker-1`",
	} {
		if !strings.Contains(said, want) {
			t.Errorf("want %s in\n%s", want, said)
		}
	}
}
