package target

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"

	"raftup.dev/raftup/internal/auth/pki"
	"raftup.dev/raftup/internal/base/checkup"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/linux/systemd"
	"raftup.dev/raftup/internal/network/firewall"
	"raftup.dev/raftup/internal/network/ranges"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/protocol/machineapi"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

const self = "/proc/self/exe"

func (s *session) examine(ctx context.Context, inquiry machineapi.Inquiry) (facts machineapi.Facts, err error) {
	facts = machineapi.Facts{Systemd: systemd.Running(), Findings: s.examineSystem()}
	if facts.Hostname, err = os.Hostname(); err != nil {
		return facts, err
	}
	if facts.Addresses, err = tunnel.LocalAddresses(); err != nil {
		return facts, err
	}
	if facts.Keys, err = existingKeys(); err != nil {
		return facts, err
	}
	switch record, err := loadRecord(); {
	case errors.Is(err, fs.ErrNotExist):
		facts.Findings = append(facts.Findings, checkKubelet(), checkRanges(inquiry.Network))
	case err != nil:
		return facts, err
	case record.ClusterID == inquiry.ClusterID:
		facts.Installed = true
	default:
		facts.Findings = append(facts.Findings, checkup.Judge("other cluster", "",
			fmt.Errorf("it is a node of another cluster, named %q", record.ClusterName),
			"unenroll it there; if that cluster is gone, run `sudo "+nodefs.Executable+" machine remove` on the machine"))
	}
	facts.Findings = append(facts.Findings, checkFirewall(ctx, inquiry.Firewall, inquiry.Network), checkWireGuard(), s.answerProbes(inquiry.Token))
	facts.ToHub, err = tunnel.Probe(ctx, inquiry.HubEndpoints, inquiry.HubToken)
	return facts, err
}

func (s *session) answerProbes(token tunnel.Token) checkup.Finding {
	stop, err := tunnel.Answer(spec.TunnelPort, token)
	if _, missing := net.InterfaceByName(tunnel.Interface); err != nil && missing == nil {
		stop, err = tunnel.AnswerBeside(spec.TunnelPort, token)
	}
	if err == nil {
		s.stopAnswering = stop
	}
	return checkup.Judge("tunnel port", fmt.Sprint("UDP ", spec.TunnelPort), err, "stop the program that has it; a cluster's own machine cannot be enrolled")
}

func checkKubelet() checkup.Finding {
	var problem error
	if listener, err := net.Listen("tcp4", fmt.Sprint(":", nodefs.KubeletPort)); err != nil {
		problem = fmt.Errorf("another kubelet seems to run: %w", err)
	} else {
		listener.Close()
	}
	for _, dir := range []string{nodefs.KubeletDir, podLogsDir} {
		entries, _ := os.ReadDir(dir)
		if problem == nil && len(entries) > 0 && (len(entries) > 1 || entries[0].Name() != "lost+found") {
			problem = fmt.Errorf("%s holds another kubelet's files", dir)
		}
	}
	return checkup.Judge("other kubelet", "none", problem, "remove that Kubernetes from the machine, with its files")
}

func checkRanges(network spec.Network) checkup.Finding {
	return checkup.Judge("ranges", "the cluster's overlap none of its routes", ranges.Check(network),
		"remove that route, or create the cluster with other ranges in its --config file")
}

func checkFirewall(ctx context.Context, mode spec.FirewallMode, network spec.Network) checkup.Finding {
	finding := checkup.Finding{Check: "firewall", Verdict: checkup.Warning,
		Fix: fmt.Sprintf("have it forward what comes from the interface %s and from %s, and accept their replies and TCP to the ports %d, %d and %d",
			tunnel.Interface, network.Pods, nodefs.KubeletPort, nodefs.ProxyHealthPort, nodefs.AgentPort)}
	closed, err := firewall.Closed(ctx)
	switch {
	case err != nil:
		finding.Detail = "it cannot be read: " + err.Error()
	case len(closed) > 0 && firewall.HasFirewalld(ctx):
		finding.Detail = "firewalld's zones drop the cluster's traffic before any rule of raftup's"
		finding.Fix = fmt.Sprintf("run `firewall-cmd --permanent --zone=trusted` with --add-interface=%s, then with --add-source=%s, and reload", tunnel.Interface, network.Pods)
	case len(closed) == 0:
		return checkup.Judge("firewall", "no chain drops the cluster's traffic by default", nil, "")
	case mode == spec.FirewallKeep:
		finding.Detail = "these chains drop by default: " + strings.Join(closed, ", ")
	default:
		return checkup.Judge("firewall", "the node will accept its traffic in "+strings.Join(closed, ", "), nil, "")
	}
	return finding
}

func checkWireGuard() checkup.Finding {
	if tunnel.InKernel() {
		return checkup.Judge("WireGuard", "the kernel's", nil, "")
	}
	return checkup.Judge("WireGuard", "in user space, since the kernel has none", nil, "")
}

// existingKeys returns none unless the machine has both.
func existingKeys() (machineapi.Keys, error) {
	// The tunnel's key is made last.
	if _, err := os.Stat(nodefs.TunnelKeyFile); errors.Is(err, fs.ErrNotExist) {
		return machineapi.Keys{}, nil
	}
	return makeKeys()
}

func makeKeys() (machineapi.Keys, error) {
	if err := errors.Join(disk.MakeFolder(nodefs.StateDir, 0o755), disk.MakeFolder(nodefs.CredentialsDir, 0o700)); err != nil {
		return machineapi.Keys{}, err
	}
	nodeKey, err := component.Credentials.NodeKey()
	if err != nil {
		return machineapi.Keys{}, err
	}
	tunnelKey, err := tunnel.EnsureKey(nodefs.TunnelKeyFile)
	if err != nil {
		return machineapi.Keys{}, err
	}
	public, err := pki.EncodePublicKey(&nodeKey.PublicKey)
	return machineapi.Keys{Node: public, Tunnel: tunnelKey.Public()}, err
}

// diagnose blames the first program, in the order in which they depend on each other.
func diagnose(ctx context.Context) machineapi.Diagnosis {
	const crashLimit, logLines = 3, 8
	programs := nodefs.WorkerPrograms
	if node, err := nodeconfig.LoadUnchecked(nodefs.ConfigFile); err == nil && node.Role == spec.ControlPlane {
		programs = nodefs.Programs
	}
	for _, name := range programs {
		program := nodefs.Self.Program(name)
		if program.Running() {
			continue
		}
		crashes := program.Crashes().InARow
		if name == nodefs.Agent {
			crashes = manager().crashes(ctx)
		}
		diagnosis := machineapi.Diagnosis{Program: name, Problem: name + " is not running", Lasting: crashes >= crashLimit}
		if diagnosis.Lasting {
			diagnosis.Problem = name + " keeps failing"
		} else {
			program = nodefs.Self.Program(nodefs.Agent) // It knows what the program waits for.
		}
		diagnosis.Problem += fmt.Sprintf("; the end of %s:\n    %s", program.LogFile, strings.Join(program.Tail(logLines), "\n    "))
		return diagnosis
	}
	return machineapi.Diagnosis{}
}
