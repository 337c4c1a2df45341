// Package doctor checks that a machine can run a cluster, and changes nothing on it.
package doctor

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/base/checkup"
	"raftup.dev/raftup/internal/linux/machine"
	"raftup.dev/raftup/internal/linux/userns"
	"raftup.dev/raftup/internal/state/release"
)

func ok(format string, args ...any) checkup.Finding {
	return checkup.Finding{Verdict: checkup.OK, Detail: fmt.Sprintf(format, args...)}
}

func failed(cause error, fix string) checkup.Finding {
	return checkup.Finding{Verdict: checkup.Failed, Detail: cause.Error(), Fix: fix}
}

// mendable is a failure that one command mends.
func mendable(cause error, command, remark string) checkup.Finding {
	finding := failed(cause, "run `"+command+"`"+remark)
	finding.Command = command
	return finding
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
	name    string
	applies bool
	run     func(Needs) checkup.Finding
}

// Examine runs every check. Some can be made only by root, or from inside an ordinary user's namespace.
func Examine(needs Needs) []checkup.Finding {
	ordinary, capable := userns.Unprivileged(), os.Geteuid() == 0
	checks := slices.DeleteFunc([]check{
		{"root", !ordinary, checkRoot},
		{"subordinate ids", ordinary, checkSubordinateIDs},
		{"id programs", ordinary, checkIDPrograms},
		{"user namespaces", ordinary, checkUserNamespaces},
		{"executable", true, checkExecutable},
		{"kernel", true, checkKernel},
		{"namespaces", capable, checkNamespaces},
		{"network devices", capable, checkNetworkDevices},
		{"nftables", capable, checkNftables},
		{"mount", true, checkMount},
		{"cgroups", true, checkCgroups},
		{"lingering", ordinary, checkLingering},
		{"state folder", true, checkFilesystem},
		{"disk", true, checkDisk},
		{"memory", true, checkMemory},
		{"inotify", true, checkInotify},
		{"neighbour table", true, checkNeighbours},
	}, func(c check) bool { return !c.applies })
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
	if !machine.Capable(unix.CAP_SYS_ADMIN) || !machine.Capable(unix.CAP_NET_ADMIN) || !machine.Capable(unix.CAP_MKNOD) {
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
