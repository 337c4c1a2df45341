package monitor

import (
	"context"
	"errors"
	"slices"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/row"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

// maxLoggedLines is the most bad lines that one look at Slurm logs.
const maxLoggedLines = 5

// slurmPoller looks at Slurm again and again, since Slurm cannot be watched.
type slurmPoller struct {
	config    Config
	collector *collector
	// ledger reads accounting, and ended is what it last said.
	ledger           *slurm.Ledger
	ended            []*slurm.Job
	noAccounting     bool
	accountingFailed bool
	// unfinished holds the raw ids of the jobs that were not over at the last look.
	unfinished []string
	hadBad     bool
}

func newSlurmPoller(config Config, collector *collector, lastSeen time.Time) *slurmPoller {
	p := &slurmPoller{config: config, collector: collector}
	if config.Slurm != nil {
		p.ledger = slurm.NewLedger(config.Slurm.EndedJobs, lastSeen)
	}
	return p
}

func (p *slurmPoller) run(ctx context.Context) {
	if p.config.Slurm == nil {
		p.collector.withoutSlurm()
		return
	}
	ticker := time.NewTicker(p.config.SlurmInterval)
	defer ticker.Stop()
	for first := true; ; first = false {
		err := p.look(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case first && errors.Is(err, slurm.ErrNotInstalled):
			p.config.Log.Info("found no Slurm, so only Kubernetes is monitored", "cause", err)
			p.collector.withoutSlurm()
			return
		case err != nil:
			p.collector.slurmFailed(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (p *slurmPoller) look(ctx context.Context) error {
	jobs, err := p.config.Slurm.Jobs(ctx)
	if err != nil {
		return err
	}
	nodes, err := p.config.Slurm.Nodes(ctx)
	if err != nil {
		return err
	}
	listed := make(map[string]*slurm.Job, len(jobs.Items))
	for _, job := range jobs.Items {
		listed[job.RawID] = job
	}
	accounted := p.askAccounting(ctx, slices.ContainsFunc(p.unfinished, func(id string) bool { return listed[id] == nil }))
	p.unfinished = p.unfinished[:0]
	for _, job := range jobs.Items {
		if !job.State.Ended() {
			p.unfinished = append(p.unfinished, job.RawID)
		}
	}
	// The controller knows better than accounting, for as long as it remembers a job.
	for _, job := range slices.Backward(p.ended) {
		if listed[job.RawID] == nil && job.State.Ended() {
			listed[job.RawID], jobs.Items = job, append(jobs.Items, job)
		}
	}
	// Earlier runs are news only to the history.
	for _, run := range accounted.Items {
		if latest := listed[run.RawID]; latest != nil && run.Submitted.Before(latest.Submitted) {
			p.collector.recorder.add(history.Seen{At: time.Now(), Object: &state.Job{Job: run}})
		}
	}
	bad := slices.Concat(jobs.BadLines, nodes.BadLines, accounted.BadLines)
	p.report(bad)
	p.collector.slurmAnswered(jobs, nodes, len(bad), p.ledger.Through)
	return nil
}

// askAccounting learns of jobs that the controller forgot between two looks. It returns nothing unless it is time to ask.
func (p *slurmPoller) askAccounting(ctx context.Context, urgent bool) (listing slurm.Listing[*slurm.Job]) {
	if p.noAccounting || !p.ledger.Due(urgent) {
		return listing
	}
	listing, err := p.ledger.Read(ctx)
	switch {
	case errors.Is(err, slurm.ErrNoAccounting):
		p.noAccounting = true
		p.config.Log.Info("Slurm has no accounting, so a job that ends while the monitor is stopped may be missed")
	case err != nil && !p.accountingFailed && ctx.Err() == nil:
		p.config.Log.Warn("cannot read Slurm's accounting, and keeps trying", "cause", err)
	}
	if p.accountingFailed = err != nil; err == nil || len(listing.Items) > 0 {
		p.ended = listing.Items
	}
	return listing
}

// report logs bad lines when they appear, not at every look.
func (p *slurmPoller) report(bad []error) {
	if !p.hadBad {
		for _, line := range bad[:min(len(bad), maxLoggedLines)] {
			p.config.Log.Warn("skipped a line of Slurm's output", "line", line, "lines", len(bad))
		}
	}
	p.hadBad = len(bad) > 0
}

func (c *collector) withoutSlurm() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.sources[state.KindJob].absent, c.sources[state.KindSlurmNode].absent = true, true
	c.signalProgress()
}

func (c *collector) slurmFailed(err error) {
	c.mutex.Lock()
	stale := *c.slurm
	stale.Stale = true
	c.slurm = &stale
	c.sources[state.KindSlurmNode].failure = err
	c.mutex.Unlock()
	c.Reached(state.KindJob, err)
}

func (c *collector) slurmAnswered(jobs slurm.Listing[*slurm.Job], nodes slurm.Listing[*slurm.Node], badLines int, accounted time.Time) {
	defer c.Reached(state.KindJob, nil)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	now := time.Now()
	replaceAll(c, now, jobs, func(job *slurm.Job) *state.Job { return &state.Job{Job: job} })
	replaceAll(c, now, nodes, func(node *slurm.Node) *state.SlurmNode { return &state.SlurmNode{Node: node} })
	if !accounted.IsZero() {
		c.recorder.add(history.SlurmRead{At: accounted})
	}
	c.badSlurmLines += int64(badLines)
	c.sources[state.KindSlurmNode].failure = nil
	c.rejoin(now, state.NewSlurm(slices.Concat(c.endedJobsOfPods(), jobs.Items), nodes.Items))
}

// replaceAll stores a listing. After a bad line, what is missing may have been on that line.
func replaceAll[T any, O state.Object](c *collector, now time.Time, listing slurm.Listing[T], wrap func(T) O) {
	var example O
	kind, listed := example.Kind(), make(map[string]bool, len(listing.Items))
	for _, item := range listing.Items {
		object := wrap(item)
		listed[object.Ref().Key] = true
		c.store(object, now)
	}
	source := c.sources[kind]
	source.synced = true
	if len(listing.BadLines) > 0 {
		return
	}
	for key, object := range c.objects[kind] {
		if !listed[key] {
			c.remove(object, c.removalOf(kind), now)
		}
	}
	if !source.counted {
		c.census(kind, now)
	}
}

// endedJobsOfPods returns the jobs that Slurm has forgotten but whose pods still have rows.
func (c *collector) endedJobsOfPods() (jobs []*slurm.Job) {
	kept := map[string]bool{}
	for _, object := range c.objects[state.KindPod] {
		job := c.slurm.Job(object.(*state.Pod).JobID)
		if job != nil && job.State.Ended() && c.objects[state.KindJob][job.RawID] == nil && !kept[job.RawID] {
			kept[job.RawID], jobs = true, append(jobs, job)
		}
	}
	return jobs
}

// rejoin puts a new look at Slurm in force, and notes the rows that it changes.
func (c *collector) rejoin(now time.Time, next *state.Slurm) {
	previous := c.slurm
	if c.slurm = next; !c.publishing {
		return
	}
	before, after := c.config.Labels.At(now, row.Change, previous), c.config.Labels.At(now, row.Change, next)
	for _, pod := range current[*state.Pod](c) {
		if old, job := previous.Job(pod.JobID), next.Job(pod.JobID); job != nil && (old == nil || old.State != job.State) {
			c.noteRows(before.Rows(pod), after.Rows(pod))
		}
	}
	for _, node := range current[*state.Node](c) {
		if old, inSlurm := previous.Nodes[node.SlurmName], next.Nodes[node.SlurmName]; inSlurm != nil && (old == nil || old.State != inSlurm.State) {
			c.noteRows(before.Rows(node), after.Rows(node))
		}
	}
}
