// Package enroll adds machines to a cluster over SSH, and removes them.
package enroll

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"time"

	raftupv1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/base/checkup"
	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/base/progress"
	"raftup.dev/raftup/internal/linux/userns"
	"raftup.dev/raftup/internal/network/tunnel"
	"raftup.dev/raftup/internal/protocol/machineapi"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/cluster"
	"raftup.dev/raftup/internal/workflow/enroll/openssh"
)

// Options hold for all of a command's machines.
type Options struct {
	SSH *openssh.Client
	// Binary is uploaded in place of the cluster's own executable, to the machines of its architecture.
	Binary string
	// HubAddress is where machines reach this one, if that is not to be found out.
	HubAddress netip.Addr
	// LAN replaces, where it is set, the cluster's addresses on the control planes' network.
	LAN spec.LAN
	// DryRun changes nothing. PrintHost makes only the machines' keys.
	DryRun, PrintHost bool
	Timeout           time.Duration
}

// Outcome is how a machine fared.
type Outcome string

// The outcomes.
const (
	Enrolled  Outcome = "enrolled"
	Unchanged Outcome = "unchanged"
	// Planned is the success of DryRun and PrintHost.
	Planned Outcome = "planned"
	Failed  Outcome = "failed"
)

// Result is one machine's part of a run.
type Result struct {
	Machine  string            `json:"machine"`
	Node     string            `json:"node,omitempty"`
	Address  netip.Addr        `json:"address,omitzero"`
	Outcome  Outcome           `json:"outcome"`
	Error    string            `json:"error,omitempty"`
	Findings []checkup.Finding `json:"findings,omitempty"`
	Changes  []string          `json:"changes,omitempty"`
	// Host is set for PrintHost.
	Host *raftupv1.Host `json:"host,omitempty"`
}

// job is one machine on its way.
type job struct {
	// executable is the one for the machine's architecture.
	executable *executable
	Result
	request Request
	say     func(string)
	session *session
	facts   machineapi.Facts
	machine spec.Machine
	// known machines have the keys that the cluster has for them. One that replaces another has only its name.
	known, replaces bool
}

// parallelUploads keeps each upload fast enough to finish, whatever the number of machines.
const parallelUploads = 8

// run is one call of Run.
type run struct {
	Options
	cluster *cluster.Cluster
	report  *progress.Reporter
	jobs    []*job

	executables  executables
	uploads      chan struct{}
	obtaining    sync.Mutex
	ownAddresses []netip.Prefix
	hubPort      uint16
	// draft is the cluster's description with the machines in it.
	draft *spec.Cluster
}

// Run enrolls machines side by side. One machine's failure is in its result and
// stops no other; the error is for what concerns them all.
func Run(ctx context.Context, c *cluster.Cluster, requests []Request, options Options, report *progress.Reporter) (results []Result, err error) {
	if err := errors.Join(validateAll(requests), c.RequireControlPlane()); err != nil {
		return nil, err
	}
	r := &run{Options: options, cluster: c, report: report, uploads: make(chan struct{}, parallelUploads)}
	if r.executables, err = openExecutables(options.Binary, ownExecutable(c)); err != nil {
		return nil, err
	}
	// Nothing that a cluster sends is run here, so its executable is not fetched.
	if !slices.ContainsFunc(r.executables, r.isClusters) {
		return nil, errors.New("the cluster runs another build of raftup: run that one here, give its executable with --binary, or run `raftup upgrade`")
	}
	if r.ownAddresses, err = tunnel.LocalAddresses(); err != nil {
		return nil, err
	}
	stopAnswering, err := r.answerProbes(ctx)
	if err != nil {
		return nil, err
	}
	limited, cancel := cluster.WithTimeout(ctx, options.Timeout, len(requests))
	defer cancel()
	for _, request := range requests {
		name := request.SSH.Destination
		r.jobs = append(r.jobs, &job{Result: Result{Machine: name}, request: request, say: func(text string) {
			patience.Reached(limited, "%s: %s", name, text)
			report.Printf("%s: %s", name, text)
		}})
	}

	// Sessions outlast the time limit, so that a machine can still say what is wrong with it.
	sessions, endSessions := context.WithCancelCause(context.WithoutCancel(limited))
	defer endSessions(nil)
	defer r.closeSessions()
	defer context.AfterFunc(ctx, func() { endSessions(context.Cause(ctx)) })()
	defer context.AfterFunc(limited, func() { time.AfterFunc(3*time.Second, func() { endSessions(context.Cause(limited)) }) })()

	r.each(sessions, r.preflight)
	stopAnswering()
	r.each(limited, r.obtainBuild)
	r.each(limited, r.makeKeys)
	if err := r.admit(limited); err != nil {
		return nil, err
	}
	r.installAll(limited)
	for _, j := range r.jobs {
		results = append(results, j.Result)
	}
	return results, context.Cause(ctx)
}

func (r *run) isClusters(program *executable) bool { return program.release == r.cluster.Spec.Release }

// ownExecutable is missing on a connected computer.
func ownExecutable(c *cluster.Cluster) string {
	return filepath.Join(c.Folder.Home.ReleaseDir(c.Spec.Release), release.Executable)
}

// answerProbes picks the hub's port unless it has one. The keeper listens only once there are machines.
func (r *run) answerProbes(ctx context.Context) (stop func(), err error) {
	before := r.cluster.Spec
	if before.Detached {
		r.hubPort = spec.TunnelPort
		return r.haveControlPlanesAnswer(ctx), nil
	} else if len(before.Machines) > 0 {
		r.hubPort = before.TunnelPort
		if userns.Unprivileged() {
			return func() {}, nil // The keeper runs wireguard-go, which answers.
		}
		return tunnel.AnswerBeside(r.hubPort, tunnel.HubToken(before))
	}
	// A stopped cluster needs its port again when it starts.
	reserved := map[uint16]bool{}
	folders, _ := r.cluster.Folder.Home.Clusters()
	for _, folder := range folders {
		if other, err := folder.Load(); err == nil && len(other.Machines) > 0 {
			reserved[other.TunnelPort] = true
		}
	}
	const choices = 100
	err = errors.New("other clusters have them all")
	for r.hubPort = spec.TunnelPort; r.hubPort < spec.TunnelPort+choices; r.hubPort++ {
		if reserved[r.hubPort] {
			continue
		}
		if stop, err = tunnel.Answer(r.hubPort, tunnel.HubToken(before)); err == nil {
			return stop, nil
		}
	}
	return nil, fmt.Errorf("find a UDP port for the tunnel: %w", err)
}

// each takes one step for all the machines that have not failed.
func (r *run) each(ctx context.Context, step func(context.Context, *job) error) {
	var group sync.WaitGroup
	for _, j := range r.jobs {
		if j.Outcome != Failed {
			group.Go(func() { j.note(step(ctx, j)) })
		}
	}
	group.Wait()
}

func (j *job) note(err error) {
	if err != nil {
		j.Outcome, j.Error = Failed, printable.Lines(err.Error())
		j.say("failed")
	}
}

func (r *run) inTurn(upload func() error) error {
	r.uploads <- struct{}{}
	defer func() { <-r.uploads }()
	return upload()
}

func (r *run) closeSessions() {
	var group sync.WaitGroup
	for _, j := range r.jobs {
		if j.session != nil {
			group.Go(j.session.close)
		}
	}
	group.Wait()
}
