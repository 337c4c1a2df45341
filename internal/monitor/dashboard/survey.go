package dashboard

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/why"
	"raftup.dev/raftup/internal/monitor/words"
)

// maxFailures is how many of the jobs, and of the pods, that failed within the window are grouped by their cause.
const maxFailures = 300

// noticeLag is how long a node's problem may be older than the time that its source gives.
const noticeLag = 5 * time.Minute

// severity orders the problems. What is over comes after all that goes on.
type severity int

const (
	severityNotice severity = iota
	severityFailed
	severityWarning
	severityCritical
)

func (s severity) badge() badge {
	return [...]badge{{Text: "Notice", Tone: quiet}, {Text: "Failed", Tone: notice}, {Text: "Warning", Tone: warning}, {Text: "Critical", Tone: bad}}[s]
}

// patient is something in trouble.
type patient struct {
	why.Verdict
	// ref is its Subject, but for a machine that only Slurm names.
	ref state.Ref
	// owner is a job's user or a namespace, and label the state that it shares with its like.
	owner, label string
	over         bool
}

func (p patient) severity() severity {
	switch {
	case p.over:
		return severityFailed
	case p.Level == words.Bad:
		return severityCritical
	case p.Level == words.Warning:
		return severityWarning
	}
	return severityNotice
}

// problem is all that has one cause.
type problem struct {
	id       string
	severity severity
	since    time.Time
	// members have the problem, and hurt suffer from theirs.
	members, hurt []*patient
}

// survey is what is wrong now, and what failed within a window.
type survey struct {
	problems []*problem
	byID     map[string]*problem
	// byCulprit finds a problem by an object that it is blamed on.
	byCulprit map[state.Ref]*problem
	// holders are the problems of the nodes that a job is on. Its verdict names only the first to strike.
	holders map[state.Ref][]*problem
	seen    map[state.Ref]bool
	// failed counts the jobs that failed within the window, of which ungrouped are in no problem.
	failed    history.Tally
	ungrouped int
	// morePods is set if more pods have failed than are in problems.
	morePods bool
}

func (a *artist) survey(within window) *survey {
	s := &survey{byID: map[string]*problem{}, byCulprit: map[state.Ref]*problem{}, holders: map[state.Ref][]*problem{}, seen: map[state.Ref]bool{}}
	since := a.asOf.Add(-within.span)
	volumes, pods := history.Unsettled[*state.Volume](a.view), history.Unsettled[*state.Pod](a.view)
	jobs := slices.DeleteFunc(history.Unsettled[*state.Job](a.view), func(r jobRecord) bool {
		return r.Object.State.Ended() || !jobMeaning(r.Object).Level.Trouble() && len(r.Object.RequiredNodes) == 0 && len(r.Object.Nodes) == 0
	})
	for _, m := range a.allMachines() {
		if m.verdict.Cause == why.None {
			continue
		}
		joined := s.addMachine(m)
		// What runs there does not know it yet.
		if m.verdict.Level == words.Bad || m.Kube.Gone || m.verdict.Blame.Kind == state.KindPod {
			on := a.scopeOfMachine(m.Machine)
			on.volumes.During, on.pods.During = history.Still(), history.Still()
			// It may have had jobs that have been requeued for it.
			on.jobs.Presence, on.jobs.During = history.OnlyPresent, history.Span{Since: cmp.Or(m.verdict.Time, a.asOf).Add(-noticeLag), Until: history.Still().Until}
			volumes, pods = append(volumes, history.Find[*state.Volume](a.view, on.volumes)...), append(pods, history.Find[*state.Pod](a.view, on.pods)...)
			for _, job := range history.Find[*state.Job](a.view, on.jobs) {
				if job.Object.State.Ended() {
					continue
				}
				ref := job.Object.Ref()
				if jobs = append(jobs, job); job.Object.Occupies(m.Slurm.Object.Name) && !slices.Contains(s.holders[ref], joined) {
					s.holders[ref] = append(s.holders[ref], joined)
				}
			}
		}
	}
	// A pod may suffer from its volume, and a job from its pod.
	for _, volume := range volumes {
		if s.isNew(volume.Object) {
			s.add(patient{Verdict: a.inquiry.Volume(volume), owner: volume.Object.Namespace})
		}
	}
	failed := history.FailedPods(a.view, since, maxFailures+1)
	s.morePods = len(failed) > maxFailures
	for _, pod := range append(pods, failed[:min(len(failed), maxFailures)]...) {
		over := pod.Gone || (pod.Object.Phase == corev1.PodFailed || pod.Object.Phase == corev1.PodSucceeded) && len(pod.Object.Finalizers) == 0
		if over && cmp.Or(pod.Object.Finished(), pod.Updated).Before(since) || !s.isNew(pod.Object) {
			continue
		}
		if !s.add(patient{Verdict: a.inquiry.Pod(pod), owner: pod.Object.Namespace, label: words.Pod(pod.Object).Label, over: over}) {
			continue
		}
		if job, tagged := a.inquiry.JobOf(pod); tagged && !job.Gone && !job.Object.State.Ended() {
			jobs = append(jobs, job)
		}
	}
	for _, job := range append(jobs, s.failures(a.view, since)...) {
		if s.isNew(job.Object) {
			s.addJob(patient{Verdict: a.inquiry.Job(job), owner: job.Object.User, label: jobMeaning(job.Object).Text, over: job.Object.State.Ended()})
		}
	}
	slices.SortStableFunc(s.problems, func(x, y *problem) int { return compareSeverity(y, x) })
	return s
}

// compareSeverity ranks a node's problem above others of its severity, since the administrator is the one who can mend it.
func compareSeverity(x, y *problem) int {
	rank := func(p *problem) int {
		if p.members[0].Subject.Kind != state.KindNode {
			return -2
		}
		return slices.Index([]why.Cause{why.NodeLost}, p.members[0].Cause)
	}
	return cmp.Or(cmp.Compare(x.severity, y.severity), cmp.Compare(rank(x), rank(y)), cmp.Compare(x.size(), y.size()), cmp.Compare(x.id, y.id))
}

func (p *problem) size() int { return len(p.members) + len(p.hurt) }

func (s *survey) failures(view *history.View, since time.Time) []jobRecord {
	chosen := history.Selection{Since: since, Descending: true, Limit: maxFailures}
	for _, end := range slurm.EndStates() {
		if words.JobState(end).Level.Trouble() {
			chosen.Statuses = append(chosen.Statuses, string(end))
		}
	}
	s.failed = history.Count[*state.Job](view, chosen)
	s.ungrouped = max(0, s.failed.Total()-maxFailures)
	return history.Find[*state.Job](view, chosen)
}

func (s *survey) isNew(object state.Object) bool {
	seen := s.seen[object.Ref()]
	s.seen[object.Ref()] = true
	return !seen
}

// addMachine groups nodes that have the same states, for the same stated reason.
func (s *survey) addMachine(m machine) *problem {
	p := patient{Verdict: m.verdict, ref: m.Ref}
	for _, meaning := range slices.Concat(m.inKube, m.inSlurm) {
		// However Slurm takes the loss, it is one.
		if meaning.Level != words.Fine && p.Cause != why.NodeLost {
			p.label += meaning.Label + "\x00"
		}
	}
	if m.Slurm.Object != nil && p.Cause != why.NodeLost {
		p.label += m.Slurm.Object.Reason
	}
	joined := s.join(p, state.Ref{})
	s.byCulprit[p.Blame] = joined
	for _, name := range m.names() {
		s.byCulprit[nodeRef(name)], s.byCulprit[slurmNodeRef(name)] = joined, joined
	}
	return joined
}

// addJob also counts it among those that its nodes' problems hurt, whatever its own verdict blames.
func (s *survey) addJob(p patient) {
	s.add(p)
	p.ref = p.Subject
	for _, holder := range s.holders[p.ref] {
		if holder != s.byCulprit[p.ref] && !p.over && p.Level.Trouble() && holder.members[0].Cause != why.NodeCondition {
			holder.hurt = append(holder.hurt, &p)
		}
	}
}

// add reports whether the patient has a part in any problem.
func (s *survey) add(p patient) bool {
	// What has got over a problem, as a requeued job has, was still hurt by it.
	p.ref, p.over = p.Subject, p.over || !p.Level.Trouble()
	// What ended on a node may have done so of an earlier problem than the one it has now.
	if root := s.byCulprit[p.Blame]; root != nil && (!p.over || root.members[0].Cause == p.Cause) {
		root.hurt, root.severity = append(root.hurt, &p), max(root.severity, p.severity())
		s.byCulprit[p.ref] = root
		return true
	} else if !p.Level.Trouble() {
		return false
	}
	var culprit state.Ref
	if p.Blame != p.Subject && p.Blame.Kind != state.KindPod {
		culprit = p.Blame
	}
	// Programs that fail by themselves have only that in common.
	if p.Cause == why.ContainerFailed || p.Cause == why.JobFailed {
		p.label += "\x00" + p.owner
	}
	s.byCulprit[p.ref] = s.join(p, culprit)
	return true
}

// join adds a member to the problem of its like.
func (s *survey) join(p patient, culprit state.Ref) *problem {
	sum := sha256.Sum256(fmt.Append(nil, p.Subject.Kind, p.Cause, p.severity(), p.label, culprit))
	id := fmt.Sprintf("%x", sum[:6])
	joined := s.byID[id]
	if joined == nil {
		joined = &problem{id: id, severity: p.severity()}
		s.byID[id], s.problems = joined, append(s.problems, joined)
	}
	if joined.members = append(joined.members, &p); joined.since.IsZero() || !p.Time.IsZero() && p.Time.Before(joined.since) {
		joined.since = p.Time
	}
	return joined
}

func (p *problem) patients() []*patient { return slices.Concat(p.members, p.hurt) }

// troubled lists the keys of one kind's objects that are in trouble now.
func (s *survey) troubled(kind state.Kind) (keys []string) {
	for _, problem := range s.problems {
		for _, p := range problem.patients() {
			if p.ref.Kind == kind && !p.over {
				keys = append(keys, p.ref.Key)
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (p *problem) scope() scope {
	s := emptyScope()
	for _, patient := range p.patients() {
		switch ref := patient.ref; ref.Kind {
		case state.KindJob:
			s.jobs.Keys = append(s.jobs.Keys, ref.Key)
		case state.KindPod:
			s.pods.Keys = append(s.pods.Keys, ref.Key)
		case state.KindVolume:
			s.volumes.Keys = append(s.volumes.Keys, ref.Key)
		default:
			s.nodes = append(s.nodes, ref)
		}
	}
	return s
}
