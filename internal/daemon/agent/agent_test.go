package agent

import (
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/network/firewall"
	"raftup.dev/raftup/internal/protocol/agentapi"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

func TestANodeRunsOnlyWhatItsRoleAndKindNeed(t *testing.T) {
	controlPlane := []string{nodefs.Etcd, nodefs.APIServer, nodefs.ControllerManager, nodefs.Scheduler, "join endpoint"}
	machine := []string{"firewall", "declared ports"}
	for name, c := range map[string]struct {
		change     func(*agent)
		has, lacks []string
	}{
		"a worker":           {func(*agent) {}, []string{nodefs.Proxy}, slices.Concat(controlPlane, machine)},
		"a control plane":    {func(a *agent) { a.node.Role = spec.ControlPlane }, controlPlane, machine},
		"a machine":          {func(a *agent) { a.uplink = new(uplink) }, machine, controlPlane},
		"without kube-proxy": {func(a *agent) { a.node.NoProxy = true }, nil, []string{nodefs.Proxy}},
	} {
		a := new(agent)
		a.node.Role = spec.Worker
		c.change(a)
		var runs []string
		for _, service := range a.services() {
			runs = append(runs, service.Name)
		}
		for _, service := range slices.Concat(c.has, c.lacks, []string{nodefs.Containerd, nodefs.Kubelet, "volumes", "certificates"}) {
			if slices.Contains(runs, service) == slices.Contains(c.lacks, service) {
				t.Errorf("%s is wrong about %s: it runs %q", name, service, runs)
			}
		}
	}
}

func TestOnlyLivingPodsOpenPorts(t *testing.T) {
	container := func(protocol corev1.Protocol, port int32) []corev1.Container {
		return []corev1.Container{{Ports: []corev1.ContainerPort{{Protocol: protocol, ContainerPort: port}}}}
	}
	pod := func(phase corev1.PodPhase, port int32) *corev1.Pod {
		return &corev1.Pod{Spec: corev1.PodSpec{Containers: container(corev1.ProtocolTCP, port)}, Status: corev1.PodStatus{Phase: phase}}
	}
	withSidecar := pod(corev1.PodRunning, 9100)
	withSidecar.Spec.InitContainers = container(corev1.ProtocolUDP, 8125)
	got := declaredBy([]any{withSidecar, pod(corev1.PodPending, 80), pod(corev1.PodSucceeded, 22), pod(corev1.PodFailed, 23)})
	if want := (firewall.Ports{"tcp": {80, 9100}, "udp": {8125}}); !reflect.DeepEqual(got, want) {
		t.Errorf("the open ports are %v, want %v", got, want)
	}
}

func TestASocketThatIsOnlyAFileDoesNotAnswer(t *testing.T) {
	socket := t.TempDir() + "/s"
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		t.Fatal(err)
	}
	listener.SetUnlinkOnClose(false)
	if !socketAnswers(socket)(t.Context()) {
		t.Error("a listening socket does not answer")
	}
	listener.Close()
	if socketAnswers(socket)(t.Context()) {
		t.Error("the socket of a program that has ended answers")
	}
}

func TestOnlyTheNodesOwnLogsAreRead(t *testing.T) {
	if _, err := readLog(t.Context(), agentapi.LogRequest{Program: "../auth"}); err == nil {
		t.Error("it reads another program's log")
	}
}

func TestOnlyLongSilenceCountsAsFrozen(t *testing.T) {
	// a is an answer, b is silence while busy, i is silence while idle, and n is that of a new process.
	for probes, want := range map[string]bool{
		"iii": true, "ii": false, "iiai": false, "iibii": false, "iin": false, "bbbiii": true,
		strings.Repeat("b", silentBusyProbes-1): false, strings.Repeat("b", silentBusyProbes): true,
	} {
		watch, pid, frozen := new(watchdog), 7, false
		for _, probe := range probes {
			if probe == 'n' {
				pid++
			}
			frozen = watch.frozenAfter(pid, probe == 'a', probe != 'b')
		}
		if frozen != want {
			t.Errorf("after %s, frozen is %t", probes, frozen)
		}
	}
}
