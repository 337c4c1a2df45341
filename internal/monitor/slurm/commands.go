package slurm

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// maxOutput is the most that is read from one command: about a million jobs.
const maxOutput = 256 << 20

var (
	// ErrNotInstalled means that squeue or sinfo is not on the PATH.
	ErrNotInstalled = errors.New("squeue and sinfo are not on the PATH")
	// ErrNoAccounting means that Slurm keeps no record of past jobs.
	ErrNoAccounting = errors.New("this Slurm has no accounting")
	// ErrTooWide means that accounting refuses so long a span, as under MaxQueryTimeRange.
	ErrTooWide = errors.New("sacct refuses so long a span of time")
)

// Commands asks the Slurm cluster that squeue, sinfo and sacct on the PATH reach.
type Commands struct {
	// Timeout ends a command that takes longer.
	Timeout time.Duration
	// Config, if set, takes the place of SLURM_CONF.
	Config string
}

// Jobs lists what the controller remembers, which includes jobs that ended in the last minutes.
func (c Commands) Jobs(ctx context.Context) (Listing[*Job], error) {
	separator := newSeparator()
	// Without --array, squeue hides a requeued task among those that have never run.
	output, err := c.run(ctx, "squeue", "--all", "--array", "--noheader", "--states=all", "--Format="+format(squeueFields, separator))
	listing := parseRecords("squeue", output, separator, len(squeueFields), parseQueuedJob)
	listing.Items = foldWaitingTasks(listing.Items)
	return listing, err
}

// Nodes lists every node once.
func (c Commands) Nodes(ctx context.Context) (Listing[*Node], error) {
	separator := newSeparator()
	output, err := c.run(ctx, "sinfo", "--all", "--noheader", "--Node", "--Format="+format(sinfoFields, separator))
	listing := parseRecords("sinfo", output, separator, len(sinfoFields), parseNode)
	// sinfo repeats a node for each of its partitions.
	seen := map[string]*Node{}
	listing.Items = slices.DeleteFunc(listing.Items, func(node *Node) bool {
		first, repeated := seen[node.Name]
		if repeated {
			first.Partitions = append(first.Partitions, node.Partitions...)
		} else {
			seen[node.Name] = node
		}
		return repeated
	})
	return listing, err
}

// EndedJobs lists the runs of jobs that accounting saw end within a span, the earliest submitted first.
func (c Commands) EndedJobs(ctx context.Context, since, until time.Time) (Listing[*Job], error) {
	separator := newSeparator()
	states := []string{string(Requeued)}
	for _, state := range endStates {
		states = append(states, string(state))
	}
	// A relative time means the same in every time zone.
	ago := func(moment time.Time) int64 { return max(0, int64(time.Since(moment).Seconds())) }
	output, err := c.run(ctx, "sacct", "--allusers", "--allocations", "--duplicates", "--noheader", "--parsable", "--delimiter="+separator,
		fmt.Sprint("--starttime=now-", ago(since)+1), fmt.Sprint("--endtime=now-", ago(until)), "--state="+strings.Join(states, ","), "--format="+strings.Join(sacctFields, ","))
	if errors.Is(err, ErrNotInstalled) {
		err = ErrNoAccounting
	}
	listing := parseRecords("sacct", output, separator, len(sacctFields), parseAccountedJob)
	slices.SortStableFunc(listing.Items, func(a, b *Job) int { return a.Submitted.Compare(b.Submitted) })
	exited := func(job *Job) bool { return job.State == Failed && job.Signal == 0 }
	if err != nil || !slices.ContainsFunc(listing.Items, exited) {
		return listing, err
	}
	version, err := c.run(ctx, "sacct", "--version")
	for _, job := range listing.Items {
		job.ExitCodeFolded = exited(job) && foldsExitCodes(version)
	}
	return listing, err
}

// foldsExitCodes reads a version such as "slurm-wlm 22.05.8".
func foldsExitCodes(version string) bool {
	var name string
	var year, month int
	_, err := fmt.Sscanf(version, "%s %d.%d", &name, &year, &month)
	return err != nil || year*100+month < 2511
}

// newSeparator is random, so that no job's name can pose as further fields or jobs.
func newSeparator() string { return "|" + rand.Text()[:10] + "|" }

// format asks for each field at its full width, followed by the separator.
func format(fields []string, separator string) string {
	return strings.Join(fields, ":"+separator+",") + ":" + separator
}

func (c Commands) run(ctx context.Context, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("no answer within %s", c.Timeout))
	defer cancel()
	stdout, stderr := &boundedBuffer{limit: maxOutput}, &boundedBuffer{limit: 64 << 10}
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = c.environment(), stdout, stderr
	// Sites wrap these commands in scripts, whose children must end too.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", ErrNotInstalled
	case stdout.overflowed:
		return "", fmt.Errorf("%s printed more than %d MiB", name, maxOutput>>20)
	case err == nil:
		return stdout.data.String(), nil
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	}
	complaint := strings.TrimSpace(stderr.data.String())
	switch {
	case complaint == "":
		return "", fmt.Errorf("%s: %w", name, err)
	case name == "sacct" && strings.Contains(complaint, "accounting storage is disabled"):
		return "", ErrNoAccounting
	case name == "sacct" && strings.Contains(complaint, "Too wide of a date range"):
		return "", ErrTooWide
	}
	return "", fmt.Errorf("%s: %w: %s", name, err, complaint[strings.LastIndexByte(complaint, '\n')+1:])
}

// environment leaves out the variables with which users filter and format these commands' output.
func (c Commands) environment() []string {
	kept := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		prefix, _, _ := strings.Cut(entry, "_")
		return prefix == "SQUEUE" || prefix == "SINFO" || prefix == "SACCT"
	})
	if c.Config != "" {
		kept = append(kept, "SLURM_CONF="+c.Config)
	}
	// A bitstring length of 0 keeps Slurm from shortening an array's list of tasks.
	return append(kept, "SLURM_TIME_FORMAT=%s", "SLURM_BITSTR_LEN=0")
}

// boundedBuffer discards what exceeds its limit.
type boundedBuffer struct {
	data       bytes.Buffer
	limit      int
	overflowed bool
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	room := b.limit - b.data.Len()
	b.overflowed = b.overflowed || len(p) > room
	b.data.Write(p[:min(room, len(p))])
	return len(p), nil
}
