// Package doctor checks that a machine can run a cluster, and changes nothing on it.
package doctor

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/machine"
	"raftup.dev/raftup/internal/state/release"
)

// Verdict is the outcome of one check.
type Verdict string

// A warning does not stop create.
const (
	OK      Verdict = "ok"
	Warning Verdict = "warning"
	Failed  Verdict = "failed"
)

// Finding is the result of one check. Unless it is OK, it has a Fix.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Fix     string  `json:"fix,omitempty"`
}

func ok(format string, args ...any) Finding {
	return Finding{Verdict: OK, Detail: fmt.Sprintf(format, args...)}
}

func failed(cause error, fix string) Finding {
	return Finding{Verdict: Failed, Detail: cause.Error(), Fix: fix}
}

// Needs is what is about to be started.
type Needs struct {
	StateDir string
	Nodes    int
}

type check struct {
	name      string
	needsRoot bool
	run       func(Needs) Finding
}

// Examine runs every check. Those that need root are left out without it.
func Examine(needs Needs) []Finding {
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
		if !check.needsRoot || RequireRoot() == nil {
			checks = append(checks, check)
		}
	}
	findings := make([]Finding, len(checks))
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

// Err describes the failures among the findings, if there are any.
func Err(findings []Finding) error {
	var lines []string
	for _, finding := range findings {
		if finding.Verdict == Failed {
			lines = append(lines, fmt.Sprintf("  %s: %s\n    fix: %s", finding.Check, finding.Detail, finding.Fix))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return errors.New("this machine is not ready:\n" + strings.Join(lines, "\n"))
}

// RequireRoot fails unless this process is root.
func RequireRoot() error {
	if os.Geteuid() != 0 {
		return errors.New("this command needs root: run it with sudo")
	}
	return nil
}

func checkRoot(Needs) Finding {
	switch {
	case RequireRoot() != nil:
		return failed(errors.New("nodes are namespaces and cgroups, which only root can make"), "run the command with sudo")
	case !machine.Capable(unix.CAP_SYS_ADMIN) || !machine.Capable(unix.CAP_NET_ADMIN) || !machine.Capable(unix.CAP_MKNOD):
		return failed(errors.New("root lacks CAP_SYS_ADMIN, CAP_NET_ADMIN or CAP_MKNOD"), "if this is a container, make it a privileged one")
	}
	return ok("running as root")
}

func checkExecutable(Needs) Finding {
	if err := release.CheckHelpers(); err != nil {
		return failed(err, "build it with `make`")
	}
	return ok("holds Kubernetes %s and its helpers", release.Version().Kubernetes)
}
