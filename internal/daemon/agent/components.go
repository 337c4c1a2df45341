package agent

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/daemon/database"
	"raftup.dev/raftup/internal/daemon/podstop"
	imagenode "raftup.dev/raftup/internal/image/node"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/linux/machine"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// program is one of a node's components.
type program struct {
	name     string
	describe func(component.Node) (component.Program, error)
	// needs are waited for. It would cope with an early start, but with backoffs that cost seconds.
	needs []service.Condition
	ask   probe
}

// programs lists the node's components, each after those that it depends on.
func (a *agent) programs() (programs []program) {
	own, loopback := a.node.Address, netip.AddrFrom4([4]byte{127, 0, 0, 1})
	onHost := func(describe func(component.Node, machine.Facts) (component.Program, error)) func(component.Node) (component.Program, error) {
		return func(node component.Node) (component.Program, error) { return describe(node, a.host) }
	}
	if a.node.Role == spec.ControlPlane {
		var etcdNeeds, serverNeeds []service.Condition
		schedulerNeeds := a.apiWasReady()
		if a.node.Replicated {
			schedulerNeeds = a.ownAPIReady()
			etcdNeeds, serverNeeds = []service.Condition{holds(identity.EtcdPurposes)}, []service.Condition{holds(identity.ControlPlanePurposes), a.hasBuild}
		}
		programs = []program{
			{nodefs.Etcd, component.Node.Etcd, etcdNeeds, grpcProbe(nodefs.EtcdSocket)},
			// It makes an RSA key before it calls etcd, which listens by then.
			{nodefs.APIServer, component.Node.APIServer, serverNeeds, httpProbe("https", own, nodefs.APIPort)},
			{nodefs.ControllerManager, component.Node.ControllerManager, []service.Condition{a.hasBuild, a.ownAPIReady()}, httpProbe("https", loopback, 10257)},
			{nodefs.Scheduler, component.Node.Scheduler, []service.Condition{a.hasBuild, schedulerNeeds}, httpProbe("https", loopback, 10259)},
		}
	}
	programs = append(programs,
		program{nodefs.Containerd, onHost(component.Node.Containerd), nil, grpcProbe(nodefs.ContainerdSocket)},
		program{nodefs.Kubelet, onHost(component.Node.Kubelet),
			[]service.Condition{a.hasBuild, a.checkedImages, socketAnswers(nodefs.ContainerdSocket), a.apiHoldsRequests()}, httpProbe("http", loopback, 10248)})
	if !a.node.NoProxy {
		programs = append(programs, program{nodefs.Proxy, onHost(component.Node.Proxy),
			[]service.Condition{programRuns(nodefs.Kubelet), a.apiWasReady(), a.registered()}, httpProbe("http", own, nodefs.ProxyHealthPort)})
	}
	return programs
}

// components keeps each running, and kills one that is frozen.
func (a *agent) components() (services []service.Service) {
	for _, p := range a.programs() {
		record := nodefs.Self.Program(p.name)
		watch := &watchdog{program: record, ask: p.ask, excused: podstop.UnderWay}
		services = append(services, service.Every(probeInterval, "watchdog of "+p.name, watch.look),
			service.Service{Name: p.name, Run: service.After(func(ctx context.Context) error {
				record.Supervise(ctx, func() (*exec.Cmd, error) { return a.start(ctx, p) })
				return nil
			}, p.needs...)})
	}
	return services
}

func (a *agent) start(ctx context.Context, p program) (*exec.Cmd, error) {
	described, err := p.describe(a.node)
	if err != nil {
		return nil, err
	}
	stamp, err := a.stamp(p)
	if err != nil {
		return nil, err
	}
	var variables []string
	switch p.name {
	case nodefs.Proxy:
		variables, err = a.proxyVariables()
	case nodefs.Etcd:
		if described.Args, err = a.etcdArgs(ctx, described.Args); err != nil {
			return nil, err
		}
	case nodefs.APIServer:
		// It gives up on an etcd that is a learner or has no quorum, and would then be started ever more slowly.
		if a.node.Replicated {
			err = service.Await(ctx, database.Votes)
		}
	case nodefs.Containerd:
		service.Wake(a.containerdStarts)
		err = imagenode.WriteHosts(a.imageConfig())
	}
	if err := errors.Join(err, writeFiles(append(described.Files, component.File{Path: stampFile(p.name), Content: []byte(stamp)}))); err != nil {
		return nil, err
	}
	command := a.node.Command(described)
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(cmd.Environ(), variables...)
	return cmd, nodefs.Self.Program(p.name).Start(cmd)
}

// proxyVariables shows a sandbox's first kube-proxy no program but nft. It would run iptables some 30 times, and
// have the host load IPVS, only to look for what an earlier one has left in a network namespace that is new.
func (a *agent) proxyVariables() ([]string, error) {
	const dir = nodefs.RunDir + "/proxy-path"
	if a.node.Kind != nodeconfig.Sandbox || len(a.node.Kubernetes.ProxyArgs) > 0 {
		return nil, nil
	} else if _, err := os.Stat(stampFile(nodefs.Proxy)); err == nil {
		return nil, nil
	}
	nft, err := exec.LookPath("nft")
	if err != nil {
		return nil, err
	}
	return []string{"PATH=" + dir}, errors.Join(os.MkdirAll(dir, 0o700), disk.Link(nft, dir+"/nft"))
}

// stampFile holds the stamp with which a program was last started.
func stampFile(name string) string { return nodefs.RunDir + "/" + name + ".stamp" }

// stamp leaves out the taints, which a kubelet reads only when it first registers.
func (a *agent) stamp(p program) (string, error) {
	node := a.node
	node.Taints = nil
	described, err := p.describe(node)
	return node.Stamp(described), err
}

// endStrays works on the containerd that the agent finds, and on each that it starts.
func (a *agent) endStrays(ctx context.Context) error {
	answers := socketAnswers(nodefs.ContainerdSocket)
	for service.Await(ctx, func(ctx context.Context) bool { return answers(ctx) && podstop.EndStrays(ctx) == nil }) == nil {
		select {
		case <-a.containerdStarts:
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

func writeFiles(files []component.File) error {
	for _, file := range files {
		if err := os.MkdirAll(filepath.Dir(file.Path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(file.Path, file.Content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
