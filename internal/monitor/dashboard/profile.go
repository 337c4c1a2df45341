package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/state"
	"raftup.dev/raftup/internal/monitor/why"
	"raftup.dev/raftup/internal/monitor/words"
)

const (
	// maxSteps is the most changes that a subject's page shows, and maxRuns the most runs. The list of its changes has the rest.
	maxSteps = 25
	maxRuns  = 20
)

// profile is the top of a subject's own page.
type profile struct {
	Name          string
	Badges        []badge
	Summary, Next string
	Notes         []string
	Facts         []fact
	Timeline      *timeline
}

type fact struct {
	Title string
	Value cell
}

// add leaves out what is not known.
func (p *profile) add(title string, value cell) {
	if len(value.Badges)+len(value.Links) > 0 || value.Text != "" || !value.Time.IsZero() {
		p.Facts = append(p.Facts, fact{title, value})
	}
}

func (a *artist) addProfile(p *page, at address) error {
	in, err := a.investigate(at.subject)
	if err != nil {
		return err
	}
	top := &profile{Name: in.Subject.String(), Summary: in.Summary, Next: in.Next, Notes: in.Notes}
	if blame := in.Blame; blame.Key != "" && blame != in.Subject && !slices.Contains(in.own, blame) {
		top.add("The cause lies with", cell{Links: []link{{Text: clipped(blame.String()), Href: linkTo(blame).Href}}})
	}
	preview := func(list listName, show history.Presence, title string) *table {
		t := a.table(listing{address{list: list, subject: at.subject, show: string(show)}, true}, in.scope)
		t.ID, t.Title = t.ID+string(show), title
		return t
	}
	story := []*table{runTable(in), stepTable("steps", "What happened", in.Timeline), stepTable("context", "What happened nearby, and is not the cause", in.Context)}
	story[1].All = link{Text: "All its changes", Href: address{list: changeList, subject: at.subject}.String()}
	switch {
	case in.job.Object != nil:
		a.describeJob(top, in)
		p.Tables = append(story, preview(podList, "", "Its pods"), preview(nodeList, "", "Its nodes"), preview(volumeList, "", "Its volumes"), preview(jobList, "", "All parts of the job"))
	case in.pod.Object != nil:
		a.describePod(top, in)
		p.Tables = append(story, preview(volumeList, "", "Its volumes"))
	case in.volume.Object != nil:
		a.describeVolume(top, in)
		p.Tables = append(story, preview(podList, "", "Its pods"), preview(jobList, "", "The jobs of its latest pods"))
	default:
		a.describeMachine(top, in, at)
		p.Tables = slices.Concat([]*table{preview(jobList, history.OnlyPresent, "Its jobs"), preview(podList, history.OnlyPresent, "Its pods"), preview(volumeList, "", "Its volumes")},
			story, []*table{preview(jobList, "", "All jobs that ran on it"), preview(podList, history.OnlyGone, "Its earlier pods")})
	}
	p.Title, p.Profile, p.Tables = clipped(top.Name), top, withoutEmpty(p.Tables)
	return nil
}

func (a *artist) describeJob(p *profile, in inquest) {
	job := in.job.Object
	p.Badges = a.jobBadges(in.job, in.Verdict)
	p.add("Name", cell{Text: job.Name})
	if job.User != "" {
		p.add("User", cell{Links: []link{ownerLink(jobList, job.User)}})
	}
	p.add("Partition", cell{Text: job.Partition})
	p.add("In Slurm's words", cell{Text: string(job.State), Aside: job.Reason})
	p.add("Nodes", nodesCell(job.Ref(), job.Nodes))
	p.add("Submitted", cell{Time: job.Submitted})
	p.add("Started", cell{Time: job.Started})
	p.add("Ended", cell{Time: job.Ended})
	if len(in.Timeline) == 0 || job.Submitted.IsZero() {
		return
	}
	life := history.Span{Since: job.Submitted, Until: cmp.Or(job.Ended, a.asOf)}
	if len(in.Runs) > 0 {
		life.Since = in.Runs[0].Submitted
	}
	margin := life.Until.Sub(life.Since) / 20
	p.Timeline = a.newTimeline(history.Span{Since: life.Since.Add(-margin), Until: slices.MinFunc([]time.Time{life.Until.Add(margin), a.asOf}, time.Time.Compare)})
	p.Timeline.addJob(in.job)
	machines := a.machinesOf(in.nodes)
	for _, m := range machines[:min(len(machines), overviewLanes)] {
		p.Timeline.addMachine(m.Machine)
	}
}

func (a *artist) describePod(p *profile, in inquest) {
	pod := in.pod.Object
	p.Badges = a.podBadges(in.pod, in.Verdict)
	p.add("Namespace", cell{Links: []link{ownerLink(podList, pod.Namespace)}})
	p.add("Node", nodeCell(pod.Node))
	p.add("Job", a.jobCell(in.pod))
	if pod.SlurmNode != "" {
		p.add("Is the Slurm node", cell{Links: []link{linkTo(slurmNodeRef(pod.SlurmNode))}})
	}
	p.add("Claims", cell{Text: state.List(pod.Claims)})
	p.add("Phase", cell{Text: string(pod.Phase), Aside: pod.Reason})
	p.add("Created", cell{Time: pod.Created})
	p.add("UID", cell{Text: pod.UID})
	p.add("Others", cell{Links: []link{{Text: "Pods of this name", Href: address{list: podList, owner: pod.Namespace, search: pod.Name}.String()}}})
}

func (a *artist) describeVolume(p *profile, in inquest) {
	volume := in.volume.Object
	p.Badges = a.volumeBadges(in.volume, in.Verdict)
	p.add("Namespace", cell{Links: []link{ownerLink(volumeList, volume.Namespace)}})
	p.add("Node", nodeCell(volume.Node))
	p.add("Size", cell{Text: volume.Size})
	p.add("Class", cell{Text: volume.Class})
	p.add("Phase", cell{Text: string(volume.Phase)})
	p.add("UID", cell{Text: volume.UID})
}

func (a *artist) describeMachine(p *profile, in inquest, at address) {
	m := a.judged(in.machine)
	side := func(title, name string, meanings []words.Meaning, source state.Kind) {
		c := a.sideCell(meanings, source)
		c.Aside = name
		p.add(title, c)
	}
	if node := m.Kube.Object; node != nil {
		side("In Kubernetes", node.Name, m.inKube, state.KindNode)
	}
	if node := m.Slurm.Object; node != nil {
		side("In Slurm", node.Name, m.inSlurm, state.KindSlurmNode)
		p.add("Partitions", cell{Text: strings.Join(node.Partitions, ", ")})
		p.add("Reason in Slurm", cell{Text: node.Reason, Aside: node.ReasonUser})
	}
	if m.Slurmd.Object != nil {
		p.add("Its slurmd is the pod", cell{Links: []link{linkTo(m.Slurmd.Object.Ref())}})
	}
	p.add("Has now", a.workCell(m))
	p.add(disagreementLabel, cell{Text: m.Disagreement()})

	p.Timeline = a.newTimeline(a.spanOf(at.chosenWindow()))
	p.Timeline.Windows = windowLinks(at)
	p.Timeline.addMachine(m.Machine)
	jobs := in.jobs
	jobs.During, jobs.Descending, jobs.Limit = p.Timeline.span, true, previewRows
	for _, job := range history.Find[*state.Job](a.view, jobs) {
		p.Timeline.addJob(job)
	}
	if total := history.Count[*state.Job](a.view, jobs).Total(); total > previewRows {
		p.Timeline.Rest = link{Text: fmt.Sprintf("These are the latest %d of the %s in this time.", previewRows, counted(total, "job")), Href: address{list: jobList, subject: at.subject}.String()}
	}
}

func stepTable(id, title string, steps []why.Step) *table {
	t := &table{ID: id, Title: title, Columns: []column{{Title: "Time"}, {Title: "Of"}, {Title: "Change", Wide: true}}}
	if len(steps) > maxSteps {
		t.Range, steps = fmt.Sprintf("These are the latest %d. The page of each job, pod and node leads to all its changes.", maxSteps), steps[len(steps)-maxSteps:]
	}
	for _, step := range steps {
		t.Rows = append(t.Rows, changeRow(step.Change, clipped(step.Text)))
	}
	return t
}

func runTable(in inquest) *table {
	t := &table{ID: "runs", Title: "Its runs", Columns: []column{{Title: "Run"}, {Title: "Nodes"}, {Title: "Started"}, {Title: "Ended"}, {Title: "Outcome", Wide: true}}}
	runs := in.Runs
	if len(runs) > maxRuns {
		t.Range, runs = fmt.Sprintf("These are the latest %d of %d. The list of its changes has them all.", maxRuns, len(runs)), runs[len(runs)-maxRuns:]
	}
	for _, run := range runs {
		t.Rows = append(t.Rows, row{number(run.Number), []cell{{Text: number(run.Number)}, nodesCell(in.Subject, run.Nodes), {Time: run.Started}, {Time: run.Ended}, {Text: clipped(run.Summary)}}})
	}
	return t
}
