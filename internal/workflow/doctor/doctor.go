// Package doctor checks that a machine can run a cluster, and changes nothing on it.
package doctor

import (
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/base/checkup"
	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/linux/machine"
	"raftup.dev/raftup/internal/state/release"
)

func ok(format string, args ...any) checkup.Finding {
	return checkup.Finding{Verdict: checkup.OK, Detail: fmt.Sprintf(format, args...)}
}

func failed(cause error, fix string) checkup.Finding {
	return checkup.Finding{Verdict: checkup.Failed, Detail: cause.Error(), Fix: fix}
}

// Needs is what is about to be started.
type Needs struct {
	StateDir string
	Nodes    int
	// Stored is set for a cluster that has its files already.
	Stored bool
	// fixedPlace is set where no variable moves StateDir.
	fixedPlace bool
}

type check struct {
	name      string
	needsRoot bool
	run       func(Needs) checkup.Finding
}

// Examine runs every check. Those that need root are left out without it.
func Examine(needs Needs) []checkup.Finding {
	var checks []check
	for _, check := range []check{
		{"root", false, checkRoot},
		{"executable", false, checkExecutable},
		{"kernel", false, checkKernel},
		{"namespaces", true, checkNamespaces},
		{"network devices", true, checkNetworkDevices},
		{"nftables", true, checkNftables},
		{"mount", false, checkMount},
		{"cgroups", false, checkCgroups},
		{"state folder", false, checkFilesystem},
		{"disk", false, checkDisk},
		{"memory", false, checkMemory},
		{"inotify", true, checkInotify},
		{"neighbour table", false, checkNeighbours},
	} {
		if !check.needsRoot || caller.RequireRoot() == nil {
			checks = append(checks, check)
		}
	}
	findings := make([]checkup.Finding, len(checks))
	var group sync.WaitGroup
	for i, check := range checks {
		group.Go(func() {
			findings[i] = check.run(needs)
			findings[i].Check = check.name
		})
	}
	group.Wait()
	return findings
}

func checkRoot(Needs) checkup.Finding {
	switch {
	case caller.RequireRoot() != nil:
		return failed(errors.New("nodes are namespaces and cgroups, which only root can make"), "run the command with sudo")
	case !machine.Capable(unix.CAP_SYS_ADMIN) || !machine.Capable(unix.CAP_NET_ADMIN) || !machine.Capable(unix.CAP_MKNOD):
		return failed(errors.New("root lacks CAP_SYS_ADMIN, CAP_NET_ADMIN or CAP_MKNOD"), "if this is a container, make it a privileged one")
	}
	return ok("running as root")
}

func checkExecutable(Needs) checkup.Finding {
	if err := release.CheckHelpers(); err != nil {
		return failed(err, "build it with `make`")
	}
	return ok("holds Kubernetes %s and its helpers", release.Version().Kubernetes)
}
