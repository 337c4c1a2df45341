package enroll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"raftup.dev/raftup/internal/base/checkup"
	"raftup.dev/raftup/internal/base/rpc"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/protocol/machineapi"
	"raftup.dev/raftup/internal/state/spec"
)

// preflight finds out all that the machine's record needs, and whether it can be a node.
func (r *run) preflight(ctx context.Context, j *job) (err error) {
	j.say("connecting")
	if j.session, err = logIn(ctx, r.SSH, j.request.SSH); err != nil {
		return err
	}
	if j.executable, err = r.executables.of(j.session.architecture); err != nil {
		return err
	}
	if err := r.inTurn(func() error { return j.session.serveExactly(ctx, j.executable, j.say) }); err != nil {
		return err
	}
	j.say("checking the machine")
	before := r.cluster.Spec
	if j.facts, err = call(j.session, machineapi.Examine, machineapi.Inquiry{
		ClusterID: before.ID, Network: before.Network, Token: tunnel.MachineToken(before),
		HubToken: tunnel.HubToken(before), HubEndpoints: r.hubEndpoints(j.session.client), Firewall: r.firewallMode(j),
	}); err != nil {
		return err
	}
	skew, err := measureSkew(j.session)
	if err != nil {
		return err
	}
	nameProblem := r.identify(ctx, j)
	pathProblem := r.findPath(ctx, j)
	j.machine.Software = spec.Software{Release: j.executable.release, Build: before.KubernetesBuild}
	if !before.Detached {
		j.machine.HubEndpoint = j.facts.ToHub.To
	}
	folders, err := j.checkVolumeDirs(ctx)
	if err != nil {
		return err
	}
	j.Findings = append(slices.Concat(j.facts.Findings, folders),
		checkup.Judge("architecture", j.session.architecture, nil, ""),
		judgeSkew(skew),
		checkup.Judge("name", j.machine.Name, nameProblem, "give another with --node-name, or unenroll the node first, with --force if it is gone"),
		checkup.Judge("UDP", j.describePath(), pathProblem,
			fmt.Sprintf("let UDP reach port %d here or port %d there; name other addresses with --hub-address and --address", r.hubPort, spec.TunnelPort)),
	)
	if !j.facts.Systemd {
		j.Findings = append(j.Findings, checkup.Finding{Check: "systemd", Verdict: checkup.Warning,
			Detail: "there is none, so nothing starts the node after a reboot", Fix: "have `/opt/raftup/bin/raftup machine start` run at boot"})
	}
	// Settings that are right by themselves may clash with those that it keeps.
	return cmp.Or(checkup.Err(j.Findings), j.machine.ValidateSettings())
}

// firewallMode goes by the destination, since the machine's keys are not known yet.
func (r *run) firewallMode(j *job) spec.FirewallMode {
	for _, known := range r.cluster.Spec.Machines {
		if known.SSH.Destination == j.request.SSH.Destination {
			return cmp.Or(j.request.Firewall, known.Firewall)
		}
	}
	return j.request.Firewall
}

func measureSkew(s *session) (time.Duration, error) {
	asked := time.Now()
	there, err := call(s, machineapi.Clock, rpc.Nothing{})
	return there.Sub(asked.Add(time.Since(asked) / 2)), err
}

// judgeSkew is stricter than certificates are, since tokens and the order of events need the time too.
func judgeSkew(skew time.Duration) checkup.Finding {
	const warnAt, failAt = 5 * time.Second, 2 * time.Minute
	direction := "ahead of"
	if skew < 0 {
		direction = "behind"
	}
	finding := checkup.Finding{Check: "clock", Verdict: checkup.OK, Detail: fmt.Sprintf("%s %s this machine's", skew.Abs().Round(100*time.Millisecond), direction)}
	if skew.Abs() >= warnAt {
		finding.Verdict, finding.Fix = checkup.Warning, "set both clocks, as with `timedatectl set-ntp true`"
	}
	if skew.Abs() >= failAt {
		finding.Verdict = checkup.Failed
	}
	return finding
}

// identify decides which node the machine is: one that the cluster knows by its keys,
// a reinstalled one that takes its old name, or a new one.
func (r *run) identify(ctx context.Context, j *job) error {
	before := r.cluster.Spec
	for _, known := range before.Enrolled() {
		if known.TunnelKey == j.facts.Keys.Tunnel && known.PublicKey == j.facts.Keys.Node {
			j.machine, j.known = j.request.over(known), true
			if wanted := j.request.NodeName; wanted != "" && wanted != known.Name {
				return fmt.Errorf("it is enrolled as %s, and cannot be renamed", known.Name)
			}
			return nil
		}
	}
	name := cmp.Or(j.request.NodeName, strings.ToLower(j.facts.Hostname))
	j.machine = j.request.over(spec.Machine{Node: spec.Node{Name: name}})
	if err := spec.ValidateMachineName(name); err != nil {
		return err
	} else if _, err := before.Node(name); err == nil {
		return fmt.Errorf("a sandbox is named %s", name)
	}
	namesake := before.Machine(name)
	if namesake == nil {
		return nil
	}
	// One that is merely switched off must not lose its name to another.
	samePlace := namesake.SSH.Destination == j.request.SSH.Destination || namesake.LANAddress == j.lanAddress()
	if !namesake.Stopped && (!samePlace || r.cluster.CheckMachine(ctx, name) == nil) {
		return fmt.Errorf("%s and %s (%s) would both be the node %s", j.request.SSH.Destination, namesake.SSH.Destination, namesake.LANAddress, name)
	}
	j.machine, j.replaces = j.request.over(*namesake), true
	return nil
}

// lanAddress prefers the address that SSH came in at, since that one is known to lead somewhere.
func (j *job) lanAddress() netip.Addr {
	if j.request.Address.IsValid() {
		return j.request.Address
	}
	for _, candidate := range []netip.Addr{j.machine.LANAddress, j.session.server.Unmap(), j.facts.ToHub.SeenAs} {
		if j.subnetOf(candidate).IsValid() {
			return candidate
		}
	}
	if len(j.facts.Addresses) == 0 {
		return netip.Addr{}
	}
	return j.facts.Addresses[0].Addr()
}

// subnetOf is invalid for an address that is not the machine's own.
func (j *job) subnetOf(address netip.Addr) netip.Prefix {
	if i := slices.IndexFunc(j.facts.Addresses, func(own netip.Prefix) bool { return own.Addr() == address }); i >= 0 {
		return j.facts.Addresses[i].Masked()
	}
	return netip.Prefix{}
}

// findPath needs UDP to pass in one direction. WireGuard's answers then follow it back.
func (r *run) findPath(ctx context.Context, j *job) (err error) {
	address := j.lanAddress()
	if !address.IsValid() {
		return errors.New("it has no IPv4 address")
	}
	path := j.facts.ToHub
	if path.MTU == 0 {
		if path, err = r.probe(ctx, address); err != nil {
			return err
		} else if path.MTU == 0 {
			return fmt.Errorf("no packet of %d bytes passes between this machine and %s, in either direction", tunnel.SmallestPath, address)
		}
	}
	measured := tunnel.MTUFor(path.MTU)
	if !j.known || j.machine.LANAddress != address {
		j.machine.Site, j.machine.MTU = j.defaultSite(address), measured
	}
	j.machine.LANAddress, j.machine.Site, j.machine.MTU = address, cmp.Or(j.request.Site, j.machine.Site), min(j.machine.MTU, measured)
	if j.request.MTU != 0 {
		j.machine.MTU = tunnel.MTUFor(j.request.MTU)
	}
	return nil
}

// defaultSite is the subnet. Behind NAT it also holds the public address, since
// many networks have the same private subnet.
func (j *job) defaultSite(address netip.Addr) string {
	subnet, seenAs := j.subnetOf(address), j.facts.ToHub.SeenAs
	switch {
	case !subnet.IsValid():
		return ""
	case seenAs.IsValid() && !j.subnetOf(seenAs).IsValid():
		return fmt.Sprintf("%s behind %s", subnet, seenAs)
	}
	return subnet.String()
}

func (j *job) describePath() string {
	way := fmt.Sprintf("the hub reaches it at %s", j.machine.LANAddress)
	if j.facts.ToHub.MTU > 0 {
		way = fmt.Sprintf("it reaches the hub at %s", j.facts.ToHub.To)
	}
	return fmt.Sprintf("%s; the tunnel's MTU is %d", way, j.machine.MTU)
}

// hubEndpoints begins with the address that the machine saw SSH come from. Behind
// a jump host that is the jump host's, and behind NAT it works if the port is forwarded.
func (r *run) hubEndpoints(sshClient netip.Addr) []netip.AddrPort {
	if r.HubAddress.IsValid() {
		return []netip.AddrPort{netip.AddrPortFrom(r.HubAddress, r.hubPort)}
	}
	var endpoints []netip.AddrPort
	if r.cluster.Spec.Detached {
		for _, machine := range r.cluster.Spec.ControlPlaneMachines() {
			endpoints = append(endpoints, netip.AddrPortFrom(machine.LANAddress, r.hubPort))
		}
		return endpoints
	}
	if sshClient = sshClient.Unmap(); sshClient.Is4() && sshClient.IsGlobalUnicast() {
		endpoints = append(endpoints, netip.AddrPortFrom(sshClient, r.hubPort))
	}
	for _, own := range r.ownAddresses {
		if own.Addr() != sshClient {
			endpoints = append(endpoints, netip.AddrPortFrom(own.Addr(), r.hubPort))
		}
	}
	return endpoints
}
