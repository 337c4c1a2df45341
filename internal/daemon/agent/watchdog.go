package agent

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	"raftup.dev/raftup/internal/linux/process"
)

const (
	probeInterval = 10 * time.Second
	probePatience = 5 * time.Second
	// A program is frozen after so many probes in a row without an answer. One that
	// also uses no CPU cannot be merely slow, and so needs fewer.
	silentIdleProbes = 3
	silentBusyProbes = 40
)

// probe asks a program for any answer at all, and reports whether one came. Whether that is a good one is for the program to deal with.
type probe func(context.Context) bool

// watchdog kills a program that is frozen, which its supervisor then starts again.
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
	w.ask(asking) // A refused connection counts too, since the user may have moved the port.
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

func httpProbe(scheme string, address netip.Addr, port uint16) probe {
	// Nothing is sent or believed, so the certificate does not matter.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	url := scheme + "://" + netip.AddrPortFrom(address, port).String() + "/healthz/ping"
	return func(ctx context.Context) bool {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return false
		}
		response, err := transport.RoundTrip(request)
		if err == nil {
			_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, 4096))
			response.Body.Close()
		}
		return err == nil
	}
}

func grpcProbe(socket string) probe {
	return func(ctx context.Context) bool {
		conn, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
		if err != nil {
			return false
		}
		defer conn.Close()
		_, err = grpc_health_v1.NewHealthClient(conn).Check(ctx, new(grpc_health_v1.HealthCheckRequest))
		return err == nil
	}
}
