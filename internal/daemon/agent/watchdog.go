package agent

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	"raftup.dev/raftup/internal/base/service"
	"raftup.dev/raftup/internal/daemon/component"
	"raftup.dev/raftup/internal/daemon/podstop"
	"raftup.dev/raftup/internal/linux/process"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

const (
	probeInterval = 10 * time.Second
	probePatience = 5 * time.Second
	// A program is frozen after so many probes in a row without an answer. One that
	// also uses no CPU cannot be merely slow, and so needs fewer.
	silentIdleProbes = 3
	silentBusyProbes = 40
)

// probe asks a program for any answer at all. Whether that is a good one is for the program to deal with.
type probe func(context.Context)

// watchdogs kill the programs that are frozen, and which their supervisors then start again.
func (a *agent) watchdogs() (services []service.Service) {
	own, loopback := a.node.Address, netip.AddrFrom4([4]byte{127, 0, 0, 1})
	for name, ask := range map[string]probe{
		nodefs.Containerd:        grpcProbe(nodefs.ContainerdSocket),
		nodefs.Etcd:              grpcProbe(component.EtcdSocket),
		nodefs.Kubelet:           httpProbe("http", loopback, 10248),
		nodefs.Proxy:             httpProbe("http", own, nodefs.ProxyHealthPort),
		nodefs.APIServer:         httpProbe("https", own, nodefs.APIPort),
		nodefs.ControllerManager: httpProbe("https", loopback, 10257),
		nodefs.Scheduler:         httpProbe("https", loopback, 10259),
	} {
		if a.node.Role == spec.ControlPlane || slices.Contains(nodefs.WorkerPrograms, name) {
			watch := &watchdog{program: nodefs.Self.Program(name), ask: ask, excused: podstop.UnderWay}
			services = append(services, service.Every(probeInterval, "watchdog of "+name, watch.look))
		}
	}
	return services
}

type watchdog struct {
	program process.Record
	ask     probe
	// excused holds while programs are suspended on purpose.
	excused func() bool
	// These count the probes in a row that pid has not answered, and those of them in which it used no CPU.
	pid, silent, idle int
}

func (w *watchdog) look(ctx context.Context) error {
	handle, err := w.program.Open()
	if err != nil {
		return nil // Its supervisor sees to one that does not run.
	}
	defer handle.Close()
	before := cpuUse(handle.PID)
	asking, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	w.ask(asking)
	deadline, _ := asking.Deadline()
	answered := time.Now().Before(deadline) || w.excused()
	if !w.frozenAfter(handle.PID, answered, cpuUse(handle.PID) == before) {
		return nil
	}
	slog.Error("killing a program that has stopped answering", "program", w.program.Name)
	return handle.Signal(syscall.SIGKILL)
}

func (w *watchdog) frozenAfter(pid int, answered, idle bool) bool {
	if answered || pid != w.pid {
		w.pid, w.silent, w.idle = pid, 0, 0
	}
	if answered {
		return false
	}
	w.silent++
	if w.idle++; !idle {
		w.idle = 0
	}
	return w.idle >= silentIdleProbes || w.silent >= silentBusyProbes
}

// cpuUse changes whenever a process uses CPU time.
func cpuUse(pid int) (used time.Duration) {
	// This is the number of a process's CPU clock, as clock_getcpuclockid makes it.
	var now unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|2), &now) // The process may have ended.
	return time.Duration(now.Nano())
}

// httpProbe takes a refused connection for an answer, since the user may have moved the port.
func httpProbe(scheme string, address netip.Addr, port uint16) probe {
	// Nothing is sent or believed, so the certificate does not matter.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	url := scheme + "://" + netip.AddrPortFrom(address, port).String() + "/healthz/ping"
	return func(ctx context.Context) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return
		}
		if response, err := transport.RoundTrip(request); err == nil {
			_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, 4096))
			response.Body.Close()
		}
	}
}

func grpcProbe(socket string) probe {
	return func(ctx context.Context) {
		conn, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
		if err != nil {
			return
		}
		defer conn.Close()
		_, _ = grpc_health_v1.NewHealthClient(conn).Check(ctx, new(grpc_health_v1.HealthCheckRequest))
	}
}
